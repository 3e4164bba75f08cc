// Package adopt takes over a root that create-hermit-agent made, and gives it back.
//
// An agent is the old kit's if it has no <name>.toml, and has a token, a bridge or
// a timer of that kit. What is copied comes from:
//
//	            Claude agent                           Codex agent
//	token       .claude/settings.local.json, else      .env
//	            the plugin's .env
//	allow-list  allowFrom in access.json, else         TELEGRAM_CHAT_ID
//	            TELEGRAM_CHAT_ID; none if dmPolicy
//	            is disabled
//	session     its state files, as they are           state/thread.txt
//	offset      the plugin's own                       state/update_id.txt
//
// A Codex agent whose post-run.sh appends to memory/ gets no_daily_log.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/timers"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// A survey is a root's agents, with their records and old jobs by name.
type survey struct {
	config  fleet.Config
	members []fleet.Member
	records map[string]*record
	jobs    map[string][]timers.Job
	// unread names the jobs' files that could not be read.
	unread error
}

func look(config fleet.Config) (survey, error) {
	s := survey{config: config, records: map[string]*record{}, jobs: map[string][]timers.Job{}}
	names, err := config.Root.Names()
	if err != nil {
		return s, err
	}
	var agents []hermit.Agent
	for _, name := range names {
		m, _ := config.Member(name) // with broken settings, Agent is still set
		if s.records[name], err = load(m.Agent); err != nil {
			return s, err
		}
		// What has settings and no record is ours, and its workspace may not be trusted.
		if m.Bare || s.records[name] != nil {
			s.members, agents = append(s.members, m), append(agents, m.Agent)
		}
	}
	jobs, err := timers.Find(agents)
	for _, j := range jobs {
		s.jobs[j.Agent.Name] = append(s.jobs[j.Agent.Name], j)
	}
	s.unread = err
	return s, nil
}

func (s survey) pending(m fleet.Member) bool {
	if r := s.records[m.Agent.Name]; r != nil {
		return r.Stage != adopted
	}
	return traced(m) || len(s.jobs[m.Agent.Name]) > 0
}

// Pending lists the agents that are still the old kit's, in whole or in part.
func Pending(config fleet.Config) (names []string, err error) {
	s, err := look(config)
	for _, m := range s.members {
		if s.pending(m) {
			names = append(names, m.Agent.Name)
		}
	}
	return names, err
}

// Check returns an error if a fleet must not run in the root yet.
func Check(config fleet.Config) error {
	names, err := Pending(config)
	if err == nil && names != nil {
		err = fmt.Errorf("%s has agents of create-hermit-agent (%s), whose bridges and timers would fight the fleet: "+
			"take them over with `hermitctl adopt`, which --dry-run previews", config.Root, strings.Join(names, ", "))
	}
	return err
}

// An Adoption moves the agents of one root.
type Adoption struct {
	Config fleet.Config
	// DryRun says what would be done, and changes nothing.
	DryRun bool
	// Say is given each step before it is taken, and each note.
	Say func(agent, text string)
}

// A step can be repeated. One with no do is a note.
type step struct {
	what string
	do   func() error
}

type work struct {
	agent string
	steps []step
}

// perform plans once without the root's lock, so that a refusal leaves no trace,
// and again with it. It returns the number of agents that had steps.
func (ad Adoption) perform(ctx context.Context, again string, plan func(context.Context) ([]work, error)) (int, error) {
	all, err := plan(ctx)
	if err == nil && len(all) > 0 && !ad.DryRun {
		unlock, errLock := ad.Config.Root.Lock()
		if errors.Is(errLock, hermit.ErrLocked) {
			return 0, fmt.Errorf("a fleet is running in %s: stop it first, or if it is a service, run `hermitctl service uninstall`", ad.Config.Root)
		} else if errLock != nil {
			return 0, errLock
		}
		defer unlock()
		if err = ad.Config.Root.Init(); err == nil {
			all, err = plan(ctx)
		}
	}
	if err != nil {
		return 0, err
	}
	for _, w := range all {
		for _, s := range w.steps {
			if s.what != "" {
				ad.Say(w.agent, s.what)
			}
			if err = ctx.Err(); err == nil && s.do != nil && !ad.DryRun {
				err = s.do()
			}
			if err != nil {
				return 0, fmt.Errorf("%s: %w\nWhen that is mended, `%s` goes on from here", w.agent, err, again)
			}
		}
	}
	return len(all), nil
}

// Run adopts what is pending, and turns off again what has come back since. If
// any agent's files cannot be read, nothing is changed.
func (ad Adoption) Run(ctx context.Context) (agents int, err error) {
	return ad.perform(ctx, "hermitctl adopt", ad.planRun)
}

