package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	// maxTyped is the longest message, in bytes, that is not put in a file.
	maxTyped = 64 << 10
	// enterAfter spaces the presses of Enter. One that is hard on a paste may be
	// taken for a new line.
	enterAfter = 700 * time.Millisecond
	// recent is how many steps back a new prompt is looked for.
	recent = 200

	goOn = "Go on with your job from where you stopped. If it is finished, say so."
)

// Send gives the named worker a message, as text whatever it starts with. A CLI
// that has exited is started again on its conversation, and a goal that has ended
// begins afresh. After it, Wait waits for the answer.
//
// A worker in a turn reads the message at its next step or, if it keeps going by
// Host.Pursuer, when the turn ends. One that shows a dialog, or is restricted and
// may show one at any moment, is refused: the keys would answer that. With no budget
// left the message is kept until there is, and [Crew.Held] says why.
func (c *Crew) Send(ctx context.Context, name, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the message is empty")
	}
	if len(text) > hermit.MaxText {
		return fmt.Errorf("the message is %w: put the text in a file, and name that", hermit.ErrTooLarge)
	}
	slug, held, err := c.hold(name)
	if err != nil {
		return err
	}
	defer held.Close()
	r, err := c.read(slug)
	if err != nil {
		return err
	}
	if r.Role == hermit.Reviewer && !r.Process.Alive() {
		return fmt.Errorf("%s has exited, and a reviewer is always a fresh session: spawn another", slug)
	}
	if kept, err := c.keepBack(r, text); kept || err != nil {
		return err
	}
	return c.deliver(ctx, r, text)
}

// deliver gives r a message. The caller holds r.
func (c *Crew) deliver(ctx context.Context, r record, text string) error {
	r = r.current(c.events())
	slug := r.Slug
	d, err := c.follow(ctx, r, 1)
	if err != nil {
		return err
	}
	if text, err = c.typeable(slug, text); err != nil {
		return err
	}
	switch alive := r.Process.Alive(); {
	case c.pursued(r):
		if err := c.post(slug, text); err != nil || alive {
			return err
		}
	case alive && (d.WaitingFor != "" || d.Busy && r.Role == hermit.Restricted):
		return fmt.Errorf("%s is in a turn that may ask for a permission, which typing would answer: look in, or wait for the turn's end", slug)
	case alive:
		if err := c.typeIn(ctx, r, text, d.Busy); d.Busy || !errors.Is(err, pane.ErrDetached) {
			return err
		}
	}
	return c.restart(ctx, r, text)
}

// Resume tells a worker that has stopped, or whose CLI has exited, to go on.
func (c *Crew) Resume(ctx context.Context, name string) error {
	r, err := c.read(Slug(name))
	if err != nil {
		return err
	}
	if reason := c.Held(name); reason != "" && c.overBudget(r.Worker) != "" {
		return errors.Join(&hermit.HoldError{Reason: r.Slug + " is held. " + reason, Cause: budget.ErrUsedUp}, c.watch(r.Slug))
	} else if reason != "" {
		return c.release(ctx, r.Slug)
	}
	if c.status(ctx, r, c.events()).State == Working {
		return fmt.Errorf("%s is working, so there is nothing to resume", r.Slug)
	}
	return c.Send(ctx, name, goOn)
}

// typeable returns text, or if a terminal would change it a pointer to a copy.
func (c *Crew) typeable(slug, text string) (string, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	changed := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
	if len(text) <= maxTyped && utf8.ValidString(text) && !strings.ContainsFunc(text, changed) {
		// An interface takes a sign at the start for a command, and quits on two words.
		word := strings.ToLower(strings.TrimSpace(text))
		if strings.ContainsAny(word[:1], "/!#:?&$") || word == "exit" || word == "quit" {
			text = "Message: " + text
		}
		return text, nil
	}
	path := c.absolute(slug, "message-"+stamp())
	return "My message is in the file " + path + ". Read all of it.", hermit.WriteFile(path, []byte(text))
}

