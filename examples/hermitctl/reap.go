package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/reaper"
)

func reapCommands(a *app) []*cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "reap",
		Short: "Move the transcripts of dead sessions to the recycle bin",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			part, err := reaperOptions(cmd)
			if err != nil {
				return err
			}
			part.Log = a.log()
			stop := a.stderr.Progress("Going through the transcripts")
			report, err := part.Reap(cmd.Context(), config)
			stop()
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
				for _, f := range report.Files {
					fmt.Printf("Would move %s\n", f.Path)
				}
			}
			fmt.Println(report)
			return err
		},
	}
	cmd.Flags().Float64("age-days", reaper.DefaultAge.Hours()/24, "keep a session for this many `days` after its last change; else $REAP_AGE_DAYS")
	cmd.Flags().Bool("dry-run", false, "say what would be moved, and move nothing; else $DRY_RUN")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the reason for each session that stays")
	return []*cobra.Command{cmd}
}

// reaperOptions reads what the flags, if cmd has them, or else the environment
// put in place of the settings.
func reaperOptions(cmd *cobra.Command) (part reaper.Part, err error) {
	if cmd.Flags().Changed("dry-run") || strings.TrimSpace(os.Getenv("DRY_RUN")) != "" {
		dry, err := isDryRun(cmd)
		if err != nil {
			return part, err
		}
		part.DryRun = &dry
	}
	if cmd.Flags().Changed("age-days") {
		days, err := cmd.Flags().GetFloat64("age-days")
		if err != nil || !(days >= 0) { // NaN too
			return part, wrongCall("--age-days: %v is not a number of days: give 0 or more", days)
		}
		part.AgeDays = &days
	} else if text := strings.TrimSpace(os.Getenv("REAP_AGE_DAYS")); text != "" {
		days, err := strconv.ParseFloat(text, 64)
		if err != nil || !(days >= 0) {
			return part, fmt.Errorf("REAP_AGE_DAYS is %q: give a number of days, such as 3", text)
		}
		part.AgeDays = &days
	}
	return part, nil
}
