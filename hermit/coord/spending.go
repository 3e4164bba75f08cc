package coord

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// Agent is the one that started the run, and under whose budget it is, or "".
func (r *Run) Agent() string {
	if r.Origin == nil {
		return ""
	}
	return r.Origin.Agent
}

// AwaitsBudget reports whether the run is held only for want of budget. It goes on
// with the zero Answer.
func (r *Run) AwaitsBudget() bool {
	return r.State == Held && r.Hold != nil && r.Hold.Tripwire == OverBudget
}

func (cp *checkpoint) asker() hermit.Asker { return hermit.Asker{Source: hermit.FromRun, Name: cp.ID} }

// metered returns a host whose turns are recorded as the run's, and are under its budgets.
func (a *activeRun) metered(name string) hermit.Host {
	host := a.Hosts[name]
	if a.Journal != nil {
		host = a.Journal.For(a.Agent(), "")(withoutLimits{host})
	}
	if a.Budget != nil {
		host = a.Budget.Middleware(a.Agent())(host)
	}
	return host
}

// withoutLimits keeps a plan's windows from the journal. A run has the login of whoever
// started it, and cannot say which account that is.
type withoutLimits struct{ hermit.Host }

func (h withoutLimits) Unwrap() hermit.Host { return h.Host }

func (h withoutLimits) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	onEvent := spec.OnEvent
	spec.OnEvent = func(e hermit.Event) {
		if e.Kind != hermit.EventLimits && onEvent != nil {
			onEvent(e)
		}
	}
	return h.Host.Open(ctx, spec)
}

// A signedSession says who asks.
type signedSession struct {
	hermit.Session
	asker hermit.Asker
}

func (s signedSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	p.Asker = s.asker
	return s.Session.Turn(ctx, p)
}

// holdIfOverBudget holds the run if err is the budget's, and else returns err.
func (a *activeRun) holdIfOverBudget(err error) error {
	held, ok := errors.AsType[*hermit.HoldError](err)
	if !ok || !errors.Is(held, budget.ErrUsedUp) {
		return err
	}
	reason := "A budget was used up."
	if now := a.Budget.Hold(a.Agent()); now != nil { // held's own words are about a turn
		reason = now.Reason
	}
	if a.Hold == nil {
		a.record(journal.Hold, reason)
	}
	return a.hold(nil, OverBudget, "%s", reason)
}

func (a *activeRun) record(kind journal.Kind, text string) {
	if a.Journal != nil {
		a.Journal.Append(journal.Entry{Agent: a.Agent(), Kind: kind, Asker: a.asker(), Aside: true, Text: text})
	}
}
