package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/timers"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// A planner works out records, and changes nothing.
type planner struct {
	survey
	// bots names who has each bot, by the part of a token before the colon.
	bots      map[string]string
	hasMaster bool
}

func (p *planner) plan(ctx context.Context, m fleet.Member) (*record, error) {
	a := m.Agent
	b, err := readBot(m)
	if _, errOffset := readOffset(a); err != nil || errOffset != nil {
		return nil, errors.Join(err, errOffset)
	}
	r := &record{Stage: adopting, Host: m.Host, Allow: b.allow, Access: b.access, Listed: b.listed, Notes: b.notes}
	if own, err := a.Root.Token(a.Name); err != nil {
		return nil, err
	} else if own == "" && b.token != "" { // one that `hermitctl token` stored is newer
		number, _, _ := strings.Cut(b.token, ":")
		if other, taken := p.bots[number]; taken {
			return nil, fmt.Errorf("%s has the same bot as %s: make another with @BotFather, and put its token in %s",
				a.Name, other, strings.Join(SecretFiles(a), " and "))
		}
		p.bots[number], r.Token = a.Name, fingerprint(b.token)
	}
	if r.Settings, err = settingsFile(m, b.allow); err != nil {
		return nil, err
	}
	var prompts []prompt
	for _, j := range p.jobs[a.Name] {
		state := j.State(ctx)
		if !state.On() {
			continue
		}
		if j.Task == timers.Reporter && !p.hasMaster {
			if err := p.nameMaster(r, a); err != nil {
				return nil, err
			}
		}
		var why error
		if !j.Housekeeping() {
			prompts, why = addPrompt(prompts, j)
		}
		if r.Timers = append(r.Timers, timer{j.Unit, state.Switch, why == nil}); why != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("%s is off and nothing replaces it, because %v. Make it a task with `hermitctl cron add`; "+
				"or, if it neither polls the bot nor signals agent.pid, turn it on again: %s", j.Name, why, j.OnCommand()))
		}
	}
	for _, one := range prompts {
		if err := r.schedule(a, one); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func settingsFile(m fleet.Member, allow []fleet.UserID) (string, error) {
	s := struct {
		Host       string         `toml:"host"`
		Role       hermit.Role    `toml:"role"`
		Mode       fleet.Mode     `toml:"mode"`
		Allow      []fleet.UserID `toml:"allow"`
		Parent     string         `toml:"parent,omitempty"`
		NoDailyLog bool           `toml:"no_daily_log,omitempty"`
	}{m.Host, hermit.FullAccess, fleet.Pane, allow, m.Parent, false}
	if onOldBridge(m.Host) {
		s.Mode, s.NoDailyLog = fleet.Bridged, keepsDailyLog(m.Agent)
	}
	text, err := toml.Marshal(s)
	return "# The settings of " + m.Agent.Name + ", as adopted from create-hermit-agent. A running fleet picks up edits.\n" + string(text), err
}

func (p *planner) nameMaster(r *record, a hermit.Agent) error {
	before, err := os.ReadFile(p.config.Path(""))
	if ignoreMissing(err) != nil {
		return err
	}
	header, err := toml.Marshal(map[string]string{"master": a.Name})
	if toml.Unmarshal(slices.Concat(header, toText(before)), new(fleet.Settings)) == nil { // not so with master = ""
		p.hasMaster = true
		r.Edits = append(r.Edits, edit{File: filepath.Base(p.config.Path("")), Header: string(header), Before: before, What: "it stays the master"})
	}
	return err
}

// A prompt is a file of the workspace, with the schedule of the jobs that ran it.
type prompt struct {
	file, task string
	when       schedule.When
}

// addPrompt's error says why a job cannot become a task.
func addPrompt(prompts []prompt, j timers.Job) ([]prompt, error) {
	file := j.Prompt()
	i := slices.IndexFunc(prompts, func(p prompt) bool { return p.file == file })
	real, _ := filepath.EvalSymlinks(filepath.Join(j.Agent.Dir(), file))
	dir, _ := filepath.EvalSymlinks(j.Agent.Dir())
	switch {
	case file == "":
		return prompts, errors.New("it runs a command, not one prompt of cron/")
	case j.Untranslatable != nil:
		return prompts, j.Untranslatable
	case real != filepath.Join(dir, file):
		return prompts, fmt.Errorf("%s is reached through a link, so others would get its schedule too", file)
	case i < 0:
		return append(prompts, prompt{file, j.PromptTask(), j.When}), nil
	case j.When.Cron == "" || j.When.Zone != prompts[i].when.Zone:
		return prompts, fmt.Errorf("another job runs %s, on a schedule that cannot be joined to this one", file)
	}
	prompts[i].when.Cron += "; " + j.When.Cron
	return prompts, nil
}

func (r *record) schedule(a hermit.Agent, p prompt) error {
	before, err := a.ReadFile(p.file)
	if err != nil {
		return err
	}
	tasks, _ := schedule.List(a) // good on error too
	if i := slices.IndexFunc(tasks, func(e schedule.Entry) bool { return e.Name == p.task }); i >= 0 && tasks[i].Schedule != "" && p.file != "cron/heartbeat.md" {
		r.Notes = append(r.Notes, fmt.Sprintf("%s keeps the schedule that it has, %s; its old job's was %s", p.file, tasks[i].Schedule, p.when))
		return nil
	}
	header := strings.TrimSpace(string(schedule.Task{When: p.when}.Bytes())) + "\n"
	e := edit{File: filepath.Join(a.Name, p.file), Header: header, Before: append([]byte{}, before...), What: "it runs " + p.when.String()}
	if p.file == "cron/heartbeat.md" { // as a task, that name is HEARTBEAT.md's
		e.From, e.File = e.File, filepath.Join(a.Name, "cron", "adopted-heartbeat.md")
		e.What += ", and was " + p.file
	}
	r.Edits = append(r.Edits, e)
	return nil
}
