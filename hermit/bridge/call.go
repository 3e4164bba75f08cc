package bridge

import (
	"context"
	"errors"
	"os/exec"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A stopped is why a command ended a turn: the command's name.
type stopped string

func (s stopped) Error() string { return "stopped by /" + string(s) }

// A hostCall is how far a turn has got with the host. Any goroutine may ask.
type hostCall struct {
	// ctx and cancel are the turn's.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// begun is closed when the CLI has the prompt, and returned when it is through.
	begun, returned chan struct{}
	markBegun       func()

	mu      sync.Mutex
	session hermit.Session // nil until the host is given the prompt
	limit   *internal.Limit
	tool    string
	// stirred says that the model has written something or used a tool.
	stirred bool
	// jobs are the agent's, as they were before the turn was cut short.
	jobs jobs
}

func newHostCall(ctx context.Context, cancel context.CancelCauseFunc) *hostCall {
	c := &hostCall{ctx: ctx, cancel: cancel, begun: make(chan struct{}), returned: make(chan struct{})}
	c.markBegun = sync.OnceFunc(func() { close(c.begun) })
	return c
}

// turn gives s the prompt, unless the turn was stopped first. pending are the
// jobs that s has.
func (c *hostCall) turn(limit *internal.Limit, s hermit.Session, pending jobs, p hermit.Prompt) (hermit.Result, error) {
	c.mu.Lock()
	if c.ctx.Err() != nil {
		c.mu.Unlock()
		return hermit.Result{}, context.Cause(c.ctx)
	}
	c.session = s
	c.limit = limit
	c.jobs = pending
	c.mu.Unlock()
	return s.Turn(limit, p)
}

func (c *hostCall) follow(e hermit.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.Kind {
	case hermit.EventTurnStart:
		c.markBegun()
	case hermit.EventDelta, hermit.EventText, hermit.EventMessage:
		c.stirred = true
	case hermit.EventTool:
		c.stirred = true
		c.tool = code(clip(internal.OneLine(e.Tool+" "+e.Text), 120))
	case hermit.EventTasks:
		if c.limit != nil && c.limit.Err() == nil {
			c.jobs = jobsIn(e)
		}
	}
}

func (c *hostCall) current() hermit.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// launched reports whether the host has been given the prompt.
func (c *hostCall) launched() bool { return c.current() != nil }

func (c *hostCall) lastTool() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tool
}

func (c *hostCall) hasStirred() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stirred
}

// jobsLost returns the jobs that cancelling the call, or closing its session, ended.
func (c *hostCall) jobsLost() jobs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jobs
}

// pause stops the clock of the turn's time limit.
func (c *hostCall) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.limit.Pause()
}

// interrupt ends the call, and keeps background jobs if the host can.
func (c *hostCall) interrupt() {
	c.mu.Lock()
	s := c.session
	if s == nil { // under the lock, or the host could be given a cancelled turn, which ends them
		c.cancel(stopped("interrupt"))
	}
	c.mu.Unlock()
	if s != nil && !interruptUntil(c.ctx, s, c.returned) {
		c.cancel(stopped("interrupt"))
	}
}

// interruptUntil interrupts s until over is closed, and reports whether it was.
func interruptUntil(ctx context.Context, s hermit.Session, over <-chan struct{}) bool {
	return internal.InterruptUntil(ctx, over, func(ctx context.Context) error {
		host, ok := session.As[hermit.Interrupter](s)
		if !ok {
			return errors.ErrUnsupported
		}
		return host.Interrupt(ctx)
	})
}

// wasKilled reports whether a turn failed because a signal ended its CLI.
func wasKilled(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && !exit.Exited()
}