func (c *Crew) typeIn(ctx context.Context, r record, text string, busy bool) error {
	mux, began := c.multiplexer(r.Multiplexer), time.Now()
	// The space closes a list of completions, and keeps a last backslash from taking the Enter.
	if err := mux.Paste(ctx, r.Pane, text+" "); err != nil {
		return err
	}
	if err := r.reopenGoal(); err != nil {
		return err
	}
	for presses := 0; ; presses++ {
		if !internal.Sleep(ctx, enterAfter, nil) {
			return context.Cause(ctx)
		}
		// In a turn the CLI keeps the message until its next step, and shows nothing.
		if busy && presses == 2 || c.prompted(ctx, r, began) {
			return nil
		}
		if !r.Process.Alive() || time.Since(began) > defaultTimeout {
			return fmt.Errorf("%s has not taken the message\n%s", r.Slug, c.screen(ctx, r))
		}
		// Further presses could meet the dialog of a turn that has begun unseen.
		if presses < 2 && (presses == 0 || r.Role != hermit.Restricted) {
			if err := mux.Press(ctx, r.Pane, pane.Enter); err != nil {
				return err
			}
		}
	}
}

// prompted reports whether r's transcript has a prompt from after a time.
func (c *Crew) prompted(ctx context.Context, r record, after time.Time) bool {
	d, _ := c.follow(ctx, r, recent)
	return slices.ContainsFunc(d.Entries, func(e hermit.DialogueEntry) bool {
		return e.Kind == hermit.DialoguePrompt && e.Time.After(after)
	})
}

func (r record) reopenGoal() error {
	if r.GoalID == "" {
		return nil
	}
	if state, _ := r.goal().State(); state == GoalOpen {
		return nil
	}
	return r.goal().Begin()
}

// restart runs r's CLI on its conversation, in a new window.
func (c *Crew) restart(ctx context.Context, r record, text string) error {
	if r.Role == hermit.Reviewer {
		return fmt.Errorf("%s cannot be typed to: %w", r.Slug, pane.ErrDetached)
	}
	if _, err := folder(r.Dir); err != nil {
		return err
	}
	if r.Process.Alive() {
		if err := r.Process.Kill(syscall.SIGTERM, 5*time.Second); err != nil {
			return err
		}
	}
	old, began := r, time.Now()
	l, err := c.relaunch(ctx, r, text)
	if err != nil {
		return err
	}
	whole := context.WithoutCancel(ctx)
	if err := c.open(whole, &r, l); err != nil {
		return err
	}
	if err := c.closePane(whole, old); err != nil {
		return err
	}
	for !c.prompted(ctx, r, began) && err == nil {
		if !r.Process.Alive() || time.Since(began) > defaultTimeout {
			err = fmt.Errorf("%s has not taken the message\n%s", r.Slug, c.screen(whole, r))
		} else if !internal.Sleep(ctx, lookEvery, nil) {
			err = context.Cause(ctx)
		}
	}
	return cmp.Or(err, c.adopt(r))
}

func (c *Crew) relaunch(ctx context.Context, r record, text string) (hermit.Launch, error) {
	host, spec := c.Hosts[r.Host], r.spec()
	spec.Env, spec.Resume = r.environment(), r.Session
	if c.pursued(r) {
		return c.pursuer(r), nil
	}
	var terminal hermit.Terminal = host.CLI
	if r.GoalID != "" {
		terminal = host.Hooked
	}
	if err := r.reopenGoal(); err != nil {
		return hermit.Launch{}, err
	}
	return terminal.Launch(ctx, spec, hermit.Prompt{Text: text})
}

// stamp names files so that they sort by time.
func stamp() string { return fmt.Sprintf("%020d", time.Now().UnixNano()) }

// post leaves a message for Pursue.
func (c *Crew) post(slug, text string) error {
	return hermit.WriteFile(c.path(slug, inboxFolder, stamp()+".txt"), []byte(text))
}

// inbox lists the messages that Pursue has yet to see through, oldest first.
func (c *Crew) inbox(slug string) (paths []string) {
	entries, _ := os.ReadDir(c.path(slug, inboxFolder))
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".txt") && !strings.HasPrefix(e.Name(), ".") {
			paths = append(paths, c.path(slug, inboxFolder, e.Name()))
		}
	}
	return paths
}
