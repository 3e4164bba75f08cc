package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

func message(id, text string) hermit.Message {
	return hermit.Message{ID: id, Chat: hermit.Chat{ID: owner}, From: hermit.Sender{ID: owner}, Text: text}
}

// fullDisk returns a switch that makes each change of a record fail.
func (r *rig) fullDisk() *atomic.Bool {
	full := new(atomic.Bool)
	r.beforeWrite = func() error {
		if full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}
	return full
}

func TestBadDisk(t *testing.T) {
	for name, prepare := range map[string]func(*rig) func(bad bool){
		"full": func(r *rig) func(bool) { return r.fullDisk().Store },
		"read-only": func(r *rig) func(bool) {
			if os.Getuid() <= 0 {
				r.t.Skip("permissions do not bind root, or Windows")
			}
			return func(bad bool) {
				mode := map[bool]os.FileMode{true: 0o500, false: 0o700}[bad]
				r.is.NoErr(filepath.WalkDir(string(r.Agent.Root), func(path string, _ os.DirEntry, _ error) error { return os.Chmod(path, mode) }))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				spoil := prepare(r)
				r.start()
				running, waiting := r.send(hang), r.send("waiting")
				pass(time.Second)
				spoil(true)
				late := r.send("late")
				for range 3 {
					r.is.True(r.Store(message("stop", "/stop")) != nil) // obeyed, and not acknowledged
					pass(time.Minute)
				}
				r.is.Equal(r.answer(running).Kind, hermit.Failure)
				r.is.Equal(len(r.saying("cannot write to its disk")), 1)
				unacknowledged, _ := r.ch.Pending(context.Background())
				r.is.True(unacknowledged)
				r.is.Equal(r.prompts(), []string{hang})

				spoil(false)
				r.answer(waiting)
				r.answer(late)
				r.is.NoErr(r.Store(message("stop", "/stop")))
				pass(time.Minute)
				r.restart()
				pass(time.Minute)
				r.is.Equal(r.prompts(), []string{hang, "waiting", "late"})
				r.is.Equal(len(r.saying("Stopped.")), 1)
				r.is.Equal(len(r.saying("written again")), 1)
			})
		})
	}
}

func TestTurnThatEndsOnAFullDiskNeverRunsAgain(t *testing.T) {
	bubble(t, func(r *rig) {
		full := r.fullDisk()
		r.host.OnTurn = func(context.Context, call) (hermit.Result, error) {
			full.Store(true)
			return hermit.Result{Text: "paid the bill"}, nil
		}
		r.start()
		r.is.Equal(r.talk("pay").Text, "paid the bill")
		r.restart()
		pass(time.Minute)
		r.is.Equal(r.prompts(), []string{"pay"})
		r.is.Equal(len(r.saying("not run again")), 1)
	})
}

func TestNearlyFullDiskIsOneOutage(t *testing.T) {
	bubble(t, func(r *rig) {
		full := r.fullDisk()
		r.start()
		for range 5 {
			full.Store(true)
			id := r.send("x")
			pass(5 * time.Second)
			full.Store(false)
			r.answer(id)
			pass(5 * time.Second)
		}
		pass(time.Minute)
		r.is.True(len(r.saying("cannot write")) == 1 && len(r.saying("written again")) == 1)
	})
}

func TestRedeliveryAndItsBound(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for range 2 {
			for _, m := range []hermit.Message{message("a", "once"), message("a", "once"), message("b", "/restart")} {
				r.is.NoErr(r.Store(m))
				pass(0)
			}
			r.restart()
		}
		pass(time.Minute)
		r.is.Equal(len(r.ch.Deliveries()), 2)

		for i := range keepSeen + 50 {
			old := r.Agent.Private(seenDir, fmt.Sprint(i))
			r.is.NoErr(errors.Join(os.WriteFile(old, nil, 0o600), os.Chtimes(old, time.Time{}, time.Unix(1, 0))))
		}
		r.talk("prune")
		pass(0)
		seen, _ := os.ReadDir(r.Agent.Private(seenDir))
		r.is.Equal(len(seen), keepSeen)
		r.is.True(r.store.seen(keyOf(message("a", ""))))
	})
}

