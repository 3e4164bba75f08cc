package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func cronCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{Use: "cron", Short: "Scheduled prompts"}
	cmd.AddCommand(cronAdd(a), cronList(a), &cobra.Command{
		Use:   "rm NAME TASK",
		Short: "Remove a task or a reminder",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := a.member(args[0])
			if err != nil {
				return err
			}
			return removeScheduled(cmd.Context(), m.Agent, args[1])
		},
	}, &cobra.Command{
		Use:   "run NAME TASK",
		Short: "Run a task now in the running fleet, and print its result",
		Args:  cobra.ExactArgs(2),
		RunE: a.withFleet(func(cmd *cobra.Command, client local.Client, args []string) error {
			stop := a.stderr.Progress("Running " + args[1])
			unwatch := a.tellHolds(hermit.Agent{Root: client.Root, Name: args[0]})
			text, err := client.Call(cmd.Context(), "cron-run", args[0], args[1])
			unwatch()
			stop()
			if text != "" {
				chat.Print(os.Stdout, hermit.Reply{Text: text})
			}
			return err
		}),
	})
	return []*cobra.Command{cmd, remindCommand(a)}
}

// tellHolds prints each reason for which the agent's queue waits, until stop.
func (a *app) tellHolds(agent hermit.Agent) (stop func()) {
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for told := ""; ; {
			select {
			case <-done:
				return
			case <-time.After(500 * time.Millisecond):
			}
			backlog, _ := bridge.ReadBacklog(agent) // it is good on error too
			if backlog.Waiting > 0 && backlog.Held != "" && backlog.Held != told {
				told = backlog.Held
				chat.Print(&a.stderr, hermit.Reply{Kind: hermit.Notice, Text: "The task waits. " + told})
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

func cronAdd(a *app) *cobra.Command {
	var task schedule.Task
	cmd := &cobra.Command{
		Use:   "add NAME TASK (--cron EXPR | --every INTERVAL | --at TIME) PROMPT",
		Short: "Add a task. With - as PROMPT, read it from stdin",
		Args:  cobra.MinimumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			next, err := task.When.Next(time.Now())
			if err != nil {
				return wrongCall("%w", err)
			}
			m, err := a.member(args[0])
			if err != nil {
				return err
			}
			if task.Main && m.Mode == fleet.Pane {
				return fmt.Errorf("%s runs in a pane, so its tasks can only run in fresh sessions: leave out --main", args[0])
			}
			every, _ := time.ParseDuration(task.When.Every) // zero for the other schedules
			hasty := every > 0 && every < time.Minute
			if hasty && byAgent(m.Agent.Root) {
				return errors.New("an agent may not add a task that runs more often than once a minute: give --every 1m or more, or ask the user")
			}
			task.Name = args[1]
			if task.Prompt, err = textArg(args[2:]); err != nil {
				return err
			}
			if err := schedule.Add(m.Agent, task); err != nil {
				return err
			}
			fmt.Printf("%s first runs at %s.\n", task.Name, next.Format("2006-01-02 15:04:05 MST"))
			if hasty {
				warnOfInterval(task, every)
			}
			// Any other failure is harmless: the fleet looks by itself within 30 s.
			if _, err := (local.Client{Root: m.Agent.Root}).Call(cmd.Context(), "cron-reload", ""); errors.Is(err, local.ErrNoFleet) {
				fmt.Fprintln(os.Stderr, "Tasks run only while `hermitctl up` does.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&task.When.Cron, "cron", "", `a cron expression, such as "0 8 * * 1-5"`)
	cmd.Flags().StringVar(&task.When.Every, "every", "", "an interval, such as 30m")
	cmd.Flags().StringVar(&task.When.At, "at", "", `one time, such as "2027-01-31 15:00"`)
	cmd.Flags().StringVar(&task.When.Zone, "tz", "Local", "the time zone, such as Europe/Paris")
	cmd.Flags().StringVar(&task.Check, "check", "", "a shell command: the model runs only if it exits 0, and gets its output. Needs full access")
	cmd.Flags().BoolVar(&task.Main, "main", false, "run in the agent's conversation, not in a fresh session")
	cmd.SetFlagErrorFunc(dashAdvice)
	return cmd
}

func warnOfInterval(task schedule.Task, every time.Duration) {
	cost := "each is a turn of the model"
	if task.Check != "" {
		cost = "each that its check lets through is a turn of the model"
	}
	fmt.Fprintf(os.Stderr, "Warning: an interval under a minute makes up to %d runs a day, and %s.\n", 24*time.Hour/every, cost)
}

// scheduled lists an agent's tasks, and then its reminders.
func scheduled(agent hermit.Agent) ([]schedule.Entry, error) {
	entries, errTasks := schedule.List(agent)
	reminders, errReminders := schedule.Reminders(agent)
	for _, r := range reminders {
		entries = append(entries, r.Entry(agent.Name))
	}
	return entries, errors.Join(errTasks, errReminders)
}

func cronList(a *app) *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "List the tasks and reminders of one agent, or of all with the fleet's jobs",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			entries := []schedule.Entry{}
			if len(names) == 0 {
				jobs, errJobs := schedule.Jobs(config.Root)
				names, err = config.Root.Names()
				entries, err = append(entries, jobs...), errors.Join(err, errJobs)
			}
			for _, name := range names {
				m, errOne := config.Member(name)
				if errOne == nil {
					var tasks []schedule.Entry
					tasks, errOne = scheduled(m.Agent)
					entries = append(entries, tasks...)
				}
				err = errors.Join(err, errOne)
			}
			if !all {
				entries = schedule.Pending(entries)
			}
			if asJSON {
				return errors.Join(err, printJSON(entries))
			}
			return errors.Join(err, printTasks(entries))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&all, "all", false, "include one-time tasks that have run")
	return cmd
}

func printTasks(entries []schedule.Entry) error {
	clock := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Local().Format("2006-01-02 15:04")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tTASK\tSCHEDULE\tLAST\tNEXT\tNOTE")
	for _, e := range entries {
		note := ""
		switch {
		case e.Problem != "":
			note = "not run: " + e.Problem
		case e.Running:
			note = "running or queued"
		case e.Failure != "":
			note = "failed: " + e.Failure
		case e.Late:
			note = "late"
		case e.Spent:
			note = "done"
		case e.Declined:
			note = "its check said no"
		case e.Check != "":
			note = "runs if its check passes"
		}
		if e.Reminder != "" {
			note = strings.TrimSpace(fmt.Sprintf("%s %.60q", note, e.Reminder))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cmp.Or(e.Agent, "(fleet)"), chat.Inert(e.Name),
			chat.Inert(cmp.Or(e.Schedule, "-")), clock(e.Last), clock(e.Next), chat.Inert(note))
	}
	return table.Flush()
}
