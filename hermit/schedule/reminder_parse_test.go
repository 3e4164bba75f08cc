package schedule

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
)

func TestWhenAReminderIsDue(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	is.New(t).NoErr(err)
	now := time.Date(2027, 3, 27, 18, 0, 0, 0, paris) // a Saturday, and the clocks jump that night
	for words, want := range map[string]string{
		"20m oven":                     "27 18:20 oven",
		"me in 20 minutes, oven\n  on": "27 18:20 oven\n  on",
		"1h30m x":                      "27 19:30 x",
		"1 hour 30 Min x":              "27 19:30 x",
		"1.5h x":                       "27 19:30 x",
		"20m 5 minutes of rest":        "27 18:20 5 minutes of rest",
		"2h 5k run":                    "27 20:00 5k run",
		"19:55 call":                   "27 19:55 call",
		"18:00 call":                   "28 18:00 call",
		"at 7:30 P.M. call":            "27 19:30 call",
		"12am x":                       "28 00:00 x",
		"2:30 x":                       "28 03:00 x",
		"19:55 am Bahnhof":             "27 19:55 am Bahnhof",
		"tomorrow at 9am bins":         "28 09:00 bins",
		"7pm tomorrow bins":            "28 19:00 bins",
		"Saturday 9:00 x":              "03 09:00 x",
		"on monday 9:00 x":             "29 09:00 x",
		"2027-03-31 15:00 x":           "31 15:00 x",
		"2027-03-31T15:00 x":           "31 15:00 x",
		"2027-03-31T15:00:00Z x":       "31 17:00 x",
	} {
		r, err := ParseReminder(words, now)
		if got := r.Due.In(paris).Format("02 15:04 ") + r.Text; err != nil || got != want {
			t.Errorf("%q: got %q, %v", words, got, err)
		}
	}
	for words, want := range map[string]string{
		"": "does not start", "20 oven": "does not start", "1h30 x": "does not start", "25:00 x": "does not start",
		"tomorrow x": "does not start", "2027-02-30 9:00 x": "does not start", "3 months x": "does not start",
		"today 9:00 x": "in the past", "0m x": "in the past", "2020-01-01 9:00 x": "in the past",
		"20m": "say what", "99999999999999999999w x": "100 years",
	} {
		if _, err := ParseReminder(words, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", words, err)
		}
	}
}

func TestATimeOfDayIsAlwaysTheNextOne(t *testing.T) {
	is, random := is.New(t), rand.New(rand.NewPCG(3, 4))
	zone, err := time.LoadLocation("America/New_York")
	is.NoErr(err)
	for range 500 {
		now := time.Unix(1_800_000_000+random.Int64N(366*86400), 0).In(zone)
		clock := fmt.Sprintf("%02d:%02d", 3+random.IntN(21), random.IntN(60))
		r, err := ParseReminder(clock+" x", now)
		is.NoErr(err)
		is.Equal(r.Due.Format("15:04"), clock)
		is.True(r.Due.After(now) && !r.Due.AddDate(0, 0, -1).After(now))
	}
}

func TestACheckIsReadAsItWasMeant(t *testing.T) {
	for line, want := range map[string]string{
		`grep -q " #1" "a b"`:   `grep -q " #1" "a b"`,
		`"$HOME/x" --to "y"`:    `"$HOME/x" --to "y"`,
		`"test -f x"  # is it?`: `test -f x`,
		`'test -f "x"'`:         `test -f "x"`,
		`"grep -q \"a\" x"`:     `grep -q "a" x`,
		`"grep -q a\.b x"`:      `grep -q a\.b x`,
		`“test -f x”`:           `test -f x`,
	} {
		task, err := parse("t", []byte("---\r\nCheck: "+line+"\r\n---\r\nhi"))
		if err != nil || task.Check != want {
			t.Errorf("%s: got %q, %v", line, task.Check, err)
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{`"`, `'`, "“", "”", " ", "#", `\`, "\n", "\r", "---", "a", ":", "\t", "é", "\xff", "$x"}
	for range 2000 {
		var script string
		for range 1 + random.IntN(8) {
			script += pieces[random.IntN(len(pieces))]
		}
		task, err := parse("t", Task{Check: script, Prompt: "hi"}.Bytes())
		if err != nil || task.Check != strings.TrimSpace(script) || task.Prompt != "hi" {
			t.Fatalf("%q: got %+v, %v", script, task, err)
		}
	}
}

func FuzzParseReminder(f *testing.F) {
	for _, seed := range []string{"20m oven", "in 2 days rent", "tomorrow 7pm call", "fri 19:55 train", "2027-01-31 15:00 tax"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 28, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, words string) {
		r, err := ParseReminder(words, now)
		is.New(t).True(err != nil || r.Due.After(now) && strings.Contains(words, r.Text))
	})
}
