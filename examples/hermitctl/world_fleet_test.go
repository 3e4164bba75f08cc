package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var (
	owner    = telegramtest.User{ID: 1001, Name: "Owner"}
	stranger = telegramtest.User{ID: 2002, Name: "Stranger"}
)

// eachHost runs a test in a world for each real CLI.
func eachHost(t *testing.T, test func(t *testing.T, w *world, host string)) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if host == "claude" {
				w.useClaude()
			} else {
				w.useCodex()
			}
			test(t, w, host)
		})
	}
}

// useClaude points the real claude at a scripted model.
func (w *world) useClaude() *claudetest.Server {
	w.t.Helper()
	claudetest.Program(w.t)
	model := claudetest.NewServer()
	w.t.Cleanup(model.Close)
	env, err := model.Setup(w.home)
	is.New(w.t).NoErr(err)
	w.env = append(w.env, env...)
	return model
}

// useCodex points the real codex at a scripted model.
func (w *world) useCodex() *codextest.Server {
	w.t.Helper()
	hermittest.Program(w.t, "codex")
	model := codextest.NewServer()
	w.t.Cleanup(model.Close)
	env, err := model.Setup(w.home)
	is.New(w.t).NoErr(err)
	w.env = append(w.env, env...)
	return model
}

// useEcho hides every installed program, so that the echo host answers.
func (w *world) useEcho() { w.env = append(w.env, "PATH="+filepath.Join(w.home, "nothing")) }

// useTelegram starts a Bot API server for the world, without sending limits.
func (w *world) useTelegram() *telegramtest.Server {
	server := telegramtest.NewServer()
	w.t.Cleanup(server.Close)
	w.env = append(w.env, "TELEGRAM_API_URL="+server.URL)
	w.write("hermit.toml", w.read("hermit.toml")+"\n[telegram]\nunpaced = true\n")
	return server
}

// newOnBot creates an agent with a bot of its own and no welcome to give, and
// returns the owner's chat with it.
func (w *world) newOnBot(server *telegramtest.Server, name string, flags ...string) (*telegramtest.Bot, *telegramtest.Chat) {
	w.t.Helper()
	bot := server.NewBot(name + "_bot")
	w.newQuiet(name, append(flags, "--bot-token", bot.Token, "--user-id", strconv.FormatInt(owner.ID, 10))...)
	return bot, bot.Direct(owner)
}

// newQuiet creates an agent that has no welcome to give.
func (w *world) newQuiet(name string, flags ...string) {
	w.t.Helper()
	w.ok(append([]string{"new", name, "--yes"}, flags...)...)
	_ = os.Remove(filepath.Join(w.root, name, "FIRST_RUN.md"))
}

func (w *world) waiting() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.t.Cleanup(cancel)
	return ctx
}

// expect waits for a message from the bot that contains text.
func (w *world) expect(chat *telegramtest.Chat, text string) telegramtest.Message {
	w.t.Helper()
	m, err := chat.WaitText(w.waiting(), text)
	if err != nil {
		w.t.Fatal(err)
	}
	return m
}

// countText counts the messages in a chat that contain text.
func countText(chat *telegramtest.Chat, text string) int {
	return len(slices.DeleteFunc(chat.Messages(), func(m telegramtest.Message) bool { return !strings.Contains(m.Text, text) }))
}

// A running is a `hermitctl up`.
type running struct {
	w    *world
	cmd  *exec.Cmd
	path string
	done chan struct{}
}

// up starts the fleet and waits until it serves. The test's end stops it.
func (w *world) up(flags ...string) *running {
	w.t.Helper()
	return w.start(w.command(append([]string{"up"}, flags...)...))
}

func (w *world) start(cmd *exec.Cmd) *running {
	w.t.Helper()
	is := is.New(w.t)
	out, err := os.CreateTemp(w.home, "up-*.log")
	is.NoErr(err)
	defer out.Close()
	r := &running{w: w, cmd: cmd, path: out.Name(), done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = out, out
	is.NoErr(cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(r.done)
	}()
	w.t.Cleanup(func() {
		if r.stop(); w.t.Failed() {
			w.t.Logf("hermitctl up printed:\n%s", r.output())
		}
	})
	r.expect("the fleet is up")
	return r
}

// output returns what the fleet has printed, on stdout and stderr.
func (r *running) output() string {
	data, _ := os.ReadFile(r.path)
	return string(data)
}

func (r *running) expect(text string) {
	r.w.t.Helper()
	r.w.eventually("the fleet prints "+strconv.Quote(text), func() bool {
		select {
		case <-r.done:
			if !strings.Contains(r.output(), text) {
				r.w.t.Fatal("the fleet has exited")
			}
		default:
		}
		return strings.Contains(r.output(), text)
	})
}

// stop shuts the fleet down cleanly, and returns its exit code.
func (r *running) stop() int {
	_ = r.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-r.done:
	case <-time.After(patience):
		r.w.t.Error("the fleet does not stop")
		r.kill()
	}
	return r.cmd.ProcessState.ExitCode()
}

func (r *running) kill() {
	_ = r.cmd.Process.Kill()
	<-r.done
}

// processIn waits for a pid in a file under the root, and identifies it.
func (w *world) processIn(name string) hermit.Process {
	w.t.Helper()
	w.eventually(name+" holds a pid", func() bool { return strings.HasSuffix(w.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(w.read(name)))
	is.New(w.t).NoErr(err)
	p, err := hermit.FindProcess(pid)
	is.New(w.t).NoErr(err)
	return p
}
