package coord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/answer"
)

// A report is what a worker says of its turn. It is never evidence.
type report struct {
	Status    string   `json:"status"`
	Summary   string   `json:"summary,omitempty"`
	Changed   []string `json:"changed,omitempty"`
	Questions []string `json:"questions,omitempty"`
	Needs     string   `json:"needs,omitempty"`
}

func (r report) need() string {
	if r.Status != "blocked" {
		return ""
	}
	return "cannot go on without you: " + cmp.Or(r.Needs, r.Summary, strings.Join(r.Questions, " "))
}

// finalReport reads the answer of a turn. If that has no report, the worker may
// have given one and then tidied up, so the last in its earlier text counts. The
// rest of that text is narration, whose questions are not for the user.
func finalReport(earlier []string, reply string) report {
	final := readReport(reply)
	if final.Status != "" {
		return final
	}
	for _, text := range slices.Backward(earlier) {
		if r := readReport(text); slices.Contains([]string{"done", "failed", "blocked"}, r.Status) {
			r.Questions = append(r.Questions, final.Questions...)
			return r
		}
	}
	return final
}

// readReport takes a reply with no report as one that claims nothing.
func readReport(text string) report {
	var r report
	if data, err := (answer.Form[json.RawMessage]{}).Parse(text); err == nil {
		_ = json.Unmarshal(data, &r) // a field of the wrong type costs only that field
		var lone struct{ Questions string }
		if json.Unmarshal(data, &lone) == nil {
			r.Questions = distinct([]string{lone.Questions})
		}
	}
	r.Status = strings.ToLower(r.Status)
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasSuffix(line, "?") || strings.HasSuffix(line, "？") {
			r.Questions = append(r.Questions, strings.TrimLeft(line, "-* "))
		}
	}
	return r
}

// restate asks a worker for a report that it seems to have given, and that could
// not be read. It might say that the worker is blocked. The result has both turns' usage.
func restate(ctx context.Context, s hermit.Session, r *report, res hermit.Result, earlier []string) (hermit.Result, error) {
	said := strings.Join(earlier, "\n") + res.Text
	if r.Status != "" || !strings.Contains(said, `"status"`) && !strings.Contains(said, `"questions"`) {
		return res, nil
	}
	const prompt = "I could not read your report. Do no more work, and give it again. Its status is done, failed or blocked."
	again, more, err := answer.Form[report]{Tries: 2, IgnoreUnknown: true}.Get(ctx, s, hermit.Prompt{Text: prompt, Await: true})
	res.Usage = res.Usage.Add(more.Usage)
	if errors.As(err, new(*answer.Error)) { // it claims nothing, and the receipt decides
		return res, nil
	}
	again.Status = strings.ToLower(again.Status)
	again.Questions = append(again.Questions, r.Questions...)
	*r = again
	return res, err
}

// packet is the task in the words that the user would use.
func (cp *checkpoint) packet(t *Progress) string {
	var b strings.Builder
	if !blank(cp.Job.Request) {
		fmt.Fprintf(&b, "For context, this is all that I am after:\n\n%s\n\n", cp.Job.Request)
	}
	fmt.Fprintf(&b, "This folder is your own clone of %s. Change only these paths, since the rest is not yours:\n", t.Repo)
	for _, glob := range t.Own {
		fmt.Fprintf(&b, "- %s\n", glob)
	}
	for _, id := range t.After {
		if o := cp.task(id); o.Repo == t.Repo {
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

End your reply with this JSON, in a fenced block, and put no other JSON in the reply. Say "done" only if you saw the checks pass, "failed" with the reason if they do not, and "blocked" if you need me.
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
	var earlier []string
	spec.OnEvent = func(e hermit.Event) {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case e.Kind == hermit.EventSession:
			t.Session = e.Session
		case e.Kind == hermit.EventText:
			earlier = append(earlier, e.Text)
			d.Run.Journal = append(d.Run.Journal, Entry{time.Now(), t.ID + " said: " + e.Text})
			return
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
	var said report
	res, err := d.converse(turn, d.Job.Worker, spec, func(ctx context.Context, s hermit.Session) (hermit.Result, error) {
		res, err := s.Turn(ctx, hermit.Prompt{Text: text, Await: true})
		if err != nil {
			return res, err
		}
		d.mu.Lock()
		narration := slices.Clone(earlier)
		d.mu.Unlock()
		said = finalReport(narration, res.Text)
		return restate(ctx, s, &said, res, narration)
	})
	t.Session = cmp.Or(res.Session, t.Session)
	switch {
	case desk.Overstep != "":
	case spec.Resume != "" && (errors.Is(err, hermit.ErrSessionLost) || errors.Is(err, hermit.ErrContextFull)):
		t.Session = ""
		return nil
	case err != nil:
		return fmt.Errorf("the worker of %s failed: %w", t.ID, err)
	}
	t.State = Written
	desk.Next = ""
	desk.Report = said
	d.ask(t, desk.Report.Questions...)
	return nil
}

func (cp *checkpoint) ask(t *Progress, questions ...string) {
	for _, q := range distinct(questions) {
		cp.Questions = distinct(cp.Questions, []string{t.ID + ": " + q})
	}
}
