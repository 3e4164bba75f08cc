package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// A Part answers the chat command /fleet, and sends the digest to the master's
// chat unless hermit.toml has digest = false in its status table; digest_every there
// is Reporter.Every. Its reports include what the other parts' checks find. It
// counts each agent's tool calls, so that a long one does not look stuck.
type Part struct {
	// Check, if set, is Reader.Check.
	Check func(context.Context, []fleet.Member, *Report)
	// Crew, if set, is Reader.Crew.
	Crew *worker.Crew
	// Elsewhere, if set, is Reader.Elsewhere for /fleet. The digest that is sent
	// unasked is of this machine alone, since each sends its own.
	Elsewhere func(context.Context, *Report)
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{"status"} }

type settings struct {
	Digest bool           `toml:"digest"`
	Every  fleet.Duration `toml:"digest_every"`
}

func readSettings(config fleet.Config) (settings, error) {
	s := settings{Digest: true}
	if err := fleet.Section(config.Path(""), "status", &s); err != nil {
		return s, err
	}
	if every := time.Duration(s.Every); 0 < every && every < time.Minute {
		return s, fmt.Errorf(`%s: digest_every is %v, which would flood the chat: give "1m" or more`, config.Path(""), every)
	}
	return s, nil
}

// CheckSettings is for [fleet.CheckSettings].
func (Part) CheckSettings(config fleet.Config) error {
	_, err := readSettings(config)
	return err
}

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings, err := readSettings(f.Config)
	if err != nil {
		return err
	}
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware {
		return func(host hermit.Host) hermit.Host { return toolCounter{host, m.Agent, f.Log} }
	})
	reader := p.Reader(f, w)
	w.Commands = append(w.Commands, bridge.Command{
		Name: "fleet", Help: "Show all agents, problems, workers and tasks",
		Run: func(ctx context.Context, _ *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
			report, err := reader.Read(ctx)
			return report.Digest(), err
		},
	})
	if !settings.Digest {
		return nil
	}
	send := func(r hermit.Reply) error {
		if _, known := f.Home(f.Master()); !known {
			return errNoReader // it would be stale before anyone read it
		}
		return f.Notify(f.Master(), r)
	}
	alone := reader
	alone.Elsewhere = nil
	reporter := Reporter{
		Reader: alone, Every: time.Duration(settings.Every), Log: f.Log,
		Send:      func(digest string) error { return send(hermit.Reply{Text: digest}) },
		SendQuiet: func(digest string) error { return send(hermit.Reply{Text: digest, Quiet: true}) },
	}
	w.Background = append(w.Background, reporter.Run)
	return nil
}

// Reader returns the reader of a running fleet, with the checks of all its parts.
func (p Part) Reader(f *fleet.Fleet, w *fleet.Wiring) Reader {
	r := Reader{Config: f.Config, Crew: p.Crew, Elsewhere: p.Elsewhere}
	if len(f.CLIs) > 0 {
		for name, host := range f.Hosts { // or they would be reported as unknown
			if _, err := f.CLIs.Find(name); err != nil {
				r.Config.CLIs = append(slices.Clip(r.Config.CLIs), fleet.CLI{Name: name, Host: host})
			}
		}
	}
	r.Check = func(ctx context.Context, members []fleet.Member, report *Report) {
		for _, check := range w.Checks {
			report.Problems = append(report.Problems, check(members)...)
		}
		if p.Check != nil {
			p.Check(ctx, members, report)
		}
	}
	return r
}
