package acp

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

var errOver = errors.New("the turn is over")

// A turn makes events of the updates that answer one prompt.
type turn struct {
	out     *session.Output
	dialect dialect
	// ctx ends, with the reason, when the turn is being stopped or is over.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	cancelling sync.Once
	// helpers are the open questions and the dialect's watch.
	helpers sync.WaitGroup
	// over is closed when the program has replied, and done after the last event.
	over, done chan struct{}
	// stirred gets a value when there is a sign that a request to the model has ended.
	stirred chan struct{}

	// mu guards the rest until over is closed, when only conn.prompt is left.
	mu    sync.Mutex
	calls map[sdk.ToolCallId]*call
	// text is the message being written, whose id the program gave as source.
	text     strings.Builder
	source   sdk.MessageId
	hidden   bool
	messages int
	// answered says that the model has written since its last tool call.
	answered bool
	// refused names the last tool call, if that was not allowed.
	refused string
	// objections are the words of refusals that the model has yet to hear.
	objections []string
	// cutCommand says that a command was running when the turn was cancelled.
	cutCommand bool
	context    int64
	meter      meter
}

func newTurn(life context.Context, out *session.Output, d dialect) *turn {
	t := &turn{out: out, dialect: d, over: make(chan struct{}), done: make(chan struct{}), stirred: make(chan struct{}, 1), calls: map[sdk.ToolCallId]*call{}}
	t.ctx, t.cancel = context.WithCancelCause(life)
	return t
}

func (t *turn) isOver() bool {
	select {
	case <-t.over:
		return true
	default:
		return false
	}
}

// unlessOver is the way to the turn's state while it runs.
func (t *turn) unlessOver(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isOver() {
		do()
	}
}

func (t *turn) update(u sdk.SessionUpdate) {
	t.unlessOver(func() {
		switch {
		case u.AgentMessageChunk != nil:
			t.chunk(u.AgentMessageChunk)
		case u.AgentThoughtChunk != nil && isRetry(u.AgentThoughtChunk.Meta):
			t.retract()
		case u.ToolCall != nil:
			t.report(t.call(startOf(u.ToolCall)))
		case u.ToolCallUpdate != nil:
			t.report(t.call(changeOf(u.ToolCallUpdate)))
		case u.UsageUpdate != nil:
			t.measure(u.UsageUpdate)
		}
		if u.ToolCall != nil || u.ToolCallUpdate != nil || u.UsageUpdate != nil {
			select {
			case t.stirred <- struct{}{}:
			default:
			}
		}
	})
}

func (t *turn) measure(u *sdk.SessionUsageUpdate) {
	t.context = u.Used
	t.meter.estimated = t.meter.estimated.Add(t.dialect.request(u))
	if total, ok := dollars(u); ok {
		t.meter.noteCost(total)
	}
	t.meter.report(t.out)
}

// isRetry finds Gemini CLI's mark on a reply that starts again.
func isRetry(meta map[string]json.RawMessage) bool { return string(meta["retry"]) == "true" }

func (t *turn) chunk(c *sdk.SessionUpdateAgentMessageChunk) {
	if c.MessageId != nil && *c.MessageId != t.source {
		t.say()
		t.source = *c.MessageId
		t.hidden = t.dialect.hides(t.ctx, t.source)
	}
	if c.Content.Text != nil && !t.hidden {
		t.write(c.Content.Text.Text)
	}
}

func (t *turn) write(text string) {
	if text != "" {
		t.text.WriteString(text)
		t.out.Emit(hermit.Event{Kind: hermit.EventDelta, ID: t.messageID(), Text: text})
	}
}

func (t *turn) messageID() string { return "message-" + strconv.Itoa(t.messages) }

// say finishes the message being written.
func (t *turn) say() {
	if t.text.Len() > 0 {
		t.out.Say(session.Text{ID: t.messageID(), Text: t.text.String()})
		t.answered = t.answered || strings.TrimSpace(t.text.String()) != ""
		t.text.Reset()
		t.messages++
	}
}

