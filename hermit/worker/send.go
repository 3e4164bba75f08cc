package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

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
	slug, held, err := c.store().hold(name)
	if err != nil {
		return err
	}
	defer held.Close()
	r, err := c.store().read(slug)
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
	d, err := c.clis().follow(ctx, r, 1)
	if err != nil {
		return err
	}
	if text, err = c.store().typeable(slug, text); err != nil {
		return err
	}
	switch alive := r.Process.Alive(); {
	case c.clis().pursued(r):
		if err := c.store().post(slug, text); err != nil || alive {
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
	r, err := c.store().read(Slug(name))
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

func (c *Crew) typeIn(ctx context.Context, r record, text string, busy bool) error {
	mux, began := c.windows().multiplexer(r.Multiplexer), time.Now()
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
		if busy && presses == 2 || c.clis().prompted(ctx, r, began) {
			return nil
		}
		if !r.Process.Alive() || time.Since(began) > defaultTimeout {
			return fmt.Errorf("%s has not taken the message\n%s", r.Slug, c.windows().screen(ctx, r))
		}
		// Further presses could meet the dialog of a turn that has begun unseen.
		if presses < 2 && (presses == 0 || r.Role != hermit.Restricted) {
			if err := mux.Press(ctx, r.Pane, pane.Enter); err != nil {
				return err
			}
		}
	}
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
	l, err := c.clis().relaunch(ctx, r, text)
	if err != nil {
		return err
	}
	whole := context.WithoutCancel(ctx)
	if err := c.open(whole, &r, l); err != nil {
		return err
	}
	if err := c.windows().closePane(whole, old); err != nil {
		return err
	}
	for !c.clis().prompted(ctx, r, began) && err == nil {
		if !r.Process.Alive() || time.Since(began) > defaultTimeout {
			err = fmt.Errorf("%s has not taken the message\n%s", r.Slug, c.windows().screen(whole, r))
		} else if !internal.Sleep(ctx, lookEvery, nil) {
			err = context.Cause(ctx)
		}
	}
	return cmp.Or(err, c.store().adopt(r))
}

// stamp names files so that they sort by time.
func stamp() string { return fmt.Sprintf("%020d", time.Now().UnixNano()) }
