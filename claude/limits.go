package claude

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A rateLimit is what the CLI knows of a subscription's allowance. Its own
// window is the one that Kind names.
type rateLimit struct {
	window
	Status  string            `json:"status"`
	Kind    string            `json:"rateLimitType"`
	Windows map[string]window `json:"unifiedWindows"`
}

type window struct {
	Used     float64 `json:"utilization"`
	ResetsAt float64 `json:"resetsAt"`
}

func (w window) reset() time.Time {
	if w.ResetsAt <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(w.ResetsAt), 0)
}

func (r rateLimit) limits() []hermit.Limit {
	windows := map[string]window{}
	if r.Used > 0 {
		windows[r.Kind] = r.window
	}
	maps.Copy(windows, r.Windows)
	if r.Status == "rejected" {
		windows[r.Kind] = window{Used: 1, ResetsAt: r.ResetsAt}
	}
	var all []hermit.Limit
	for _, kind := range slices.Sorted(maps.Keys(windows)) {
		limit := hermit.Limit{Used: min(windows[kind].Used, 1), Reset: windows[kind].reset()}
		switch {
		case kind == "five_hour":
			limit.Window = 5 * time.Hour
		case strings.HasPrefix(kind, "seven_day"):
			limit.Window = 7 * 24 * time.Hour
		}
		all = append(all, limit)
	}
	return all
}
