package timers

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"howett.net/plist"

	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// calendar is a StartCalendarInterval: one dict, or an array of them.
type calendar []map[string]int

func (c *calendar) UnmarshalPlist(decode func(any) error) error {
	one := map[string]int{}
	if decode(&one) == nil {
		*c = calendar{one}
		return nil
	}
	return decode((*[]map[string]int)(c))
}

func readPlist(path string) (Job, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Job{}, err
	}
	var p struct {
		Label, Program, WorkingDirectory   string
		StandardOutPath, StandardErrorPath string
		ProgramArguments                   []string
		StartInterval                      int
		StartCalendarInterval              calendar
	}
	// launchd takes a comment that holds "--", as one quoting a flag does. XML does not.
	if _, err := plist.Unmarshal(regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAll(data, nil), &p); err != nil {
		return Job{}, err
	}
	j := Job{
		Unit:    Unit{Name: cmp.Or(p.Label, strings.TrimSuffix(filepath.Base(path), ".plist")), Launchd: true},
		Command: strings.TrimSpace(p.Program + " " + strings.Join(p.ProgramArguments, " ")),
		dir:     p.WorkingDirectory, logs: []string{p.StandardOutPath, p.StandardErrorPath},
	}
	var crons []string
	for _, at := range p.StartCalendarInterval {
		var fields []string
		for _, key := range []string{"Minute", "Hour", "Day", "Month", "Weekday"} {
			n, given := at[key]
			if key == "Weekday" && n == 7 {
				n = 0
			}
			if given {
				fields = append(fields, strconv.Itoa(n))
			} else {
				fields = append(fields, "*")
			}
		}
		crons = append(crons, strings.Join(fields, " "))
	}
	j.Schedule = strings.Join(crons, "; ")
	j.When, j.Untranslatable = when(crons, "Local", time.Duration(p.StartInterval)*time.Second)
	return j, nil
}

// when joins what a job's file gives into one schedule.
func when(crons []string, zone string, every time.Duration) (w schedule.When, err error) {
	switch {
	case len(crons) > 0 && every != 0:
		return w, errors.New("it has both a calendar and an interval")
	case len(crons) > 0:
		w = schedule.When{Cron: strings.Join(crons, "; "), Zone: zone}
	case every == 0:
		return w, errors.New("it has neither a calendar nor an interval")
	case every%time.Hour == 0:
		w.Every = fmt.Sprintf("%dh", every/time.Hour)
	case every%time.Minute == 0:
		w.Every = fmt.Sprintf("%dm", every/time.Minute)
	default:
		w.Every = every.String()
	}
	if _, err := w.Next(time.Now()); err != nil {
		return schedule.When{}, err
	}
	return w, nil
}
