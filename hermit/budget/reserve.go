package budget

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A reserve is the end of a plan's window, which is kept from scheduled work.
type reserve struct {
	account string
	window  time.Duration
	percent int
	until   time.Time
}

// reserved returns the reserve that an agent's scheduled work waits longest for, or zero.
func (k *Keeper) reserved(agent string) (longest reserve) {
	own, _ := k.Limits(agent) // the caller has seen to the errors
	shared, _ := k.Limits("")
	percent := cmp.Or(own.ReservePercent, shared.ReservePercent)
	if percent == 0 {
		return longest
	}
	windows, _ := k.Journal.Windows() // the next turn reports them anew
	for _, w := range windows {
		until := cmp.Or(w.Reset, w.Seen.Add(cmp.Or(w.Window, 24*time.Hour)))
		full := 100*w.Used+rounding >= float64(percent)
		if full && until.After(longest.until) && (k.Account == nil || k.Account(agent) == w.Account) {
			longest = reserve{w.Account, w.Window, percent, until}
		}
	}
	return longest
}

func (r reserve) text() string {
	window := "window"
	switch hours := int(r.window.Hours()); {
	case hours >= 48:
		window = fmt.Sprintf("%d-day window", hours/24)
	case hours > 0:
		window = fmt.Sprintf("%d-hour window", hours)
	}
	plan := "The plan"
	if r.account != "" {
		plan += " of " + internal.EscapeMarkdown(r.account)
	}
	return fmt.Sprintf("%s has reached %d%% of its %s. The rest is kept for people, so scheduled work waits until %s.", plan, r.percent, window, moment(r.until))
}
