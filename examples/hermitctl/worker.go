package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// workerTurnTimeout ends a Codex turn that hangs. The goal then resumes it.
const workerTurnTimeout = 2 * time.Hour

func workerCommands(a *app) []*cobra.Command {
	group := &cobra.Command{Use: "worker", Short: "Give an agent one job, in a git worktree and a tmux window or zellij tab"}
	helper := func(use, short string, run func(*worker.Crew, context.Context, string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Hidden: true, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				crew, err := a.crew(false)
				if err != nil {
					return err
				}
				return run(crew, cmd.Context(), args[0])
			},
		}
	}
	pursue := helper("pursue SLUG", "Resume a Codex worker until its goal ends", (*worker.Crew).Pursue)
	watch := helper("watch SLUG", "Count what a worker spends, and keep it within its budgets", (*worker.Crew).Watch)
	group.AddCommand(workerSpawn(a), workerList(a), workerSend(a), workerLog(a), workerWait(a), workerResume(a), workerClose(a), pursue, watch)
	return []*cobra.Command{group}
}

// crew returns the root's workers. To spawn one, the root is made and this
// program kept where hooks will find it.
func (a *app) crew(toSpawn bool) (*worker.Crew, error) {
	config, err := a.config()
	if err == nil && toSpawn {
		err = config.Root.Init()
	}
	if err != nil {
		return nil, err
	}
	self, err := a.lastingProgram(toSpawn)
	if err != nil {
		return nil, err
	}
	return newCrew(newKeeper(config), self), nil
}

// newCrew has the hooks, the pursuer and the watcher run the program self.
func newCrew(keeper *budget.Keeper, self string) *worker.Crew {
	root := keeper.Journal.Root
	setup := hosts.WorkerSetup{
		Self: self, TurnTimeout: workerTurnTimeout,
		Pursuer: []string{self, "--root", string(root), "worker", "pursue"},
	}
	clis := map[string]worker.Host{}
	for _, entry := range workerHosts() {
		clis[entry.Name] = entry.Worker(setup)
	}
	events, _ := pane.UserEvents(nil) // with no home there is no map
	return &worker.Crew{
		Records: root.Private("workers"), Events: events, Multiplexer: multiplexerNamed, Hosts: clis,
		Journal: keeper.Journal, Budget: keeper, Watcher: []string{self, "--root", string(root), "worker", "watch"},
	}
}

// newKeeper is for work that goes on with or without a fleet.
func newKeeper(config fleet.Config) *budget.Keeper {
	return budget.New(config, &journal.Journal{Root: config.Root})
}

// multiplexerNamed reads "zellij", "tmux" or "tmux:SOCKET", so that a worker is
// found again from any terminal.
func multiplexerNamed(name string) pane.Multiplexer {
	kind, socket, _ := strings.Cut(name, ":")
	if kind == "zellij" {
		return &pane.Zellij{}
	}
	if socket != "" {
		_ = os.MkdirAll(filepath.Dir(socket), 0o700) // a reboot takes it away; tmux reports a failure
	}
	return &pane.Tmux{Socket: socket, Env: append(os.Environ(), "TMUX=")}
}

// place fills in where the window goes: by default the multiplexer that we are
// in, else the one that is installed.
func place(spec *worker.Spec) error {
	socket, _, _ := strings.Cut(os.Getenv("TMUX"), ",")
	tabs := os.Getenv("ZELLIJ_SESSION_NAME")
	if spec.Multiplexer == "" {
		_, noTmux := exec.LookPath("tmux")
		_, noZellij := exec.LookPath("zellij")
		if spec.Multiplexer = "tmux"; socket == "" && noZellij == nil && (tabs != "" || noTmux != nil) {
			spec.Multiplexer = "zellij"
		}
	}
	switch {
	case spec.Multiplexer == "zellij":
		spec.PaneSession = cmp.Or(spec.PaneSession, tabs)
	case spec.Multiplexer != "tmux":
		return fmt.Errorf("unknown --mux %q: use tmux or zellij", spec.Multiplexer)
	case socket != "":
		spec.Multiplexer += ":" + socket
	}
	return nil
}

