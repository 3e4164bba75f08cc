package status

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// errNoReader puts off a digest that no one would read, and is not worth a log line.
var errNoReader = errors.New("there is no chat for the digest")

// A Reporter sends a fleet's digest unasked.
type Reporter struct {
	Reader
	// Send delivers a digest, which is Markdown. After an error the next check
	// tries again. Required.
	Send func(digest string) error
	// SendQuiet, if set, is called in place of Send for a digest with no new
	// failure in it.
	SendQuiet func(digest string) error
	// Every, if positive, asks for routine digests as well: on any change of state,
	// at every check while an agent is stuck, and otherwise this often.
	Every time.Duration
	// Log is silent by default.
	Log *slog.Logger
}

// told is what the last digest said, and when.
type told struct {
	time     time.Time
	gist     string
	concerns []concern
}

// Run checks every 10 minutes, and returns nil when ctx is done. It sends a
// digest when something has come to need attention, or no longer does.
func (r Reporter) Run(ctx context.Context) error {
	last := told{time: time.Now()}
	for {
		wait := checkEvery
		if r.Every > 0 {
			wait = min(wait, r.Every-time.Since(last.time)%r.Every)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		err := r.check(ctx, &last)
		if err != nil && !errors.Is(err, errNoReader) && ctx.Err() == nil && r.Log != nil {
			r.Log.Warn("no digest was sent", "error", err)
		}
	}
}

// check sends a digest if one is due, and then updates last.
func (r Reporter) check(ctx context.Context, last *told) error {
	report, err := r.Read(ctx)
	if err != nil {
		return err
	}
	now := told{time.Now(), report.gist(), report.concerns()}
	arisen := without(now.concerns, last.concerns)
	ended := without(last.concerns, now.concerns)
	stuck := slices.ContainsFunc(report.Agents, func(a Agent) bool { return a.State == Stuck })
	routine := r.Every > 0 && (now.gist != last.gist || stuck || now.time.Sub(last.time) >= r.Every)
	if len(arisen) == 0 && len(ended) == 0 && !routine {
		return nil
	}

	digest := report.Digest()
	if len(arisen) == 0 && len(ended) > 0 { // otherwise one trouble may have turned into another
		digest = recoveries(ended) + "\n\n" + digest
	}
	send := r.Send
	if r.SendQuiet != nil && !slices.ContainsFunc(arisen, func(c concern) bool { return c.failure }) {
		send = r.SendQuiet
	}
	if err := send(digest); err != nil {
		return err
	}
	*last = now
	return nil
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
