package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func budgetCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "budget [NAME]",
		Short: "Show the budgets, what is spent of them and what waits, with or without a running fleet",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			report, err := budget.New(config, &journal.Journal{Root: config.Root}).Report()
			if err != nil {
				return err
			}
			if len(args) == 1 {
				switch _, err := config.Member(args[0]); {
				case err == nil:
					report = report.For(args[0])
				case args[0] != "fleet": // which is everything
					return err
				}
			}
			if asJSON {
				return printJSON(report)
			}
			_, err = fmt.Println(strings.Join(report.Lines(), "\n"))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(budgetAllowCommand(a))
	return cmd
}

func budgetAllowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "allow NAME|fleet [BUDGET] [AMOUNT]",
		Short: "Allow more until the day or month ends",
		Long: "Allow more until the day or month ends, and let what waits go on. No agent can do this.\n" +
			"BUDGET is a key such as daily_usd, and AMOUNT is like 2.50 or 500k. By default each budget that is used up gets half of its limit.",
		Args: cobra.RangeArgs(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if byAgent(config.Root) {
				return errors.New("only the owner can allow more, and no agent. If it is needed, ask the user")
			}
			if name := args[0]; name != "fleet" {
				if _, err := config.Member(name); err != nil {
					return err
				}
			}
			lines, err := budget.New(config, &journal.Journal{Root: config.Root}).AllowAsAsked("", strings.Join(args, " "))
			for _, line := range lines {
				fmt.Println(line)
			}
			if len(lines) > 0 {
				_ = reload(cmd.Context(), config.Root) // it says what went wrong
			}
			return err
		},
	}
}