func (ad Adoption) planRun(ctx context.Context) (all []work, err error) {
	s, errRoot := look(ad.Config)
	settings, errSettings := ad.Config.Settings()
	running, errRunning := Look(ctx)
	bots, errBots := storedBots(ad.Config.Root)
	if err := cmp.Or(errRoot, s.unread, errSettings, errRunning, errBots); err != nil {
		return nil, err
	}
	p := planner{s, bots, settings.Master != ""}
	var errs []error
	for _, m := range s.members {
		r, bridged := s.records[m.Agent.Name], len(running.Bridges(m.Agent)) > 0
		var steps []step
		switch {
		case r == nil && !s.pending(m):
		case r == nil:
			if r, err = p.plan(ctx, m); err != nil {
				errs = append(errs, err)
				continue
			}
			fallthrough
		case r.Stage != adopted:
			m.Host, r.Bridge = r.Host, r.Bridge || bridged
			steps = ad.adopt(ctx, m, r)
		default:
			for _, j := range s.jobs[m.Agent.Name] {
				if slices.ContainsFunc(r.Timers, func(t timer) bool { return t.Name == j.Name && t.Replaced }) && j.State(ctx).On() {
					steps = append(steps, disable(ctx, j.Unit))
				}
			}
			if bridged {
				steps = append(steps, ad.stopBridge(ctx, m.Agent))
			}
		}
		if steps != nil {
			all = append(all, work{m.Agent.Name, steps})
		}
	}
	return all, errors.Join(errs...)
}

func storedBots(root hermit.Root) (map[string]string, error) {
	bots := map[string]string{}
	names, err := root.Names()
	for _, name := range append(names, "") {
		token, errToken := root.Token(name)
		if number, _, ok := strings.Cut(token, ":"); ok {
			bots[number] = cmp.Or(name, "the fleet")
		}
		err = cmp.Or(err, errToken)
	}
	return bots, err
}

func disable(ctx context.Context, u timers.Unit) step {
	return step{"turn off " + u.Name, func() error { return u.Disable(ctx) }}
}

func (ad Adoption) stopBridge(ctx context.Context, a hermit.Agent) step {
	return step{"stop its old bridge", func() error { return stopBridges(ctx, a, func(text string) { ad.Say(a.Name, text) }) }}
}

// adopt silences the old kit before it copies, so that what it copies is final.
func (ad Adoption) adopt(ctx context.Context, m fleet.Member, r *record) []step {
	a := m.Agent
	steps := []step{{do: func() error { return r.save(a, adopting) }}}
	for _, t := range r.Timers {
		steps = append(steps, disable(ctx, t.Unit))
	}
	if r.Bridge {
		steps = append(steps, ad.stopBridge(ctx, a))
	}
	if r.Token != "" {
		steps = append(steps, step{"copy its bot token", func() error {
			token, err := Token(m)
			if r.Token = fingerprint(token); err != nil {
				return err
			}
			return workspace.SetToken(ad.Config, a.Name, token)
		}})
	}
	kind := "a Claude agent in the tmux session claude-" + a.Name
	if onOldBridge(r.Host) {
		kind = "a Codex agent"
		steps = append(steps, step{"copy its thread and its place in the bot's updates", func() error { return copyPlace(m) }})
	}
	for _, e := range r.Edits {
		steps = append(steps, step{"write in " + e.File + " that " + e.What, func() error { return e.apply(a.Root) }})
	}
	steps = append(steps, step{fmt.Sprintf("write %s.toml: %s, with full access as before, that hears %v", a.Name, kind, r.Allow), func() error {
		if _, err := os.Lstat(ad.Config.Path(a.Name)); err == nil {
			return nil // from the run that was cut short
		}
		return hermit.WriteFile(ad.Config.Path(a.Name), []byte(r.Settings))
	}})
	for _, note := range r.Notes {
		steps = append(steps, step{what: "note: " + note})
	}
	return append(steps, step{do: func() error { return r.save(a, adopted) }})
}

func copyPlace(m fleet.Member) error {
	a := m.Agent
	thread, errThread := readText(filepath.Join(a.Dir(), threadFile))
	after, errOffset := readOffset(a)
	token, errToken := Token(m)
	if err := cmp.Or(errThread, errOffset, errToken); err != nil {
		return err
	}
	if after > 0 {
		if err := writeJSON(offsetPath(a), offset{fingerprint(token), after, time.Now()}); err != nil {
			return err
		}
	}
	return a.SetSession(strings.TrimSpace(string(thread)))
}
