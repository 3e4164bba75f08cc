package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func remindCommand(a *app) *cobra.Command {
	var zoneName string
	cmd := &cobra.Command{
		Use:   "remind NAME WHEN TEXT",
		Short: "Have a text sent to an agent's chat at a time",
		Long: "Have a text sent at a time, with no turn of the model. WHEN is like 20m, 1h30m, 19:55, tomorrow 9am or\n" +
			"2027-01-31 15:00. With - as TEXT, read it from stdin. It goes to the agent's home chat. When the agent itself\n" +
			"calls this, in a turn that a person began in a chat, it goes to that chat.",
		Args: cobra.MinimumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			zone, err := time.LoadLocation(zoneName)
			if err != nil {
				return wrongCall("unknown time zone %q: give one like Europe/Paris, UTC or Local", zoneName)
			}
			r, err := schedule.ParseReminder(strings.Join(args[1:], " "), time.Now().In(zone))
			if err != nil {
				return wrongCall("%w", err)
			}
			if r.Text, err = textArg([]string{r.Text}); err != nil {
				return err
			}
			m, err := a.member(args[0])
			if err != nil {
				return err
			}
			// Only the fleet knows which chat asked, and a sandbox cannot write the file.
			r.Name, err = local.Client{Root: m.Agent.Root}.Call(cmd.Context(), "remind", args[0], r.Due.Format(time.RFC3339Nano), r.Text)
			noFleet := errors.Is(err, local.ErrNoFleet)
			if noFleet {
				r, err = schedule.Remind(m.Agent, r)
			}
			if err != nil {
				return err
			}
			fmt.Printf("%s To cancel it: hermitctl cron rm %s %s\n", r.Confirmation(), args[0], r.Name)
			if noFleet {
				fmt.Fprintln(os.Stderr, "Reminders are sent only while `hermitctl up` runs.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&zoneName, "tz", "Local", "the time zone of WHEN, such as Europe/Paris")
	cmd.SetFlagErrorFunc(dashAdvice)
	return cmd
}

// removeScheduled removes the reminder of that name, or else the task.
func removeScheduled(ctx context.Context, agent hermit.Agent, name string) error {
	reminders, _ := schedule.Reminders(agent) // good on error too
	if !slices.ContainsFunc(reminders, func(r schedule.Reminder) bool { return r.Name == name }) {
		return schedule.Remove(agent, name)
	}
	_, err := local.Client{Root: agent.Root}.Call(ctx, "remind-cancel", agent.Name, name)
	if errors.Is(err, local.ErrNoFleet) {
		return schedule.CancelReminder(agent, name)
	}
	return err
}
