package parlor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

const ann, stranger = "@ann:parlor", "@eve:parlor"

func TestContract(t *testing.T) {
	hermittest.TestChannel(t, func(t *testing.T) hermittest.ChannelRig {
		s, channel := newServer(t)
		return hermittest.ChannelRig{
			Channel: channel, Chat: hermit.Chat{ID: ann}, FailAfter: s.failAfter,
			Say: func(text string) { s.write(post{User: ann, Text: text}) },
			Shown: func() (shown []string) {
				posts, _ := s.seen()
				for _, p := range posts {
					if p.FileName != "" {
						p.Text = p.FileName + "\n" + string(p.File)
					}
					shown = append(shown, p.Text)
				}
				return shown
			},
			Tap: func(label string) {
				posts, _ := s.seen()
				for _, b := range posts[len(posts)-1].Buttons {
					if b.Label == label {
						s.write(post{User: ann, Tapped: b.Data})
					}
				}
			},
		}
	})
}

// await returns the first of the bot's posts and threads that is in that place and has the text.
func (s *server) await(t *testing.T, room, thread, text string) post {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		posts, threads := s.seen()
		for _, p := range threads {
			if p.Room == room && thread == "" && p.Text == text {
				return p
			}
		}
		for _, p := range posts {
			if p.Room == room && p.Thread == thread && strings.Contains(p.Text, text) {
				return p
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("no %q in %s %s: there are %+v and %+v", text, room, thread, posts, threads)
		}
	}
}

func TestFleet(t *testing.T) {
	s, channel := newServer(t)
	config := fleet.Config{Root: hermit.Root(t.TempDir())}
	for _, name := range []string{"alpha", "beta"} {
		if _, err := workspace.Create(config, workspace.Spec{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	host := &hermittest.Host{OnTurn: func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
		return hermit.Result{Text: c.Spec.Agent.Name + " heard " + c.Prompt.Text}, nil
	}}
	codes := make(chan string, 4)
	start := func() (*fleet.Fleet, func()) {
		started, done := make(chan struct{}), make(chan error, 1)
		f := &fleet.Fleet{
			Config: config, Hosts: map[string]hermit.Host{"claude": host}, OnStart: func() { close(started) },
			Services: []fleet.Service{{Name: "parlor", Channel: channel, OnPair: func(code, _ string) { codes <- code }}},
		}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { done <- f.Run(ctx) }()
		select {
		case <-started:
		case err := <-done:
			t.Fatal(err)
		}
		stop := sync.OnceFunc(func() {
			cancel()
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(stop)
		return f, stop
	}
	f, stop := start()

	code := <-codes
	s.write(post{User: stranger, Text: "let me in, please"})
	s.write(post{User: ann, Text: code})
	s.await(t, "dm!"+ann, "", "you are now the owner")
	s.write(post{User: stranger, Text: code})

	s.write(post{User: ann, Room: "#lobby", Mention: true, Text: "/home"})
	threads := map[string]string{}
	for _, agent := range []string{"alpha", "beta"} {
		threads[agent] = s.await(t, "#lobby", "", agent).Thread
		// Until then the fleet may have yet to hear the thread's ID from Parlor.
		if err := f.Notify(agent, hermit.Reply{Text: "moved in"}); err != nil {
			t.Fatal(err)
		}
		s.await(t, "#lobby", threads[agent], "moved in")
	}

	stop()
	f, _ = start()
	for agent, thread := range threads {
		s.write(post{User: stranger, Room: "#lobby", Thread: thread, Mention: true, Text: "let me in, please"})
		s.write(post{User: ann, Room: "#lobby", Thread: thread, Text: "hello"})
		s.await(t, "#lobby", thread, agent+" heard hello")
	}
	if err := f.Notify("beta", hermit.Reply{Text: "the build is green"}); err != nil {
		t.Fatal(err)
	}
	s.await(t, "#lobby", threads["beta"], "the build is green")

	posts, made := s.seen()
	if slices.ContainsFunc(posts, func(p post) bool { return p.Room == "dm!"+stranger }) ||
		slices.ContainsFunc(host.Calls(), func(c hermittest.Call) bool { return strings.Contains(c.Prompt.Text, "let me in") }) {
		t.Errorf("the stranger was heard: %+v", posts)
	}
	if len(made) != 2 || len(codes) != 0 {
		t.Errorf("after a restart there are %d threads and %d new codes, want 2 and 0", len(made), len(codes))
	}
}
