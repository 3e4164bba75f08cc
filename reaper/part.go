package reaper

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Part reaps a fleet's sessions every night at 04:10, by the reaper table of
// hermit.toml, and tells the master what it moved. It needs schedule.Part.
type Part struct {
	// AgeDays, unless nil, replaces age_days.
	AgeDays *float64
	// DryRun, unless nil, replaces dry_run.
	DryRun *bool
	// Log gets each move. The default is the fleet's, and for Reap silence.
	Log *slog.Logger
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{"reaper"} }

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	p.Log = cmp.Or(p.Log, f.Log)
	archives := f.CLIs.Archives()
	for name, host := range f.Hosts {
		if archive, ok := hermit.HostAs[hermit.Archive](host); ok {
			archives[name] = archive
		}
	}
	w.SessionAge = func() time.Duration { return p.Age(f.Config) }
	w.Jobs = append(w.Jobs, fleet.Job{
		Name: "reap-dead-sessions", Cron: "10 4 * * *",
		Run: func(ctx context.Context) (string, error) {
			report, err := p.reap(ctx, Fleet{Config: f.Config, Archives: archives})
			if len(report.Reap)+len(report.Files) == 0 {
				return "", err
			}
			return "```\n" + report.String() + "\n```", err
		},
	})
	return nil
}

// Reap does a night's work now, on the hosts of config.CLIs, with or without a
// running fleet. The Report is good on error too.
func (p Part) Reap(ctx context.Context, config fleet.Config) (Report, error) {
	return p.reap(ctx, Fleet{Config: config, Archives: config.CLIs.Archives()})
}

func (p Part) reap(ctx context.Context, f Fleet) (Report, error) {
	if err := p.configure(&f); err != nil {
		return Report{}, err
	}
	log := cmp.Or(p.Log, slog.New(slog.DiscardHandler))
	var moves bytes.Buffer
	f.Reaper.Log = slog.New(slog.NewMultiHandler(log.Handler(), slog.NewTextHandler(&moves, nil)))
	report, err := f.Reap(ctx)
	if moves.Len() > 0 {
		if err := appendLog(f.Config, moves.Bytes()); err != nil {
			log.Warn("cannot keep the reaper's log", "err", err)
		}
	}
	return report, err
}

func (p Part) configure(f *Fleet) error {
	var settings struct {
		AgeDays  *float64 `toml:"age_days"`
		FileDays *float64 `toml:"received_days"`
		DryRun   bool     `toml:"dry_run"`
	}
	if err := fleet.Section(f.Config.Path(""), "reaper", &settings); err != nil {
		return err
	}
	f.DryRun = *cmp.Or(p.DryRun, &settings.DryRun)
	days, source := settings.AgeDays, f.Config.Path("")+": age_days"
	if p.AgeDays != nil {
		days, source = p.AgeDays, "AgeDays"
	}
	var errAge, errFiles error
	f.Reaper.Age, errAge = age(days, source)
	f.FileAge, errFiles = age(settings.FileDays, f.Config.Path("")+": received_days")
	if days := settings.FileDays; days != nil && *days < 1 {
		// A 0 may be meant as "off", and would take the files of a running turn.
		errFiles = fmt.Errorf("%s: received_days is %v: give 1 or more, or leave it out to keep the files", f.Config.Path(""), *days)
	}
	return cmp.Or(errAge, errFiles)
}

// age returns zero if days is nil.
func age(days *float64, source string) (time.Duration, error) {
	if days == nil {
		return 0, nil
	}
	if !(*days >= 0) { // NaN too
		return 0, fmt.Errorf("%s: %v is not a number of days: give 0 or more", source, *days)
	}
	// Too many days would overflow, and an age of zero would mean the default.
	return max(time.Nanosecond, time.Duration(min(*days, 100_000)*24*float64(time.Hour))), nil
}

// appendLog writes where create-hermit-agent's reaper did: in the master's workspace.
func appendLog(config fleet.Config, lines []byte) error {
	settings, _ := config.Settings() // with a broken file, the first agent stands in
	names, err := config.Root.Names()
	if err != nil || len(names) == 0 {
		return err
	}
	master := hermit.Agent{Root: config.Root, Name: names[max(0, slices.Index(names, settings.Master))]}
	return master.AppendFile(".claude/state/reap-dead-sessions.log", lines)
}
