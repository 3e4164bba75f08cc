package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Middleware records the turns of a host's sessions, each in the journal of its
// Spec.Agent, and counts their usage as it is reported. A turn that is held before
// it begins leaves no entry.
func (j *Journal) Middleware() session.Middleware { return j.For("", "") }

// For is Middleware for sessions that work for an agent, whatever their Spec.Agent,
// and on the plan of an account. Either may be empty.
func (j *Journal) For(agent, account string) session.Middleware {
	return func(inner hermit.Host) hermit.Host { return &host{inner, j, agent, account} }
}

type host struct {
	inner          hermit.Host
	journal        *Journal
	agent, account string
}

func (h *host) Unwrap() hermit.Host { return h.inner }

func (h *host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	r := &recorder{journal: h.journal, agent: h.agent, account: h.account, aside: spec.Aside, model: spec.Model}
	if r.agent == "" && spec.Agent != nil && checkAgent(spec.Agent.Name) == nil { // a run's is no agent's name
		r.agent = spec.Agent.Name
	}
	if !spec.Fork {
		r.session = spec.Resume
	}
	h.journal.Hide(secretsOf(spec.Env, spec.MCP)...)
	onEvent, ask := spec.OnEvent, spec.Ask
	spec.OnEvent = func(e hermit.Event) {
		r.follow(e)
		if onEvent != nil {
			onEvent(e)
		}
	}
	if ask != nil {
		spec.Ask = func(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
			asked := r.question(q)
			choice, err := ask(ctx, q)
			r.choice(asked, q, choice, err)
			return choice, err
		}
	}
	inner, err := h.inner.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &recordedSession{inner, r}, nil
}

type recordedSession struct {
	inner    hermit.Session
	recorder *recorder
}

func (s *recordedSession) Unwrap() hermit.Session { return s.inner }

func (s *recordedSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	t := s.recorder.expect(p)
	res, err := s.inner.Turn(ctx, p)
	cause := err
	if err != nil && ctx.Err() != nil {
		cause = stoppedBy{context.Cause(ctx)}
	}
	s.recorder.returned(t, res, cause)
	return res, err
}

// Holding says that the turns that are running in s are about to be stopped, to go on
// later. They are then recorded as [Held] for that reason. It is for middleware outside
// a journal's, whose own error the journal never sees.
func Holding(s hermit.Session, reason string) {
	recorded, ok := session.As[*recordedSession](s)
	if !ok {
		return
	}
	r := recorded.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range []*turn{r.own, r.asked} {
		if t != nil {
			t.heldFor = reason
		}
	}
}

// stoppedBy is why a turn's context ended.
type stoppedBy struct{ error }

func (s stoppedBy) Unwrap() error { return s.error }

// Steer is here because the event of a steer does not say who sent it.
func (s *recordedSession) Steer(ctx context.Context, p hermit.Prompt) error {
	steerer, ok := session.As[hermit.Steerer](s.inner)
	if !ok {
		return fmt.Errorf("steer a turn: %w", errors.ErrUnsupported)
	}
	withdraw := s.recorder.expectSteer(&p)
	err := steerer.Steer(ctx, p)
	if err != nil {
		withdraw()
	}
	return err
}

func (s *recordedSession) Close() error {
	defer s.recorder.closed()
	return s.inner.Close()
}

// A recorder makes entries of one session's events.
type recorder struct {
	journal        *Journal
	agent, account string
	aside          bool

	mu             sync.Mutex
	session, model string
	// asked is the call of Turn that is under way, and own a turn that the agent
	// began by itself, which has the events for as long as it runs.
	asked, own *turn
	// source is that of the last turn, whose sub-agents may outlast it.
	source hermit.Source
	steers []*hermit.Prompt
}

type turn struct {
	id    string
	start time.Time
	// prompt is written once the session is known, or the turn has more to tell.
	prompt  Entry
	written bool
	// over says that its end has been seen, so that later events are not its own.
	over  bool
	meter meter
	// heldFor is the reason that Holding was given.
	heldFor string
}

