package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	day = 24 * time.Hour
	// longestWait keeps a sum of durations far from overflowing.
	longestWait = 100 * 366 * day
)

// ParseReminder reads "WHEN TEXT". WHEN is a wait ("20m", "1h30m", "in 2 days"),
// the next time that the clock shows ("19:55", "7pm"), or such a time after
// "today", "tomorrow", a weekday or a date ("2027-01-31 15:00"). Clocks are those
// of now's zone. A time that is not after now is an error.
func ParseReminder(words string, now time.Time) (Reminder, error) {
	words = strings.TrimSpace(words)
	due, rest, err := cutWhen(words, now)
	when := internal.OneLine(words[:len(words)-len(rest)])
	text := strings.TrimSpace(rest)
	switch {
	case err != nil:
		return Reminder{}, err
	case !due.After(now):
		return Reminder{}, fmt.Errorf("%q is in the past: it is now %s", when, now.Format("2006-01-02 15:04 MST"))
	case text == "":
		return Reminder{}, fmt.Errorf("say what to be reminded of, after %q", when)
	}
	return Reminder{Due: due.Round(0), Text: text}, nil
}

func cutWhen(words string, now time.Time) (due time.Time, rest string, err error) {
	words = skipWord(skipWord(words, "me"), "in", "at", "on")
	if wait, rest, ok := cutWait(words); ok {
		if wait > longestWait {
			return due, rest, fmt.Errorf("a reminder can wait for %d years at most", longestWait/day/366)
		}
		return now.Add(wait), rest, nil
	}
	first, rest := cutWord(words)
	if at, err := time.Parse(time.RFC3339, first); err == nil {
		return at, rest, nil
	}
	if n := len(time.DateOnly); len(first) > n && first[n] == 'T' {
		first, rest = words[:n], words[n+1:]
	}

	date, step, dayFirst := parseDay(first, now)
	if !dayFirst {
		rest = words
	}
	clock, rest, ok := cutClock(skipWord(rest, "at"))
	if !ok {
		return due, rest, fmt.Errorf("%q does not start with a time: give one like 20m, 1h30m, 19:55, tomorrow 9am or 2027-01-31 15:00", shorten(words, 40))
	}
	if !dayFirst {
		date, step = dateOf(now), 1
		// "9am tomorrow" must not come today.
		next, after := cutWord(skipWord(rest, "on"))
		if named, itsStep, ok := parseDay(next, now); ok {
			date, step, rest = named, itsStep, after
		}
	}
	due = fromWall(date.Add(clock), now.Location())
	if !due.After(now) {
		due = fromWall(date.AddDate(0, 0, step).Add(clock), now.Location())
	}
	return due, rest, nil
}

// dateOf returns t's date as midnight UTC, which is how fromWall takes it.
func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// parseDay returns the date that word names, and the days to add to that if the
// time on it has passed.
func parseDay(word string, now time.Time) (date time.Time, step int, ok bool) {
	today := dateOf(now)
	switch word = strings.ToLower(strings.TrimRight(word, ",:")); word {
	case "today":
		return today, 0, true
	case "tomorrow":
		return today.AddDate(0, 0, 1), 0, true
	}
	for ahead := range 7 {
		if date := today.AddDate(0, 0, ahead); strings.EqualFold(word, date.Weekday().String()) {
			return date, 7, true
		}
	}
	date, err := time.Parse(time.DateOnly, word)
	return date, 0, err == nil
}

// cutClock reads a time of day. A bare number is none: "7" could be many things.
func cutClock(words string) (sinceMidnight time.Duration, rest string, ok bool) {
	word, rest := cutWord(words)
	word = strings.ToLower(strings.TrimRight(word, ",:"))
	next, after := cutWord(rest)
	half := strings.ToLower(strings.ReplaceAll(strings.TrimRight(next, ",:"), ".", ""))
	if half == "am" || half == "pm" {
		if clock, ok := parseClock(word + half); ok {
			return clock, after, true
		}
	}
	clock, ok := parseClock(word)
	return clock, rest, ok
}

func parseClock(word string) (time.Duration, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly, "3pm", "3:04pm"} {
		if t, err := time.Parse(layout, word); err == nil {
			return t.Sub(dateOf(t)), true
		}
	}
	return 0, false
}

// cutWait reads amounts with ever smaller units, such as "1h30m" or "2 days 3
// hours". So in "20m 5 minutes of rest" the wait is 20m.
func cutWait(words string) (wait time.Duration, rest string, ok bool) {
	amount := regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)[ \x{a0}]*(\pL+)`)
	var sum float64
	last := longestWait
	for at := words; ; {
		m := amount.FindStringSubmatch(at)
		if m == nil {
			break
		}
		unit := unitOf(m[2])
		if unit == 0 || unit >= last {
			break
		}
		n, _ := strconv.ParseFloat(m[1], 64) // too many digits give infinity
		sum += n * float64(unit)
		last = unit
		at = at[len(m[0]):]
		// Only a whole word counts, so that "1h30" is not taken for an hour.
		if tail, after := cutWordEnd(at); tail == "" || tail == "," || tail == ":" {
			wait, rest, ok = time.Duration(min(sum, float64(longestWait+day))), after, true
		}
	}
	return wait, rest, ok
}

func unitOf(word string) time.Duration {
	switch strings.ToLower(word) {
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}

func cutWord(words string) (word, rest string) {
	return cutWordEnd(strings.TrimLeftFunc(words, unicode.IsSpace))
}

// cutWordEnd splits text at its first white space.
func cutWordEnd(text string) (head, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// skipWord drops the first word if it is one of those given.
func skipWord(words string, fillers ...string) string {
	first, rest := cutWord(words)
	for _, filler := range fillers {
		if strings.EqualFold(first, filler) {
			words = rest
		}
	}
	return strings.TrimLeftFunc(words, unicode.IsSpace)
}

// shorten returns the start of text as one line of at most n characters.
func shorten(text string, n int) string {
	line := []rune(internal.OneLine(text))
	if len(line) > n {
		return string(line[:n-1]) + "…"
	}
	return string(line)
}