func TestLimits(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Hold("test", "Not now.")
		r.is.NoErr(os.MkdirAll(r.Agent.Private(queueDir), 0o700))
		for i := range maxQueued - 1 { // not through Store, which flushes each
			name := fmt.Sprintf("%019d-%04x.json", i, i)
			r.is.NoErr(os.WriteFile(r.Agent.Private(queueDir, name), []byte(`{"state":"queued"}`), 0o600))
		}
		r.start()
		r.has(r.talk(strings.Repeat("x", maxMessageBytes+1)).Text, "4 MiB")
		r.send("the last that fits")
		d := r.talk("one too many")
		r.is.Equal(d.Kind, hermit.Failure)
		r.has(d.Text, "queue is full")
		r.has(r.talk("/status").Text, "Queued: 1000", "Not now.")
		waiting, _, held := r.backlog()
		r.is.True(waiting == maxQueued && held == "Not now.")
	})
}

func TestBrokenRecordsBlockNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		for i, content := range []string{"", "{", "null", `{"state":"later"}`, "\x00\xff"} {
			r.is.NoErr(hermit.WriteFile(r.Agent.Private(queueDir, fmt.Sprintf("%019d-0%d.json", i, i)), []byte(content)))
		}
		for i := range keepAside {
			r.is.NoErr(os.MkdirAll(r.Agent.Private(asideDir, fmt.Sprintf("%019d-old", i)), 0o700))
		}
		r.is.NoErr(os.Mkdir(r.Agent.Private(queueDir, "folder"), 0o700))
		r.start()
		r.is.Equal(r.talk("hello").Text, "echo: hello")
		r.is.Equal(len(r.saying("could not be read")), 6)
		_, aside, _ := r.backlog()
		r.is.Equal(aside, keepAside)
	})
}

func TestFailingChatHoldsUpNoOther(t *testing.T) {
	bubble(t, func(r *rig) {
		var down atomic.Bool
		down.Store(true)
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			if reply.Chat.ID == owner && down.Load() {
				return errors.New("502")
			}
			return nil
		}
		r.start()
		r.send("one")
		pass(0)
		r.is.NoErr(r.Post(hermit.Reply{Text: "two, to the home chat"}))
		last := r.send("three")
		r.answer(r.ch.Say("8", "other"))
		pass(time.Hour)
		r.restart()
		down.Store(false)
		r.answer(last)
		var texts []string
		for _, d := range r.ch.Deliveries() {
			texts = append(texts, d.Text)
		}
		r.is.Equal(texts, []string{"echo: other", "echo: one", "two, to the home chat", "echo: three"})
		r.is.Equal(len(r.prompts()), 3)
	})
}

func TestPostedFileIsCopiedAndSentOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		r.ch.FailAfter(1)
		path := filepath.Join(r.t.TempDir(), "report.txt")
		r.is.True(errors.Is(r.Post(hermit.Reply{Files: []string{path}}), os.ErrNotExist))
		r.is.True(r.Post(hermit.Reply{Files: []string{filepath.Dir(path)}}) != nil)
		r.is.NoErr(os.WriteFile(path, []byte("figures"), 0o600))
		r.is.NoErr(r.Post(hermit.Reply{Text: "here", Files: []string{path}}))
		r.is.NoErr(os.Remove(path))
		r.start()
		pass(0)
		r.restart()
		pass(time.Minute)
		sent := r.ch.Deliveries()
		r.is.Equal(len(sent), 2)
		r.is.True(string(sent[0].Contents[0]) == "figures" && filepath.Base(sent[0].Files[0]) == "report.txt")
		r.is.True(sent[1].Text == "here" && len(sent[1].Files) == 0)
		left, _ := os.ReadDir(r.Agent.Private(filesDir))
		r.is.Equal(len(left), 0)
	})
}

