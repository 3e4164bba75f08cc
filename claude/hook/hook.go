package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxPayload is the most bytes that a hook reads. More is broken input.
const maxPayload = 64 << 20

// Output is a hook's answer. The zero value decides nothing.
type Output struct {
	// Block refuses, and tells the model why. It denies a tool call or a
	// permission, drops a prompt, or makes a turn go on that was about to stop.
	// After a tool call it can only tell.
	Block string
	// Allow grants a tool call or a permission without asking. Block beats it.
	Allow bool
	// ToolInput replaces the whole input of a tool call. See Input.With.
	ToolInput json.RawMessage
	// Context is for the model to read: at a session's start, with a prompt, or
	// before or after a tool call.
	Context string
	// Warning is shown to the user.
	Warning string
	// Terminal is an escape sequence that Claude Code writes to its terminal. A
	// hook has none of its own.
	Terminal string
}

// A Hook answers Claude Code's events.
type Hook struct {
	// Handle answers one event.
	Handle func(context.Context, *Input) (Output, error)
	// Event is assumed if the payload is broken or names none. The default is PreToolUse.
	Event Event
	// FailClosed makes a failure block. By default a failure decides nothing.
	FailClosed bool
	// Env is the hook's environment. The default is the process's.
	Env []string
}

// Run reads one payload, of at most 64 MiB, and writes the answer, if there is one. The error is
// for a log: the right answer to it has been written, and the exit status
// should still be 0.
func (h Hook) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	var in Input
	out, err := h.answer(ctx, stdin, &in)
	if err != nil {
		out = Output{}
		if h.FailClosed {
			out.Block = "Refused, because the hook that guards this could not judge it: " + err.Error()
		}
	}
	return errors.Join(err, out.write(stdout, cmp.Or(in.Event, h.Event, PreToolUse)))
}

func (h Hook) answer(ctx context.Context, stdin io.Reader, in *Input) (out Output, err error) {
	defer func() {
		if p := recover(); p != nil { // a Go panic exits 2, which would block
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	data, err := io.ReadAll(io.LimitReader(stdin, maxPayload+1))
	if err != nil {
		return out, fmt.Errorf("read the payload: %w", err)
	}
	if len(data) > maxPayload {
		_, _ = io.Copy(io.Discard, stdin) // spare the writer a broken pipe
		return out, fmt.Errorf("the payload is over %d MiB", maxPayload>>20)
	}
	if err := json.Unmarshal(data, in); err != nil {
		return out, fmt.Errorf("the payload on standard input is not a hook's JSON: %w", err)
	}
	in.Event, in.Raw, in.Env = cmp.Or(in.Event, h.Event, PreToolUse), data, h.Env
	return h.Handle(ctx, in)
}

// write puts o in the shape that the event takes. In any other shape, Claude
// Code ignores a refusal without a word.
func (o Output) write(w io.Writer, event Event) error {
	type decision struct {
		Behavior string          `json:"behavior"`
		Message  string          `json:"message,omitempty"`
		Input    json.RawMessage `json:"updatedInput,omitempty"`
	}
	type specific struct {
		Event      Event           `json:"hookEventName"`
		Permission string          `json:"permissionDecision,omitempty"`
		Reason     string          `json:"permissionDecisionReason,omitempty"`
		Input      json.RawMessage `json:"updatedInput,omitempty"`
		Decision   *decision       `json:"decision,omitempty"`
		Context    string          `json:"additionalContext,omitempty"`
	}
	type answer struct {
		Decision string    `json:"decision,omitempty"`
		Reason   string    `json:"reason,omitempty"`
		Specific *specific `json:"hookSpecificOutput,omitempty"`
		Warning  string    `json:"systemMessage,omitempty"`
		Terminal string    `json:"terminalSequence,omitempty"`
	}
	var verdict string
	if o.Block != "" {
		verdict, o.ToolInput = "deny", nil
	} else if o.Allow {
		verdict = "allow"
	}
	a, s := answer{Warning: o.Warning, Terminal: o.Terminal}, specific{Event: event, Context: o.Context}
	switch {
	case event == PreToolUse:
		s.Permission, s.Reason, s.Input = verdict, o.Block, o.ToolInput
	case event == PermissionRequest && verdict != "":
		s.Decision = &decision{verdict, o.Block, o.ToolInput}
	case o.Block != "":
		a.Decision, a.Reason = "block", o.Block
	}
	if s.Permission != "" || s.Input != nil || s.Decision != nil || s.Context != "" {
		a.Specific = &s
	}
	if a == (answer{}) {
		return nil
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(a)
}