func (r *recorder) expect(p hermit.Prompt) *turn {
	t := &turn{start: time.Now(), prompt: entryOf(Prompt, p)}
	if p.Scheduled && p.Asker.Source == "" {
		t.prompt.Asker.Source = hermit.FromSchedule
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = t
	return t
}

func entryOf(kind Kind, p hermit.Prompt) Entry {
	e := Entry{Kind: kind, Asker: p.Asker, Text: p.Text, Files: p.Images}
	if preface, ok := strings.CutSuffix(p.Text, p.Said); ok && p.Said != "" {
		e.Preface = strings.TrimSpace(preface)
		e.Text = p.Said
	}
	if note, task, ok := strings.Cut(e.Text, "]\n\n"); ok && p.Scheduled && strings.HasPrefix(note, "[") { // the scheduler's words
		e.Preface = paragraphs(e.Preface, note+"]")
		e.Text = task
	}
	if len(p.Attached) > 0 {
		e.Files = p.Attached
	}
	switch {
	case p.Compact:
		e.Text = strings.TrimSpace("/compact " + p.Focus)
	case p.Command != "":
		e.Text = strings.TrimSpace(e.Text + "\n\n/" + p.Command + " " + p.Args)
	}
	return e
}

func (r *recorder) expectSteer(p *hermit.Prompt) (withdraw func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steers = append(r.steers, p)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.steers = slices.DeleteFunc(r.steers, func(other *hermit.Prompt) bool { return other == p })
	}
}

// running returns the turn that events are of, or nil.
func (r *recorder) running() *turn {
	if r.own == nil && r.asked != nil && !r.asked.over {
		return r.asked
	}
	return r.own
}

func (r *recorder) follow(e hermit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = cmp.Or(e.Session, r.session)
	switch {
	case e.Unprompted && r.own == nil:
		r.own = &turn{start: time.Now(), prompt: Entry{Kind: Prompt, Asker: hermit.Asker{Source: hermit.FromItself}}}
	case e.Kind == hermit.EventTurnStart && !e.Unprompted:
		r.endOwn(hermit.Result{}, nil) // the prompt has joined it
	}
	t := r.running()
	if t != nil {
		t.id = cmp.Or(t.id, e.Turn)
		if (t.id != "" || e.Kind == hermit.EventTurnStart) && r.session != "" {
			r.begin(t)
		}
	}
	switch e.Kind {
	case hermit.EventDelta:
		if t != nil {
			r.begin(t)
			r.journal.live.delta(Delta{Agent: r.agent, Turn: t.id, ID: e.ID, Text: e.Text})
		}
	case hermit.EventRetract:
		if t != nil {
			r.journal.live.retract(Delta{Agent: r.agent, Turn: t.id, ID: e.ID})
		}
	case hermit.EventText, hermit.EventMessage:
		r.write(t, Entry{Kind: Text, Text: e.Text})
	case hermit.EventTool:
		r.write(t, Entry{Kind: Tool, ID: e.ID, Tool: e.Tool, Input: e.Input, Text: e.Text, Subagent: e.Subagent})
	case hermit.EventToolResult:
		r.write(t, Entry{Kind: ToolResult, ID: e.ID, Tool: e.Tool, Text: e.Text, Failed: e.Failed, Subagent: e.Subagent})
	case hermit.EventSteer:
		r.write(t, r.takeSteer(e.Text))
	case hermit.EventUsage:
		r.countUsage(t, e)
	case hermit.EventLimits:
		r.journal.SetLimits(r.account, e.Limits)
	case hermit.EventTurnEnd:
		if e.Unprompted {
			r.endOwn(e.Result, e.Err)
		} else if r.asked != nil {
			r.asked.over = true // what Turn returns says more
		}
	}
}

func (r *recorder) takeSteer(text string) Entry {
	if len(r.steers) == 0 {
		return Entry{Kind: Steer, Text: text}
	}
	i := max(0, slices.IndexFunc(r.steers, func(p *hermit.Prompt) bool { return p.Text == text }))
	e := entryOf(Steer, *r.steers[i])
	r.steers = slices.Delete(r.steers, i, i+1)
	return e
}