// readPrompt reads PROMPT, @FILE or @-. A byte order mark is the file's
// encoding, not its text.
func readPrompt(arg string) (string, error) {
	name, named := strings.CutPrefix(arg, "@")
	if !named || strings.HasPrefix(name, "@") {
		return name, nil
	}
	in := os.Stdin
	if name != "-" {
		var err error
		if in, err = os.Open(name); err != nil {
			return "", fmt.Errorf("%w (for a prompt that starts with @, write @@)", err)
		}
		defer in.Close()
	}
	text, err := io.ReadAll(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

func workerSpawn(a *app) *cobra.Command {
	spec, role := worker.Spec{Output: os.Stderr}, ""
	asJSON := false
	cmd := &cobra.Command{
		Use:   "spawn NAME REPO PROMPT|@FILE|@-",
		Short: "Start a worker, and wait until it has the prompt",
		Long: `Start Claude Code or Codex in the worktree <repo>.wt/<slug>, on the branch wt/<slug>.
Unless --role says otherwise it has full access: it runs commands as you, with no sandbox and without asking.`,
		Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			table := workerHosts()
			spec.Name, spec.Repo = args[0], args[1]
			spec.Host = cmp.Or(spec.Host, a.callersHost(), table.Installed())
			if role != "restricted" {
				spec.Role = hermit.Role(role)
			}
			if err := cmp.Or(spec.Role.Check(), place(&spec), checkWorkerCall(spec)); err != nil {
				return wrongCall("%w", err)
			}
			if err := table.CheckPrograms(); err != nil {
				return err
			}
			if spec.Host == "" {
				return fmt.Errorf("neither %s is installed. %s", table.Titles("nor"), table.InstallAdvice())
			}
			if spec.KeepGoing {
				if spec.Max, err = worker.GoalMax(os.Getenv("KEEP_GOING_MAX")); err != nil {
					return err
				}
			}
			if spec.Prompt, err = readPrompt(args[2]); err != nil {
				return err
			}
			crew, err := a.crew(true)
			if err != nil {
				return err
			}
			root, err := a.root()
			if err != nil {
				return err
			}
			if a.rootFlag != "" {
				spec.Env = []string{"HERMIT_ROOT=" + string(root)} // for the worker's own hermitctl
			}
			spec.Origin = a.origin(cmd.Context(), root)
			stop := func() {}
			if spec.Setup == "" { // which writes to the terminal itself
				stop = a.stderr.Progress("Starting " + spec.Name)
			}
			w, err := crew.Spawn(cmd.Context(), spec)
			stop()
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(w)
			}
			printSpawned(w)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&spec.KeepGoing, "keep-going", false, "continue until the agent writes "+worker.DoneFile+", at most $KEEP_GOING_MAX (40) times")
	flags.BoolVar(&spec.Here, "here", false, "work in REPO itself, with no worktree or branch")
	flags.StringVar(&spec.Base, "base", "", "the `ref` at which the branch starts (default HEAD)")
	flags.StringVar(&spec.Setup, "setup", "", "a shell `command` to run in the worktree first")
	flags.StringVar(&spec.Host, "host", "", workerHosts().Choices("")+" (default the calling agent's, else the first that is installed)")
	flags.StringVar(&role, "role", string(hermit.FullAccess), "full-access, impl, controller, reviewer or restricted")
	flags.StringVar(&spec.Model, "model", "", "the model (default the CLI's own)")
	flags.StringVar(&spec.Multiplexer, "mux", "", "tmux or zellij (default the one that you are in, else tmux)")
	flags.StringVar(&spec.PaneSession, "session", "", "the multiplexer's session (default workers; inside zellij, the current one)")
	flags.DurationVar(&spec.StartTimeout, "timeout", 2*time.Minute, "how long the CLI has to take the prompt")
	flags.BoolVar(&asJSON, "json", false, "print the worker as JSON")
	cmd.MarkFlagsMutuallyExclusive("here", "base")
	return cmd
}

func workerHosts() hosts.Table { return hosts.Known().Only(hosts.Entry.HasWorkers) }

// callersHost returns the host of the agent that runs this command, or "" if none
// does, or its host has no workers.
func (a *app) callersHost() string {
	config, err := a.config()
	if err != nil {
		return "" // the command reports it
	}
	self := config.Root.Self()
	if self == nil || self.Agent == "" {
		return ""
	}
	member, err := config.Member(self.Agent)
	if err != nil || !hosts.Known().Get(member.Host).HasWorkers() {
		return ""
	}
	return member.Host
}

func checkWorkerCall(spec worker.Spec) error {
	switch {
	case worker.Slug(spec.Name) == "":
		return fmt.Errorf("%q cannot name a worker: use letters or digits", spec.Name)
	case hosts.Known().Check(spec.Host) != nil:
		return fmt.Errorf("unknown --host %q: use %s", spec.Host, workerHosts().Choices(""))
	case workerHosts().Check(spec.Host) != nil:
		return fmt.Errorf("%s cannot run a worker: use --host %s", spec.Host, workerHosts().Choices(""))
	case spec.StartTimeout <= 0:
		return errors.New("--timeout must be more than 0")
	}
	return nil
}

func printSpawned(w worker.Worker) {
	where, look := w.Dir, "`tmux attach -t ="+w.PaneSession+"`, window"
	if w.Branch != "" {
		where += ", on " + w.Branch
	}
	if w.Multiplexer == "zellij" {
		look = "`zellij attach " + w.PaneSession + "`, tab"
	} else if w.Multiplexer != "tmux" {
		look = "`tmux switch-client -t =" + w.PaneSession + "`, window"
	}
	fmt.Printf("%s has its prompt, and works in %s.\nLook in with %s %[1]s. Its host is %[4]s.\n", w.Slug, where, look, w.Host)
	if w.Role == hermit.FullAccess {
		fmt.Println("It has full access: it runs commands as you, with no sandbox and without asking. To change that, spawn with --role.")
	}
}

func workerList(a *app) *cobra.Command {
	asJSON := false
	cmd := &cobra.Command{
		Use: "list", Short: "Show each worker's pane, state, last event, goal and pull request", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			crew, err := a.crew(false)
			if err != nil {
				return err
			}
			all, err := crew.List(cmd.Context())
			if err != nil {
				fmt.Fprintln(os.Stderr, "Left out:", err)
			}
			if asJSON {
				return printJSON(all)
			}
			return printWorkers(all)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printWorkers(all []worker.Status) error {
	if len(all) == 0 {
		fmt.Println("No workers.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PANE\tSLUG\tHOST\tSTATE\tLAST EVENT\tIDLE\tGOAL\tPR")
	for _, s := range all {
		event, goal, pull := strings.TrimSpace(s.Event+" "+s.Tool), string(s.Goal), ""
		if s.Pane != "" && !s.Alive {
			event = "exited"
		}
		if s.Continuations > 0 {
			goal += fmt.Sprintf(" (%d)", s.Continuations)
		}
		if s.Pull != nil {
			pull = fmt.Sprintf("#%d %s", s.Pull.Number, strings.ToLower(s.Pull.State))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%ds\t%s\t%s\n", cmp.Or(s.Pane, "-"), s.Slug, s.Host, s.State, cmp.Or(event, "-"), s.Idle, cmp.Or(goal, "-"), pull)
	}
	return table.Flush()
}

func workerClose(a *app) *cobra.Command {
	force := false
	cmd := &cobra.Command{
		Use: "close NAME...", Short: "End workers, and remove their windows, worktrees and branches", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			crew, err := a.crew(false)
			if err != nil {
				return err
			}
			end := crew.Close
			if force {
				end = crew.Discard
			}
			var failures []error
			for _, name := range names {
				var unsaved *worker.UnsavedError
				switch err := end(cmd.Context(), name); {
				case err == nil:
					fmt.Printf("Closed %s.\n", worker.Slug(name))
				case errors.As(err, &unsaved):
					failures = append(failures, fmt.Errorf("%s stays, since %w\nCommit and merge that, or drop it with --force", worker.Slug(name), err))
				case errors.Is(err, worker.ErrNoWorker):
					failures = append(failures, fmt.Errorf("%w; see `hermitctl worker list`", err))
				default:
					failures = append(failures, err)
				}
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "drop uncommitted changes and unmerged commits")
	return cmd
}
