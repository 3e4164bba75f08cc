package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/skill"
)

func skillCommand() *cobra.Command {
	var (
		project, host, dir string
		asJSON             bool
	)
	group := &cobra.Command{Use: "skill", Short: "Teach a CLI to act as coordinator through task and receipt"}
	f := group.PersistentFlags()
	f.StringVar(&project, "project", "", "for this project's folder alone (default for the user)")
	table := hosts.Known().Only(hosts.Entry.HasSkills)
	f.StringVar(&host, "host", "", table.Choices("")+" (default all)")
	f.StringVar(&dir, "dir", "", "any other CLI's folder of skills")
	group.MarkFlagsMutuallyExclusive("dir", "project")
	group.MarkFlagsMutuallyExclusive("dir", "host")

	add := func(name, short string, act func(skill.Place) error) *cobra.Command {
		cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) (err error) {
			if table.Check(host) != nil {
				return wrongCall("no folder of skills is known for %q: use --host %s, or --dir for another CLI", host, table.Choices(""))
			}
			places := []skill.Place{skill.In(dir)}
			if dir == "" {
				if places, err = skill.Places(project, host); err != nil {
					return err
				}
			}
			type row struct {
				Path  skill.Place `json:"path"`
				State skill.State `json:"state"`
			}
			var rows []row
			for _, p := range places {
				err = errors.Join(err, act(p))
				if rows = append(rows, row{p, p.State()}); !asJSON {
					fmt.Fprintf(os.Stdout, "%-13s  %s\n", p.State(), p)
				}
			}
			if asJSON {
				err = errors.Join(err, printJSON(rows))
			}
			return err
		}}
		group.AddCommand(cmd)
		return cmd
	}
	add("install", "Install or update the skill", skill.Place.Install)
	add("uninstall", "Remove the skill", skill.Place.Uninstall)
	add("status", "Say where the skill is installed", func(skill.Place) error { return nil }).Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return group
}