func (r *recorder) countUsage(t *turn, e hermit.Event) {
	m := &meter{}
	source := r.source
	if t != nil && (e.Turn != "" || t.written) { // or it came before the turn began
		m = &t.meter
		source = t.prompt.Asker.Source
	}
	r.count(source, m.read(e.Usage, cmp.Or(e.Model, r.model), e.ByModel))
}

func (r *recorder) count(source hermit.Source, totals []Total) {
	for _, total := range totals {
		total.Agent = r.agent
		total.Source = source
		r.journal.Count(total)
	}
}

// begin writes the prompt of t, once.
func (r *recorder) begin(t *turn) {
	if t.written {
		return
	}
	t.written = true
	t.id = cmp.Or(t.id, rand.Text())
	r.source = t.prompt.Asker.Source
	r.write(t, t.prompt)
}

// write adds an entry to t, or with nil between turns.
func (r *recorder) write(t *turn, e Entry) {
	if t != nil {
		r.begin(t)
		e.Turn = t.id
	}
	e.Agent = r.agent
	e.Session = r.session
	e.Aside = r.aside
	r.journal.Append(e)
}

func (r *recorder) returned(t *turn, res hermit.Result, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = nil
	if t.written || res.Usage != (hermit.Usage{}) || !errors.As(err, new(*hermit.HoldError)) {
		r.end(t, res, err)
	}
}

func (r *recorder) endOwn(res hermit.Result, err error) {
	if r.own != nil {
		r.end(r.own, res, err)
		r.own = nil
	}
}

func (r *recorder) closed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endOwn(hermit.Result{}, stoppedBy{errors.New("the session was closed")})
}

func (r *recorder) end(t *turn, res hermit.Result, err error) {
	r.session = cmp.Or(res.Session, r.session)
	r.model = cmp.Or(res.Model, t.meter.model, r.model)
	if t.heldFor != "" && outcomeOf(err) == Stopped {
		err = &hermit.HoldError{Reason: t.heldFor}
	}
	e := Entry{Kind: End, Asker: t.prompt.Asker, Text: res.Text, Model: r.model, Duration: time.Since(t.start), Outcome: outcomeOf(err)}
	if err != nil {
		e.Error = err.Error()
	}
	totals := t.meter.read(res.Usage, r.model, res.ByModel)
	e.Usage = t.meter.usage
	if e.Outcome != Held || e.Usage != (hermit.Usage{}) {
		totals = withTurn(totals, r.model)
	}
	r.count(e.Asker.Source, totals)
	r.write(t, e)
	if log := r.journal.Log; log != nil {
		log.Info("a turn ended", "agent", r.agent, "source", e.Asker.Source, "outcome", e.Outcome, "took", e.Duration.Round(time.Millisecond),
			"model", e.Model, "tokens", e.Usage.Input+e.Usage.Output, "usd", e.Usage.Cost)
	}
}

func outcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Answered
	case errors.As(err, new(*hermit.HoldError)), errors.As(err, new(*hermit.LimitError)):
		return Held
	case errors.As(err, new(stoppedBy)), errors.Is(err, context.Canceled), errors.Is(err, hermit.ErrInterrupted), errors.Is(err, hermit.ErrTimeout):
		return Stopped
	}
	return Failed
}

// An askedQuestion joins a choice to its question, and to a turn that may have ended.
type askedQuestion struct {
	id   string
	turn *turn
}

func (r *recorder) question(q hermit.Question) askedQuestion {
	e := Entry{Kind: Question, ID: rand.Text(), Text: q.Text, Tool: q.Tool, Input: q.Input}
	for i, option := range q.Options {
		e.Buttons = append(e.Buttons, hermit.Button{Label: option.Label, Data: strconv.Itoa(i)})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.running()
	r.write(t, e)
	return askedQuestion{e.ID, t}
}

func (r *recorder) choice(asked askedQuestion, q hermit.Question, c hermit.Choice, err error) {
	var words []string
	for _, i := range c.Options {
		if 0 <= i && i < len(q.Options) {
			words = append(words, q.Options[i].Label)
		}
	}
	if c.Text != "" {
		words = append(words, c.Text)
	}
	e := Entry{Kind: Choice, ID: asked.id, Asker: c.By, Text: strings.Join(words, ", ")}
	if err != nil {
		e.Error = err.Error()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write(asked.turn, e)
}
