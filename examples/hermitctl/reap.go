package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/reaper"
)

// reapSettings is the [reaper] section of hermit.toml. What is nil is not set.
type reapSettings struct {
	AgeDays *float64 `toml:"age_days"`
	DryRun  *bool    `toml:"dry_run"`
}

func (a *app) reapCommands() []*cobra.Command {
	var days float64
	var dryRun, asJSON bool
	cmd := &cobra.Command{
		Use:   "reap",
		Short: "Move the transcripts of dead sessions to the recycle bin",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			var flags reapSettings
			if cmd.Flags().Changed("age-days") {
				if _, err := ageOf(days); err != nil {
					return wrongCall("--age-days: %w", err)
				}
				flags.AgeDays = &days
			}
			if cmd.Flags().Changed("dry-run") {
				flags.DryRun = &dryRun
			}
			report, err := a.reap(cmd.Context(), config, flags)
			if err != nil && len(report.Agents)+len(report.Skipped) == 0 {
				return err
			}
			if asJSON {
				return errors.Join(err, printJSON(report))
			}
			if report.DryRun {
				for _, v := range report.Reap {
					fmt.Printf("Would move %s\n", strings.Join(v.Paths, ", "))
				}
			}
			fmt.Println(report)
			return err
		},
	}
	cmd.Flags().Float64Var(&days, "age-days", reaper.DefaultAge.Hours()/24, "keep a session for this many `days` after its last change; else $REAP_AGE_DAYS")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be moved, and move nothing; else $DRY_RUN")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the reason for each session that stays")
	return []*cobra.Command{cmd}
}

// reap sweeps the root once. What flags leaves unset comes from the
// environment, else from hermit.toml. The Report is good on error too.
func (a *app) reap(ctx context.Context, config fleet.Config, flags reapSettings) (reaper.Report, error) {
	f := reaper.Fleet{Config: config, Archives: map[string]hermit.Archive{}}
	if err := configureReaper(&f, flags); err != nil {
		return reaper.Report{}, err
	}
	for name, host := range a.hosts(config.Root) {
		f.Archives[name] = host
	}
	var moves bytes.Buffer
	f.Reaper.Log = slog.New(slog.NewTextHandler(io.MultiWriter(os.Stderr, &moves), nil))
	report, err := f.Reap(ctx)
	if moves.Len() > 0 {
		if err := appendReapLog(config, moves.Bytes()); err != nil {
			a.log().Warn("cannot keep the reaper's log", "err", err)
		}
	}
	return report, err
}

func configureReaper(f *reaper.Fleet, flags reapSettings) error {
	var s reapSettings
	if err := fleet.Section(f.Config.Path(""), "reaper", &s); err != nil {
		return err
	}
	source := f.Config.Path("") + ": age_days"
	if text := strings.TrimSpace(os.Getenv("REAP_AGE_DAYS")); flags.AgeDays != nil {
		s.AgeDays = flags.AgeDays
	} else if text != "" {
		days, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("REAP_AGE_DAYS is %q: give a number of days, such as 3", text)
		}
		s.AgeDays, source = &days, "REAP_AGE_DAYS"
	}
	if flags.DryRun != nil {
		f.DryRun = *flags.DryRun
	} else {
		var err error
		if f.DryRun, err = dryRunVariable(s.DryRun != nil && *s.DryRun); err != nil {
			return err
		}
	}

	if s.AgeDays != nil {
		var err error
		if f.Reaper.Age, err = ageOf(*s.AgeDays); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

func ageOf(days float64) (time.Duration, error) {
	if !(days >= 0) { // NaN too
		return 0, fmt.Errorf("%v is not a number of days: give 0 or more", days)
	}
	// Too many days would overflow, and an age of zero would mean the default.
	return max(time.Nanosecond, time.Duration(min(days, 100_000)*24*float64(time.Hour))), nil
}

// appendReapLog writes where create-hermit-agent's reaper did: in the master's workspace.
func appendReapLog(config fleet.Config, lines []byte) error {
	settings, _ := config.Settings()
	names, err := config.Root.Names()
	if err != nil || len(names) == 0 {
		return err
	}
	master := hermit.Agent{Root: config.Root, Name: names[max(0, slices.Index(names, settings.Master))]}
	return master.AppendFile(".claude/state/reap-dead-sessions.log", lines)
}
