package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// exitPatience is how long an answer waits for Codex to exit. Until it does,
	// no other process can open the thread.
	exitPatience = time.Second
	// lingerPatience is how long it then has for its hooks and analytics.
	lingerPatience = time.Minute
	// lull is how long the stream may be quiet after a message before we look
	// whether that message was meant for now.
	lull = 500 * time.Millisecond
	// countEvery is how often the rollouts are read while the stream is quiet, as it is about sub-agents.
	countEvery = 200 * time.Millisecond
)

// An execConn runs "codex exec" once for each turn.
type execConn struct {
	link
	// canCompact is set by a caller that has another way to compact.
	canCompact bool
	last       *execRun
}

func (c *execConn) Start(ctx context.Context, p hermit.Prompt) error {
	if p.Compact {
		return fmt.Errorf("`codex exec` compacts by itself, and cannot be asked to: %w", errors.ErrUnsupported)
	}
	text, err := promptText(p)
	if err != nil {
		return err
	}
	images, removeCopies, err := checkImages(p.Images)
	if err = cmp.Or(err, c.brief()); err != nil {
		removeCopies()
		return err
	}
	c.freeThread()
	persona, err := c.personaNote(c.thread.rollout())
	if err != nil {
		removeCopies()
		return err
	}

	args := slices.Concat([]string{"exec", "--json", "--skip-git-repo-check"}, noEndlessRetries(), c.flags(), c.headlessFlags(), imageFlags(images))
	tidy := c.watchLitter()
	cleanUp := func() {
		removeCopies()
		tidy()
	}
	r, err := c.launchWithServers(ctx, args, c.thread.roleNote(c.Role)+withPersona(persona, text))
	if err != nil {
		cleanUp()
		return err
	}
	r.cleanUp = cleanUp
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnStart})
	c.last = r
	go r.run()
	return nil
}

// launch starts the process of a turn, and gives it the prompt.
func (c *execConn) launch(args []string, text string) (_ *execRun, err error) {
	if id := c.thread.id(); id != "" {
		args = slices.Concat(args, []string{"resume", id})
	}
	r := newExecRun(c.link)
	r.noCompact = !c.canCompact
	if r.process, err = c.startProcess(c.processes, slices.Concat(args, []string{"-"}), r.read); err != nil {
		return nil, err
	}
	r.process.Finish([]byte(text))
	return r, nil
}

// freeThread ends the last turn's process if it lingers.
func (c *execConn) freeThread() {
	if c.last != nil {
		c.last.process.stop(0)
	}
}

func (c *execConn) SetModel(_ context.Context, model string) error {
	c.Model = model
	return nil
}

func (c *execConn) Close(cause error) error {
	r := c.last
	if r == nil {
		return nil
	}
	r.cancel(cause)
	select {
	case <-r.saved:
	case <-r.done:
	case <-time.After(savePatience):
	}
	err := c.processes.Kill()
	if err != nil {
		close(r.abandoned)
	}
	<-r.done
	return err
}

// An execRun is the process of one turn.
type execRun struct {
	link
	stream    *execStream
	process   *process
	noCompact bool
	cleanUp   func()
	meter     *meter
	// limits are the last that were reported.
	limits []hermit.Limit

	// What the thread had before the turn.
	isNew  bool
	used   hermit.Usage
	images []string

	events chan execEvent
	// opened is closed at Codex's first line, by when it has started its MCP servers.
	opened chan struct{}
	// cancelled ends with the cause of Close.
	cancelled context.Context
	cancel    context.CancelCauseFunc
	// saved is closed when a cancelled turn may be killed.
	saved chan struct{}
	// abandoned is closed if the process may have survived that.
	abandoned chan struct{}
	done      chan struct{}
}

func newExecRun(l link) *execRun {
	rollout := l.thread.rollout()
	r := &execRun{
		link:      l,
		stream:    newExecStream(l),
		meter:     newMeter(l),
		isNew:     l.thread.id() == "",
		used:      readTokens(rollout).Total.usage(),
		images:    generated(l.home, l.thread.id(), nil),
		events:    make(chan execEvent),
		opened:    make(chan struct{}),
		saved:     make(chan struct{}),
		abandoned: make(chan struct{}),
		done:      make(chan struct{}),
	}
	r.cancelled, r.cancel = context.WithCancelCause(context.Background())
	if info, err := os.Stat(rollout); err == nil {
		r.stream.offset = info.Size()
	}
	return r
}

