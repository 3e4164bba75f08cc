package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func ExampleWhen_Next() {
	// On this night New York's clocks go from 02:00 to 03:00.
	when := schedule.When{Cron: "30 2 * * *", Zone: "America/New_York"}
	t := time.Date(2027, 3, 13, 12, 0, 0, 0, time.UTC)
	for range 2 {
		t, _ = when.Next(t)
		fmt.Println(t)
	}
	// Output:
	// 2027-03-14 03:00:00 -0400 EDT
	// 2027-03-15 02:30:00 -0400 EDT
}

func runsBetween(t *testing.T, when schedule.When, from, to time.Time) (runs []time.Time) {
	for {
		next, err := when.Next(from)
		is.New(t).NoErr(err)
		if next.IsZero() || !next.Before(to) {
			return runs
		}
		is.New(t).True(next.After(from))
		runs, from = append(runs, next), next
	}
}

func TestTheNightsOnWhichClocksChange(t *testing.T) {
	const zone = "America/New_York"
	for _, c := range []struct {
		when      schedule.When
		day, want string // want is in UTC
	}{
		{schedule.When{Cron: "30 2 * * *", Zone: zone}, "2027-03-14", "07:00"},
		{schedule.When{At: "2027-03-14 02:30", Zone: zone}, "2027-03-14", "07:00"},
		{schedule.When{Cron: "30 1 * * *", Zone: zone}, "2027-11-07", "05:30"},
		{schedule.When{At: "2027-11-07T01:30:00", Zone: zone}, "2027-11-07", "05:30"},
		{schedule.When{Cron: "30 * * * *", Zone: zone}, "2027-11-07", "04:30 05:30 06:30 07:30"},
		{schedule.When{Cron: "0 2 * * *; 45 0 * * *", Zone: zone}, "2027-11-07", "04:45 07:00"},
	} {
		day, _ := time.Parse(time.DateOnly, c.day)
		var got []string
		for _, run := range runsBetween(t, c.when, day.Add(4*time.Hour), day.Add(8*time.Hour)) {
			got = append(got, run.UTC().Format("15:04"))
		}
		is.New(t).Equal(strings.Join(got, " "), c.want)
	}
}

func TestADailyTaskRunsOnceOnEveryDay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Havana", "Asia/Kolkata"} {
		zone, err := time.LoadLocation(name)
		is.New(t).NoErr(err)
		for range 12 {
			when := schedule.When{Cron: fmt.Sprint(random.IntN(60), " ", random.IntN(4), " * * *"), Zone: name}
			start := time.Date(2026, 12, 31, 12, 0, 0, 0, zone)
			runs := runsBetween(t, when, start, start.AddDate(1, 0, 0))
			is.New(t).Equal(len(runs), 365)
			for i, run := range runs {
				if run.In(zone).YearDay() != i+1 {
					t.Fatalf("%v: run %d is at %v", when, i+1, run)
				}
			}
		}
	}
}

func TestABadScheduleNamesItsFault(t *testing.T) {
	for when, want := range map[schedule.When]string{
		{}:                                        "no schedule",
		{Cron: "0 9 * * *"}:                       "no time zone",
		{Cron: "0 9 * * *", Zone: "Paris"}:        `unknown time zone "Paris"`,
		{Cron: "0 9 * *", Zone: "UTC"}:            "5 fields",
		{Cron: "0 9 30 2 *", Zone: "UTC"}:         "never comes",
		{Cron: "TZ=UTC", Zone: "UTC"}:             "as tz",
		{Cron: "@every 1h", Zone: "UTC"}:          "as every",
		{Every: "30"}:                             "not an interval",
		{At: "01/02/2027", Zone: "UTC"}:           "not a time",
		{Every: "1h", At: "2027-01-01", Zone: ""}: "only one",
	} {
		if _, err := when.Next(time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%#v: got %v", when, err)
		}
	}
}
