package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

func (b *Bridge) spec() hermit.Spec {
	agent := b.agent()
	return hermit.Spec{Dir: agent.Dir(), Agent: &agent, Role: b.Role, Model: b.model(), Env: b.Env}
}

// turnMain runs p in the agent's conversation. It needs the seat.
func (b *Bridge) turnMain(ctx context.Context, r *run, t *turn, p hermit.Prompt) (hermit.Result, error) {
	b.mu.Lock()
	stale := r.stale || b.Role == hermit.Reviewer
	r.stale = false
	b.mu.Unlock()
	if stale {
		b.closeSession(r)
	}
	if r.session == nil {
		state, err := b.agent().State()
		b.warn("read the agent's state", err)
		if b.Role == hermit.Reviewer {
			state.Session = "" // the role promises a fresh session, and hosts refuse any other
		}
		s := &session{b: b, r: r, id: state.Session}
		spec := b.spec()
		spec.Resume, spec.OnEvent = state.Session, s.event
		spec.Ask = func(ctx context.Context, q hermit.Question) (hermit.Choice, error) { return b.ask(ctx, r, q) }
		if s.Session, err = b.Host.Open(ctx, spec); err != nil {
			return hermit.Result{}, err
		}
		r.session = s
	}
	t.launched = true
	res, err := r.session.Turn(ctx, p)
	if !errors.Is(err, hermit.ErrSessionLost) {
		r.session.activate(res.Session)
	}
	return res, err
}

// turnAside runs p in a session of its own, which leaves the status alone.
func (b *Bridge) turnAside(ctx context.Context, t *turn, p hermit.Prompt) (hermit.Result, error) {
	spec := b.spec()
	spec.Aside = true
	spec.OnEvent = func(e hermit.Event) { b.follow(t, e) }
	s, err := b.Host.Open(ctx, spec)
	if err != nil {
		return hermit.Result{}, err
	}
	defer func() { b.warn("close a session", s.Close()) }()
	t.launched = true
	return s.Turn(ctx, p)
}

// closeSession ends the session's processes. It needs the seat.
func (b *Bridge) closeSession(r *run) {
	if r.session == nil {
		return
	}
	b.warn("close the session", r.session.Close())
	r.session = nil
	b.setUnprompted(r, false)
	b.settleStatus()
}

func (b *Bridge) setUnprompted(r *run, running bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if running && r.unprompted == nil {
		done := make(chan struct{})
		if r.unprompted = done; b.live() == r {
			r.work.Go(func() { b.limitUnprompted(r, done) })
		}
	} else if !running && r.unprompted != nil {
		close(r.unprompted)
		r.unprompted = nil
	}
}

// limitUnprompted gives the time limit to a turn that no call is waiting for.
func (b *Bridge) limitUnprompted(r *run, done chan struct{}) {
	t := new(turn)
	if !internal.Sleep(r.ctx, b.timeout(t), done) {
		return
	}
	select {
	case <-done:
		return
	case r.seat <- struct{}{}:
		defer func() { <-r.seat }()
	}
	b.mu.Lock()
	running := r.unprompted == done
	b.mu.Unlock()
	if running {
		b.closeSession(r)
		b.noteEnd(hermit.ErrTimeout)
		b.Tell(hermit.Reply{Kind: hermit.Failure, Text: b.explain(t, hermit.Result{}, hermit.ErrTimeout)})
	}
}

// A session is the agent's open conversation.
type session struct {
	hermit.Session
	b *Bridge
	r *run
	// id is the one in the agent's files. Bridge.mu guards it.
	id string
	// lastTool spares a write for each further tool in one second.
	lastTool hermit.UnixTime
}

// activate makes id the agent's conversation. A failure is made up for at the
// end of the turn, or of a later one.
func (s *session) activate(id string) {
	s.b.mu.Lock()
	known := id == "" || id == s.id
	s.b.mu.Unlock()
	if known {
		return
	}
	if err := s.b.agent().SetSession(id); err != nil {
		s.b.warn("record the session", err)
		return
	}
	s.b.mu.Lock()
	s.id = id
	s.b.mu.Unlock()
}

