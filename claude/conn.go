package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A conn is one run of the CLI, which serves turns until it exits or is stopped.
type conn struct {
	plan  *plan
	proc  *session.Process
	asker *asker
	// stopping ends when we stop the process, and its cause says why.
	stopping context.Context
	stop     context.CancelCauseFunc
	// done is closed after the last event, when nothing of the group is left
	// unless killErr says so.
	done    chan struct{}
	killErr error

	mu     sync.Mutex
	stream stream
	// replies holds where to put the outcome of each request of ours that is waited for.
	replies map[string]chan<- error
	prompts int
	// spoke says that the process has printed an event.
	spoke bool
	// settingsModel is the ANTHROPIC_MODEL that the settings put in the environment.
	settingsModel string
	// exit is why the process ended, once its output has been read.
	exit error
}

// startConn starts the CLI. answered is told of each conversation that has had an answer.
func startConn(p *plan, args []string, group *hermit.Group, out *session.Output, answered func(id string)) (*conn, error) {
	c := &conn{plan: p, done: make(chan struct{}), replies: map[string]chan<- error{}}
	c.stopping, c.stop = context.WithCancelCause(context.Background())
	send := func(line []byte) { c.proc.Send(line) }
	c.asker = newAsker(p.spec, send)
	c.stream = newStream(out, send, func(err error) {
		if err == nil {
			answered(c.stream.session)
		}
		c.beforeTurnEnd(err)
	})
	c.stream.later = c.later
	c.stream.unasked = p.spec.Ask == nil && p.spec.Role == hermit.Restricted

	cmd := exec.Command(p.bin, args...)
	cmd.Dir = p.dir
	cmd.Env = setenv(slices.Clone(p.env), "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1")
	cmd.Env = setenv(cmd.Env, "CLAUDE_CODE_STARTUP_FAILURE_RESULTS", "1")
	c.mu.Lock() // no line is handled before c.proc is set
	defer c.mu.Unlock()
	var err error
	c.proc, err = session.Start(group, cmd, c.line)
	if err != nil {
		p.removeTemps()
		return nil, fmt.Errorf("start Claude Code: %w", err)
	}
	go c.supervise(group)
	send(control{Subtype: "initialize", SpareTasks: true, Hooks: c.asker.hooks()}.line(newID()))
	// One wrong value makes the CLI skip a whole settings file, in silence unless asked.
	send(control{Subtype: "get_settings"}.line(newID()))
	if slices.Contains(args, "--resume") { // its totals begin with what the conversation has used
		c.stream.askTotals()
	} else {
		c.stream.meter.base = session.Count{}
	}
	return c, nil
}

// later runs f under the lock after a while, unless the process has ended by then.
func (c *conn) later(d time.Duration, f func()) {
	time.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.exit == nil {
			f()
		}
	})
}

func (c *conn) beforeTurnEnd(err error) {
	c.plan.keep(c.stream.session)
	// The next process reads the login anew.
	needsLogin := errors.Is(err, hermit.ErrSignedOut) || errors.Is(err, hermit.ErrAccountRefused)
	if needsLogin && c.stream.jobs.none() && c.stream.waiting == nil || errors.Is(err, hermit.ErrSessionLost) {
		c.stop(err)
	}
}

// supervise waits until the process exits or is to stop, and clears up.
func (c *conn) supervise(group *hermit.Group) {
	defer close(c.done)
	select {
	case <-c.proc.Exited():
	case <-c.stopping.Done():
	}
	cause := context.Cause(c.stopping)
	crashed := cause == nil
	c.asker.close()
	c.killErr = group.Kill() // also after a crash, since the CLI's shells outlive it
	if crashed {
		stderr, exit := c.proc.Wait()
		cause = exitFailure(exit, stderr, c.spoke) // no line is handled any more
	} else if c.killErr == nil {
		<-c.proc.Done()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.exit = cause
	c.plan.removeTemps()
	c.stream.close(cause, crashed && c.prompts > 1)
	c.plan.keep(c.stream.session) // the CLI writes its last rows as it exits
}

func (c *conn) line(data []byte, err error) {
	e, ok := parseEvent(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stopping.Err() != nil: // its last words are not an answer
	case errors.Is(err, hermit.ErrTooLarge):
		c.stream.skip(err)
	case ok:
		c.spoke = true
		if reply, awaited := c.replies[e.Reply.ID]; awaited {
			delete(c.replies, e.Reply.ID)
			reply <- e.Reply.err()
		}
		c.settingsModel = cmp.Or(e.Reply.Response.Effective.Env.Model, c.settingsModel)
		c.plan.noteServers(e)
		c.stream.handle(e)
		c.asker.handle(e)
	}
}

// Start implements session.Conn.
func (c *conn) Start(ctx context.Context, p hermit.Prompt) error {
	if p.Command != "" {
		c.reloadCommands(ctx)
	}
	if c.plan.spec.Role == hermit.Restricted {
		p.Args = escapeMentions(p.Args)
	}
	id := newID()
	// "later" waits for an unprompted turn to end, and is not folded into it.
	line, err := encodePrompt(id, "later", p)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.prompts > 0 && (c.exit != nil || c.stopping.Err() != nil):
		return session.ErrGone
	}
	c.prompts++
	c.stream.start(&call{id: id, compact: p.Compact, await: p.Await}, line)
	if c.exit != nil { // it failed as it started, and so would another
		c.stream.close(c.exit, false)
	}
	return nil
}

// Steer implements hermit.Steerer.
func (c *conn) Steer(ctx context.Context, p hermit.Prompt) error {
	st, err := newSteer(p)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.mu.Lock()
	c.stream.steer(st)
	c.mu.Unlock()
	select {
	case err := <-st.outcome:
		return err
	case <-ctx.Done():
	}
	c.mu.Lock()
	c.stream.withdraw(st, ctx.Err())
	c.mu.Unlock()
	return <-st.outcome
}

// Interrupt implements hermit.Interrupter. It returns when the turn has ended.
func (c *conn) Interrupt(ctx context.Context) error {
	c.mu.Lock()
	ended := c.stream.interrupt()
	c.mu.Unlock()
	if ended == nil {
		return hermit.ErrTurnEnded
	}
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SetModel implements hermit.ModelSetter.
func (c *conn) SetModel(ctx context.Context, model string) error {
	id := newID()
	reply := make(chan error, 1)
	c.mu.Lock()
	c.replies[id] = reply
	model = cmp.Or(model, c.defaultModel())
	c.mu.Unlock()
	c.proc.Send(control{Subtype: "set_model", Model: model}.line(id))
	select {
	case err := <-reply:
		return err
	case <-c.done:
		return session.ErrGone
	case <-ctx.Done():
		return ctx.Err()
	}
}

// defaultModel is the model of a launch with no Spec.Model, where set_model
// would overlook it. It is empty if the CLI's own default is right.
func (c *conn) defaultModel() string {
	if _, flags := cutFlag(c.plan.host.Args, "--model"); len(flags) > 0 {
		return flags[len(flags)-1]
	}
	return cmp.Or(c.settingsModel, hermit.Getenv(c.plan.env, "ANTHROPIC_MODEL"))
}

// Close implements session.Conn.
func (c *conn) Close(cause error) error {
	c.stop(cause)
	<-c.done
	return c.killErr
}
