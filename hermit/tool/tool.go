// Package tool lets an agent call Go funcs. [New] makes a tool of a typed func,
// and [Offer] gives tools to every session of a host, under every role and with
// no question before a call. A func runs in this program, outside any sandbox,
// so one that some roles must not use checks [CallerOf].
//
// In a fleet, wrap the bridge's host in Fleet.Prepare. The tools then sleep and
// wake with their agent. An agent in a pane or attached to a terminal has none.
//
// # Who can call a tool
//
// Each session has an MCP server of its own on a loopback port, which wants a
// random token and ends with the session. Only that session's CLI is given the
// token, and never on a command line. Its sub-agents share it.
//
// That keeps out other sessions' tool calls, other users and web pages. It does
// not keep out a program of the same user that goes looking: the token is in the
// CLI's memory, and on some hosts in a file that only the user can read. An agent
// that can read such files and reach loopback, as one with full access can, could
// call another session's tools in its name. Run agents that must not trust each
// other as different users.
package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// maxName leaves room for a CLI's prefix in the 64 bytes that the models allow.
const maxName = 48

// A Tool is a func that a model can call. One may serve many sessions.
type Tool struct {
	name        string
	description string
	schema      json.RawMessage
	run         func(ctx context.Context, arguments json.RawMessage) (string, error)
	// err says why it cannot be offered.
	err error
}

// New makes a tool of fn. The name is a letter and then letters, digits and _, 48
// in all at most. The description tells the model when to use it.
//
// In is a struct, or struct{} for no input. Its fields are named as in JSON, are
// described by a jsonschema tag, and are required unless omitempty or omitzero.
// The rules are those of package answer, so a field may be an [answer.Enum] and
// In an [answer.Checker]. Arguments that break them go back to the model with the
// reason, and fn does not run. A bad name or input type is an error from Open and
// from [hermit.Check].
//
// The model gets a string as it is, and any other Out as JSON. It gets the text
// of an error or a panic as a failed call, and the turn goes on. Keep a result
// short: Codex cuts one at about 40 kB, and Claude Code moves a long one to a file.
//
// Calls may overlap. The context of each has the values of the one given to Turn,
// and ends when the turn does, for whatever reason, or the CLI hangs up. A turn
// that the agent began by itself has no values. Nor has a call that a background
// sub-agent makes between turns, which lasts until a turn is stopped or fails, or
// the session is closed. Close waits up to five seconds for fn to return.
func New[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) Tool {
	t := Tool{name: name, description: description}
	t.schema, t.err = inputSchema[In]()
	if fn == nil {
		t.err = errors.New("its func is nil")
	}
	t.run = func(ctx context.Context, arguments json.RawMessage) (string, error) {
		in, err := parseInput[In](arguments)
		if err != nil {
			return "", fmt.Errorf("%s was not run, because of its arguments: %w", name, err)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return "", err
		}
		return render(out)
	}
	return t
}

func render[Out any](out Out) (string, error) {
	if text, ok := any(out).(string); ok {
		return text, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&out); err != nil {
		return "", fmt.Errorf("the tool ran, but its result cannot be sent: %w", err)
	}
	if text.String() == "null\n" && reflect.TypeFor[Out]().Kind() == reflect.Slice {
		return "[]", nil
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// An outcome is what the model is told of a call.
type outcome struct {
	text   string
	failed bool
}

// call reports exactly one outcome, however the func ends. It needs a goroutine
// of its own, since the func may end that.
func (t Tool) call(ctx context.Context, arguments json.RawMessage, report chan<- outcome) {
	result := outcome{t.name + " ended without a result", true}
	defer func() {
		if cause := recover(); cause != nil {
			result.text = fmt.Sprintf("%s panicked: %v", t.name, cause)
		}
		report <- result
	}()
	text, err := t.run(ctx, arguments)
	if err != nil {
		text = err.Error()
	}
	result = outcome{text, err != nil}
}

func checkTools(tools []Tool) error {
	named := map[string]bool{}
	for _, t := range tools {
		switch {
		case t.run == nil:
			return errors.New("a tool was not made by tool.New")
		case !isName(t.name):
			return fmt.Errorf("the tool %q: its name takes a letter and then letters, digits and _, at most %d in all", t.name, maxName)
		case t.err != nil:
			return fmt.Errorf("the tool %q: %w", t.name, t.err)
		case named[t.name]:
			return fmt.Errorf("two tools have the same name, %q", t.name)
		}
		named[t.name] = true
	}
	return nil
}

// isName takes only the names that no CLI rewrites.
func isName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && len(name) <= maxName && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789_") == ""
}
