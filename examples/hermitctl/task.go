package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

func taskCommands(a *app) []*cobra.Command {
	task := &cobra.Command{Use: "task", Short: "Give work to agents, and accept it only on evidence"}
	task.AddCommand(taskRunCommand(a), taskStatusCommand(a), taskResumeCommand(a), taskStopCommand(a))
	return []*cobra.Command{task, receiptCommand(a), skillCommand()}
}

// taskFlags are those that run and resume share.
type taskFlags struct {
	plan, advisor, evidenceAdvisor string
	json, detach                   bool
}

func (f *taskFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.plan, "plan", "", "a written plan, in TOML")
	cmd.Flags().StringVar(&f.advisor, "advisor", "", "the advisors' model, as "+taskHosts().Choices(":MODEL")+" (default none)")
	cmd.Flags().StringVar(&f.evidenceAdvisor, "evidence-advisor", "", "another model for the evidence gate")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the run as JSON")
	cmd.Flags().BoolVar(&f.detach, "detach", false, "return once the run is under way, and leave it going; a running fleet tells the chat how it ends")
	cmd.SetFlagErrorFunc(dashAdvice)
}

func (f *taskFlags) read() (a coord.Answer, err error) {
	if a.Advisor, err = advisorModel(f.advisor); err != nil {
		return a, err
	}
	if a.EvidenceAdvisor, err = advisorModel(f.evidenceAdvisor); err != nil || f.plan == "" {
		return a, err
	}
	a.Plan, err = coord.ReadPlan(f.plan)
	return a, err
}

// advisorModel reads HOST:MODEL, or a model whose name shows its host.
func advisorModel(text string) (coord.Model, error) {
	if text == "" {
		return coord.Model{}, nil
	}
	table := hosts.Known()
	if host, name, _ := strings.Cut(text, ":"); table.Get(host).Host != nil {
		return coord.Model{Host: host, Name: name}, checkTaskHost(host)
	}
	for _, host := range table {
		if slices.ContainsFunc(host.Models, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
			return coord.Model{Host: host.Name, Name: text}, checkTaskHost(host.Name)
		}
	}
	return coord.Model{}, wrongCall("which CLI has the model %q? Write %s, with the model as that CLI names it", text, taskHosts().Choices(":MODEL"))
}

func taskHosts() hosts.Table { return hosts.Known().Only(hosts.Entry.Coordinates) }

// checkTaskHost leaves a name that is no host's for the coordinator to refuse.
func checkTaskHost(name string) error {
	if entry := hosts.Known().Get(name); entry.Host != nil && !entry.Coordinates() {
		return wrongCall("%s cannot enforce the roles of a task's workers and advisors: use %s", name, taskHosts().Choices(""))
	}
	return nil
}

func taskRunCommand(a *app) *cobra.Command {
	var (
		shared taskFlags
		job    coord.Job
	)
	cmd := &cobra.Command{
		Use:   "run [REQUEST] [--repo DIR]... [--plan FILE]",
		Short: "Route a request, have it done, and deliver what passes",
		Long: "Route a request, have workers do it in clones of their own, and fast-forward the checkout once all the evidence passes.\n" +
			"With - as REQUEST, read it from stdin. Exit 0 only if the run is accepted or answered.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if shared.detach && !takeDetachedMark() {
				return a.detachRun(cmd.Context(), args, shared.json)
			}
			if job.Request, err = textArg(args); err != nil {
				return err
			}
			if strings.TrimSpace(job.Request) == "" && shared.plan == "" {
				return wrongCall("give a request, or a plan with --plan")
			}
			if job.Parallel < 1 || job.TurnTimeout < 0 || job.CheckTimeout < 0 {
				return wrongCall("--parallel and the time limits must be positive")
			}
			given, err := shared.read()
			if err != nil {
				return err
			}
			if err := a.caller.vetPlan(cmd.Context(), given.Plan); err != nil {
				return err
			}
			job.Plan, job.Advisor, job.EvidenceAdvisor = given.Plan, given.Advisor, given.EvidenceAdvisor
			if err := checkTaskHost(job.Worker.Host); err != nil {
				return err
			}
			table := taskHosts()
			job.Worker.Host = cmp.Or(job.Worker.Host, a.callersHost(), table.Installed())
			if job.Worker.Host == "" {
				return fmt.Errorf("neither %s is installed. %s", table.Titles("nor"), table.InstallAdvice())
			}
			return a.coordinate(cmd.Context(), shared, func(c *coord.Coordinator) (*coord.Run, error) { return c.Start(cmd.Context(), job) })
		},
	}
	shared.add(cmd)
	f := cmd.Flags()
	f.StringArrayVar(&job.Repos, "repo", []string{"."}, "a checkout; repeat it for a portfolio")
	f.StringVar(&job.Worker.Host, "host", "", "the workers' CLI: "+taskHosts().Choices("")+" (default the calling agent's, else the one installed)")
	f.StringVar(&job.Worker.Name, "model", "", "the workers' model (default the CLI's own)")
	f.StringVar(&job.Branch, "branch", "", "put the accepted work on this new branch, and leave the checkout alone")
	f.StringVar(&job.Setup, "setup", "", "a command that readies each clone, such as 'npm ci'")
	f.IntVar(&job.Parallel, "parallel", 3, "how many tasks may run at once")
	f.DurationVar(&job.TurnTimeout, "turn-timeout", 0, "the time limit of a model's turn (default 30m)")
	f.DurationVar(&job.CheckTimeout, "check-timeout", 0, "the time limit of a check (default 10m)")
	return cmd
}

