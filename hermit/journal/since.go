package journal

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseSince reads a time in the past as people write it: a span such as 90m, 2h or
// 3d; today, yesterday, week (today and the six days before) or month (from its
// first day); a time of day; a date, perhaps with a time; or RFC 3339.
func ParseSince(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	year, month, day := now.Date()
	startOf := func(day int) time.Time { return time.Date(year, month, day, 0, 0, 0, 0, now.Location()) }
	switch strings.ToLower(text) {
	case "today":
		return startOf(day), nil
	case "yesterday":
		return startOf(day - 1), nil
	case "week":
		return startOf(day - 6), nil
	case "month":
		return startOf(1), nil
	}
	for unit, days := range map[string]int{"d": 1, "w": 7} {
		digits, ok := strings.CutSuffix(text, unit)
		if n, err := strconv.ParseUint(digits, 10, 15); ok && err == nil {
			return now.AddDate(0, 0, -days*int(n)), nil
		}
	}
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return now.Add(-span), nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			t := time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, nil
		}
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		t, err := time.ParseInLocation(layout, text, now.Location())
		if err != nil {
			continue
		}
		if t.After(now) {
			return time.Time{}, fmt.Errorf("%s is in the future", text)
		}
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%q is no time: give a span such as 2h or 3d, a date such as %s, or today, yesterday, week or month", text, now.Format(time.DateOnly))
}