func (r *execRun) read(line []byte, err error) {
	select {
	case <-r.opened:
	default:
		close(r.opened)
	}
	select {
	case r.events <- parseExecEvent(line, err):
	case <-r.stream.over:
	}
}

func (r *execRun) run() {
	defer close(r.done)
	r.follow()
	err := r.outcome()
	if r.awaitExit(exitPatience) {
		r.cleanUp()
		r.end(err)
		return
	}
	r.end(err)
	if !r.awaitExit(lingerPatience) {
		r.process.kill()
	}
	r.cleanUp()
}

// follow returns when Codex has said how the turn went, or has ended.
func (r *execRun) follow() {
	cancelled := r.cancelled.Done()
	var checkSaved <-chan time.Time
	var quiet <-chan time.Time
	counting := time.NewTicker(countEvery)
	defer counting.Stop()
	for {
		if r.stream.held == nil {
			quiet = nil
		} else if quiet == nil {
			quiet = time.After(lull)
		}
		select {
		case e := <-r.events:
			quiet = nil
			r.count()
			r.stream.handle(e)
		case <-counting.C:
			r.count()
		case <-quiet:
			quiet = nil
			r.stream.sendIfMeantForNow()
		case <-cancelled:
			cancelled = nil
			checkSaved = time.After(0)
		case <-checkSaved:
			checkSaved = time.After(20 * time.Millisecond)
			if r.stream.underway || lastPrompt(r.thread.rollout(), r.stream.offset) != "" {
				checkSaved = nil
				close(r.saved)
			}
		case <-r.stream.over:
			return
		case <-r.process.Done():
			return
		case <-r.abandoned:
			r.stream.fail(context.Cause(r.cancelled))
		}
	}
}

// count reports the usage and the plan's windows, if they have changed.
func (r *execRun) count() {
	r.meter.read(r.thread.id())
	r.meter.report(r.out)
	if !slices.Equal(r.meter.limits, r.limits) {
		r.limits = r.meter.limits
		r.out.Emit(hermit.Event{Kind: hermit.EventLimits, Limits: r.limits})
	}
}

// outcome is nil if the turn succeeded.
func (r *execRun) outcome() error {
	if r.stream.ended() {
		return r.stream.failure
	}
	if cause := context.Cause(r.cancelled); cause != nil {
		r.stream.fail(withTrouble(cause, r.stream.trouble))
		return r.stream.failure
	}
	stderr, exit := r.process.Wait()
	if hold := r.cli().HoldFor(exit, stderr); hold != nil && !r.stream.spoke {
		r.stream.fail(hold)
	} else {
		r.stream.fail(exitFailure(exit, stderr, r.stream.trouble))
	}
	return r.stream.failure
}

func (r *execRun) awaitExit(patience time.Duration) (exited bool) {
	if r.stream.stray {
		r.process.kill()
	}
	select {
	case <-r.process.Exited():
		return true
	case <-r.cancelled.Done():
		r.process.kill()
		return true
	case <-time.After(patience):
		return false
	}
}

func (r *execRun) end(err error) {
	if said := r.stream.refused; said != "" { // the stream leaves out the failure's code
		stored := turnError{Message: said, CodexErrorInfo: storedErrorInfo(r.thread.rollout(), r.stream.offset)}
		err = stored.failure(time.Now().In(zone(r.env)), nil)
	}
	if err != nil && r.isNew {
		r.thread.forgetIfUnsaved()
	}
	after := readTokens(r.thread.rollout())
	r.meter.told = since(r.used, cmp.Or(r.stream.total, after.Total.usage()))
	r.count()
	result := hermit.Result{Images: generated(r.home, r.thread.id(), r.images), Context: after.Last.Total, NoCompact: r.noCompact}
	r.meter.count().Fill(&result, r.meter.model)
	r.thread.endTurn(hermit.Event{Err: err, Result: result})
}
