package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit"
)

func sessionsCommands(a *app) []*cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sessions NAME [NUMBER|ID]",
		Short: "List an agent's conversations, or go back to an earlier one",
		Long:  "List an agent's conversations with their last use and first words.\nWith a number or an id from the list, make the running fleet go back to that one.",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.listSessions(cmd, args[0], asJSON)
			}
			send := sendCommand(a)
			send.SetContext(cmd.Context())
			return send.RunE(send, []string{args[0], "/sessions " + args[1]})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return []*cobra.Command{cmd}
}

func (a *app) listSessions(cmd *cobra.Command, name string, asJSON bool) error {
	config, errConfig := a.config()
	m, errMember := a.member(name)
	reap, errReap := reaperOptions(cmd)
	if err := cmp.Or(errConfig, errMember, errReap); err != nil {
		return err
	}
	archive := config.CLIs.Archives()[m.Host]
	if archive == nil {
		return fmt.Errorf("%s is on %s, whose conversations cannot be listed", name, m.Host)
	}
	all, err := m.Agent.Conversations(cmd.Context(), m.Archive(archive))
	switch {
	case asJSON:
		return errors.Join(err, printJSON(append([]hermit.Conversation{}, all...)))
	case len(all) == 0 && err != nil:
		return err
	case len(all) == 0:
		fmt.Printf("%s has no conversation.\n", name)
		return nil
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NUMBER\tLAST USED\tFIRST WORDS")
	earlier := 0
	for _, c := range all {
		number, words := "current", c.FirstWords
		switch {
		case c.Elsewhere != "":
			number, words = "-", "(on another host or login, in "+c.Elsewhere+")"
		case !c.Current:
			earlier++
			number = strconv.Itoa(earlier)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", number, c.Used.Local().Format("2006-01-02 15:04"), chat.Inert(words))
	}
	err = errors.Join(err, table.Flush())
	if earlier > 0 {
		fmt.Printf("\n`hermitctl sessions %s NUMBER` goes back to one.\n", name)
	}
	if age := reap.Age(config); age > 0 {
		days := math.Round(age.Hours()/24*100) / 100
		unit := "days"
		if days == 1 {
			unit = "day"
		}
		fmt.Printf("An earlier conversation goes to the recycle bin %g %s after its last use.\n", days, unit)
	}
	return err
}