func taskResumeCommand(a *app) *cobra.Command {
	var shared taskFlags
	cmd := &cobra.Command{
		Use:   "resume [RUN [ANSWER]]",
		Short: "Go on with a held or interrupted run",
		Long:  "Reconcile a run with git and go on. RUN may be left out if only one can go on. `task status RUN` lists the answers that it takes.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if shared.detach && !takeDetachedMark() {
				return a.detachRun(cmd.Context(), args, shared.json)
			}
			answer, err := shared.read()
			if err != nil {
				return err
			}
			if answer.Text, err = textArg(args[min(1, len(args)):]); err != nil {
				return err
			}
			return a.coordinate(cmd.Context(), shared, func(c *coord.Coordinator) (*coord.Run, error) {
				if len(args) > 0 {
					return c.Resume(cmd.Context(), args[0], answer)
				}
				runs, err := coord.Runs(c.Root)
				runs = slices.DeleteFunc(runs, func(r *coord.Run) bool { return r.State != coord.Held && r.State != coord.Interrupted })
				if len(runs) != 1 {
					return nil, errors.Join(err, fmt.Errorf("%d runs can go on: see `hermitctl task status`, and name one", len(runs)))
				}
				return c.Resume(cmd.Context(), runs[0].ID, answer)
			})
		},
	}
	shared.add(cmd)
	return cmd
}

// coordinate drives a run and reports how it ended.
func (a *app) coordinate(ctx context.Context, flags taskFlags, drive func(*coord.Coordinator) (*coord.Run, error)) error {
	config, err := a.config()
	if err != nil {
		return err
	}
	if err := hosts.Known().CheckPrograms(); err != nil {
		return err
	}
	c := newCoordinator(newKeeper(config), a.log())
	c.Delegated = a.caller != nil
	if flags.detach {
		c.OnStart = reportStart
	}
	if !c.Delegated && !flags.detach && term.IsTerminal(int(os.Stdin.Fd())) && !console.InBackground(os.Stdin) {
		c.Ask = askOnTerminal // and whoever is there sees how it ends
	} else {
		c.Origin = a.origin(ctx, config.Root)
	}
	run, err := drive(c)
	if run == nil {
		return err
	}
	if flags.json {
		err = errors.Join(err, printJSON(run))
	} else {
		if run.AwaitsBudget() && c.Delegated {
			run.Hold.Question = "A running fleet has it go on once there is budget."
		} else if run.Hold != nil && c.Delegated { // or the agent would pass on a question whose answer it cannot take
			run.Hold.Question = "Only the user can answer this. A running fleet asks them in the chat, with buttons: do not ask them to answer you."
		}
		fmt.Print(run.Report())
	}
	if spent := run.Spent(); run.State == coord.Answered && spent != "" { // stdout is the answer alone
		fmt.Fprintf(os.Stderr, "Used %s.\n", spent)
	}
	if run.State == coord.Held || run.State == coord.Interrupted {
		fmt.Fprintln(os.Stderr, resumeAdvice(run))
	}
	if err == nil && run.State != coord.Accepted && run.State != coord.Answered {
		return exitError{code: 1}
	}
	return err
}

