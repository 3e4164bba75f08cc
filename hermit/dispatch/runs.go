package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// ended is the mark of a run that is over, which need not be read again.
const ended = "ended"

type runs struct {
	fleet       *fleet.Fleet
	coordinator *coord.Coordinator
	log         *slog.Logger
	// life is the fleet's, and bounds the runs that driving counts.
	life    context.Context
	driving *sync.WaitGroup
}

func (r *runs) notices(_ context.Context, told map[string]string) ([]notice, error) {
	ids, err := coord.IDs(r.coordinator.Root)
	var notices []notice
	for _, id := range ids {
		n := notice{key: "run/" + id}
		if told[n.key] != ended {
			// One that cannot be read keeps its mark, and status reports it.
			if run, err := coord.Find(r.coordinator.Root, id); err == nil && !run.Driven {
				if r.mayGoOn(run) {
					_, err = r.resume(run, coord.Answer{Hold: run.Hold.ID})
					if err == nil {
						notices = append(notices, n)
						continue
					}
				}
				n.read(run)
			}
		}
		notices = append(notices, n)
	}
	return notices, err
}

// mayGoOn reports whether a run has waited for a budget that it now has.
func (r *runs) mayGoOn(run *coord.Run) bool {
	return run.AwaitsBudget() && r.coordinator.Budget != nil && r.coordinator.Budget.Hold(run.Agent()) == nil
}

func (n *notice) read(run *coord.Run) {
	switch {
	case run.Ended():
		n.mark = ended
	case run.Origin != nil:
		n.mark = fmt.Sprint(run.State, " ", len(run.Journal))
	}
	if run.Origin != nil && run.State != coord.Stopped { // whoever stopped it has had an answer
		n.origin, n.reply = *run.Origin, runReply(run)
	}
}

func runReply(run *coord.Run) hermit.Reply {
	icon, advice := "✋", ""
	var buttons []hermit.Button
	button := func(label, run, answer string) {
		buttons = append(buttons, hermit.Button{Label: label, Data: "/task " + run + " " + answer})
	}
	switch run.State {
	case coord.Accepted, coord.Answered:
		icon = "✅"
	case coord.Stopped:
		icon = "⚫"
	case coord.Running:
		icon = "🟨"
		button("Stop the run", run.ID, "stop")
	case coord.Held:
		labels := map[string]string{"yes": "Yes, go on", "again": "Look again", "restart": "Restart the task", "stop": "Stop the run"}
		answers := run.Hold.Answers
		if answers == nil { // an earlier release held it
			answers = []string{"yes", "again", "stop"}
		}
		hold := run.ID + "#" + strconv.Itoa(run.Hold.ID)
		for _, answer := range answers {
			button(labels[answer], hold, answer)
		}
		how := " with " + strings.Join(answers, " or ")
		if run.Hold.TakesWords {
			how += " or your own words"
		}
		advice = invitation(how, "task", hold)
		if run.AwaitsBudget() {
			advice = "" // the reason says how it goes on
			buttons = buttons[len(buttons)-1:]
		}
	default:
		button("Go on", run.ID+"#0", "again")
		button("Stop the run", run.ID, "stop")
	}
	head := fmt.Sprintf("%s Run **%s** is %s.\nRequest: %s", icon, run.ID, run.State, literal(run.Request()))
	for _, repo := range run.Repos {
		head += "\nRepository: " + literal(repo.Dir)
		if repo.Delivered {
			head += fmt.Sprintf(", delivered to %s as %.12s", literal(cmp.Or(run.Job.Branch, "HEAD")), repo.Tip)
		}
	}
	if spent := run.Spent(); spent != "" {
		head += "\nUsed: " + spent
	}
	return hermit.Reply{Text: paragraphs(head, run.Answer, runDetails(run), advice), Buttons: buttons}
}

// runDetails has each reason whole, since a person decides on it.
func runDetails(run *coord.Run) string {
	var tasks, advice, questions []string
	for _, t := range run.Tasks {
		line := "• " + t.ID + ": " + string(t.State)
		if t.Receipt != nil && len(t.Receipt.Changed) > 0 {
			line += "; changed " + strings.Join(t.Receipt.Changed, ", ")
		}
		tasks = append(tasks, literal(line))
	}
	for _, q := range run.Questions {
		questions = append(questions, "Open question from "+wholeLine(q))
	}
	held := ""
	if run.Hold != nil {
		held = "**Held on " + string(run.Hold.Tripwire) + ":** " + wholeLine(run.Hold.Detail)
		if len(run.Advice) > 0 {
			last := run.Advice[len(run.Advice)-1]
			advice = append(advice, "Advice on "+last.Gate+": "+wholeLine(last.Verdict+". "+last.Conclusion))
		}
	}
	return paragraphs(strings.Join(tasks, "\n"), strings.Join(questions, "\n"), strings.Join(advice, "\n"), held)
}

func (r *runs) command(ctx context.Context, b *bridge.Bridge, m hermit.Message, args string) (hermit.Reply, error) {
	if m.From.Agent != "" {
		return hermit.Reply{}, errNotAPerson
	}
	all, _ := coord.Runs(r.coordinator.Root) // status reports what is broken
	all = slices.DeleteFunc(all, func(run *coord.Run) bool { return !mayHandle(r.fleet, b, m, run.Origin) })
	if args == "" {
		return listRuns(all), nil
	}
	id, text := cutWord(args)
	id, hold, forHold := strings.Cut(id, "#")
	i := slices.IndexFunc(all, func(run *coord.Run) bool { return run.ID == id })
	if i < 0 {
		return hermit.Reply{}, fmt.Errorf("there is no run %s: /task lists them", literal(id))
	}
	run, answer := all[i], coord.Answer{Text: text}
	if run.Hold != nil {
		answer.Hold = run.Hold.ID
	}
	switch {
	case text == "":
		return runReply(run), nil
	case run.Ended() || forHold && (run.State == coord.Running || hold != strconv.Itoa(answer.Hold)):
		reply := runReply(run)
		reply.Text = paragraphs("Nothing was done, since the run has moved on.", reply.Text)
		return reply, nil
	case strings.EqualFold(text, "stop"):
		_, err := r.coordinator.Stop(ctx, id)
		return hermit.Reply{Text: "Run **" + id + "** is stopped.", Quiet: true}, err
	case run.Driven:
		return hermit.Reply{}, errors.New("the run is at work, or is asking on a terminal")
	}
	return r.resume(run, answer)
}

// resume returns once the run has taken the answer, and leaves it going.
func (r *runs) resume(run *coord.Run, answer coord.Answer) (hermit.Reply, error) {
	if err := r.life.Err(); err != nil {
		return hermit.Reply{}, err
	}
	coordinator := *r.coordinator
	if run.Origin != nil {
		if b, err := r.fleet.Bridge(run.Origin.Agent); err == nil { // it began on that agent's login
			coordinator.Env = slices.Concat(coordinator.Env, b.Env)
		}
	}
	refused := make(chan error, 1)
	r.driving.Go(func() {
		after, err := coordinator.Resume(r.life, run.ID, answer)
		if after == nil {
			refused <- err
		} else if err != nil && r.life.Err() == nil {
			r.log.Warn("a run was interrupted", "run", run.ID, "error", err)
		}
	})
	for {
		select {
		case err := <-refused:
			if errors.Is(err, coord.ErrNoAnswer) {
				reply := runReply(run)
				reply.Text = paragraphs("That does not answer it.", reply.Text)
				return reply, nil
			}
			return hermit.Reply{}, err
		case <-time.After(100 * time.Millisecond):
		}
		now, err := coord.Find(r.coordinator.Root, run.ID)
		switch {
		case err != nil:
			return hermit.Reply{}, err
		case now.State == coord.Stopped:
			return hermit.Reply{Text: "Run **" + run.ID + "** is stopped.", Quiet: true}, nil
		case len(now.Journal) > len(run.Journal):
			return hermit.Reply{Text: "Run **" + run.ID + "** goes on.", Quiet: true}, nil
		}
	}
}

// listRuns has the newest first.
func listRuns(all []*coord.Run) hermit.Reply {
	if len(all) == 0 {
		return hermit.Reply{Text: "There are no runs."}
	}
	var reply hermit.Reply
	var lines []string
	for i, run := range slices.Backward(all) {
		if run.Ended() && i < len(all)-maxListed {
			continue
		}
		lines = append(lines, summary(run.ID, string(run.State), run.Request()))
		if !run.Ended() && len(reply.Buttons) < maxListed {
			reply.Buttons = append(reply.Buttons, hermit.Button{Label: run.ID, Data: "/task " + run.ID})
		}
	}
	reply.Text = strings.Join(lines, "\n")
	return reply
}
