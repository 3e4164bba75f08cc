// Package upgrade stops or restarts a running fleet between its turns, and tells
// when it, or a CLI, is not the version that it should be.
package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// The operations on the socket. A later hermitctl uses them on this fleet, so
// they, and the JSON of about, stay as they are.
const (
	opAbout = "about"
	opLeave = "leave" // with a Goal, and how long turns may take
	opStay  = "stay"
)

const lookEvery = 50 * time.Millisecond

// A Goal is what follows a fleet's end.
type Goal string

// The goals.
const (
	Down    Goal = "down"
	Restart Goal = "restart"
)

func (g Goal) verb() string {
	if g == Restart {
		return "restarts"
	}
	return "stops"
}

// cutShort is why a turn that was still running has ended, as the journal shows it.
type cutShort Goal

func (c cutShort) Error() string { return "cut short by hermitctl " + string(c) }
func (cutShort) Unwrap() error   { return context.Canceled }

// about is what a running fleet says of itself.
type about struct {
	Process hermit.Process `json:"process"`
	// Started tells two runs apart, since a restart keeps the process.
	Started time.Time `json:"started"`
	Build   build     `json:"build"`
	// Goal is empty unless it is leaving.
	Goal Goal     `json:"goal,omitempty"`
	Busy []string `json:"busy,omitempty"`
	// Inside says that the caller is a session of this fleet.
	Inside bool `json:"inside,omitempty"`
}

// A Part lets `down` and `restart` end the fleet.
type Part struct {
	// Stop ends the fleet's context.
	Stop context.CancelCauseFunc

	fleet *fleet.Fleet
	self  about

	mu   sync.Mutex
	goal Goal
	// giveUp ends the wait for the turns. It is nil when there is none, or it is over.
	giveUp func()
	left   bool
}

// Sections implements fleet.Part.
func (*Part) Sections() []string { return nil }

// Join implements fleet.Part.
func (p *Part) Join(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	process, err := hermit.FindProcess(os.Getpid())
	p.fleet = f
	p.self = about{Process: process, Started: time.Now(), Build: thisBuild()}
	w.Ops[opAbout] = p.about
	w.Ops[opStay] = p.stay
	w.Ops[opLeave] = func(_ context.Context, c local.Call) (string, error) { return "", p.leave(ctx, c.Args) }
	return err
}

// Restarts reports whether it was `restart` that ended the fleet.
func (p *Part) Restarts() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.left && p.goal == Restart
}

func (p *Part) about(_ context.Context, c local.Call) (string, error) {
	now := p.self
	now.Busy = p.fleet.Busy()
	now.Inside = c.Caller != nil
	p.mu.Lock()
	now.Goal = p.goal
	p.mu.Unlock()
	text, err := json.Marshal(now)
	return string(text), err
}

// leave returns at once, so that a lost ssh connection changes nothing, and an
// agent may ask from within its own turn. A later call replaces an earlier one.
func (p *Part) leave(ctx context.Context, args []string) error {
	if len(args) != 2 || !slices.Contains([]Goal{Down, Restart}, Goal(args[0])) {
		return errors.New("give down or restart, and a time")
	}
	limit, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left {
		return nil
	}
	p.goal = Goal(args[0])
	reason := "The fleet is about to stop. Your message is kept until it is started again."
	if p.goal == Restart {
		reason = "The fleet is about to restart. Your message is kept, and answered after that."
	}
	undo := p.fleet.Drain(reason)
	if p.giveUp != nil {
		p.giveUp()
	}
	ctx, cancel := context.WithCancel(ctx)
	p.giveUp = func() {
		cancel()
		undo()
	}
	p.fleet.Log.Info("the fleet ends when its turns have", "then", p.goal, "limit", limit)
	go p.stopWhenIdle(ctx, time.Now().Add(limit))
	return nil
}

func (p *Part) stopWhenIdle(ctx context.Context, deadline time.Time) {
	for ctx.Err() == nil && time.Now().Before(deadline) && len(p.fleet.Busy()) > 0 {
		time.Sleep(lookEvery)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() == nil {
		p.left = true
		p.Stop(cutShort(p.goal))
	}
}

func (p *Part) stay(context.Context, local.Call) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left {
		return "", errors.New("the fleet is stopping already")
	}
	if p.giveUp != nil {
		p.giveUp()
	}
	p.goal, p.giveUp = "", nil
	return "", nil
}
