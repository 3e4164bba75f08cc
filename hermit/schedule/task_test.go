package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
	"golang.org/x/text/encoding/unicode"
)

func TestAFileAsPeopleSaveIt(t *testing.T) {
	want := Task{Name: "t", When: When{Cron: "*/5 * * * *", Zone: "UTC"}, Main: true, Prompt: "Look: é\n---\nagain"}
	clean := string(want.Bytes())
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, file := range []string{
		clean, wide, strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\n--- \n# why\nCron : */5 * * * *  # often\n\ntz: 'UTC'\nsession: “main”\n---\t\n\nLook: é\n---\nagain",
	} {
		got, err := parse("t", []byte(file))
		is.New(t).NoErr(err)
		is.New(t).Equal(got, want)
	}
	for file, want := range map[string]string{
		"---\ncorn: x\n---\nhi":              `"corn: x"`,
		"---\nevery: 1h\n":                   "no closing",
		"---\nevery: 1h\nevery: 2h\n---\nhi": "twice",
		"---\nsession: old\n---\nhi":         "main or fresh",
	} {
		if _, err := parse("t", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", file, err)
		}
	}
}

func TestWhatLeavesAHeartbeatEmpty(t *testing.T) {
	for prompt, want := range map[string]bool{
		"## Checks\n-\t[ ]\n#\n<!-- mail -->": true, "#ops: any alerts?": false, "#1 check the disk": false, "- mail": false,
	} {
		if blank(prompt) != want {
			t.Errorf("blank(%q) is not %v", prompt, want)
		}
	}
}

func TestSevenIsSunday(t *testing.T) {
	saturdayNoon := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for _, days := range []string{"7", "5-7", "3,7"} {
		next, err := When{Cron: "0 9 * * " + days, Zone: "UTC"}.Next(saturdayNoon)
		is.New(t).NoErr(err)
		is.New(t).Equal(next.Sub(saturdayNoon), 21*time.Hour)
	}
}

func FuzzTaskFile(f *testing.F) {
	f.Add([]byte("---\ncron: 0 9 * * 1-5\ntz: UTC\n---\nhi <!-- x -->"))
	f.Add([]byte("---\nat: 2027-01-01 10:00\ntz: Local\nsession: main\n---\nhi"))
	f.Fuzz(func(t *testing.T, data []byte) {
		task, err := parse("t", data)
		if _, errWhen := task.When.compile(); err != nil || errWhen != nil {
			return
		}
		again, err := parse("t", task.Bytes())
		is.New(t).NoErr(err)
		is.New(t).Equal(again.Main, task.Main)
		is.New(t).Equal(blank(again.Prompt), blank(task.Prompt))
		_, err = again.When.compile()
		is.New(t).NoErr(err)
	})
}