func (s *session) event(e hermit.Event) {
	b := s.b
	b.mu.Lock()
	t := s.r.turn
	if t != nil && t.aside() || s.r.unprompted != nil {
		t = nil
	}
	b.mu.Unlock()
	b.follow(t, e)

	switch e.Kind {
	case hermit.EventSession:
		s.activate(e.Session)
	case hermit.EventTurnStart:
		b.setUnprompted(s.r, e.Unprompted)
		b.status(func(st *hermit.Status) { st.Activity, st.LastPrompt = hermit.Running, now() })
	case hermit.EventTool:
		if at := now(); at != s.lastTool {
			s.lastTool = at
			b.status(func(st *hermit.Status) { st.LastTool = at })
		}
	case hermit.EventTasks:
		b.status(func(st *hermit.Status) { st.Tasks = e.Tasks })
	case hermit.EventTurnEnd:
		if e.Unprompted {
			b.unpromptedEnd(e.Result, e.Err)
			b.setUnprompted(s.r, false)
		}
	}
}

// follow passes on what a turn does. t is nil in one that no message began.
func (b *Bridge) follow(t *turn, e hermit.Event) {
	switch {
	case e.Kind == hermit.EventTool && t != nil:
		b.mu.Lock()
		defer b.mu.Unlock()
		t.tool = code(clip(internal.OneLine(e.Tool+" "+e.Text), 120))
	case e.Kind != hermit.EventMessage || strings.TrimSpace(e.Text) == "":
	case t == nil:
		b.Tell(hermit.Reply{Kind: hermit.Notice, Text: e.Text})
	default:
		b.mu.Lock()
		t.said = append(t.said, e.Text)
		b.mu.Unlock()
		if t.m.Task == nil { // a task says all in its one reply
			b.Tell(t.rec.reply(hermit.Notice, e.Text))
		}
	}
}

func (b *Bridge) unpromptedEnd(res hermit.Result, err error) {
	if notices := join(append(slices.Clone(res.Warnings), b.account(res, false))...); notices != "" {
		b.Tell(hermit.Reply{Kind: hermit.Notice, Text: notices})
	}
	switch {
	case errors.Is(err, context.Canceled): // we ended it
	case err != nil:
		b.Tell(hermit.Reply{Kind: hermit.Failure, Text: "A turn that the agent began by itself failed: " + err.Error()})
	case res.Text != "" || len(res.Images) > 0:
		b.Tell(hermit.Reply{Kind: hermit.Answer, Text: res.Text, Files: res.Images})
		b.warn("write the daily log", b.logTurn(&turn{}, "", res.Text, nil))
	}
	b.noteEnd(err)
}

// account counts a turn, and returns a notice if the context has passed a mark.
func (b *Bridge) account(res hermit.Result, aside bool) string {
	if res.Usage == (hermit.Usage{}) && res.Context == 0 {
		return ""
	}
	before, _ := b.agent().Spending() // a broken count starts again
	if before.Session != res.Session {
		before.Context = 0
	}
	if aside {
		res.Session = ""
	}
	b.warn("count the usage", b.agent().Spend(res))
	for _, mark := range []int64{950e3, 800e3, 600e3, 400e3, 200e3, 100e3} {
		if !aside && before.Context < mark && res.Context >= mark {
			return fmt.Sprintf("The context has passed %dk tokens, and every turn pays for it. %s", mark/1000, contextAdvice(res))
		}
	}
	return ""
}

func contextAdvice(res hermit.Result) string {
	if res.NoCompact {
		return "Send /reset to start a new conversation."
	}
	return "Send /compact to summarise it, or /reset to start a new conversation."
}

func now() hermit.UnixTime { return hermit.UnixTime(time.Now().Unix()) }

func (b *Bridge) status(change func(*hermit.Status)) {
	b.warn("update the status", b.agent().UpdateStatus(change))
}

// noteEnd records the end of a turn. One that never began leaves a hibernated
// agent's "paused" as it is.
func (b *Bridge) noteEnd(err error) {
	if errors.As(err, new(*hermit.HoldError)) {
		return
	}
	b.status(func(st *hermit.Status) {
		if st.Activity == hermit.Running {
			st.Activity, st.LastStop = hermit.Idle, now()
		}
		st.WaitingFor, st.LastError, st.SignedOut = "", "", errors.Is(err, hermit.ErrSignedOut)
		if err != nil && !errors.As(err, new(stopped)) && !errors.Is(err, context.Canceled) {
			st.LastError = clip(internal.OneLine(err.Error()), 500)
		}
	})
}

// settleStatus makes the status true of an agent with no session open.
func (b *Bridge) settleStatus() {
	state, _ := b.agent().State() // a broken file is replaced
	settled := func(st hermit.Status) hermit.Status {
		if st.Activity == hermit.Running || st.Activity == "" && state.Paused == nil {
			st.Activity = hermit.Idle
		}
		st.WaitingFor, st.Tasks = "", 0
		return st
	}
	if settled(state.Status) != state.Status {
		b.status(func(st *hermit.Status) { *st = settled(*st) })
	}
}
