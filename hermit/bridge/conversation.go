package bridge

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	defaultTimeout = 30 * time.Minute

	lostNotice = "The earlier conversation no longer exists or cannot be read, so this is a new one. The agent's files and memory are unchanged."
)

// A conversation is the agent's session with its host, which it opens when a
// turn needs it and closes when something else does.
type conversation struct {
	b *Bridge
	// seat is held by whoever opens, uses or closes the session.
	seat chan struct{}
	// model is the session's. It goes with the seat.
	model string
	// told goes with the seat too.
	told standing

	mu      sync.Mutex
	session hermit.Session
	// id is the one in the agent's files.
	id   string
	jobs jobs
	// Events are for own, if the agent has begun a turn by itself, and else for turn.
	turn *turn
	own  *ownTurn
	// lastTool spares a write for each further tool in one second.
	lastTool hermit.UnixTime
}

func (c *conversation) sit() (leave func()) {
	c.seat <- struct{}{}
	return func() { <-c.seat }
}

// borrowIdle returns the session, with the seat, if it is open and has no turn.
func (c *conversation) borrowIdle() (s hermit.Session, leave func()) {
	select {
	case c.seat <- struct{}{}:
	default:
		return nil, func() {}
	}
	if _, own := c.listeners(); own == nil {
		s = c.current()
	}
	return s, func() { <-c.seat }
}

func timeLimit(b *Bridge, m hermit.Message) time.Duration {
	if m.Task != nil && m.Task.Timeout > 0 {
		return m.Task.Timeout
	}
	return cmp.Or(b.Timeout, defaultTimeout)
}

// take runs a turn's prompt within its time limit, and returns with the result
// what the sender should know about it.
func (c *conversation) take(t *turn, p hermit.Prompt) (res hermit.Result, notices []string, err error) {
	defer c.sit()()
	defer close(t.call.returned)
	if t.ctx.Err() != nil {
		return res, nil, context.Cause(t.ctx)
	}
	limit := internal.NewLimit(t.ctx, timeLimit(c.b, t.m), hermit.ErrTimeout)
	defer limit.Stop()

	c.b.askers.setLatest(t.m)
	aside := isAside(t.m)
	if aside {
		res, notices, err = c.takeAside(limit, t, p)
	} else {
		res, notices, err = c.takeMain(limit, t, p)
	}
	if err != nil && limit.Err() != nil {
		err = context.Cause(limit)
	}
	status := statusOf(c.b)
	notices = append(notices, c.told.news(res)...)
	if err == nil { // a turn that fails may not have come far enough to know
		c.told.note(res, aside)
	}
	if !aside {
		notices = append(notices, status.contextNotice(res))
		t.failsAgain = err != nil && status.lastFailed()
	}
	t.paperwork.Go(func() { status.count(res, aside) })
	fault := err
	if p.Compact && errors.Is(err, errors.ErrUnsupported) { // nothing is wrong with the agent
		fault = nil
	}
	if !aside {
		t.paperwork.Go(func() { status.noteEnd(fault) })
	}
	if err != nil {
		t.paperwork.Wait() // closing the session writes the status too
	}
	// A new process reads the new login. Codex's launcher, killed, leaves Codex at work.
	if errors.Is(err, hermit.ErrSignedOut) {
		notices = append(notices, c.close().endedBy("The lost login"))
	} else if wasKilled(err) && !aside {
		notices = append(notices, c.close().endedBy("The end of its CLI"))
	}
	return res, notices, err
}

// takeAside runs p in a session of its own, which leaves the status alone.
// A run that a hold stopped goes on in the session that it had, if that is still there.
func (c *conversation) takeAside(limit *internal.Limit, t *turn, p hermit.Prompt) (res hermit.Result, notices []string, err error) {
	if id := t.head.StoppedIn; id != "" && c.b.Role != hermit.Reviewer {
		res, notices, err = c.asideOnce(limit, t, id, t.promptIn(id, p))
		if !errors.Is(err, hermit.ErrSessionLost) {
			return res, notices, err
		}
	}
	return c.asideOnce(limit, t, "", p)
}

