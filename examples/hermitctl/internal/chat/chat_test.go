package chat_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// With CHAT_ROOT set, the test binary is the chat that tmux runs.
func TestMain(m *testing.M) {
	root := os.Getenv("CHAT_ROOT")
	if root == "" {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := chat.Run(ctx, local.Client{Root: hermit.Root(root)}, "asst", os.Stdin, os.Stdout)
	fmt.Println("ended:", err)
	_, _ = io.Copy(io.Discard, os.Stdin) // the window stays open
}

// A fleet is the server's end of a chat.
type fleet struct {
	*is.I
	t      *testing.T
	env    []string
	server *local.Server
	heard  chan hermit.Message
	last   hermit.Message
}

func newFleet(t *testing.T) *fleet {
	home, env := hermittest.Scratch(t)
	ready := make(chan struct{})
	f := &fleet{I: is.New(t), t: t, env: env, heard: make(chan hermit.Message, 8)}
	f.server = &local.Server{Root: hermit.Root(home), OnReady: func() { close(ready) }}
	done := make(chan error, 1)
	go func() {
		done <- f.server.Receive(t.Context(), func(m hermit.Message) error {
			f.heard <- m
			return nil
		})
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() { <-done })
	return f
}

func (f *fleet) hear() hermit.Message {
	select {
	case f.last = <-f.heard:
	case <-time.After(time.Minute):
		f.t.Fatal("no message came")
	}
	return f.last
}

func (f *fleet) send(r hermit.Reply) {
	r.Chat = f.last.Chat
	_, err := f.server.Send(f.t.Context(), r)
	f.NoErr(err)
}

func (f *fleet) draft(text string) error {
	return f.server.Draft(f.t.Context(), hermit.Reply{Chat: f.last.Chat, Kind: hermit.Progress, Text: text, Buttons: stopButton})
}

var stopButton = []hermit.Button{{Label: "Stop", Data: "stop"}}

const banner = "Talking to asst. /help lists the commands."

// A window is a chat in a tmux of its own, 40 columns by 12 rows.
type window struct{ *fleet }

func newWindow(t *testing.T) window {
	hermittest.Program(t, "tmux")
	w := window{newFleet(t)}
	self, err := os.Executable()
	w.NoErr(err)
	w.env = append(w.env, "CHAT_ROOT="+string(w.server.Root))
	w.tmux("new-session", "-d", "-x", "40", "-y", "12", self, "-test.run=none")
	t.Cleanup(func() { w.tmux("kill-server") })
	w.waitFor(banner)
	w.tmux("send-keys", "go", "Enter")
	w.True(!w.hear().Queue)
	w.wantScreen("")
	return w
}

func (w window) tmux(args ...string) string {
	socket := filepath.Join(string(w.server.Root), "tmux")
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...)
	cmd.Env = w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("tmux %s: %v: %s", args[0], err, out)
	}
	return string(out)
}

