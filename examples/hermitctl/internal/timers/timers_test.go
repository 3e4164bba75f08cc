package timers

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func TestCalendarsFireWhenSystemdSays(t *testing.T) {
	is, analyze := is.New(t), hermittest.Program(t, "systemd-analyze")
	random := rand.New(rand.NewPCG(6, 6))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	field := func(low, high int) string {
		a := low + random.IntN(high-low-4)
		b := a + 3 + random.IntN(high-a-3)
		return pick("*", fmt.Sprintf("%02d", a), fmt.Sprintf("%d,%02d", a, b), fmt.Sprintf("%d..%d", a, b), fmt.Sprintf("%02d/3", a), fmt.Sprintf("%d..%d/2", a, b))
	}
	texts := strings.Fields("minutely hourly daily weekly monthly quarterly semiannually yearly Sat *-*-01 12-25")
	for range 60 {
		day := pick("", "Mon..Fri ", "Sat,Sun ", "friday-sunday *-*-* ", "Wed, ", "*-"+field(1, 12)+"-"+field(1, 28)+" ", "*-*-"+field(1, 28)+" ")
		texts = append(texts, day+field(0, 23)+":"+field(0, 59)+pick("", ":00"))
	}
	for _, text := range texts {
		text += " " + pick("UTC", "Asia/Tokyo")
		cmd := exec.Command(analyze, "calendar", "--iterations=12", "--base-time=2027-01-30 22:50:00 UTC", text)
		cmd.Env = []string{"TZ=UTC"}
		out, err := cmd.Output()
		is.NoErr(err)
		cron, zone, err := fromCalendar(text)
		is.NoErr(err)
		at := time.Date(2027, 1, 30, 22, 50, 0, 0, time.UTC)
		firings := regexp.MustCompile(`(?:elapse|#\d+): \w+ (.*) UTC`).FindAllStringSubmatch(string(out), -1)
		is.Equal(len(firings), 12)
		for _, want := range firings {
			at, err = schedule.When{Cron: cron, Zone: zone}.Next(at)
			if err != nil || at.UTC().Format(time.DateTime) != want[1] {
				t.Fatalf("%q as %q fires at %v, and under systemd at %s: %v", text, cron, at.UTC(), want[1], err)
			}
		}
	}
}

func TestWhatCronCannotSayIsNotGuessed(t *testing.T) {
	for _, text := range []string{"Fri *-*-13", "2027-01-01 10:00", "*:*:30", "*-02~03", "Someday 10:00", "10:00 Mars/Olympus"} {
		if cron, _, err := fromCalendar(text); err == nil {
			t.Errorf("%q became %q", text, cron)
		}
	}
	_, err := timeSpan("1month")
	is.New(t).True(err != nil)
}

func TestFindReadsDropInsLinksAndSpecifiers(t *testing.T) {
	is, home := is.New(t), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	for name, text := range map[string]string{
		"real root/a/SOUL.md": "", "real root/a-b/SOUL.md": "",
		".config/systemd/user/hermit-a-b-c.timer":               "[Timer]\r\nOnCalendar=daily\r\nUnit=other.service\r\n",
		".config/systemd/user/hermit-a-b-c.timer.d/local.conf":  "[Timer]\nOnCalendar=\nOnUnitActiveSec = 1h 30min\n",
		".config/systemd/user/other.service":                    "[Service]\nExecStart=/bin/sh \\\n \"%h/real root/a/run.sh\"\n",
		"Library/LaunchAgents/com.hermit-agent.a.broken.plist":  "<plist><dict><key>",
		"Library/LaunchAgents/com.hermit-agent.z.unknown.plist": "<plist><dict><key>",
	} {
		is.NoErr(hermit.WriteFile(filepath.Join(home, name), []byte(text)))
	}
	root := filepath.Join(home, "link")
	is.NoErr(os.Symlink("real root", root))
	jobs, err := Find([]hermit.Agent{{Root: hermit.Root(root), Name: "a"}, {Root: hermit.Root(root), Name: "a-b"}})
	is.True(err != nil && strings.Contains(err.Error(), "a.broken") && !strings.Contains(err.Error(), "z.unknown"))
	is.Equal(len(jobs), 1)
	is.Equal([]string{jobs[0].Agent.Name, jobs[0].Task, jobs[0].When.Every}, []string{"a", "b-c", "90m"})
}

func FuzzSchedules(f *testing.F) {
	for _, seed := range []string{"Mon..Fri *-*-* 04:10:00 UTC", "*:0/15", "weekly", "1h 30min", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = timeSpan(text)
		if cron, _, err := fromCalendar(text); err == nil && len(strings.Fields(cron)) != 5 {
			t.Fatalf("%q became %q", text, cron)
		}
	})
}
