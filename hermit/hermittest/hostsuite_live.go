package hermittest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	// handOver is how long a steer gets to do harm to a tool. A correct host
	// passes however much longer it takes.
	handOver = 500 * time.Millisecond
	// exitPatience is how long a command may take to end, once it has been told to.
	exitPatience = 15 * time.Second
)

// ability finds an optional interface of a session. A wrapper may have nothing
// inside before its first turn.
func ability[T any](h *hostTrial, s hermit.Session) (T, bool) {
	found, ok := session.As[T](s)
	if !ok {
		h.Log("the session does not have this ability")
	}
	return found, ok
}

func (h *hostTrial) touch(file string) {
	h.Helper()
	h.must(os.WriteFile(filepath.Join(h.agent.Dir(), file), nil, 0o600))
}

func ends(p hermit.Process) bool {
	for deadline := time.Now().Add(exitPatience); p.Alive() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	return !p.Alive()
}

func (h *hostTrial) eachWordComesOnce() {
	remarks := []string{"The flight is LH 1234.", "The hotel is the Adler."}
	r := h.say(h.open(""), "plan", Step{Text: remarks[0], Shell: "true"}, Step{Text: remarks[1], Shell: "true"}, Step{Text: "Noted."})
	h.expect(len(h.seen(hermit.EventDelta)) == 0, "deltas came without Spec.Stream")

	var account []string
	full := false
	for _, e := range h.seen(hermit.EventTurnStart, hermit.EventText, hermit.EventMessage, hermit.EventTool) {
		full = full || e.Turn != "" || e.Kind == hermit.EventText
		switch e.Kind {
		case hermit.EventTool:
			account = append(account, "(tool)")
		case hermit.EventText, hermit.EventMessage:
			account = append(account, strings.TrimSpace(e.Text))
		}
	}
	account = append(account, r.Text)
	for _, text := range append(remarks, "Noted.") {
		h.expect(strings.Count(strings.Join(account, "\n"), text) <= 1, "%q is repeated in %q", text, account)
	}
	want := []string{remarks[0], "(tool)", remarks[1], "(tool)", "Noted."}
	h.expect(!full || slices.Equal(account, want), "text is lost or out of place: got %q, want %q", account, want)
}

func (h *hostTrial) deltasAddUp() {
	const answer = "Zwölf Boxkämpfer jagen Viktor quer über den Deich."
	h.stream = true
	s := h.open("")
	remark := Step{Text: "I will look it up first.", Shell: "true"}
	r, err := h.try(h.Context(), s, "write", remark, Step{Text: answer, Drop: MidText})
	if errors.Is(err, hermit.ErrUnreachable) { // not every CLI asks again
		r, err = h.try(h.Context(), s, "write again", remark, Step{Text: answer})
	}
	h.must(err)
	h.expect(r.Text == answer, "the answer is %q, want %q", r.Text, answer)

	var shown []hermit.Event
	for _, e := range h.seen(hermit.EventDelta, hermit.EventRetract, hermit.EventText, hermit.EventTurnEnd) {
		switch e.Kind {
		case hermit.EventDelta:
			h.expect(e.ID != "", "the delta %q has no ID", e.Text)
			shown = append(shown, e)
		case hermit.EventRetract:
			shown = slices.DeleteFunc(shown, func(delta hermit.Event) bool { return delta.ID == e.ID })
		default:
			var sum strings.Builder
			for _, delta := range shown {
				sum.WriteString(delta.Text)
			}
			finished := e.Text + e.Result.Text
			h.expect(len(shown) == 0 || sum.String() == finished, "the deltas add up to %q, and the text is %q", sum.String(), finished)
			shown = nil
		}
	}
	h.expect(len(shown) == 0, "deltas came after the turn's end: %+v", shown)
}

// steerSoon calls Steer, and gives it time to hand the words over.
func (h *hostTrial) steerSoon(s hermit.Steerer, text string) (outcome func() error) {
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		err = s.Steer(h.Context(), hermit.Prompt{Text: text})
	}()
	select {
	case <-returned:
	case <-time.After(handOver):
	}
	return func() error {
		h.Helper()
		select {
		case <-returned:
		case <-time.After(turnPatience):
			h.Fatal("Steer did not return")
		}
		return err
	}
}

// timesHeard says how often the conversation's model has been given text.
func (h *hostTrial) timesHeard(s hermit.Session, text string) int {
	h.Helper()
	return strings.Count(h.say(s, "recall", Step{Recall: true}).Text, text)
}

