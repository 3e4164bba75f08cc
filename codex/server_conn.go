package codex

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A serverConn decides what runs each turn. It starts an app server when one is
// needed, replaces one that is out of date, stops one that is idle, and falls
// back to exec.
type serverConn struct {
	idle time.Duration
	// guard is a lock on the rest. It is held while a server starts or stops,
	// and so is one that a caller can give up waiting for.
	guard chan struct{}

	link
	exec   execConn
	onExec bool
	server *server
	// started is what the server read at its start, and told what the model has
	// been told of since.
	started, told inputs
	// unusable is set while the server is known not to start with these inputs.
	unusable inputs
}

func newServerConn(l link, idle time.Duration) *serverConn {
	return &serverConn{idle: idle, guard: make(chan struct{}, 1), link: l, exec: execConn{link: l}}
}

func (c *serverConn) lock()   { c.guard <- struct{}{} }
func (c *serverConn) unlock() { <-c.guard }

func (c *serverConn) Start(ctx context.Context, p hermit.Prompt) error {
	c.lock()
	defer c.unlock()
	var input []inputPart
	var err error
	if !p.Compact {
		input, err = promptInput(p)
	}
	if err != nil {
		return err
	}
	if err := c.brief(); err != nil {
		return err
	}
	if err := c.chooseServer(ctx, p.Compact); err != nil {
		return err
	}
	c.onExec = c.server == nil
	if c.onExec {
		c.exec.canCompact = c.unusable == nil
		return c.exec.Start(ctx, p)
	}
	if !p.Compact {
		if err := c.givePersona(ctx, c.server.client, c.server.id); err != nil {
			return err
		}
		input[0].Text = c.thread.roleNote(c.Role) + input[0].Text
	}
	return c.server.start(p, input)
}

// chooseServer leaves a server that may run the turn, or none if exec must.
func (c *serverConn) chooseServer(ctx context.Context, compact bool) error {
	now := c.inputs()
	rules := c.rulesFile()
	if c.server != nil && (rules != "" || c.server.spent() || !c.server.busy() && !maps.Equal(c.started, now)) {
		c.stopServer()
	}
	switch {
	case c.server != nil:
		return c.updateInstructions(ctx, now)
	case maps.Equal(c.unusable, now):
		return nil
	case rules != "" && !compact:
		c.thread.warnOnce(fmt.Sprintf("Codex's app server would let a command that %s allows out of the sandbox. "+
			"While that file is there, this agent runs on `codex exec`, which cannot stream, ask or be steered.", rules))
		return nil
	}

	c.exec.freeThread()
	s := newServer(c.link, c.idle, c.retire)
	s.compactOnly = rules != ""
	err := s.open(ctx)
	c.unusable = nil
	switch {
	case errors.Is(err, errNoServer):
		c.unusable = now
		c.thread.warnOnce("This agent runs on `codex exec`, which cannot stream, ask or be steered, because " + err.Error() + ".")
		return nil
	case err != nil:
		return err
	}
	c.server = s
	c.started = now
	c.told = now
	if !s.compactOnly && c.rulesFile() != "" { // one came while the server started
		return c.chooseServer(ctx, compact)
	}
	return nil
}

// updateInstructions stands in for a restart, which would end the server's jobs.
func (c *serverConn) updateInstructions(ctx context.Context, now inputs) error {
	if maps.Equal(c.told, now) {
		return nil
	}
	if text := c.changedInstructions(c.told, now); text != "" {
		if err := c.server.tell(ctx, c.server.id, text); err != nil {
			return fmt.Errorf("give Codex its new instructions: %w", err)
		}
	}
	c.told = now
	return nil
}

func (c *serverConn) stopServer() {
	if c.server.busy() {
		c.thread.warn("Codex's app server had to stop, which ended the agent's background jobs.")
	}
	c.server.shutDown()
	c.server = nil
}

// retire stops a server that has been idle for long enough.
func (c *serverConn) retire(s *server) {
	c.lock()
	defer c.unlock()
	if c.server == s && !s.busy() {
		c.stopServer()
	}
}

// current returns the server of the running turn, once a turn that is being
// started has one.
func (c *serverConn) current(ctx context.Context) (*server, error) {
	select {
	case c.guard <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer c.unlock()
	switch {
	case c.onExec:
		return nil, fmt.Errorf("this agent runs on `codex exec`: %w", errors.ErrUnsupported)
	case c.server == nil:
		return nil, hermit.ErrTurnEnded
	}
	return c.server, nil
}

func (c *serverConn) Steer(ctx context.Context, p hermit.Prompt) error {
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	return s.steer(p)
}

func (c *serverConn) Interrupt(ctx context.Context) error {
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	return s.interrupt(ctx)
}

func (c *serverConn) SetModel(ctx context.Context, model string) error {
	c.lock()
	defer c.unlock()
	if c.server != nil && !c.server.spent() {
		if err := c.server.setModel(ctx, model); err != nil {
			return err
		}
	}
	c.Model = model
	return c.exec.SetModel(ctx, model)
}

func (c *serverConn) Close(cause error) error {
	c.lock()
	defer c.unlock()
	var err error
	if c.server != nil {
		err = c.server.close(cause)
		c.server = nil
	}
	return errors.Join(err, c.exec.Close(cause))
}
