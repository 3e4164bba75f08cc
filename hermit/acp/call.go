package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit/session"
)

// A call is all that the program has said of one tool call.
type call struct {
	id, name, title string
	// server is the MCP server that has the tool, where the program says.
	server  string
	kind    sdk.ToolKind
	status  sdk.ToolCallStatus
	input   json.RawMessage
	result  json.RawMessage
	content []sdk.ToolCallContent
	meta    sdk.Meta
	// inputFollows says that an update is still to bring the input.
	inputFollows bool
	// begun is closed, and ended set, with the call's two events.
	begun chan struct{}
	ended bool
}

func startOf(u *sdk.SessionUpdateToolCall) sdk.ToolCallUpdate {
	return sdk.ToolCallUpdate{
		Meta: sdk.PatchSet(u.Meta), ToolCallId: u.ToolCallId, Name: sdk.PatchFromPtr(u.Name), Title: sdk.PatchSet(u.Title),
		Kind: sdk.PatchSet(u.Kind), Status: sdk.PatchSet(u.Status), Content: sdk.PatchSet(u.Content),
		RawInput: sdk.PatchSet(u.RawInput), RawOutput: sdk.PatchSet(u.RawOutput),
	}
}

func changeOf(u *sdk.SessionToolCallUpdate) sdk.ToolCallUpdate {
	return sdk.ToolCallUpdate{
		Meta: u.Meta, ToolCallId: u.ToolCallId, Name: u.Name, Title: u.Title,
		Kind: u.Kind, Status: u.Status, Content: u.Content, RawInput: u.RawInput, RawOutput: u.RawOutput,
	}
}

func (c *call) apply(u sdk.ToolCallUpdate) {
	patch(&c.name, u.Name)
	patch(&c.title, u.Title)
	patch(&c.kind, u.Kind)
	patch(&c.status, u.Status)
	patch(&c.input, u.RawInput)
	patch(&c.result, u.RawOutput)
	patch(&c.content, u.Content)
	patch(&c.meta, u.Meta)
}

func patch[T any](field *T, p sdk.Patch[T]) {
	if v, set := p.Value(); set {
		*field = v
	}
}

func (c *call) announced() bool {
	select {
	case <-c.begun:
		return true
	default:
		return false
	}
}

func (c *call) tool() string { return cmp.Or(c.name, string(c.kind), "tool") }

// object returns the input as a JSON object.
func (c *call) object() json.RawMessage {
	var compact bytes.Buffer
	switch {
	case json.Compact(&compact, c.input) != nil:
		return json.RawMessage("{}")
	case compact.Bytes()[0] != '{':
		return json.RawMessage(`{"input":` + compact.String() + "}")
	}
	return compact.Bytes()
}

// line says in short what the call does.
func (c *call) line() string {
	const limit = 200
	if c.title == c.tool() { // whoever shows the line shows the name too
		return ""
	}
	line := []rune(strings.Join(strings.Fields(c.title), " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

// words returns the text in the call's content.
func (c *call) words() string {
	var parts []string
	for _, part := range c.content {
		if part.Content != nil && part.Content.Content.Text != nil {
			parts = append(parts, part.Content.Content.Text.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// diff returns the edits in the call's content, and the files that they change.
func (c *call) diff() (diff string, paths []string) {
	var parts []string
	for _, part := range c.content {
		if d := part.Diff; d != nil {
			from := d.Path
			if d.OldText == nil {
				from = "/dev/null"
			}
			parts = append(parts, session.Diff(from, d.Path, value(d.OldText), d.NewText))
			paths = append(paths, d.Path)
		}
	}
	return strings.Join(parts, "\n"), paths
}

func (c *call) output() string {
	if words := c.words(); words != "" {
		return words
	}
	diff, _ := c.diff()
	return cmp.Or(diff, string(c.result))
}