func (c *conversation) asideOnce(limit *internal.Limit, t *turn, resume string, p hermit.Prompt) (res hermit.Result, notices []string, err error) {
	spec := c.b.spec()
	spec.Resume = resume
	spec.Aside = true
	spec.OnEvent = t.follow
	s, err := c.b.Host.Open(limit, spec)
	if err != nil {
		return res, nil, err
	}
	res, err = t.call.turn(limit, s, jobs{}, p)
	if limit.Err() == nil {
		notices = append(notices, t.call.jobsLost().endedBy("The end of the run"))
	}
	c.b.warn("close a session", s.Close())
	return res, notices, err
}

// takeMain runs p in the agent's conversation, or in a new one if that is lost.
func (c *conversation) takeMain(limit *internal.Limit, t *turn, p hermit.Prompt) (res hermit.Result, notices []string, err error) {
	if c.b.Role == hermit.Reviewer {
		notices = append(notices, c.close().endedBy("A reviewer starts afresh with each message, which"))
	}
	notices = append(notices, c.followModel(limit))
	res, err = c.turnOnce(limit, t, p)
	if !errors.Is(err, hermit.ErrSessionLost) || limit.Err() != nil {
		return res, notices, err
	}
	lost := c.close()
	if err := c.b.agent().SetSession(""); err != nil {
		return res, notices, err
	}
	res, err = c.turnOnce(limit, t, p)
	return res, append(notices, sentences(lostNotice, lost.ended())), err
}

func (c *conversation) turnOnce(limit *internal.Limit, t *turn, p hermit.Prompt) (hermit.Result, error) {
	s, err := c.open(limit)
	if err != nil {
		return hermit.Result{}, err
	}
	c.setTurn(t)
	defer c.setTurn(nil)
	res, err := t.call.turn(limit, s, c.pending(), t.promptIn(c.activeID(), p))
	if !errors.Is(err, hermit.ErrSessionLost) {
		c.activate(res.Session)
	}
	return res, err
}

func (c *conversation) setTurn(t *turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = t
}

func (c *conversation) current() hermit.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

func (c *conversation) activeID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

func (c *conversation) open(ctx context.Context) (hermit.Session, error) {
	if s := c.current(); s != nil {
		return s, nil
	}
	b := c.b
	state, err := b.agent().State()
	b.warn("read the agent's state", err)
	spec := b.spec()
	if b.Role != hermit.Reviewer { // that role promises a fresh session, and hosts refuse any other
		spec.Resume = state.Session
	}
	spec.OnEvent = c.follow
	spec.Ask = c.ask
	spec.Grants = true
	spec.Stream = b.Stream
	c.mu.Lock()
	c.id = spec.Resume
	c.mu.Unlock()
	s, err := b.Host.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	c.model = spec.Model
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = s
	return s, nil
}

// followModel gives an open session the model that /model has chosen. It returns
// what the sender should know of that.
func (c *conversation) followModel(ctx context.Context) string {
	s := c.current()
	if s == nil {
		return ""
	}
	model := ReadModel(c.b.Agent, c.b.Model)
	if model == c.model {
		return ""
	}
	err := errors.ErrUnsupported
	if setter, ok := session.As[hermit.ModelSetter](s); ok {
		err = setter.SetModel(ctx, model)
	}
	switch {
	case err == nil:
		c.model = model
		return ""
	case errors.Is(err, hermit.ErrUnknownModel): // a restart would only cost the jobs
		return "There is no model " + code(model) + ", so the earlier one answers. Send /model to choose another."
	}
	return c.close().endedBy("Changing the model needed a restart, which")
}

// close ends the session's processes, and returns the jobs that went with them.
// The caller has the seat, and tells a person.
func (c *conversation) close() jobs {
	s, lost := c.current(), c.pending()
	if s == nil {
		return jobs{}
	}
	c.b.warn("close the session", s.Close())
	c.mu.Lock()
	own := c.own
	c.session = nil
	c.own = nil
	c.jobs = jobs{}
	c.mu.Unlock()
	own.finish()
	c.b.askers.forget()
	statusOf(c.b).settle()
	return lost
}

