package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func clusterCommand(a *app) *cobra.Command {
	// run gives a command's body the root's settings.
	run := func(body func(context.Context, fleet.Config, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			return body(cmd.Context(), config, args)
		}
	}
	var asJSON, remove, machine bool
	list := &cobra.Command{
		Use: "status", Short: "Show the machines, and which are away", Args: cobra.NoArgs,
		RunE: run(func(ctx context.Context, config fleet.Config, _ []string) error {
			return listMachines(ctx, config, asJSON)
		}),
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	login := &cobra.Command{
		Use: "login", Short: "Store this machine's credentials for the server, from standard input",
		Long: "Store this machine's credentials, once the server has accepted them. Standard input has\nUSER:PASSWORD, a token, an NKey seed or a .creds file.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra's own refusal would repeat it
				return errors.New("give the credentials on standard input: other programs can read an argument")
			}
			return nil
		},
		RunE: run(func(ctx context.Context, config fleet.Config, _ []string) error {
			return clusterLogin(ctx, config, remove)
		}),
	}
	login.Flags().BoolVar(&remove, "remove", false, "remove them")
	release := &cobra.Command{
		Use: "release NAME", Short: "Free an agent's name, or a machine's and all its agents', for other machines", Args: cobra.ExactArgs(1),
		Long: "Free a name for other machines. The machine that had an agent stops serving it as soon as it\nhears, and keeps its files.",
		RunE: run(func(ctx context.Context, config fleet.Config, args []string) error {
			if machine {
				return releaseMachine(ctx, config, args[0])
			}
			from, err := cluster.Admin{Config: config}.Release(ctx, args[0])
			if err == nil {
				fmt.Printf("Released %s from %s, which stops serving it and keeps its files. Another machine may take the name now.\n", args[0], from)
			}
			return err
		}),
	}
	release.Flags().BoolVar(&machine, "machine", false, "NAME is a machine that is gone")
	claim := &cobra.Command{
		Use: "claim NAME", Short: "Take back the released name of an agent on this machine", Args: cobra.ExactArgs(1),
		RunE: run(func(ctx context.Context, config fleet.Config, args []string) error {
			err := cluster.Admin{Config: config}.Claim(ctx, args[0])
			if err == nil {
				fmt.Printf("The name %s is this machine's.\n", args[0])
			}
			return err
		}),
	}
	leave := &cobra.Command{
		Use: "leave", Short: "Give up all of this machine's names, with its fleet stopped", Args: cobra.NoArgs,
		RunE: run(func(ctx context.Context, config fleet.Config, _ []string) error {
			err := cluster.Admin{Config: config}.Leave(ctx)
			if err == nil {
				fmt.Printf("This machine has given up its names. Remove [cluster] from %s, or its fleet joins again when it starts.\n", config.Path(""))
			}
			return err
		}),
	}
	cmd := &cobra.Command{Use: "cluster", Short: "One fleet across several machines"}
	cmd.AddCommand(list, login, release, claim, leave)
	return cmd
}

func listMachines(ctx context.Context, config fleet.Config, asJSON bool) error {
	report, err := (&cluster.Client{Config: config}).Machines(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(report.Machines)
	} else {
		_, err = fmt.Print(report.MachineTable())
	}
	if err == nil && len(report.Problems) > 0 {
		return errors.New(termtext.Inert(strings.Join(report.Problems, "; ")))
	}
	return err
}

func clusterLogin(ctx context.Context, config fleet.Config, remove bool) error {
	if remove {
		err := cluster.SetCredentials(config.Root, "")
		if err == nil {
			fmt.Println("This machine has no credentials now. A running fleet keeps the connection that it has.")
		}
		return err
	}
	credentials, err := readSecret(ctx, "USER:PASSWORD or token for the NATS server (not shown): ")
	if err == nil && credentials == "" {
		err = errors.New("there is nothing on standard input: pipe in USER:PASSWORD, a token or a .creds file")
	}
	if err == nil {
		err = cluster.Admin{Config: config}.Login(ctx, credentials)
	}
	if err == nil {
		fmt.Printf("The server accepts them, and they are stored in %s.\n", config.Root.ClusterCredentialsPath())
	}
	return err
}

func releaseMachine(ctx context.Context, config fleet.Config, machine string) error {
	agents, err := cluster.Admin{Config: config}.ReleaseMachine(ctx, machine)
	if err != nil {
		return err
	}
	if len(agents) == 0 {
		fmt.Printf("Released the machine %s, which had no agents.\n", machine)
	} else {
		fmt.Printf("Released the machine %s, and with it %s. If it comes back, it serves none of them.\n", machine, strings.Join(agents, ", "))
	}
	return nil
}

// firstAgent names the agent of an empty root. Only one machine of a cluster can have asst.
func firstAgent(ctx context.Context, config fleet.Config) (string, error) {
	settings, err := cluster.ReadSettings(config)
	if err != nil {
		return "", err
	}
	if other, _ := (&cluster.Client{Config: config}).Find(ctx, "asst"); other != "" { // the fleet reports a failure
		return "asst-" + settings.Machine, nil
	}
	return "asst", nil
}

// findElsewhere returns a client if another machine has the agent, and else nil.
// What an agent has left on this machine is not its journal any more.
func findElsewhere(ctx context.Context, a *app, agent string) (*cluster.Client, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	others := &cluster.Client{Config: config}
	machine, err := others.Find(ctx, agent)
	if machine != "" {
		return others, nil
	}
	if checkKnown(a, agent) == nil {
		return nil, nil // no trouble with the cluster hides a journal that is here
	}
	return nil, err
}

// A remoteJournal is the journal of another machine's agent, for one command.
type remoteJournal struct {
	ctx context.Context
	*cluster.Client
}

func (j remoteJournal) Read(q journal.Query) ([]journal.Entry, bool, error) {
	return j.Client.Read(j.ctx, q)
}

func (j remoteJournal) All(q journal.Query) iter.Seq2[journal.Entry, error] {
	return j.Client.All(j.ctx, q)
}

// withMachine adds where an agent is, to an error that says that this root has none
// of that name. The error may have come as text, from the fleet.
func withMachine(ctx context.Context, a *app, args []string, err error) error {
	for _, name := range args {
		if !strings.Contains(err.Error(), fmt.Sprintf("there is no agent %q", name)) {
			continue
		}
		config, unreadable := a.config()
		if unreadable != nil {
			break
		}
		if machine, _ := (&cluster.Client{Config: config}).Find(ctx, name); machine != "" {
			return fmt.Errorf("%w. It is on the machine %s, so run this there", err, machine)
		}
	}
	return err
}
