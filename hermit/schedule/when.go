package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// When says when something runs. Exactly one of Cron, Every and At is set.
type When struct {
	// Cron is an expression of five fields, or one like "@daily". Several may
	// be joined by ";".
	Cron string `json:"cron,omitempty"`
	// Every is an interval, such as "30m".
	Every string `json:"every,omitempty"`
	// At is one time, such as "2027-01-31 15:00".
	At string `json:"at,omitempty"`
	// Zone is a name such as "Europe/Paris", or "Local". Cron and At need one.
	Zone string `json:"tz,omitempty"`
}

func (w When) String() string {
	switch {
	case w.Every != "":
		return "every " + w.Every
	case w.At != "":
		return strings.TrimSpace("at " + w.At + " " + w.Zone)
	}
	return strings.TrimSpace(w.Cron + " " + w.Zone)
}

// Next returns the first run after t, or the zero time if there is none.
//
// Times are wall time. One that the clocks skip runs as they jump, and one
// that they repeat runs the first time; what runs in every hour goes on doing so.
func (w When) Next(t time.Time) (time.Time, error) {
	next, err := w.compile()
	if err != nil {
		return time.Time{}, err
	}
	return next(t), nil
}

type nextFunc func(after time.Time) time.Time

var errNoSchedule = errors.New("it has no schedule: give it cron, every or at")

func (w When) compile() (nextFunc, error) {
	if w.Cron+w.Every+w.At == "" {
		return nil, errNoSchedule
	}
	if max(len(w.Cron), len(w.Every), len(w.At)) != len(w.Cron+w.Every+w.At) {
		return nil, errors.New("give only one of cron, every and at")
	}
	zone, err := time.LoadLocation(w.Zone)
	switch {
	case err != nil:
		return nil, fmt.Errorf("unknown time zone %q: give one like Europe/Paris, UTC or Local", w.Zone)
	case w.Every != "":
		return compileEvery(w.Every)
	case w.Zone == "":
		return nil, errors.New("it has no time zone: give it tz, such as Europe/Paris, UTC or Local")
	case w.At != "":
		return compileAt(w.At, zone)
	}
	return compileCron(w.Cron, zone)
}

func compileEvery(text string) (nextFunc, error) {
	every, err := time.ParseDuration(text)
	if err != nil || every < time.Second {
		return nil, fmt.Errorf("%q is not an interval: give one like 90s, 30m or 24h", text)
	}
	return func(t time.Time) time.Time { return t.Add(every) }, nil
}

func compileAt(text string, zone *time.Location) (nextFunc, error) {
	at, err := time.Parse(time.RFC3339, text)
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime} {
		if wall, errWall := time.Parse(layout, strings.Replace(text, "T", " ", 1)); errWall == nil {
			at, err = fromWall(wall, zone), nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a time: give one like 2027-01-31 15:00", text)
	}
	return func(t time.Time) time.Time {
		if at.After(t) {
			return at
		}
		return time.Time{}
	}, nil
}

func compileCron(text string, zone *time.Location) (nextFunc, error) {
	var specs []cron.SpecSchedule
	for expr := range strings.SplitSeq(text, ";") {
		if expr = strings.TrimSpace(expr); strings.Contains(expr, "=") {
			return nil, fmt.Errorf("cron %q: give the time zone as tz", expr)
		}
		parsed, err := cron.ParseStandard(sundayAsZero(expr))
		spec, ok := parsed.(*cron.SpecSchedule)
		switch {
		case err != nil:
			return nil, fmt.Errorf("cron %q: %w", expr, err)
		case !ok:
			return nil, fmt.Errorf("cron %q: give an interval as every", expr)
		case spec.Next(time.Now()).IsZero():
			return nil, fmt.Errorf("cron %q names a day that never comes", expr)
		}
		specs = append(specs, *spec)
	}
	return func(t time.Time) (first time.Time) {
		for _, spec := range specs {
			if next := nextCron(spec, zone, t); first.IsZero() || next.Before(first) {
				first = next
			}
		}
		return first
	}, nil
}

// sundayAsZero respells the 7 that crontab takes for Sunday and the library does not.
func sundayAsZero(expr string) string {
	fields := strings.Fields(expr)
	if len(fields) != 5 {
		return expr
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		if from, ok := strings.CutSuffix(day, "-7"); day == "7" {
			days[i] = "0"
		} else if ok {
			days[i] = from + "-6,0"
		}
	}
	return strings.Join(append(fields[:4], strings.Join(days, ",")), " ")
}

func nextCron(spec cron.SpecSchedule, zone *time.Location, t time.Time) time.Time {
	if bits.OnesCount64(spec.Hour&(1<<24-1)) == 24 {
		spec.Location = zone
		return spec.Next(t)
	}
	// The library skips a time that the clocks skip, and repeats one that they
	// repeat. So it is asked about a clock that never jumps.
	spec.Location = time.UTC
	_, offset := t.In(zone).Zone()
	for wall := spec.Next(t.UTC().Add(time.Duration(offset) * time.Second)); !wall.IsZero(); wall = spec.Next(wall) {
		if next := fromWall(wall, zone); next.After(t) {
			return next
		}
	}
	return time.Time{}
}

// fromWall returns the first moment at which zone's clocks show wall, given as
// UTC, or the moment at which they jump past it.
func fromWall(wall time.Time, zone *time.Location) time.Time {
	// The offsets a day before and after are the two that can apply.
	var t time.Time
	for _, probe := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(probe).In(zone).Zone()
		t = wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset {
			return t
		}
	}
	_, jump := t.ZoneBounds()
	return jump
}
