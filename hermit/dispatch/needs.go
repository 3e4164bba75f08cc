package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// needs lists the workers that cannot go on by themselves.
func (w workers) needs(ctx context.Context) (needs []fleet.Need) {
	all, _ := w.crew.Look(ctx) // status reports what is broken
	for _, s := range all {
		if s.State == worker.Working || s.State == worker.Done {
			continue
		}
		n := needOf("worker", workerReply(s), s.Origin)
		n.Key, n.Since = moment(s), s.Since
		n.Title = fmt.Sprintf("Worker %s is %s", s.Slug, s.State)
		if s.State == worker.Exited {
			n.Title = "Worker " + s.Slug + " has exited before it was done"
		}
		needs = append(needs, n)
	}
	return needs
}

// needs lists the runs that are held or were cut short.
func (r *runs) needs(context.Context) (needs []fleet.Need) {
	all, _ := coord.Runs(r.coordinator.Root) // status reports what is broken
	for _, run := range slices.DeleteFunc(all, func(run *coord.Run) bool { return run.Ended() || run.Driven }) {
		n := needOf("run", runReply(run), run.Origin)
		n.Key, n.Since = fmt.Sprint(run.ID, " ", run.State, " ", len(run.Journal)), run.Started
		if len(run.Journal) > 0 {
			n.Since = run.Journal[len(run.Journal)-1].Time
		}
		n.Title = fmt.Sprintf("Run %s is %s", run.ID, run.State)
		if run.Hold != nil && !run.Hold.TakesWords {
			n.Command = ""
		}
		needs = append(needs, n)
	}
	return needs
}

// needOf takes a chat's notice apart. Its first line is left to the title, and
// its invitation becomes the command.
func needOf(kind string, notice hermit.Reply, origin *hermit.Origin) fleet.Need {
	_, text, _ := strings.Cut(notice.Text, "\n")
	n := fleet.Need{Kind: kind, Agent: cmp.Or(origin, &hermit.Origin{}).Agent, Text: text, Buttons: notice.Buttons}
	for _, command := range []string{"worker", "task"} {
		if args := claimFor(command)(text); args != "" {
			n.Command = "/" + command + " " + args
			n.Text = strings.TrimSpace(text[:strings.LastIndex(text, "\n")+1])
		}
	}
	return n
}
