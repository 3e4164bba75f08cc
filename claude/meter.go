package claude

import (
	"cmp"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// modelTotals are the CLI's own figures, by model.
type modelTotals map[string]struct {
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64
	CostUSD                                                                   float64
}

func (t modelTotals) count() session.Count {
	count := session.Count{}
	for model, m := range t {
		used := tokens{m.InputTokens, m.CacheCreationInputTokens, m.CacheReadInputTokens, m.OutputTokens}.usage()
		used.Cost = m.CostUSD
		count[model] = used
	}
	return count
}

// A meter shares out what one process uses, so that each request counts once.
//
// A result says what was used since the last one. Between two results, the CLI
// gives its running totals when asked, which lack a request until its reply has
// ended. Until then the request is estimated from the start of its reply.
type meter struct {
	// model is the last to have answered in the main conversation.
	model string
	// settled is what the results of the running turn have said.
	settled session.Count
	// base is the CLI's totals at the last result, or nil until they are known.
	// They include what earlier processes used for the conversation.
	base session.Count

	// The rest is since the last result. live is what the totals have grown by, and
	// given the part of that which is counted already.
	live, given session.Count
	// estimated is of all requests, and own of the main conversation's.
	estimated, own hermit.Usage
	// last holds each agent's latest request, by the call that started that agent.
	last map[string]*message
	// lastModel ran the latest request of all.
	lastModel string
}

// known is what has been used and not yet taken, by the CLI's own figures.
func (m *meter) known() session.Count { return m.settled.Plus(m.live.Since(m.given)) }

// unconfirmed is what the estimates have beyond the CLI's figures.
func (m *meter) unconfirmed() session.Count {
	return session.Count{m.lastModel: m.estimated.Since(m.live.Total())}
}

func (m *meter) behind() bool { return m.unconfirmed().Total() != hermit.Usage{} }

// running is the best figure for the running turn.
func (m *meter) running() session.Count { return m.known().Plus(m.unconfirmed()) }

// take returns what is known, which is then not counted again.
func (m *meter) take() session.Count {
	known := m.known()
	m.settled = nil
	m.given = m.given.Plus(m.live.Since(m.given))
	return known
}

// estimate counts what a line says of a request.
func (m *meter) estimate(e *event) {
	var more hermit.Usage
	switch last := m.last[e.Parent]; {
	case e.Type == "assistant" && e.Message.Usage.total() > 0 && (last == nil || last.ID != e.Message.ID):
		if m.last == nil {
			m.last = map[string]*message{}
		}
		m.last[e.Parent] = &message{ID: e.Message.ID, Usage: e.Message.Usage}
		m.lastModel = e.Message.Model
		if e.Parent == "" {
			m.model = e.Message.Model
		}
		more = e.Message.Usage.usage()
	case last != nil && last.ID == e.PartOf && e.Partial.Usage.Output > last.Usage.Output:
		more.Output = e.Partial.Usage.Output - last.Usage.Output
		last.Usage.Output = e.Partial.Usage.Output
	}
	m.estimated = m.estimated.Add(more)
	if e.Parent == "" {
		m.own = m.own.Add(more)
	}
}

// read takes the CLI's running totals.
func (m *meter) read(totals modelTotals) {
	if m.base == nil {
		m.base = totals.count()
	}
	m.live = totals.count().Since(m.base)
}

// settle replaces all figures since the last result with those of a new one.
func (m *meter) settle(e *event, interrupted bool) {
	spent := e.PerModel.count()
	if len(spent) == 0 {
		spent[cmp.Or(m.model, m.lastModel)] = e.Usage.usage()
	}
	m.settled = m.settled.Plus(spent.Since(m.given))
	if interrupted { // the CLI leaves out a reply that was cut off, which is charged for all the same
		m.settled = m.settled.Plus(session.Count{m.model: m.own.Since(spent.Total())})
	}
	m.base = e.Totals.count()
	m.live = nil
	m.given = nil
	m.estimated = hermit.Usage{}
	m.own = hermit.Usage{}
}

// abandon settles for the estimates, since the process has ended.
func (m *meter) abandon() {
	m.settled = m.settled.Plus(m.unconfirmed())
	m.estimated = hermit.Usage{}
}