func newCoordinator(keeper *budget.Keeper, log *slog.Logger) *coord.Coordinator {
	root := keeper.Journal.Root
	c := &coord.Coordinator{Root: root, Journal: keeper.Journal, Budget: keeper, Hosts: map[string]hermit.Host{}, Log: log}
	for _, entry := range hosts.New(selfPath(root)).Only(hosts.Entry.Coordinates) {
		c.Hosts[entry.Name] = entry.Host
		if entry.Hooks {
			c.Hosts[entry.Name] = guardedHost{entry.Host, root}
		}
	}
	return c
}

func taskStopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop [RUN]",
		Short: "End a run for good, with its workers",
		Long:  "End a running, held or interrupted run. Nothing more is delivered, and its clones stay. RUN may be left out if only one has not ended.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, err := a.root()
			if err != nil {
				return err
			}
			runs, err := coord.Runs(root)
			runs = slices.DeleteFunc(runs, func(r *coord.Run) bool {
				return len(args) == 0 && r.Ended() || len(args) == 1 && r.ID != args[0]
			})
			switch {
			case len(runs) == 0 && len(args) == 1:
				return errors.Join(err, fmt.Errorf("there is no run %q: see `hermitctl task status`", args[0]))
			case len(runs) != 1:
				return errors.Join(err, fmt.Errorf("%d runs have not ended: see `hermitctl task status`, and name one", len(runs)))
			}
			if by := runs[0].Origin; a.caller != nil && (by == nil || by.Agent == "" || by.Agent != a.caller.Agent) {
				return a.caller.refuse("stop %s, which its own agent did not start", runs[0].ID)
			}
			c := &coord.Coordinator{Root: root, Delegated: a.caller != nil}
			run, err := c.Stop(cmd.Context(), runs[0].ID)
			if err != nil {
				return err
			}
			fmt.Print(run.Report())
			return nil
		},
	}
}

// A guardedHost makes sure of the copy of this program that role-guard runs
// from. It does so late, so that a job that is refused writes nothing.
type guardedHost struct {
	hermit.Host
	root hermit.Root
}

func (h guardedHost) Unwrap() hermit.Host { return h.Host }

func (h guardedHost) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := keepSelf(h.root); err != nil {
		return nil, err
	}
	return h.Host.Open(ctx, spec)
}

func resumeAdvice(run *coord.Run) string {
	if run.AwaitsBudget() {
		return "To allow more: hermitctl budget allow " + cmp.Or(run.Agent(), "fleet") + "\nThen, if no fleet is running: hermitctl task resume " + run.ID
	}
	return "To go on: hermitctl task resume " + run.ID + " [ANSWER] [--plan FILE] [--advisor HOST:MODEL]"
}

func askOnTerminal(ctx context.Context, run *coord.Run) (answer string, err error) {
	fmt.Fprint(os.Stderr, run.Report())
	err = onTerminal(func(t *term.Terminal) error {
		t.SetPrompt("Your answer, or Enter to leave it held: ")
		typed := make(chan string, 1)
		go func() {
			line, _ := t.ReadLine() // Ctrl-C and a closed terminal give no answer
			typed <- line
		}()
		select {
		case answer = <-typed:
		case <-ctx.Done():
		}
		return nil
	})
	return answer, err
}

func taskStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List the runs, or report on one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			runs, err := coord.Runs(config.Root)
			if len(args) == 1 {
				i := slices.IndexFunc(runs, func(r *coord.Run) bool { return r.ID == args[0] })
				if i < 0 {
					return errors.Join(err, fmt.Errorf("there is no run %q: see `hermitctl task status`", args[0]))
				}
				if asJSON {
					return printJSON(runs[i])
				}
				fmt.Print(runs[i].Report())
				return nil
			}
			if asJSON {
				return errors.Join(err, printJSON(runs))
			}
			if len(runs) == 0 {
				fmt.Println("There are no runs.")
			}
			for _, r := range runs {
				state := string(r.State)
				if r.Hold != nil {
					state += ": " + string(r.Hold.Tripwire)
				}
				fmt.Printf("%s  %-16s  %-11s  %.60q\n", r.ID, state, r.Route.Mode, r.Request())
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
