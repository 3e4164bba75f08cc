package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// savePatience is how long a cancelled turn may take to store its prompt.
	savePatience = 5 * time.Second
	// lull is how long the stream may be quiet after a message before we look
	// whether that message was meant for now.
	lull = 500 * time.Millisecond
)

// A turn is one run of "codex exec".
type turn struct {
	*session
	result hermit.Result

	// thread is the id that this run printed, and underway says that the model
	// has replied. Both are read by the goroutine that cancels.
	thread   atomic.Pointer[string]
	underway atomic.Bool
	offset   int64 // the size of the rollout before the turn

	held      item   // the last message, which is the answer unless more follows
	trouble   string // the failure that Codex is retrying
	failure   error
	completed bool
	total     hermit.Usage // of the whole thread
}

func (t *turn) run(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	t.result.Session, t.result.NoCompact = t.id, true
	text, err := promptText(p)
	if err != nil {
		return t.result, err
	}
	images, remove, err := checkImages(p.Images)
	defer remove()
	if err := cmp.Or(err, t.brief()); err != nil {
		return t.result, err
	}

	// Without the setting, a refused connection is retried in silence for ever.
	args := []string{"exec", "--json", "--skip-git-repo-check", "-c", "features.unbounded_connection_retries=false"}
	args = slices.Concat(args, t.flags(), t.headlessFlags(), imageFlags(images))
	resumed, rollout := t.id, findRollout(t.home, t.id)
	if resumed != "" {
		args = append(args, "resume", resumed)
		if !t.briefed {
			text = roleNote(rollout, t.Role) + text
		}
	}
	if info, err := os.Stat(rollout); err == nil {
		t.offset = info.Size()
	}
	before, pictures := readTokens(rollout), generated(t.home, resumed, nil)

	err = t.execute(ctx, append(args, "-"), text)

	rollout = findRollout(t.home, t.id)
	if err != nil && resumed == "" && rollout == "" {
		t.id = "" // printed and never stored: the next turn starts the thread
	}
	t.briefed = t.briefed || t.underway.Load()
	after := readTokens(rollout)
	t.result.Session, t.result.Context = t.id, after.Last.Total
	t.result.Usage = since(before.Total.usage(), cmp.Or(t.total, after.Total.usage()))
	t.result.Images = generated(t.home, t.id, pictures)
	if err == nil {
		t.result.Text = t.held.Text
	} else {
		t.release()
	}
	return t.result, err
}

// execute runs Codex to its end, and returns nil if the turn succeeded.
func (t *turn) execute(ctx context.Context, args []string, prompt string) error {
	if t.writes() {
		defer t.host.litter.watch(append([]string{t.Dir, t.temp}, t.git...)...)()
	}
	var stderr tail
	output, stdout := io.Pipe()
	cmd := exec.Command(t.bin, args...)
	cmd.Dir, cmd.Env = t.Dir, t.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(prompt), stdout, &stderr
	cmd.WaitDelay = 5 * time.Second // time to read what is left in the pipe

	running, kill := context.WithCancel(context.Background())
	defer kill()
	defer context.AfterFunc(ctx, func() {
		t.awaitSaved(running)
		kill()
	})()
	var exit error
	go func() {
		exit = t.group.Run(running, cmd)
		stdout.Close()
	}()
	t.follow(readEvents(output), kill)

	var killed error
	if ctx.Err() != nil {
		killed = t.group.Kill()
	}
	switch {
	case t.failure != nil:
		return errors.Join(t.failure, killed)
	case t.completed && (exit == nil || ctx.Err() != nil):
		return killed
	case ctx.Err() != nil:
		return errors.Join(interrupted(ctx, t.trouble), killed)
	}
	return exitFailure(exit, string(stderr), t.trouble)
}

// awaitSaved puts off a kill until the prompt is in the rollout. Codex prints a
// thread's id some time before it stores anything, and a conversation cut in
// between could not be continued.
func (t *turn) awaitSaved(running context.Context) {
	ctx, cancel := context.WithTimeout(running, savePatience)
	defer cancel()
	for !t.underway.Load() && ctx.Err() == nil {
		if id := t.thread.Load(); id != nil && lastPrompt(findRollout(t.home, *id), t.offset) != "" {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (t *turn) follow(events <-chan event, kill func()) {
	for {
		var quiet <-chan time.Time
		if t.held.Phase == finalAnswer && !t.completed {
			quiet = time.After(lull)
		}
		select {
		case e, ok := <-events:
			if !ok {
				return
			}
			if err := t.handle(e); err != nil {
				t.failure = err
				kill()
			}
		case <-quiet:
			if sentMidTurn(findRollout(t.home, t.id), t.offset, t.held.Text) {
				t.release()
			}
		}
	}
}

// handle takes in one event. An error means that Codex must be stopped.
func (t *turn) handle(e event) error {
	switch e.Type {
	case "thread.started":
		return t.started(e.Thread)
	case "item.started", "item.completed":
		t.item(e.Item, e.Type == "item.started")
	case "error":
		t.trouble = e.Message
		if t.host.Log != nil {
			t.host.Log.Warn("codex reports a failure", "session", t.id, "message", e.Message)
		}
	case "turn.failed":
		t.failure = turnFailure(cmp.Or(e.Error.Message, t.trouble), time.Now().In(zone(t.env)))
	case "turn.completed":
		t.completed, t.total = true, e.Usage.usage()
	case unreadable:
		t.result.Warnings = append(t.result.Warnings, "Part of what Codex printed was lost: "+e.Message+".")
	}
	return nil
}

func (t *turn) started(id string) error {
	if !isUUID(id) || t.id != "" && id != t.id {
		return fmt.Errorf("%w: Codex began thread %q in place of %q", hermit.ErrSessionLost, id, t.id)
	}
	t.id = id
	t.thread.Store(&id)
	if t.announced == id {
		return nil
	}
	if err := t.record(id); err != nil {
		return fmt.Errorf("record the session: %w", err)
	}
	t.announced = id
	t.emit(hermit.Event{Kind: hermit.EventSession})
	return nil
}

func (t *turn) item(it item, begins bool) {
	if it.Type == "error" {
		if !t.warned[it.Message] { // Codex repeats them on every turn
			t.warned[it.Message] = true
			t.result.Warnings = append(t.result.Warnings, "Codex warns: "+it.Message)
		}
		return
	}
	t.underway.Store(true)
	t.trouble = ""
	tool, about := it.tool()
	switch {
	case it.Type == "agent_message" && !begins && strings.TrimSpace(it.Text) != "":
		t.release()
		t.held = it
	case tool != "" && begins != (it.Type == "web_search"): // whose query is known only at its end
		t.release()
		t.emit(hermit.Event{Kind: hermit.EventTool, Tool: tool, Text: about})
	}
}

// release delivers the held message if it was addressed to the user, now that
// it has turned out not to be the answer. Running commentary is not delivered.
func (t *turn) release() {
	if t.held.Phase == finalAnswer {
		t.emit(hermit.Event{Kind: hermit.EventMessage, Text: t.held.Text})
		t.held = item{}
	}
}

// since returns what was used between two totals of a thread.
func since(before, after hermit.Usage) hermit.Usage {
	if after.Input < before.Input || after.Output < before.Output {
		return after // the count began again
	}
	return hermit.Usage{Input: after.Input - before.Input, Cached: max(0, after.Cached-before.Cached), Output: after.Output - before.Output}
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(p), nil
}
