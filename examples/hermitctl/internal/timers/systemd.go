package timers

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unitFile holds the values of each key. The keys that matter here are each of
// one section only.
type unitFile map[string][]string

// readUnit reads a unit, if it exists, and then its drop-ins.
func readUnit(path string) (unitFile, error) {
	files := []string{path}
	dropIns, _ := os.ReadDir(path + ".d") // most have none
	for _, e := range dropIns {
		if strings.HasSuffix(e.Name(), ".conf") {
			files = append(files, filepath.Join(path+".d", e.Name()))
		}
	}
	u := unitFile{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(string(data))) {
			key, value, _ := strings.Cut(line, "=")
			if key, value = strings.TrimSpace(key), strings.TrimSpace(value); value == "" {
				delete(u, key)
			} else {
				u[key] = append(u[key], value)
			}
		}
	}
	return u, nil
}

func (u unitFile) last(key string) string {
	if values := u[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func readTimer(path string) (Job, error) {
	timer, err := readUnit(path)
	if err != nil {
		return Job{}, err
	}
	j := Job{Unit: Unit{Name: filepath.Base(path)}}
	j.service = cmp.Or(timer.last("Unit"), strings.TrimSuffix(j.Name, ".timer")+".service")
	service, err := readUnit(filepath.Join(filepath.Dir(path), j.service))
	if err != nil {
		return Job{}, err
	}
	home, _ := os.UserHomeDir() // Find has checked
	expand := strings.NewReplacer("%%", "%", "%h", home).Replace
	j.Command, j.dir = expand(strings.Join(service["ExecStart"], "\n")), expand(strings.TrimPrefix(service.last("WorkingDirectory"), "-"))
	if _, log, ok := strings.Cut(service.last("StandardOutput"), ":"); ok {
		j.logs = []string{expand(log)}
	}

	interval := cmp.Or(timer.last("OnUnitActiveSec"), timer.last("OnUnitInactiveSec"))
	j.Schedule = cmp.Or(strings.Join(timer["OnCalendar"], "; "), interval)
	var crons, zones []string
	for _, text := range timer["OnCalendar"] {
		cron, zone, err := fromCalendar(text)
		if err != nil {
			j.Untranslatable = fmt.Errorf("cron cannot say OnCalendar=%s: %w", text, err)
			return j, nil
		}
		crons, zones = append(crons, cron), append(zones, zone)
	}
	every, err := timeSpan(interval)
	if j.Untranslatable = err; len(slices.Compact(slices.Clone(zones))) > 1 {
		j.Untranslatable = errors.New("its calendars are in different time zones")
	} else if err == nil {
		j.When, j.Untranslatable = when(crons, cmp.Or(zones...), every)
	}
	return j, nil
}

// timeSpan reads a span of systemd.time(7), from seconds to weeks.
func timeSpan(text string) (span time.Duration, err error) {
	part := regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?)\s*([a-z]*)\s*`)
	for rest := text; rest != ""; {
		m := part.FindStringSubmatch(rest)
		if m == nil {
			return 0, fmt.Errorf("the interval %q is not understood", text)
		}
		var unit time.Duration
		switch m[2] {
		case "", "s", "sec", "second", "seconds":
			unit = time.Second
		case "m", "min", "minute", "minutes":
			unit = time.Minute
		case "h", "hr", "hour", "hours":
			unit = time.Hour
		case "d", "day", "days":
			unit = 24 * time.Hour
		case "w", "week", "weeks":
			unit = 7 * 24 * time.Hour
		default:
			return 0, fmt.Errorf("the interval %q is not in seconds, minutes, hours, days or weeks", text)
		}
		n, _ := strconv.ParseFloat(m[1], 64) // it matched
		span, rest = span+time.Duration(n*float64(unit)), rest[len(m[0]):]
	}
	return span, nil
}

// fromCalendar translates "[weekdays] [date] [time] [zone]" of systemd.time(7).
func fromCalendar(text string) (cron, zone string, err error) {
	words, zone := strings.Fields(text), "Local"
	if n := len(words) - 1; n > 0 {
		if _, err := time.LoadLocation(words[n]); err == nil {
			words, zone = words[:n], words[n]
		}
	}
	if cron, ok := map[string]string{
		"minutely": "* * * * *", "hourly": "0 * * * *", "daily": "0 0 * * *", "weekly": "0 0 * * 1", "monthly": "0 0 1 * *",
		"quarterly": "0 0 1 1,4,7,10 *", "semiannually": "0 0 1 1,7 *", "yearly": "0 0 1 1 *", "annually": "0 0 1 1 *",
	}[strings.ToLower(strings.Join(words, " "))]; ok {
		return cron, zone, nil
	}
	const field = `([\d*,./]+)`
	m := regexp.MustCompile(`^(?:([a-z][a-z,.-]*) )?(?:(?:` + field + `-)?` + field + `-` + field + ` )?(?:` + field + `:` + field + `(?::` + field + `)? )?$`).
		FindStringSubmatch(strings.ToLower(strings.Join(words, " ")) + " ")
	if m == nil {
		return "", "", errors.New("it is not weekdays, a date and a time")
	}
	year, month, day, hour, minute, second := cmp.Or(m[2], "*"), cmp.Or(m[3], "*"), cmp.Or(m[4], "*"), cmp.Or(m[5], "0"), cmp.Or(m[6], "0"), m[7]
	days, err := weekdays(m[1])
	switch {
	case err != nil:
		return "", "", err
	case year != "*":
		return "", "", errors.New("it names a year")
	case strings.Trim(second, "0") != "":
		return "", "", errors.New("it names seconds")
	case days != "*" && day != "*":
		return "", "", errors.New("it needs a weekday and a day of the month to match, where cron takes either")
	}
	cron = strings.ReplaceAll(strings.Join([]string{minute, hour, day, month, days}, " "), "..", "-")
	return regexp.MustCompile(`\b0(\d)`).ReplaceAllString(cron, "$1"), zone, nil
}

// weekdays spells out ranges, because systemd's week ends on the day that begins cron's.
func weekdays(text string) (string, error) {
	if text == "" {
		return "*", nil
	}
	number := func(name string) int {
		for day := 1; day <= 7; day++ {
			if full := strings.ToLower(time.Weekday(day % 7).String()); name == full || name == full[:3] {
				return day
			}
		}
		return 0
	}
	var days []string
	for item := range strings.SplitSeq(strings.TrimSuffix(strings.ReplaceAll(text, "..", "-"), ","), ",") {
		first, last, _ := strings.Cut(item, "-")
		from, to := number(first), number(cmp.Or(last, first))
		if from == 0 || to < from {
			return "", fmt.Errorf("%q is not a weekday or a range of them", item)
		}
		for day := from; day <= to; day++ {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(days, ","), nil
}
