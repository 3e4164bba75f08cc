package status

import (
	"context"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Part answers the chat command /fleet, and sends the digest to the master's
// chat unless hermit.toml has digest = false under [status]. Its reports include
// what the other parts' checks find.
type Part struct {
	// Check, if set, is Reader.Check.
	Check func(context.Context, []fleet.Member, *Report)
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{"status"} }

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings := struct {
		Digest bool `toml:"digest"`
	}{Digest: true}
	if err := fleet.Section(f.Path(""), "status", &settings); err != nil {
		return err
	}
	reader := p.reader(f, w)
	w.Commands = append(w.Commands, bridge.Command{
		Name: "fleet", Help: "Show all agents, problems and tasks",
		Run: func(ctx context.Context, _ *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
			report, err := reader.Read(ctx)
			return report.Digest(), err
		},
	})
	if !settings.Digest {
		return nil
	}
	reporter := Reporter{Reader: reader, Log: f.Log, Send: func(digest string) error {
		if _, known := f.Home(f.Master()); !known {
			return nil // it would be stale before anyone read it
		}
		return f.Notify(f.Master(), hermit.Reply{Text: digest})
	}}
	w.Background = append(w.Background, reporter.Run)
	return nil
}

func (p Part) reader(f *fleet.Fleet, w *fleet.Wiring) Reader {
	r := Reader{Config: f.Config}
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