// retract gives up the message being written.
func (t *turn) retract() {
	if t.text.Len() > 0 {
		t.out.Emit(hermit.Event{Kind: hermit.EventRetract, ID: t.messageID()})
		t.text.Reset()
		t.messages++
	}
}

// call applies a change to a tool call, which may be new.
func (t *turn) call(change sdk.ToolCallUpdate) *call {
	c := t.calls[change.ToolCallId]
	if c == nil {
		c = &call{id: string(change.ToolCallId), begun: make(chan struct{})}
		t.calls[change.ToolCallId] = c
		t.say()
		t.answered = false
		t.refused = ""
	}
	c.apply(change)
	t.dialect.identify(c)
	return c
}

// report fires the events that are due for a call. One that is pending may still
// lack its input.
func (t *turn) report(c *call) {
	if c.status == "" || c.status == sdk.ToolCallStatusPending {
		return
	}
	t.announce(c)
	if failed := c.status == sdk.ToolCallStatusFailed; (failed || c.status == sdk.ToolCallStatusCompleted) && !c.ended {
		c.ended = true
		t.out.Emit(hermit.Event{Kind: hermit.EventToolResult, ID: c.id, Tool: c.tool(), Text: c.output(), Failed: failed})
		c.content = nil
	}
}

func (t *turn) announce(c *call) {
	if !c.announced() {
		close(c.begun)
		t.say()
		t.answered = false
		t.out.Emit(hermit.Event{Kind: hermit.EventTool, ID: c.id, Tool: c.tool(), Input: c.object(), Text: c.line()})
	}
}

// takeObjections returns them as a prompt, or "". What the model has written so far
// is then not its answer.
func (t *turn) takeObjections() (prompt string) {
	t.unlessOver(func() {
		if len(t.objections) == 0 || t.ctx.Err() != nil {
			return
		}
		prompt = strings.Join(t.objections, "\n\n")
		t.objections = nil
		t.say()
		t.out.Release()
		t.answered = false
	})
	return prompt
}

// stop takes no more updates and withdraws the open questions. It returns the
// reason if the turn was being stopped.
func (t *turn) stop() error {
	t.cancel(errOver)
	t.unlessOver(func() { close(t.over) })
	t.helpers.Wait()
	if cause := context.Cause(t.ctx); !errors.Is(cause, errOver) {
		return cause
	}
	return nil
}

func (t *turn) runsCommand() bool {
	for _, c := range t.calls {
		if c.kind == sdk.ToolKindExecute && !c.ended {
			return true
		}
	}
	return false
}

// cutShort reports that the turn has no answer.
func (t *turn) cutShort() bool { return !t.answered && strings.TrimSpace(t.text.String()) == "" }

// judge says what the program's reason for stopping means.
func (t *turn) judge(reason sdk.StopReason, r *hermit.Result) error {
	switch reason {
	case sdk.StopReasonCancelled:
		return hermit.ErrInterrupted
	case sdk.StopReasonRefusal:
		return errors.New("the model refused to go on")
	case sdk.StopReasonMaxTokens:
		if t.cutShort() {
			return hermit.ErrContextFull
		}
		r.Warnings = append(r.Warnings, "The answer broke off at the model's limit.")
	case sdk.StopReasonMaxTurnRequests:
		r.Warnings = append(r.Warnings, "The agent stopped early: it took too many steps, or went in circles.")
	default:
		if t.cutShort() && t.refused != "" {
			r.Text = "The agent stopped, because its use of `" + t.refused + "` was not allowed."
		}
	}
	return nil
}

func (t *turn) finish(r hermit.Result, err error) {
	defer close(t.done)
	t.say()
	if err != nil {
		r.Text = ""
	}
	r.Context = t.context
	t.meter.report(t.out)
	t.meter.count().Fill(&r, t.meter.model)
	t.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Result: r, Err: err})
}

func value[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}