func (h *hostTrial) steers() {
	s := h.open("")
	h.say(s, "before")
	steerer, ok := ability[hermit.Steerer](h, s)
	if !ok {
		return
	}
	// The steps in the middle keep the turn going until the steer has come.
	steps := slices.Concat(
		[]Step{{Shell: "echo $$ > busy.pid; until [ -e go ]; do sleep 0.05; done; touch finished"}},
		slices.Repeat([]Step{{Shell: "[ -e steered ] || sleep 3"}}, 10),
		[]Step{{Text: "It is in production."}})
	wait := h.start(h.Context(), s, "deploy", steps...)
	busy := h.process("busy.pid")
	outcome := h.steerSoon(steerer, "to staging "+Script(Step{Text: "It is in staging."}))
	h.touch("go")
	refusal := outcome()
	h.touch("steered")
	r, err := wait()
	h.must(err)

	h.expect(ends(busy), "the command never ended")
	_, err = h.agent.ReadFile("finished")
	h.expect(err == nil, "the steer cut the running tool short")
	if errors.Is(refusal, errors.ErrUnsupported) {
		h.expect(h.timesHeard(s, "to staging") == 0, "a steer that was refused reached the model")
		return
	}
	h.expect(refusal == nil, "a steer in the middle of a turn gave %v", refusal)
	h.expect(r.Text == "It is in staging.", "the result does not cover the steer: %q", r.Text)
	events := h.seen(hermit.EventSteer, hermit.EventTurnEnd)[1:] // after the first turn's end
	h.expect(len(events) == 2 && events[0].Kind == hermit.EventSteer && strings.Contains(events[0].Text, "to staging"),
		"want EventSteer and the turn's end, got %+v", events)
	n := h.timesHeard(s, "to staging")
	h.expect(n == 1, "the model was given the steer %d times", n)
}

func (h *hostTrial) refusedSteer() {
	s := h.open("")
	h.say(s, "before")
	steerer, ok := ability[hermit.Steerer](h, s)
	if !ok {
		return
	}
	refused := func(err error) bool {
		return errors.Is(err, hermit.ErrTurnEnded) || errors.Is(err, errors.ErrUnsupported)
	}
	h.say(s, "before")
	err := h.steerSoon(steerer, "while idle")()
	h.expect(refused(err), "a steer with no turn gave %v, want ErrTurnEnded", err)
	h.expect(h.timesHeard(s, "while idle") == 0, "a steer that was refused reached the model")

	ctx, cancel := context.WithCancel(h.Context())
	defer cancel()
	_, wait := h.begin(ctx, s, "work")
	outcome := h.steerSoon(steerer, "behind the tool")
	if interrupter, ok := session.As[hermit.Interrupter](s); !ok || interrupter.Interrupt(ctx) != nil {
		cancel()
	}
	_, _ = wait() // the checks of interrupting and cancelling judge this
	err = outcome()
	h.expect(err == nil || refused(err), "a steer whose turn ended gave %v, want ErrTurnEnded", err)
	heard := h.timesHeard(s, "behind the tool") > 0
	h.expect(heard == (err == nil), "Steer returned %v, and that the model has the steer is %v", err, heard)
}

func (h *hostTrial) interrupts() {
	s := h.open("")
	job, id := h.detach(s)
	interrupter, ok := ability[hermit.Interrupter](h, s)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	err := interrupter.Interrupt(ctx)
	h.expect(errors.Is(err, hermit.ErrTurnEnded) || errors.Is(err, errors.ErrUnsupported), "an interrupt with no turn gave %v, want ErrTurnEnded", err)

	busy, wait := h.begin(h.Context(), s, "the long work")
	err = interrupter.Interrupt(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	h.must(err)
	r, err := wait()
	h.expect(errors.Is(err, hermit.ErrInterrupted), "an interrupted turn gave %v, want ErrInterrupted", err)
	h.expect(ends(busy), "the command outlived its interrupted turn")
	h.remembers(s, id, "detach", "the long work")
	h.expect(job.Alive() || len(r.Warnings) > 0, "the interrupt ended a background job, and gave no warning")
}

func (h *hostTrial) setsModel() {
	s := h.open("")
	job, id := h.detach(s)
	setter, ok := ability[hermit.ModelSetter](h, s)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	// The default is the one model that every host has.
	if err := setter.SetModel(ctx, ""); !errors.Is(err, errors.ErrUnsupported) {
		h.must(err)
	}
	h.remembers(s, id, "detach")
	h.expect(job.Alive(), "SetModel ended a background job")
}

func (h *hostTrial) knowsModels() {
	s := h.open("")
	lister, ok := ability[hermit.ModelLister](h, s)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	names, err := lister.Models(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	h.must(err)
	if len(names) > 0 {
		h.must(lister.CheckModel(ctx, names[0]))
	}
	ledger, err := h.agent.Ledger()
	h.must(err)
	h.expect(len(ledger) == 0, "asking about models began a session")

	job, id := h.detach(s)
	err = lister.CheckModel(ctx, UnknownModel)
	h.expect(errors.Is(err, hermit.ErrUnknownModel), "CheckModel gave %v, want ErrUnknownModel", err)
	if setter, ok := ability[hermit.ModelSetter](h, s); ok {
		err = setter.SetModel(ctx, UnknownModel)
		h.expect(errors.Is(err, hermit.ErrUnknownModel) || errors.Is(err, errors.ErrUnsupported), "SetModel gave %v, want ErrUnknownModel", err)
	}
	h.remembers(s, id, "detach")
	h.expect(job.Alive(), "asking about a model ended a background job")
}
