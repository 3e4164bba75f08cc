package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/hermitkit/hermitkit/hermit"
)

// A report is what a worker says of its turn. It is never evidence.
type report struct {
	Status    string   `json:"status"`
	Summary   string   `json:"summary"`
	Changed   []string `json:"changed"`
	Questions []string `json:"questions"`
	Needs     string   `json:"needs"`
}

func (r report) need() string {
	if r.Status != "blocked" {
		return ""
	}
	return "cannot go on without you: " + cmp.Or(r.Needs, r.Summary, strings.Join(r.Questions, " "))
}

// readReport takes a reply with no report as one that claims nothing.
func readReport(text string) report {
	r, _ := lastObject[report](text)
	r.Status = strings.ToLower(r.Status)
	if lone, err := lastObject[struct{ Questions string }](text); err == nil {
		r.Questions = distinct([]string{lone.Questions})
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasSuffix(line, "?") || strings.HasSuffix(line, "？") {
			r.Questions = append(r.Questions, strings.TrimLeft(line, "-* "))
		}
	}
	return r
}

// packet is the task in the words that the user would use.
func (d *driver) packet(t *Progress) string {
	var b strings.Builder
	if !blank(d.Job.Request) {
		fmt.Fprintf(&b, "For context, this is all that I am after:\n\n%s\n\n", d.Job.Request)
	}
	fmt.Fprintf(&b, "This folder is your own clone of %s. Change only these paths, since the rest is not yours:\n", t.Repo)
	for _, glob := range t.Own {
		fmt.Fprintf(&b, "- %s\n", glob)
	}
	for _, id := range t.After {
		if o := d.task(id); o.Repo == t.Repo {
			fmt.Fprintf(&b, "The work on %q is here already.\n", id)
		} else {
			fmt.Fprintf(&b, "You can read the work on %q, in %s, at %s.\n", id, o.Repo, o.Dir)
		}
	}
	b.WriteString("\nWhen you have finished I will run these myself:\n")
	for _, c := range t.Checks {
		fmt.Fprintf(&b, "- `%s` must exit %d. %s\n", c.Run, c.Exit, c.Proves)
	}
	b.WriteString(`
You need not commit. Leave git's config and hooks alone, publish nothing, and start no other agent. If you need money, credentials, more permissions or anything that cannot be undone, stop and tell me.

End your reply with this JSON. Say "done" only if you saw the checks pass, "failed" with the reason if they do not, and "blocked" if you need me.
{"status": "done|failed|blocked", "summary": "...", "changed": ["path"], "questions": ["each question that is still open"], "needs": "what you need from me, if blocked"}

Please do this:

`)
	return b.String() + t.Goal
}

// work gives the worker one turn.
func (d *driver) work(ctx context.Context, t *Progress) error {
	desk := d.Desks[t.ID]
	if desk.Overstep != "" { // seen just before a crash
		t.State = Written
		return nil
	}
	// The whole task each time: a turn that was cut short may not have been stored.
	text := d.packet(t)
	if desk.Next != "" {
		text += "\n\n" + desk.Next
	} else if t.Session != "" {
		text += "\n\nYou were interrupted. See what is done already, and go on from there."
	}
	turn, stop := context.WithCancel(ctx)
	defer stop()
	spec := d.spec(hermit.Impl, t.Dir)
	spec.Resume = t.Session
	spec.OnEvent = func(e hermit.Event) {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case e.Kind == hermit.EventSession:
			t.Session = e.Session
		case e.Kind == hermit.EventMessage:
			d.ask(t, e.Text)
		case e.Kind == hermit.EventTool && desk.Overstep == "":
			if desk.Overstep = d.overstepOf(e); desk.Overstep == "" {
				return
			}
			stop()
		default:
			return
		}
		_ = d.save() // the save after the turn reports a failure
	}
	spec.Ask = func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.ask(t, q.Text)
		return hermit.Choice{}, errors.New("I cannot answer now, and have noted the question. Go on if you can, or else report that you are blocked") //nolint:staticcheck // said to the worker
	}
	t.Receipt = nil
	d.note("%s: working in %s", t.ID, t.Dir)
	res, err := d.turn(turn, d.Job.Worker, spec, text)
	t.Session = cmp.Or(res.Session, t.Session)
	switch {
	case desk.Overstep != "":
	case spec.Resume != "" && (errors.Is(err, hermit.ErrSessionLost) || errors.Is(err, hermit.ErrContextFull)):
		t.Session = ""
		return nil
	case err != nil:
		return fmt.Errorf("the worker of %s failed: %w", t.ID, err)
	}
	t.State, desk.Next, desk.Report = Written, "", readReport(res.Text)
	d.ask(t, desk.Report.Questions...)
	return nil
}

