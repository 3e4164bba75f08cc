package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

func provisionCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newCommand(a), tokenCommand(a), a.whileFleetResponds(rmCommand(a))}
}

// newFlags is what `new` is told, by flags or in answer to its questions.
type newFlags struct {
	workspace.Spec
	role  string
	users []string
	yes   bool
}

func newCommand(a *app) *cobra.Command {
	var f newFlags
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Create an agent, or a clone of one",
		Long: `Create an agent. Unless --role says otherwise it has full access: it runs commands as you,
with no sandbox and without asking. With no bot token it is local, or gets a topic on the fleet's bot.
On a terminal, new asks for what is missing.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				f.Name = args[0]
			}
			if cmd.Flags().Changed("role") && f.role == "" {
				f.role = "restricted" // as in a settings file
			}
			if cmd.Flags().Changed("dir") && f.Dir == "" {
				return wrongCall("--dir is empty: name a folder, or leave the flag out")
			}
			if !f.yes && a.caller == nil && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) {
				if err := f.interview(config); err != nil {
					return err
				}
			}
			return a.create(cmd.Context(), config, f)
		},
	}
	table := hosts.Known()
	flags := cmd.Flags()
	flags.StringVar(&f.Host, "host", "", table.Choices("")+" (default "+table[0].Name+"; a clone's is its parent's)")
	flags.StringVar(&f.Token, "bot-token", "", "the token of its own bot; 'hermitctl token' keeps one out of your shell's history")
	flags.StringSliceVar(&f.users, "user-id", nil, "a Telegram user `id` that it hears, in place of the fleet's list; can be repeated")
	flags.StringVar(&f.Persona, "persona", "", "what it is for, and how it behaves")
	flags.StringVar(&f.role, "role", "", "full-access, impl, controller, reviewer or restricted (default full-access; a clone's is its parent's)")
	flags.StringVar(&f.Model, "model", "", "the model (default the CLI's own)")
	flags.StringVar(&f.Dir, "dir", "", "an existing `folder` to work in, such as a repository (default its workspace; a clone's is its parent's)")
	_ = cmd.MarkFlagDirname("dir") // it fails only for an unknown flag
	flags.StringVar(&f.Parent, "clone-of", "", "share the persona and memory of this `agent`")
	flags.BoolVarP(&f.yes, "yes", "y", false, "ask nothing")
	return cmd
}

// spec checks the flags and fills in their defaults.
func (f newFlags) spec(config fleet.Config) (workspace.Spec, error) {
	spec := f.Spec
	spec.Token, spec.Role = strings.TrimSpace(spec.Token), hermit.FullAccess
	if spec.Name == "" {
		return spec, wrongCall("the agent's name is missing")
	}
	if err := hosts.Known().Check(spec.Host); err != nil {
		return spec, wrongCall("%w", err)
	}
	if spec.Parent == "" {
		spec.Host = cmp.Or(spec.Host, config.CLIs[0].Name)
	} else if parent, err := config.Member(spec.Parent); err == nil { // Check reports the error
		spec.Role = parent.Role
	}
	if f.role == "restricted" {
		spec.Role = hermit.Restricted
	} else if f.role != "" {
		spec.Role = hermit.Role(f.role)
	}
	if spec.Dir != "" && !strings.HasPrefix(spec.Dir, "~") {
		dir, err := filepath.Abs(spec.Dir)
		if err != nil {
			return spec, err
		}
		spec.Dir = dir
	}
	for _, id := range f.users {
		if id = strings.TrimSpace(id); id == "" || strings.Trim(id, "0123456789") != "" {
			return spec, wrongCall("%q is not a user id: give a person's number, not a group's or a @username", id)
		}
		spec.Allow = append(spec.Allow, fleet.UserID(id))
	}
	if err := cmp.Or(hermit.CheckName(spec.Name), spec.Role.Check()); err != nil {
		return spec, wrongCall("%w", err)
	}
	return spec, workspace.Check(config, spec)
}

// interview asks for what the flags left out, and again after a wrong answer.
func (f *newFlags) interview(config fleet.Config) error {
	if _, err := f.spec(config); err != nil && f.Name != "" {
		return err
	}
	return onTerminal(func(t *term.Terminal) error {
		var failed error
		ask := func(missing bool, question string, read func(string) (string, error), set func(string)) {
			for missing && failed == nil {
				var answer string
				if answer, failed = read(question); failed != nil {
					return
				}
				set(strings.TrimSpace(answer))
				_, err := f.spec(config)
				if missing = err != nil; missing {
					fmt.Fprintln(t, err)
				}
			}
		}
		line := func(question string) (string, error) {
			t.SetPrompt(question)
			return t.ReadLine()
		}
		ask(f.Name == "", "Name: ", line, func(s string) { f.Name = s })
		ask(f.Host == "" && f.Parent == "", "Run on "+hosts.Known().Choices("")+"? ["+config.CLIs[0].Name+"] ", line, func(s string) { f.Host = strings.ToLower(s) })
		ask(f.Persona == "", "What is it for? [general help] ", line, func(s string) { f.Persona = s })
		ask(f.Token == "", "Token of its own bot, from @BotFather (not shown)? [none] ", t.ReadPassword, func(s string) { f.Token = s })
		owners, _ := config.Allowed(fleet.Member{})
		ask(f.Token != "" && f.users == nil && owners == nil, "Your Telegram user id? [pair by code later] ", line, func(s string) { f.users = strings.Fields(s) })
		return failed
	})
}

func (a *app) create(ctx context.Context, config fleet.Config, f newFlags) error {
	spec, err := f.spec(config)
	if err != nil {
		return err
	}
	// Any other failure is the fleet's to report, and it checks the name again.
	if err := (&cluster.Client{Config: config}).CheckFree(ctx, spec.Name); errors.Is(err, cluster.ErrTaken) {
		return err
	}
	var bot string
	if spec.Token != "" {
		if bot, err = a.botName(ctx, spec.Token); err != nil {
			return err
		}
	}
	m, err := workspace.Create(config, spec)
	if err != nil {
		return err
	}

	name := m.Agent.Name
	if m.Parent != "" {
		fmt.Printf("Created %s, a clone of %s on %s, in %s.\n", name, m.Parent, m.Host, m.Agent.Dir())
	} else {
		fmt.Printf("Created %s on %s, in %s.\n", name, m.Host, m.Agent.Dir())
	}
	if m.Agent.Project != "" {
		fmt.Printf("It works in %s, and keeps its own files out of there.\n", m.Agent.Project)
	}
	if m.Role == hermit.FullAccess {
		fmt.Println(fullAccessWarning(config, m))
	} else {
		fmt.Printf("Its role is %s. Its settings are in %s.\n", cmp.Or(m.Role, "restricted"), config.Path(name))
	}
	warnOfProgram(config, m)
	fmt.Println(howToReach(config, m, bot))
	switch err := reload(ctx, config.Root); {
	case err == nil:
		fmt.Println("The running fleet has picked it up.")
	case errors.Is(err, local.ErrNoFleet):
		fmt.Println("Start the fleet with `hermitctl up`.")
	}
	return nil
}

func fullAccessWarning(config fleet.Config, m fleet.Member) string {
	const warning = "It has full access: it runs commands as you, with no sandbox and without asking. "
	host, path := hosts.Known().Get(m.Host), config.Path(m.Agent.Name)
	switch {
	case hermit.Check(host.Host, hermit.Spec{Role: hermit.Restricted}) != nil:
		return warning + "Its host can enforce no other role."
	case !host.Coordinates():
		return warning + "To have it ask before it changes anything, remove role from " + path + "."
	}
	return warning + "To change that, set role in " + path + "."
}

func warnOfProgram(config fleet.Config, m fleet.Member) {
	bin, err := hosts.Known().Get(m.Host).Program(config, m)
	if err != nil {
		fmt.Fprintf(os.Stderr, "It cannot answer yet. %v\n", err)
	} else if _, err := exec.LookPath(bin); err != nil {
		fmt.Fprintf(os.Stderr, "It cannot answer until %s is installed: %v\n", filepath.Base(cmp.Or(bin, m.Host)), err)
	}
}

func howToReach(config fleet.Config, m fleet.Member, bot string) string {
	chat := "`hermitctl chat " + m.Agent.Name + "`"
	shared, _ := config.Root.Token("")
	allowed, _ := config.Allowed(m)
	switch {
	case bot != "" && allowed == nil:
		return "Its bot is @" + bot + ", which hears no one until you send it the pairing code that `hermitctl up` prints."
	case bot != "":
		return "Write to it at https://t.me/" + bot + ", or with " + chat + "."
	case shared != "":
		return "It gets a topic in the home chat of the fleet's bot (send /home to the bot to choose one). Or use " + chat + "."
	}
	return "Talk to it with " + chat + "."
}

// reload has a running fleet look at its files now. If there is one and it
// does not, the user is told.
func reload(ctx context.Context, root hermit.Root) error {
	_, err := local.Client{Root: root}.Call(ctx, "reload", "")
	if err != nil && !errors.Is(err, local.ErrNoFleet) {
		fmt.Fprintf(os.Stderr, "The running fleet could not be told, and will notice by itself: %v\n", err)
	}
	return err
}
