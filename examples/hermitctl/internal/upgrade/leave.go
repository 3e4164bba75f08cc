package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// errOldFleet means that the running fleet has no Part.
var errOldFleet = errors.New("the running fleet is an older hermitctl or another program, and cannot be asked to end: " +
	"stop it with Ctrl-C and run `hermitctl up`, or, if it is the service, run `hermitctl service install`")

func ask(ctx context.Context, c local.Client) (now about, err error) {
	text, err := c.Call(ctx, opAbout, "")
	switch {
	case err == nil:
		err = json.Unmarshal([]byte(text), &now)
	case strings.Contains(err.Error(), "does not offer"): // released fleets say so only in words
		err = errOldFleet
	}
	return now, err
}

// A Request asks the running fleet to end.
type Request struct {
	Client local.Client
	Goal   Goal
	// Limit is how long running turns may take.
	Limit time.Duration
	// Prepare, if set, is called once there is a fleet that can be asked.
	Prepare func() error
	// OnWait is told whose turns are waited for, each time that changes.
	OnWait func(agents []string)
}

// Do returns when the goal is reached, with a sentence that says so. If ctx ends
// while turns still run, the fleet goes on as before.
func (r Request) Do(ctx context.Context) (string, error) {
	before, err := ask(ctx, r.Client)
	if err == nil && r.Prepare != nil {
		err = r.Prepare()
	}
	if err != nil {
		return "", err
	}
	deadline := time.Now().Add(r.Limit)
	// A fleet that has no turns may be gone before it has answered.
	if _, err := r.Client.Call(ctx, opLeave, "", string(r.Goal), r.Limit.String()); err != nil {
		if now, errNow := ask(ctx, r.Client); errNow == nil && now.Goal == "" && now.Started.Equal(before.Started) {
			return "", err
		}
	}
	if before.Inside {
		return "The fleet " + r.Goal.verb() + " once the running turns have ended, so end yours.", nil
	}
	cut, err := r.awaitEnd(ctx, before, deadline)
	if err != nil {
		return "", err
	}
	text := "The fleet has stopped."
	if r.Goal == Restart {
		text = "The fleet is back, on " + thisBuild().String() + "."
	}
	if err := r.awaitGoal(ctx, before); err != nil {
		return "", err
	}
	if len(cut) > 0 {
		text += " These were cut short in a turn, and have told their chats: " + strings.Join(cut, ", ") + "."
	}
	return text, nil
}

// awaitEnd waits until the run no longer answers, and returns the agents that were
// still busy at the deadline.
func (r Request) awaitEnd(ctx context.Context, run about, deadline time.Time) (cut []string, err error) {
	busy, told := run.Busy, []string(nil)
	for ; ; time.Sleep(lookEvery) {
		now, err := ask(ctx, r.Client)
		switch {
		case ctx.Err() != nil:
			if _, err := r.Client.Call(context.WithoutCancel(ctx), opStay, ""); err != nil {
				return nil, errors.New("interrupted, but the fleet was ending already")
			}
			return nil, errors.New("interrupted, so the fleet runs on")
		case errors.Is(err, local.ErrNotResponding):
			return nil, err
		case err != nil || !now.Started.Equal(run.Started):
			if time.Now().Before(deadline) {
				return nil, nil
			}
			return busy, nil
		case now.Goal != r.Goal:
			return nil, errors.New("another call of down or restart has taken the place of this one")
		case time.Now().Before(deadline):
			busy = now.Busy
			if news := r.describe(busy); len(news) > 0 && !slices.Equal(news, told) {
				r.OnWait(news)
				told = news
			}
		}
	}
}

// describe marks the agents whose turns will not end until a person answers.
func (r Request) describe(busy []string) (words []string) {
	for _, name := range busy {
		state, _ := hermit.Agent{Root: r.Client.Root, Name: name}.State() // the name alone will do
		if state.Status.WaitingFor != "" {
			name += " (which has asked a question: answer it, or send /interrupt)"
		}
		words = append(words, name)
	}
	return words
}

func (r Request) awaitGoal(ctx context.Context, run about) error {
	for ; ctx.Err() == nil; time.Sleep(lookEvery) {
		alive := run.Process.Alive()
		if r.Goal == Down && !alive {
			return nil
		}
		if now, err := ask(ctx, r.Client); err == nil && !now.Started.Equal(run.Started) {
			return nil
		}
		if !alive {
			return errors.New("the fleet has stopped, and could not start again: its log says why")
		}
	}
	return fmt.Errorf("the fleet is ending, and was not waited for: %w", ctx.Err())
}
