// Package timers reads the launchd and systemd jobs that create-hermit-agent
// installed for the agents of one root, and turns them off and on.
package timers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/service"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// Reporter names the job that sends the old kit's digest. The master owns it.
const Reporter = "status-reporter"

// A Unit is all that it takes to turn a job off or on.
type Unit struct {
	// Name is a launchd label, or the name of a systemd timer.
	Name string `json:"name"`
	// File defines it, links resolved.
	File    string `json:"file"`
	Launchd bool   `json:"launchd,omitempty"`
}

// A Job is one of the old kit's scheduled tasks.
type Job struct {
	Unit
	Agent hermit.Agent
	Task  string
	// Command is what it runs, as one text.
	Command string
	// Schedule is in the manager's own words. When is the same in ours, unless
	// Untranslatable says why there is none.
	Schedule       string
	When           schedule.When
	Untranslatable error

	service string // the systemd unit that the timer starts
	dir     string // the working directory
	logs    []string
}

// Housekeeping reports whether the fleet does the job's work itself.
func (j Job) Housekeeping() bool {
	return slices.Contains([]string{Reporter, "idle-hibernator", "wake-poller", "reap-dead-sessions"}, j.Task) ||
		slices.ContainsFunc([]string{"multi-agent-status-report.sh", "idle-hibernator.sh", "wake-poller.sh", "reap-dead-sessions.sh"},
			func(script string) bool { return strings.Contains(j.Command, script) })
}

// Prompt returns the file of the workspace whose text the job gives the agent:
// the one that its command names, else the one named after it, else "".
func (j Job) Prompt() string {
	if j.Housekeeping() {
		return ""
	}
	var files []string
	for _, m := range regexp.MustCompile(`run-cron\.sh["']?\s+["']?([^\s"';&|/]+)|\bcron/([^\s"';&|/)]+)\.md|HEARTBEAT\.md`).FindAllStringSubmatch(j.Command, -1) {
		if name := m[1] + m[2]; name != "" {
			m[0] = "cron/" + name + ".md"
		}
		files = append(files, m[0])
	}
	if files = slices.Compact(files); len(files) > 1 {
		return ""
	}
	if short := strings.TrimPrefix(j.Task, "cron-"); len(files) == 0 {
		if files = []string{"cron/" + j.Task + ".md", "cron/" + short + ".md"}; short == "heartbeat" {
			files = append(files, "HEARTBEAT.md")
		}
	}
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(j.Agent.Dir(), file)); err == nil {
			return file
		}
	}
	return ""
}

// PromptTask returns the name that the job's Prompt has as a task, or "".
func (j Job) PromptTask() string {
	file := j.Prompt()
	if file == "HEARTBEAT.md" {
		return "heartbeat"
	}
	return strings.TrimSuffix(strings.TrimPrefix(file, "cron/"), ".md")
}

// Find lists the jobs of agents, from their files alone. The error names the
// files that could not be read, and the list then has the rest.
func Find(agents []hermit.Agent) (jobs []Job, err error) {
	systemd, launchd, err := service.Folders()
	if err != nil {
		return nil, nil // with no home there are no jobs
	}
	var errs []error
	for _, kind := range []struct {
		dir, prefix, separator, suffix string
		read                           func(path string) (Job, error)
	}{
		{systemd, "hermit-", "-", ".timer", readTimer},
		{launchd, "com.hermit-agent.", ".", ".plist", readPlist},
		{launchd, "com.codex-hermit.", ".", ".plist", readPlist},
	} {
		entries, err := os.ReadDir(kind.dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for _, e := range entries {
			name, prefixed := strings.CutPrefix(e.Name(), kind.prefix)
			name, suffixed := strings.CutSuffix(name, kind.suffix)
			if !prefixed || !suffixed {
				continue
			}
			named := slices.DeleteFunc(slices.Clone(agents), func(a hermit.Agent) bool { return !strings.HasPrefix(name, a.Name+kind.separator) })
			if len(named) == 0 {
				continue
			}
			path := filepath.Join(kind.dir, e.Name())
			j, err := kind.read(path)
			if err == nil {
				j.File, err = filepath.EvalSymlinks(path)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s cannot be read: %w: mend or remove it", path, err))
			} else if agent, ok := j.owner(named, name); ok && j.File != os.DevNull { // a masked unit links there
				j.Agent, j.Task = agent, name[len(agent.Name)+1:]
				jobs = append(jobs, j)
			}
		}
	}
	return jobs, errors.Join(errs...)
}

// owner picks among the agents whose names begin the job's. A name alone does not
// tell: hermit-a-b-c is a's, a-b's, or a namesake's in another root. Its paths do.
func (j Job) owner(named []hermit.Agent, name string) (hermit.Agent, bool) {
	slices.SortFunc(named, func(a, b hermit.Agent) int { return len(b.Name) - len(a.Name) })
	working, _ := filepath.EvalSymlinks(j.dir)
	for _, a := range named {
		real, err := filepath.EvalSymlinks(a.Dir())
		if err == nil && (j.mentions(wordStart, a.Dir()) || j.mentions(wordStart, real) || working == real) {
			return a, true
		}
	}
	for i, c := range name {
		if (c == '-' || c == '.') && j.mentions("/", name[:i]) {
			return hermit.Agent{}, false
		}
	}
	return named[0], true
}

const wordStart = `(^|[\s"';&=<>(])`

// mentions looks for a path, or one below it, that follows the pattern after.
func (j Job) mentions(after, path string) bool {
	return regexp.MustCompile(after + regexp.QuoteMeta(strings.ToValidUTF8(path, "")) + `($|[/\s"';&])`).MatchString(j.dir + "\n" + j.Command)
}
