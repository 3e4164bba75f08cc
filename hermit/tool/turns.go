package tool

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// namePatience is how long a call waits for the events that name its turn. They
// come by another road than the call, and a slow Spec.OnEvent holds them up.
const namePatience = 5 * time.Second

// A Caller says whose call a tool's func is serving.
type Caller struct {
	// Agent is the name of Spec.Agent, if there is one.
	Agent string
	// Session and Turn are as in the session's events. Turn is empty between turns.
	Session string
	Turn    string
	Role    hermit.Role
}

type callerKey struct{}

// CallerOf returns the caller that a tool's context names. For any other context
// it returns the zero Caller, whose role is Restricted.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// A span is a turn, or the time between turns. Its calls end with it.
type span struct {
	ctx context.Context
	end context.CancelCauseFunc
	// id is Event.Turn.
	id string
	// named is done once id and the session's are known, or never will be.
	named     context.Context
	markNamed context.CancelFunc
}

func newSpan(parent context.Context) *span {
	s := &span{}
	s.ctx, s.end = context.WithCancelCause(parent)
	s.named, s.markNamed = context.WithCancel(s.ctx)
	return s
}

// turns follows a session, to tell which span a call belongs to. A request from
// the CLI does not say.
type turns struct {
	mu     sync.Mutex
	caller Caller
	// A prompted turn may be waiting for an unprompted one. Either may be nil.
	prompted   *span
	unprompted *span
	between    *span
}

func newTurns(spec hermit.Spec) *turns {
	t := &turns{caller: Caller{Role: spec.Role}}
	if spec.Agent != nil {
		t.caller.Agent = spec.Agent.Name
	}
	if !spec.Fork {
		t.caller.Session = spec.Resume
	}
	t.renewBetween()
	return t
}

func (t *turns) renewBetween() {
	t.between = newSpan(context.Background())
	t.between.markNamed()
}

// begin starts a prompted turn, before the CLI can make a call in it.
func (t *turns) begin(ctx context.Context) (end func(error)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	turn := newSpan(ctx)
	t.prompted = turn
	return func(err error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.prompted == turn { // no event told of its end
			t.finish(&t.prompted, err)
		}
	}
}

func (t *turns) observe(e hermit.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.caller.Session = cmp.Or(e.Session, t.caller.Session)
	switch {
	case e.Kind == hermit.EventTurnStart && e.Unprompted:
		t.finish(&t.unprompted, nil)
		t.unprompted = newSpan(context.Background())
		t.unprompted.id = e.Turn
		t.unprompted.markNamed()
	case e.Kind == hermit.EventTurnStart && t.prompted != nil:
		t.finish(&t.unprompted, nil)
		t.prompted.id = e.Turn
	case e.Kind == hermit.EventTurnEnd && e.Unprompted:
		t.finish(&t.unprompted, e.Err)
	case e.Kind == hermit.EventTurnEnd:
		t.finish(&t.prompted, e.Err)
	}
	if t.prompted != nil && t.prompted.id != "" && t.caller.Session != "" {
		t.prompted.markNamed()
	}
}

// finish ends a turn, if there is one. A failure ends the calls from between turns
// too, since one may have outrun the event of an unprompted turn's start.
func (t *turns) finish(turn **span, err error) {
	if *turn != nil {
		(*turn).end(cmp.Or(err, hermit.ErrTurnEnded))
		*turn = nil
	}
	if err != nil {
		t.between.end(err)
		t.renewBetween()
	}
}

// callContext returns the context for a call that arrives now.
func (t *turns) callContext(request context.Context) context.Context {
	t.mu.Lock()
	current := cmp.Or(t.unprompted, t.prompted, t.between)
	t.mu.Unlock()
	select {
	case <-current.named.Done():
	case <-request.Done():
	case <-time.After(namePatience):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	caller := t.caller
	caller.Turn = current.id
	return context.WithValue(current.ctx, callerKey{}, caller)
}
