package timers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/service"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

const lateAfter = 5 * time.Minute

// A Switch says whether a job fires now, and whether it will after the next login.
type Switch struct {
	Loaded  bool `json:"loaded"`
	Enabled bool `json:"enabled"`
}

// On reports whether the job fires, now or after the next login.
func (s Switch) On() bool { return s.Loaded || s.Enabled }

// A State is what the manager knows of a job. It forgets the runs at a reboot.
type State struct {
	Switch
	running bool
	runs    int
	last    time.Time
	failure string
}

// State asks the job's manager. If that does not answer, the files do.
func (j Job) State(ctx context.Context) State {
	if j.Launchd {
		return j.launchdState(ctx)
	}
	timer, err := service.Systemctl(ctx, "show", "--property=ActiveState,UnitFileState,LastTriggerUSec", "--", j.Name)
	if err != nil {
		dir, _, _ := service.Folders()
		_, err := os.Lstat(filepath.Join(dir, "timers.target.wants", j.Name))
		return State{Switch: Switch{Loaded: err == nil, Enabled: err == nil}}
	}
	run, _ := service.Systemctl(ctx, "show", "--property=ActiveState,Result,ExecMainStatus", "--", j.service)
	active, file := property(timer, "ActiveState"), property(timer, "UnitFileState")
	s := State{
		Switch:  Switch{Loaded: active != "inactive" && active != "failed", Enabled: file == "" || strings.HasPrefix(file, "enabled")},
		running: property(run, "ActiveState") == "activating" || property(run, "ActiveState") == "active",
	}
	s.last, _ = time.Parse("Mon 2006-01-02 15:04:05 MST", property(timer, "LastTriggerUSec")) // empty or n/a for never
	if s.failure = property(run, "Result"); s.failure == "success" {
		s.failure = ""
	} else if s.failure == "exit-code" {
		s.failure = "exit status " + property(run, "ExecMainStatus")
	}
	return s
}

func (j Job) launchdState(ctx context.Context) State {
	out, err := service.Launchctl(ctx, "print", service.Domain()+"/"+j.Name)
	if errors.Is(err, exec.ErrNotFound) {
		return State{}
	}
	disabled, _ := service.Launchctl(ctx, "print-disabled", service.Domain())
	word := strings.TrimLeft(property(disabled, strconv.Quote(j.Name)), "> ")
	s := State{Switch: Switch{Loaded: err == nil, Enabled: word != "disabled" && word != "true"}, running: property(out, "state") == "running"}
	s.runs, _ = strconv.Atoi(property(out, "runs"))
	if code := property(out, "last exit code"); code != "" && code != "0" && code != "(never exited)" {
		s.failure = "exit status " + code
	} else {
		s.failure = property(out, "last terminating signal")
	}
	return s
}

// property returns the value of the first "key=value" line with that key.
func property(text, key string) string {
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, "="); ok && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Merge adds the jobs that are on to a list of tasks, each in place of its prompt
// if that has no schedule of its own. The old kit's reporter is left out: a digest
// is no news in a digest.
func Merge(ctx context.Context, tasks []schedule.Entry, jobs []Job) []schedule.Entry {
	for _, j := range jobs {
		if j.Task == Reporter {
			continue
		}
		if s := j.State(ctx); s.On() {
			prompt := j.PromptTask()
			tasks = slices.DeleteFunc(tasks, func(e schedule.Entry) bool { return e.Agent == j.Agent.Name && e.Name == prompt && e.Schedule == "" })
			tasks = append(tasks, j.entry(s, time.Now()))
		}
	}
	return tasks
}

func (j Job) entry(s State, now time.Time) schedule.Entry {
	manager := "systemd"
	if j.Launchd {
		manager = "launchd"
	}
	e := schedule.Entry{Agent: j.Agent.Name, Name: j.Task, Last: s.last, Running: s.running, Failure: s.failure}
	silent := false
	if e.Last.IsZero() {
		e.Last, silent = j.logged()
	}
	if s.runs > 0 && (silent || e.Last.IsZero()) {
		manager += fmt.Sprintf(", %d runs with nothing logged", s.runs)
	}
	e.Schedule = strings.TrimSpace(cmp.Or(j.When.String(), j.Schedule) + " (" + manager + ")")
	if !s.Loaded {
		e.Problem = "it is not loaded until the next login"
	} else if !e.Last.IsZero() && !silent {
		e.Next, _ = j.When.Next(e.Last) // zero if untranslatable
		e.Late = !e.Next.IsZero() && now.Sub(e.Next) > lateAfter
	}
	return e
}

// logged returns when the job's logs were last written. An empty log tells only
// of the first run.
func (j Job) logged() (last time.Time, empty bool) {
	logs := append([]string{filepath.Join(j.Agent.Dir(), ".claude", "state", j.Task+".log")}, j.logs...)
	if prompt := j.PromptTask(); prompt != "" {
		logs = append(logs, filepath.Join(j.Agent.Dir(), ".codex", "state", "cron-"+prompt+".log"))
	}
	var size int64
	for _, log := range logs {
		if info, err := os.Stat(log); err == nil {
			if size += info.Size(); info.ModTime().After(last) {
				last = info.ModTime()
			}
		}
	}
	return last, size == 0 && !last.IsZero()
}

// Disable turns the job off, now and after a login. It may be repeated.
func (u Unit) Disable(ctx context.Context) error {
	if u.Launchd {
		if _, err := service.Launchctl(ctx, "disable", service.Domain()+"/"+u.Name); err != nil {
			return err
		}
		return service.Unload(ctx, u.Name)
	}
	if u.missing() {
		return nil
	}
	_, err := service.Systemctl(ctx, "disable", "--now", u.Name)
	return err
}

// missing reports that systemd no longer sees the unit, as after disabling one
// that was a link.
func (u Unit) missing() bool {
	dir, _, _ := service.Folders()
	_, err := os.Lstat(filepath.Join(dir, u.Name))
	return err != nil
}

// Restore undoes Disable for a job that was as s says. It may be repeated.
func (u Unit) Restore(ctx context.Context, s Switch) (err error) {
	if u.Launchd {
		if s.Enabled {
			_, err = service.Launchctl(ctx, "enable", service.Domain()+"/"+u.Name)
		}
		if err == nil && s.Loaded && s.Enabled && !service.Loaded(ctx, u.Name) {
			_, err = service.Launchctl(ctx, "bootstrap", service.Domain(), u.File)
		}
		return err
	}
	if u.missing() {
		_, err = service.Systemctl(ctx, "link", u.File)
	}
	if err == nil && s.Enabled {
		_, err = service.Systemctl(ctx, "enable", u.Name)
	}
	if err == nil && s.Loaded {
		_, err = service.Systemctl(ctx, "start", u.Name)
	}
	return err
}

// OffCommand is how a person turns the job off.
func (u Unit) OffCommand() string {
	if u.Launchd {
		return fmt.Sprintf("launchctl disable %s/%s; launchctl bootout %[1]s/%[2]s", service.Domain(), u.Name)
	}
	return "systemctl --user disable --now " + u.Name
}

// OnCommand is how a person turns the job on.
func (u Unit) OnCommand() string {
	if u.Launchd {
		return fmt.Sprintf("launchctl enable %s/%s; launchctl bootstrap %[1]s %[3]q", service.Domain(), u.Name, u.File)
	}
	return "systemctl --user enable --now " + u.Name
}
