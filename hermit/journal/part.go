package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	section        = "journal"
	writingProblem = section + "/writing"
	// The first pruning waits, so that starting up takes no longer with a long journal.
	firstPrune, pruneEvery = time.Minute, 6 * time.Hour
)

// A Part records all that a fleet's agents do, and answers /log and /usage. It keeps
// entries for keep_days, and sent files for file_days, in the journal table of hermit.toml
// or an agent's settings. Put it after a part that holds turns back, such as a
// budget, and before the one that hibernates agents.
type Part struct {
	// Journal is for sharing with the parts that read it. By default it is one of
	// the fleet's root and log.
	Journal *Journal
	// Elsewhere, if set, lets /usage count a cluster's other machines.
	Elsewhere Others
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

// CheckSettings is for [fleet.CheckSettings].
func (Part) CheckSettings(config fleet.Config) error {
	_, err := readSettings(config, "")
	return err
}

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if _, err := readSettings(f.Config, ""); err != nil {
		return err
	}
	j := p.Journal
	if j == nil {
		j = &Journal{Root: f.Root, Log: f.Log}
	}
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware {
		j.Hide(secretsOf(m.Env, m.MCP)...) // another agent may read its settings
		return j.For(m.Agent.Name, f.Account(m))
	})
	w.Beside = append(w.Beside, func(ctx context.Context, m fleet.Member) { j.tailPane(ctx, f.Config, m) })
	w.OnAct = append(w.OnAct, j.Record)
	w.OnPhase = append(w.OnPhase, func(agent string, now hermit.Phase) {
		kind := Wake
		if now == hermit.Hibernated {
			kind = Sleep
		}
		j.Append(Entry{Agent: agent, Kind: kind})
	})
	w.Commands = append(w.Commands, chatCommands{j, f, p.Elsewhere}.list()...)
	w.Checks = append(w.Checks, func([]fleet.Member) []string {
		// The disk may have refused the standing problem too.
		if text := j.problem(); text != "" {
			if standing, _ := f.Root.Problems(); !slices.Contains(standing, text) {
				return []string{text}
			}
		}
		return nil
	})
	w.OnReload = append(w.OnReload, func() {
		j.storeBacklog()
		_ = f.Root.SetProblem(writingProblem, j.problem()) // for other processes; the next reload tries again
	})
	w.Background = append(w.Background, func(ctx context.Context) error {
		defer j.storeBacklog()
		for pause := firstPrune; internal.Sleep(ctx, pause, nil); pause = pruneEvery {
			problem := ""
			if err := j.pruneAll(f.Config); err != nil {
				problem = "old journal entries are kept: " + err.Error()
			}
			_ = f.Root.SetProblem(section, problem) // the next round tries again
		}
		return ctx.Err()
	})
	return nil
}

func (j *Journal) problem() string {
	if err := j.recentFailure(); err != nil {
		return "the journal cannot be written, so entries are being lost: " + err.Error()
	}
	return ""
}

// Record appends what a bridge did beside turns. It fits bridge.Bridge.OnAct.
func (j *Journal) Record(a bridge.Act) {
	e := Entry{Agent: a.Agent, Asker: a.Asker, Text: a.Text}
	switch a.Kind {
	case bridge.Obeyed:
		e.Kind = Command
	case bridge.Dropped:
		state, _ := hermit.Agent{Root: j.Root, Name: a.Agent}.State() // its best reading will do
		r := &recorder{journal: j, agent: a.Agent, session: state.Session}
		r.returned(r.expect(hermit.Prompt{Text: a.Text, Asker: a.Asker}), hermit.Result{}, a.Err)
		return
	case bridge.Held:
		e.Kind = Hold
	case bridge.Released:
		e.Kind = Release
	case bridge.Replied:
		e.Kind = Reply
		e.Text = a.Reply.Text
		e.Files = a.Reply.Files
		e.Buttons = a.Reply.Buttons
		e.Failed = a.Reply.Kind == hermit.Failure
	default:
		return
	}
	j.Append(e)
}

// settings are days, of which 0 keeps for ever.
type settings struct {
	KeepDays int `toml:"keep_days"`
	FileDays int `toml:"file_days"`
}

// readSettings lays an agent's settings over the fleet's.
func readSettings(c fleet.Config, agent string) (settings, error) {
	s := settings{KeepDays: 365, FileDays: 30}
	for _, path := range []string{c.Path(""), c.Path(agent)} {
		if err := fleet.Section(path, section, &s); err != nil {
			return s, err
		}
		const century = 36500
		if min(s.KeepDays, s.FileDays) < 0 || max(s.KeepDays, s.FileDays) > century {
			return s, fmt.Errorf("%s: keep_days and file_days take 1 to %d, or 0 to keep for ever", path, century)
		}
	}
	return s, nil
}

func (j *Journal) pruneAll(c fleet.Config) error {
	names, err := c.Root.Names()
	ago := func(days int) time.Time {
		if days == 0 {
			return time.Time{}
		}
		return time.Now().AddDate(0, 0, -days)
	}
	for _, name := range append([]string{""}, names...) {
		s, errSettings := readSettings(c, name)
		if errSettings != nil && name == "" {
			return errSettings
		}
		if errSettings == nil {
			errSettings = j.Prune(name, ago(s.KeepDays), ago(s.FileDays))
		}
		err = errors.Join(err, errSettings)
	}
	return err
}