// waitUntil returns what follows the first message, on the screen or scrolled
// off it, once ok accepts that.
func (w window) waitUntil(want string, ok func(string) bool) string {
	w.t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		var lines []string
		for line := range strings.Lines(w.tmux("capture-pane", "-p", "-J", "-S", "-")) {
			lines = append(lines, strings.TrimRight(line, " \n"))
		}
		screen := strings.TrimRight(strings.TrimPrefix(strings.Join(lines, "\n"), banner+"\ngo\n"), "\n")
		if ok(screen) {
			return screen
		}
		if time.Now().After(giveUp) {
			w.t.Fatalf("want %q, but the screen has:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func (w window) waitFor(text string) string {
	w.t.Helper()
	return w.waitUntil(text, func(screen string) bool { return strings.Contains(screen, text) })
}

func (w window) wantScreen(text string) {
	w.t.Helper()
	w.waitUntil(text, func(screen string) bool { return screen == text })
}

func TestTallWideTextStreamsAndStaysOnce(t *testing.T) {
	w := newWindow(t)
	w.NoErr(w.draft("abandoned \x1b[2J\x1b]0;title\a words"))
	w.waitFor("asst> abandoned [2J]0;title words")
	w.NoErr(w.draft(""))
	w.wantScreen("")

	var text string
	for i := range 15 {
		end := fmt.Sprintf("end%02d", i)
		text += strings.Repeat("语😀é", i) + "\n" + end + "\n"
		w.NoErr(w.draft(text))
		w.True(strings.Contains(strings.ReplaceAll(w.waitFor(end), "\n", ""), strings.Repeat("语😀é", i)+end))
	}
	w.send(hermit.Reply{Kind: hermit.Answer, To: w.last.ID, Text: text})
	want := strings.TrimSpace("asst>" + text)
	w.waitUntil(want, func(screen string) bool { return strings.ReplaceAll(screen, " ", "") == want })
}

func TestTypingGoesOnWhileTextStreams(t *testing.T) {
	w := newWindow(t)
	first := w.last
	text := strings.Repeat("a line of the answer\n", 20)
	var typed string
	for i := range 12 {
		word := fmt.Sprintf("stage%02d,", i) // five fill a row
		if i == 9 {
			word = word[1:] // and these leave one column
		}
		typed += word
		w.tmux("send-keys", "-l", word)
		text += fmt.Sprintf("part%02d ", i)
		w.NoErr(w.draft(text + "\nup to " + word))
		w.waitFor("up to " + word)
	}
	w.tmux("send-keys", "Enter")
	w.Equal(w.hear().Text, typed)
	w.send(hermit.Reply{Kind: hermit.Notice, To: w.last.ID, Text: "Passed on.", Quiet: true})
	w.send(hermit.Reply{Kind: hermit.Progress, Text: "⏳ 3s", Buttons: stopButton})
	w.True(!strings.Contains(w.waitFor("3s"), "Stop"))
	w.send(hermit.Reply{Kind: hermit.Answer, To: w.last.ID})
	w.send(hermit.Reply{Kind: hermit.Answer, To: first.ID, Text: "done"})
	w.waitUntil("the typed line, and no draft", func(screen string) bool {
		return strings.ReplaceAll(screen, "\n", "") == typed+"asst> Passed on.asst> done"
	})
}

func TestCtrlCLeavesNoDraft(t *testing.T) {
	w := newWindow(t)
	w.NoErr(w.draft("half\nwritten"))
	w.waitFor("written")
	w.tmux("send-keys", "C-c")
	w.wantScreen("^Cended: <nil>")
}

func TestNumberTapsPastAQuietNotice(t *testing.T) {
	w := newWindow(t)
	options := []hermit.Button{{Label: "Allow", Data: "a"}, {Label: "Deny", Data: "d"}, {Label: "Always", Data: "w"}}
	w.send(hermit.Reply{Kind: hermit.Notice, Text: "Run it?", Buttons: options})
	w.send(hermit.Reply{Kind: hermit.Progress, Text: "working", Buttons: stopButton})
	w.send(hermit.Reply{Kind: hermit.Answer, To: "a tap"})
	w.send(hermit.Reply{Kind: hermit.Notice, Text: "Passed on.", Quiet: true})
	w.waitFor("[3] Always\nasst> Passed on.")
	w.tmux("send-keys", "3", "Enter")
	w.Equal(w.hear().Button, "w")

	w.send(hermit.Reply{Kind: hermit.Progress, Text: "working", Buttons: stopButton})
	w.waitFor("working")
	w.tmux("send-keys", "1", "Enter")
	w.Equal(w.hear().Text, "1")
}

func TestPipedChatQueuesAndShowsNoDraft(t *testing.T) {
	f := newFleet(t)
	var out strings.Builder
	done := make(chan error, 1)
	go func() {
		done <- chat.Run(t.Context(), local.Client{Root: f.server.Root}, "asst", strings.NewReader("one\ntwo\n"), &out)
	}()
	first := f.hear()
	f.True(first.Queue && f.hear().Queue)
	f.True(errors.Is(f.draft("half"), errors.ErrUnsupported))
	f.send(hermit.Reply{Kind: hermit.Progress, Text: "working"})
	f.send(hermit.Reply{Kind: hermit.Answer, To: first.ID, Text: "whole"})
	f.send(hermit.Reply{Kind: hermit.Answer, To: f.last.ID})
	f.NoErr(<-done)
	f.Equal(out.String(), "whole\n")
}
