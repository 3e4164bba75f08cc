package journal

import (
	"context"

	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const section = "journal"

// A Part records all that a fleet's agents do. Put it after a part that holds
// turns back, such as a budget, and before the one that hibernates agents.
type Part struct {
	// Journal is for sharing with the parts that read it. By default it is one of
	// the fleet's root and log.
	Journal *Journal
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	j := p.Journal
	if j == nil {
		j = &Journal{Root: f.Root, Log: f.Log}
	}
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware {
		j.Hide(secretsOf(m.Env, m.MCP)...) // another agent may read its settings
		return j.For(m.Agent.Name, f.Account(m))
	})
	return nil
}