func TestRefusedReplyIsSetAside(t *testing.T) {
	bubble(t, func(r *rig) {
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			if strings.Contains(reply.Text, "bad") || len(reply.Files) > 0 || reply.Chat.ID == "8" {
				return hermit.ErrUndeliverable
			}
			return nil
		}
		r.start()
		r.ch.Say("8", "blocked the bot")
		d := r.talk("bad")
		r.is.Equal(d.Kind, hermit.Failure)
		r.has(d.Text, "set aside")
		r.is.NoErr(r.Post(hermit.Reply{Text: "the caption", Files: []string{"bridge.go"}}))
		r.is.Equal(r.talk("good").Text, "echo: good")
		r.has(r.saying("the caption")[0].Text, "A file could not be sent")
		_, aside, _ := r.backlog()
		r.is.Equal(aside, 3)
		kept, _ := filepath.Glob(r.Agent.Private(asideDir, "*", "1-bridge.go"))
		r.is.Equal(len(kept), 1)
	})
}

func TestRepliesFindTheirWay(t *testing.T) {
	bubble(t, func(r *rig) {
		var known atomic.Bool
		r.Home = func() (hermit.Chat, bool) { return hermit.Chat{ID: "home"}, known.Load() }
		r.Route = func(c hermit.Chat) hermit.Channel {
			if c.Channel == "removed" {
				return nil
			}
			return r.ch
		}
		r.Relocate = func(_ context.Context, c hermit.Chat, _ error) (hermit.Chat, error) {
			c.Topic = "new"
			return c, nil
		}
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			return map[string]error{"hung up": hermit.ErrUndeliverable, "deleted": hermit.ErrTopicGone}[reply.Chat.Topic]
		}
		r.start()
		for i, chat := range []hermit.Chat{{Channel: "removed", ID: "1"}, {Channel: "local", ID: "asst", Topic: "hung up"}, {ID: "-1", Topic: "deleted"}} {
			r.is.NoErr(r.Store(hermit.Message{ID: fmt.Sprint(i), Chat: chat, Text: "x"}))
		}
		r.is.Equal(r.answer("2").Chat.Topic, "new")
		pass(time.Hour)
		r.is.Equal(len(r.ch.Deliveries()), 1)
		known.Store(true)
		r.RetrySends()
		r.is.True(r.answer("0").Chat.ID == "home" && r.answer("1").Chat.ID == "home")
	})
}

func TestIdleBridgeHasOneGoroutine(t *testing.T) {
	r := newRig(t)
	r.Route = func(hermit.Chat) hermit.Channel { return r.ch }
	r.start()
	r.is.NoErr(r.Store(message("1", "hello")))
	r.answer("1")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		stacks := make([]byte, 1<<20)
		all := string(stacks[:runtime.Stack(stacks, true)])
		if strings.Count(all, "bridge.(*Bridge).") == 1 && !strings.Contains(all, "bridge.(*workers).") { // Run
			break
		}
		if time.Now().After(deadline) {
			t.Fatal(all)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"state":"started","starts":2,"message":{"id":"1","text":"x"},"parts":[{"id":"1"}]}`)
	f.Add(`{"state":"queued","kind":"command"}`)
	f.Add(`{"state":"queued","kind":"posted","replies":[{"skip":-1}]}`)
	f.Add(`{"state":"answered","replies":[{"files":["/nonexistent"],"chat":{"id":"7"}}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		r := newRig(t)
		r.host.OnTurn = func(context.Context, call) (hermit.Result, error) { return hermit.Result{Text: "ok"}, nil }
		r.is.NoErr(hermit.WriteFile(r.Agent.Private(queueDir, fmt.Sprintf("%019d-00.json", 1)), []byte(content)))
		r.start()
		r.deliver(message("after", "hello"))
		r.is.Equal(r.answer("after").Text, "ok")
	})
}

func TestAPostFollowsADeletedHomeTopic(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Home = func() (hermit.Chat, bool) { return hermit.Chat{ID: "-1", Topic: "deleted"}, true }
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			if reply.Chat.Topic != "" {
				return hermit.ErrTopicGone
			}
			return nil
		}
		r.start()
		r.is.NoErr(r.Post(hermit.Reply{Text: "news"}))
		pass(0)
		r.is.Equal(r.saying("news")[0].Chat, hermit.Chat{ID: "-1"})
	})
}
