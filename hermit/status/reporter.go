package status

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// quietChecks is how many checks make the half hour between two like digests.
const quietChecks = 3

// A Reporter sends a fleet's digest unasked.
type Reporter struct {
	Reader
	// Send delivers a digest, which is Markdown. After an error the next check
	// sends one, whatever it finds. Required.
	Send func(digest string) error
	// Log is silent by default.
	Log *slog.Logger
}

// Run checks every 10 minutes, and returns nil when ctx is done. It sends a
// digest on a change, at every check while an agent is stuck, and otherwise
// every 30 minutes.
func (r Reporter) Run(ctx context.Context) error {
	tick := time.NewTicker(checkEvery)
	defer tick.Stop()
	sent, unsent := "", quietChecks
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		report, err := r.Read(ctx)
		gist, stuck := report.gist(), slices.ContainsFunc(report.Agents, func(a Agent) bool { return a.State == Stuck })
		if unsent++; err == nil && (gist != sent || stuck || unsent >= quietChecks) {
			if err = r.Send(report.Digest()); err == nil {
				sent, unsent = gist, 0
			}
		}
		if err != nil && ctx.Err() == nil && r.Log != nil {
			r.Log.Warn("no digest was sent", "error", err)
		}
	}
}

// gist leaves out what changes by itself: times and counts.
func (r Report) gist() string {
	var out strings.Builder
	for _, a := range r.Agents {
		fmt.Fprintln(&out, a.Name, a.State, a.Urgent, a.Trouble)
	}
	for _, t := range r.Tasks {
		fmt.Fprintln(&out, t.Agent, t.Name, t.Late, t.Failure, t.Problem)
	}
	return out.String() + strings.Join(r.Problems, "\n")
}
