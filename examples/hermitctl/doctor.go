package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/doctor"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
)

func doctorCommands(a *app) []*cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what the fleet depends on, and say how to mend it",
		Long:  "Check the settings, the CLIs and their logins, the fleet's records, transcripts, that agents can run\nhermitctl, tokens, webhooks, hooks, permissions on secrets, Chrome, the recycle bin and\ncreate-hermit-agent's timers. It spends no model turn. Exit 1 if a check fails.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			stop := a.stderr.Progress("Checking the set-up")
			report := doctor.Doctor{
				Config: config, Parts: upOptions{}.parts(), Hosts: hosts.Known(), Self: selfPath(config.Root), Bot: a.bot, Browser: a.browser,
			}.Examine(cmd.Context())
			stop()
			if asJSON {
				err = printJSON(report)
			} else {
				_, err = fmt.Print(report)
			}
			if err == nil && !report.OK {
				return exitError{code: 1}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return []*cobra.Command{cmd}
}
