package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
)

func roleCommands(a *app) []*cobra.Command {
	var (
		host, role, mode string
		asJSON           bool
	)
	chosen := func() ([]probe.CLI, []hermit.Role, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, nil, err
		}
		var all []probe.CLI
		for _, entry := range hosts.Known() {
			if entry.Probe != nil {
				cli := entry.Probe(self)
				cli.Hermitctl = self
				all = append(all, cli)
			}
		}
		clis, err := narrow("--host", host, all, func(c probe.CLI) string { return c.Name })
		if err != nil {
			return nil, nil, err
		}
		roles, err := narrow("--role", role, probe.Roles(), probe.Name)
		return clis, roles, err
	}

	list := &cobra.Command{
		Use: "list", Short: "Show what each role promises on each CLI, with its flags and gaps", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			clis, roles, err := chosen()
			if err != nil {
				return err
			}
			all := probe.List(clis, roles)
			if asJSON { // a script takes each row for a role that holds on that host
				return printJSON(slices.DeleteFunc(all, func(l probe.Listing) bool { return l.Refused }))
			}
			return probe.PrintList(os.Stdout, all)
		},
	}

	try := &cobra.Command{
		Use: "probe", Short: "Try each clause on the installed CLIs, against a scripted model and at no cost", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			clis, roles, err := chosen()
			if err != nil {
				return err
			}
			clis = slices.DeleteFunc(clis, func(c probe.CLI) bool { return !c.CanProbe() })
			if len(clis) == 0 {
				return fmt.Errorf("there is no probe for %[1]s: `hermitctl role list --host %[1]s` shows what it promises", host)
			}
			modes, err := narrow("--mode", mode, []probe.Mode{probe.Headless, probe.Terminal}, func(m probe.Mode) string { return string(m) })
			if err != nil {
				return err
			}
			stop := a.stderr.Progress("Looking for the CLIs")
			report, err := probe.All(cmd.Context(), clis, modes, roles, a.stderr.Step)
			stop()
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(report)
			} else {
				err = report.Print(os.Stdout)
			}
			if err != nil {
				return err
			}
			return report.Err()
		},
	}
	try.Flags().StringVar(&mode, "mode", "", "only headless or terminal")

	group := &cobra.Command{Use: "role", Short: "Show what roles promise, and check that the CLIs keep it"}
	group.PersistentFlags().StringVar(&host, "host", "", "only this host")
	group.PersistentFlags().StringVar(&role, "role", "", "only this role")
	group.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	group.AddCommand(list, try)
	return []*cobra.Command{group}
}

// narrow returns the one of all that a flag names, or all if it names none.
func narrow[T any](flag, value string, all []T, name func(T) string) ([]T, error) {
	if value == "" {
		return all, nil
	}
	var names []string
	for _, one := range all {
		names = append(names, name(one))
	}
	i := slices.Index(names, value)
	if i < 0 {
		return nil, wrongCall("%s takes %s, not %q", flag, strings.Join(names, " or "), value)
	}
	return all[i : i+1], nil
}
