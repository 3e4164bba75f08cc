package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A Window is one limit of an account's plan, as its CLI last reported it.
type Window struct {
	// Account is as fleet.Config.Account names it.
	Account string `json:"account"`
	hermit.Limit
	// Seen is when that was, to the minute.
	Seen time.Time `json:"seen"`
}

// over reports whether the window has begun again since it was seen. One that
// gave neither its end nor its length is believed for a day.
func (w Window) over(now time.Time) bool {
	return !now.Before(cmp.Or(w.Reset, w.Seen.Add(cmp.Or(w.Window, 24*time.Hour))))
}

func (j *Journal) windowsPath() string { return j.Root.Private(usageDir, "windows.json") }

// Windows returns the plans' windows that have not been reset since they were
// reported, by account and then by length.
func (j *Journal) Windows() ([]Window, error) {
	windows, err := internal.ReadJSON[[]Window](j.windowsPath())
	now := time.Now()
	return slices.DeleteFunc(windows, func(w Window) bool { return w.over(now) }), err
}

// SetLimits notes what a CLI has reported of an account's plan. The middleware does
// so by itself. Windows of other lengths stay as they were.
func (j *Journal) SetLimits(account string, limits []hermit.Limit) {
	if len(limits) > 0 {
		j.note(j.setLimits(account, limits))
	}
}

func (j *Journal) setLimits(account string, limits []hermit.Limit) error {
	unlock, err := internal.Lock(j.Root.Private(usageDir, "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := j.Windows() // a broken file starts again
	windows := slices.DeleteFunc(slices.Clone(old), func(w Window) bool {
		return w.Account == account && slices.ContainsFunc(limits, func(l hermit.Limit) bool { return l.Window == w.Window })
	})
	for _, limit := range limits {
		windows = append(windows, Window{Account: account, Limit: limit, Seen: time.Now().Truncate(time.Minute)})
	}
	slices.SortStableFunc(windows, func(x, y Window) int {
		return cmp.Or(cmp.Compare(x.Account, y.Account), cmp.Compare(x.Window, y.Window))
	})
	if slices.EqualFunc(old, windows, func(x, y Window) bool {
		return x.Account == y.Account && x.Window == y.Window && x.Used == y.Used && x.Reset.Equal(y.Reset) && x.Seen.Equal(y.Seen)
	}) {
		return nil
	}
	return internal.WriteJSON(j.windowsPath(), windows, internal.Cached)
}