func (d *driver) ask(t *Progress, questions ...string) {
	for _, q := range distinct(questions) {
		d.Questions = distinct(d.Questions, []string{t.ID + ": " + q})
	}
}

// overstepOf says what in a tool call needs the user's authority, or is "".
func (d *driver) overstepOf(e hermit.Event) string {
	switch tool := strings.ToLower(e.Tool); {
	case tool == "bash" || tool == "shell":
		if act := overstep(e.Text); act != "" {
			return "tried to run " + act
		}
		if act := firstAct(e.Text, startsAgent); act != "" && len(d.Repos) > 1 {
			return "started an agent with " + act + ", which a portfolio's workers may not"
		}
	case len(d.Repos) > 1 && (tool == "agent" || tool == "task" || tool == "workflow" || strings.HasSuffix(tool, "spawn_agent")):
		return "started an agent, which a portfolio's workers may not"
	}
	return ""
}

// overstep returns the first well-known command in a script that publishes or
// raises permissions, or "". It is an alarm, not a barrier: that is the role.
func overstep(script string) string { return firstAct(script, publishing) }

// firstAct returns the first thing that judge says of a command of the script.
func firstAct(script string, judge func(name string, args []string) string) (act string) {
	file, err := syntax.NewParser(syntax.RecoverErrors(4)).Parse(strings.NewReader(script), "") // a host may cut it short
	if err != nil {
		return ""
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		var words []string
		for _, w := range call.Args {
			words = append(words, unquote(w.Parts))
		}
		words = unwrap(words)
		if name := path.Base(words[0]); len(words) > 2 && (name == "sh" || name == "bash" || name == "zsh") {
			act = firstAct(words[len(words)-1], judge)
		} else {
			act = judge(name, words[1:])
		}
		if act != "" {
			break
		}
	}
	return act
}

// unwrap drops what only runs the rest of a command, such as `timeout 60` or `env CI=1`.
func unwrap(words []string) []string {
	for slices.Contains([]string{"env", "timeout", "nohup", "exec", "nice"}, path.Base(words[0])) {
		i := slices.IndexFunc(words[1:], func(w string) bool { return strings.IndexAny(w, "-0123456789") != 0 && !strings.Contains(w, "=") })
		if i < 0 {
			break
		}
		words = words[1+i:]
	}
	return words
}

func startsAgent(name string, args []string) string {
	switch command := name + " " + strings.Join(args[:min(2, len(args))], " "); {
	case slices.Contains(args, "--version") || slices.Contains(args, "--help"):
	case name == "claude" || name == "codex":
		return name
	case command == "hermitctl worker spawn" || command == "hermitctl task run":
		return command
	}
	return ""
}

func publishing(name string, args []string) string {
	if name == "sudo" || name == "doas" {
		return name
	}
	if slices.Contains(args, "--dry-run") {
		return ""
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if len(args) > 1 && (args[0] == "-C" || args[0] == "-c") {
			args = args[1:]
		}
		args = args[1:]
	}
	command := name + " " + strings.Join(args, " ") + " "
	for _, act := range []string{
		"git push", "gh pr create", "gh pr merge", "gh release create", "npm publish", "pnpm publish", "yarn publish",
		"cargo publish", "gem push", "twine upload", "docker push", "terraform apply", "terraform destroy",
	} {
		if strings.HasPrefix(command, act+" ") {
			return act
		}
	}
	return ""
}

func unquote(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text += p.Value
		case *syntax.SglQuoted:
			text += p.Value
		case *syntax.DblQuoted:
			text += unquote(p.Parts)
		default:
			text += "_"
		}
	}
	return text
}