// closeWhenIdle waits for a turn that the agent began, and closes the session.
func (c *conversation) closeWhenIdle(ctx context.Context) error {
	for {
		var busy <-chan struct{}
		seat := c.seat
		if _, own := c.listeners(); own != nil {
			busy = own.done
			seat = nil
		}
		select {
		case <-busy:
		case seat <- struct{}{}:
			c.tellHome(c.close().endedBy("Closing the session"))
			<-seat
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *conversation) shutDown() {
	defer c.sit()()
	c.tellHome(c.close().endedBy("Stopping the program"))
}

func (c *conversation) tellHome(text string) {
	if text != "" {
		c.b.outbox.tell(hermit.Reply{Text: text, Quiet: true}, fold{})
	}
}

func (c *conversation) pending() jobs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jobs
}

// listeners returns the turn that is running in the session. At most one is set.
func (c *conversation) listeners() (*turn, *ownTurn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own != nil {
		return nil, c.own
	}
	return c.turn, nil
}

// activate makes id the agent's conversation. A failure is made up for at the
// end of the turn, or of a later one.
func (c *conversation) activate(id string) {
	c.mu.Lock()
	known := id == "" || id == c.id
	c.mu.Unlock()
	if known {
		return
	}
	if err := c.b.agent().SetSession(id); err != nil {
		c.b.warn("record the session", err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.id = id
}

// follow is the session's OnEvent.
func (c *conversation) follow(e hermit.Event) {
	status := statusOf(c.b)
	switch e.Kind {
	case hermit.EventSession:
		c.activate(e.Session)
	case hermit.EventTurnStart:
		c.beginTurn(e)
		status.update(func(st *hermit.Status) {
			st.Activity = hermit.Running
			st.LastPrompt = now()
		})
	case hermit.EventTool:
		if at := now(); at != c.lastTool { // only events touch it, and they come one at a time
			c.lastTool = at
			status.update(func(st *hermit.Status) { st.LastTool = at })
		}
	case hermit.EventTasks:
		c.mu.Lock()
		c.jobs = jobsIn(e)
		c.mu.Unlock()
		status.update(func(st *hermit.Status) { st.Tasks = e.Tasks })
	}

	t, own := c.listeners()
	switch {
	case e.Kind == hermit.EventTurnEnd && e.Unprompted && own == nil:
		reportOwnTurn(c.b, lateVoice(c.b, c.b.askers.of(e.Origin)), e.Result, e.Err)
	case e.Kind == hermit.EventTurnEnd && e.Unprompted:
		reportOwnTurn(c.b, own.voice, e.Result, e.Err)
		c.endOwn()
	case t != nil:
		t.follow(e)
	case own != nil:
		own.voice.follow(e)
	case e.Kind == hermit.EventText || e.Kind == hermit.EventMessage:
		v := lateVoice(c.b, c.b.askers.of(""))
		v.follow(e)
		v.release()
	}
}

// beginTurn notes who is behind the turn that e starts.
func (c *conversation) beginTurn(e hermit.Event) {
	askers := &c.b.askers
	if !e.Unprompted {
		c.endOwn()
		if t, _ := c.listeners(); t != nil {
			askers.began(e.Turn, t.m)
		}
		return
	}
	asker := askers.of(e.Origin)
	askers.began(e.Turn, asker)
	askers.setLatest(asker)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own == nil {
		c.own = newOwnTurn(c, asker)
	}
}

// endOwn notes that no turn which the agent began by itself is running.
func (c *conversation) endOwn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own.finish()
	c.own = nil
}

// ask is the session's Ask. The wait does not count towards the time limit.
func (c *conversation) ask(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
	var m hermit.Message
	switch t, own := c.listeners(); {
	case t != nil:
		m = t.m
		defer t.call.pause()()
	case own != nil:
		if byPerson(own.asker) {
			m = own.asker
		}
		defer own.limit.Pause()()
	}
	return c.b.questions.ask(ctx, m, q)
}
