package claude

import "github.com/hermitkit/hermitkit/hermit"

// A meter counts what a turn has used. Only a result has the true figures, with
// the cost. Until then each request is estimated from the start of its reply.
type meter struct {
	settled, estimated hermit.Usage
	// last holds each agent's latest request, by the call that started that agent.
	last map[string]*message
}

func (m *meter) total() hermit.Usage { return m.settled.Add(m.estimated) }

// estimate counts what a line says of a request, and reports whether that was new.
func (m *meter) estimate(e *event) bool {
	last := m.last[e.Parent]
	switch {
	case e.Type == "assistant" && e.Message.Usage.total() > 0 && (last == nil || last.ID != e.Message.ID):
		if m.last == nil {
			m.last = map[string]*message{}
		}
		m.last[e.Parent] = &message{ID: e.Message.ID, Usage: e.Message.Usage}
		m.estimated = m.estimated.Add(e.Message.Usage.usage())
		return true
	case last != nil && last.ID == e.PartOf && e.Partial.Usage.Output > last.Usage.Output:
		m.estimated.Output += e.Partial.Usage.Output - last.Usage.Output
		last.Usage.Output = e.Partial.Usage.Output
		return true
	}
	return false
}

// settle replaces the estimates with a result's figures.
func (m *meter) settle(spent hermit.Usage) {
	m.settled = m.settled.Add(spent)
	m.dropEstimate()
}

func (m *meter) dropEstimate() { m.estimated = hermit.Usage{} }
