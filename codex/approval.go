package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// An approval is the app server's request to let one call out of the sandbox.
type approval struct {
	ThreadID, Reason string
	params           json.RawMessage

	// Of a command.
	Kind, Command, Cwd, EnvironmentID             string
	AdditionalPermissions, NetworkApprovalContext json.RawMessage

	// Of an MCP server's tool.
	ServerName string
	Meta       struct {
		Kind      string          `json:"codex_approval_kind"`
		Tool      string          `json:"tool_name"`
		Arguments json.RawMessage `json:"tool_params"`
	} `json:"_meta"`
}

// question has the parts that all approvals share. what is shown whole.
func (r approval) question(tool, where, what string) hermit.Question {
	if reason := strings.Join(strings.Fields(r.Reason), " "); reason != "" {
		where += " (" + reason + ")"
	}
	return hermit.Question{
		Text:       fmt.Sprintf("Allow %s%s?\n\n%s", tool, where, what),
		Options:    []hermit.Option{{Label: "Allow"}, {Label: "Deny"}},
		Permission: true,
		Tool:       tool,
		Input:      r.params,
	}
}

func (r approval) commandQuestion() hermit.Question {
	where := " in " + strings.Join(strings.Fields(r.Cwd), " ")
	rights := slices.DeleteFunc([]json.RawMessage{r.AdditionalPermissions, r.NetworkApprovalContext}, isNull)
	for _, right := range rights {
		where += " with " + string(toJSON(right))
	}
	q := r.question(shellTool, where, unwrap(r.Command))
	q.Syntax = "sh"
	// The same input to a running command need not do the same twice.
	if r.Command != "" && cmp.Or(r.Kind, "command") == "command" {
		q.Scope = fmt.Sprintf("%s\nin %q on %q with %s", r.Command, r.Cwd, r.EnvironmentID, toJSON(rights))
	}
	return q
}

func (r approval) patchQuestion(patch []change) hermit.Question {
	var diff strings.Builder
	var files []string
	for _, c := range patch {
		text, file := c.describe()
		diff.WriteString(text)
		files = append(files, file)
	}
	slices.Sort(files)
	q := r.question(patchTool, "", strings.TrimSuffix(diff.String(), "\n"))
	q.Syntax = "diff"
	q.Scope = strings.Join(files, "\n")
	// The request has only the id of the edit, so the edit is added to it.
	q.Input = fmt.Appendf(nil, `{"changes":%s,%s`, toJSON(patch), bytes.TrimSpace(r.params)[1:])
	return q
}

// describe returns a change as a diff, and what a grant for it would cover:
// writing a file is not deleting or moving it.
func (c change) describe() (diff, scope string) {
	var kind struct {
		Type   string
		MoveTo string `json:"move_path"`
	}
	_ = json.Unmarshal(c.Kind, &kind)
	marked := func(mark string) string {
		var text strings.Builder
		for line := range strings.Lines(c.Diff) {
			text.WriteString(mark + strings.TrimSuffix(line, "\n") + "\n")
		}
		return text.String()
	}
	switch {
	case kind.Type == "add":
		return fmt.Sprintf("--- /dev/null\n+++ %s\n%s", c.Path, marked("+")), fmt.Sprintf("write %q", c.Path)
	case kind.Type == "delete":
		return fmt.Sprintf("--- %s\n+++ /dev/null\n%s", c.Path, marked("-")), fmt.Sprintf("delete %q", c.Path)
	case kind.MoveTo != "":
		return fmt.Sprintf("--- %s\n+++ %s\n%s", c.Path, kind.MoveTo, marked("")), fmt.Sprintf("move %q to %q", c.Path, kind.MoveTo)
	}
	return fmt.Sprintf("--- %s\n+++ %[1]s\n%s", c.Path, marked("")), fmt.Sprintf("write %q", c.Path)
}

func (r approval) toolQuestion() hermit.Question {
	arguments := r.Meta.Arguments
	if isNull(arguments) {
		arguments = json.RawMessage("{}")
	}
	var shown bytes.Buffer
	_ = json.Indent(&shown, arguments, "", "  ")
	q := r.question(r.ServerName+"."+r.Meta.Tool, "", shown.String())
	q.Input = arguments
	if r.Meta.Tool != "" {
		q.Scope = string(arguments)
	}
	return q
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }
