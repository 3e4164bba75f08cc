package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

const (
	loggedSteps = 15
	yourCall    = "Decide that yourself, and go on."
	workerUsage = "give /worker send NAME TEXT, or /worker show, log, diff, resume or close with a NAME; close also takes --force"
)

type workers struct {
	fleet *fleet.Fleet
	crew  *worker.Crew
	log   *slog.Logger
}

// identity stands for a worker in a button, which has no room for a long slug and
// must not reach a later worker of the same name.
func identity(s worker.Status) string { return reference(s.Slug, s.Started.UnixNano(), "") }

// moment is identity for a button that acts, and is void once the worker has moved on.
func moment(s worker.Status) string {
	return reference(s.Slug+" "+identity(s), s.Since.UnixNano(), s.State)
}

func reference(name string, nanos int64, state worker.State) string {
	return fmt.Sprintf("#%.6x", sha256.Sum256(fmt.Append(nil, name, nanos, state)))
}

func (w workers) notices(ctx context.Context, _ map[string]string) ([]notice, error) {
	if err := w.crew.KeepWatched(); err != nil {
		w.log.Debug("a worker is not counted for now", "error", err)
	}
	all, err := w.crew.Look(ctx)
	var notices []notice
	for _, s := range all {
		n := notice{key: "worker/" + s.Slug}
		if s.Origin != nil && s.State != worker.Working {
			n.mark, n.origin = moment(s), *s.Origin
			n.reply = workerReply(s)
		}
		notices = append(notices, n)
	}
	return notices, err
}

func showChange(s worker.Status) hermit.Button {
	return hermit.Button{Label: "Show the change", Data: "/worker diff " + identity(s)}
}

func workerReply(s worker.Status) hermit.Reply {
	var buttons []hermit.Button
	act := func(label, verb string) {
		buttons = append(buttons, hermit.Button{Label: label, Data: "/worker " + verb + " " + moment(s)})
	}
	icon, state := "✋", "is "+string(s.State)
	advice := "To write to it: `/worker send " + s.Slug + " TEXT`"
	switch {
	case s.State == worker.Working:
		icon = "🟨"
	case s.State == worker.Done:
		icon = "✅"
	case s.Held:
		state = "is held"
		advice = "" // the reason says how it goes on
	case s.Dialog:
		advice = "Answer it in its window, in the session " + literal(s.PaneSession) + "."
	case s.State == worker.Asking:
		act("Let it decide", "decide")
		advice = invitation("", "worker", "send "+s.Slug+moment(s))
	case s.State == worker.Exited:
		state = "has exited before it was done"
		act("Go on", "resume")
	default:
		act("Go on", "resume")
		advice = invitation("", "worker", "send "+s.Slug+moment(s))
	}
	buttons = append(buttons, hermit.Button{Label: "Show the log", Data: "/worker log " + identity(s)}, showChange(s))
	if s.State != worker.Working {
		act("Close it", "close")
	}
	head := fmt.Sprintf("%s Worker **%s** %s.\nRequest: %s\nRepository: %s", icon, literal(s.Slug), state, literal(s.Request), literal(cmp.Or(s.Repo, s.Dir)))
	if s.Branch != "" {
		head += ", on " + literal(s.Branch)
	}
	head += "\nHost: " + literal(s.Host)
	whole := "/worker log " + s.Slug
	return hermit.Reply{Text: paragraphs(head, quoted(s.Reason, whole), quoted(s.Said, whole), advice), Buttons: buttons}
}

func (w workers) command(ctx context.Context, b *bridge.Bridge, m hermit.Message, args string) (hermit.Reply, error) {
	if m.From.Agent != "" {
		return hermit.Reply{}, errNotAPerson
	}
	all, _ := w.crew.Look(ctx) // status reports what is broken
	all = slices.DeleteFunc(all, func(s worker.Status) bool { return !mayHandle(w.fleet, b, m, s.Origin) })
	if args == "" || args == "list" {
		return listWorkers(all), nil
	}
	verb, args := cutWord(args)
	name, text := cutWord(args)
	force := verb == "close" && strings.TrimLeft(text, "-–—") == "force" // a phone makes a dash of two hyphens
	i := slices.IndexFunc(all, func(s worker.Status) bool {
		return slices.Contains([]string{identity(s), moment(s), s.Slug + moment(s), s.Slug}, name) || m.Button == "" && worker.Slug(name) == s.Slug
	})
	switch {
	case name == "" || (verb == "send") == (text == "") && !force:
		return hermit.Reply{}, errors.New(workerUsage)
	case i < 0 && m.Button != "":
		return hermit.Reply{Text: "That worker has moved on, or is closed. /worker lists them.", Quiet: true}, nil
	case i < 0 && strings.Contains(name, "#"):
		return hermit.Reply{Text: "Nothing was done, since that worker has moved on, or is closed. /worker lists them."}, nil
	case i < 0:
		return hermit.Reply{}, fmt.Errorf("there is no worker %s: /worker lists them", literal(name))
	case verb == "diff":
		return fleet.Diff(ctx, b, all[i].Dir, all[i].Base)
	case force:
		return hermit.Reply{Text: "Closed **" + literal(all[i].Slug) + "**.", Quiet: true}, w.crew.Discard(ctx, all[i].Slug)
	}
	return w.act(ctx, all[i], verb, text)
}

// diff replaces the fleet's /diff with one that also takes a worker's name.
func (w workers) diff(ctx context.Context, b *bridge.Bridge, m hermit.Message, name string) (hermit.Reply, error) {
	if name == "" {
		return fleet.Diff(ctx, b, b.Agent.WorkDir(), "")
	}
	return w.command(ctx, b, m, "diff "+name)
}

func (w workers) act(ctx context.Context, s worker.Status, verb, text string) (hermit.Reply, error) {
	name := "**" + literal(s.Slug) + "**"
	say := func(text string) hermit.Reply { return hermit.Reply{Text: text, Quiet: true} }
	switch verb {
	case "show":
		return workerReply(s), nil
	case "log":
		entries, err := w.crew.Log(ctx, s.Slug, loggedSteps)
		return hermit.Reply{Text: paragraphs("The last steps of "+name+":", logText(entries))}, err
	case "send":
		return w.send(ctx, s, text, "Sent to "+name+".")
	case "decide":
		return w.send(ctx, s, yourCall, name+" goes on.")
	case "resume":
		return say(name + " goes on."), w.crew.Resume(ctx, s.Slug)
	case "close":
		err := w.crew.Close(ctx, s.Slug)
		if _, unsaved := errors.AsType[*worker.UnsavedError](err); unsaved {
			var lines []string
			for line := range strings.Lines(err.Error()) {
				lines = append(lines, literal(line))
			}
			advice := "Have that committed and merged first, or drop it for good with `/worker close " + s.Slug + " --force`"
			return hermit.Reply{Text: paragraphs(name+" stays, since "+strings.Join(lines, "\n"), advice), Buttons: []hermit.Button{showChange(s)}}, nil
		}
		return say("Closed " + name + "."), err
	}
	return hermit.Reply{}, errors.New(workerUsage)
}

// send answers with done, unless the message has to wait.
func (w workers) send(ctx context.Context, s worker.Status, text, done string) (hermit.Reply, error) {
	err := w.crew.Send(ctx, s.Slug, text)
	if reason := w.crew.Held(s.Slug); reason != "" {
		done = "**" + literal(s.Slug) + "** gets that once there is budget. " + literal(reason)
	}
	return hermit.Reply{Text: done, Quiet: true}, err
}

func logText(entries []hermit.DialogueEntry) string {
	var parts []string
	for _, e := range entries {
		switch e.Kind {
		case hermit.DialogueText:
			parts = append(parts, e.Text)
		case hermit.DialoguePrompt:
			parts = append(parts, "> "+literal(e.Text))
		case hermit.DialogueTool:
			parts = append(parts, "🔧 "+literal(e.Text))
		case hermit.DialogueFailure:
			parts = append(parts, "🟥 "+literal(e.Text))
		}
	}
	return paragraphs(parts...)
}

func listWorkers(all []worker.Status) hermit.Reply {
	if len(all) == 0 {
		return hermit.Reply{Text: "There are no workers."}
	}
	var reply hermit.Reply
	var lines []string
	for i, s := range all {
		lines = append(lines, summary(s.Slug, string(s.State), s.Request))
		if i < maxListed {
			reply.Buttons = append(reply.Buttons, hermit.Button{Label: s.Slug, Data: "/worker show " + identity(s)})
		}
	}
	reply.Text = strings.Join(lines, "\n")
	return reply
}
