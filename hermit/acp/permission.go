package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// inputPatience is how long a request waits for the input of its call.
const inputPatience = 2 * time.Second

// answer handles the program's requests. We offer it no files and no terminal.
func (c *conn) answer(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	kind := c.decide(ctx, request.ToolCall)
	// An option that lasts is never picked: the program would store it in the user's settings.
	i := slices.IndexFunc(request.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind })
	if i < 0 {
		return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(request.Options[i].OptionId)}, nil
}

// decide returns the kind of option to pick, or none if the turn is ending.
func (c *conn) decide(rpc context.Context, request sdk.ToolCallUpdate) sdk.PermissionOptionKind {
	t := c.turn.Load()
	if t == nil {
		return ""
	}
	var asked *call
	var awaitInput bool
	t.unlessOver(func() {
		t.helpers.Add(1)
		asked = t.calls[request.ToolCallId]
		if asked == nil {
			asked = t.call(request)
		}
		awaitInput = asked.inputFollows
	})
	if asked == nil {
		return ""
	}
	defer t.helpers.Done()
	ctx, cancel := context.WithCancel(context.Background()) // the SDK's own cause would mean nothing to a person
	defer cancel()
	defer context.AfterFunc(rpc, cancel)()
	defer context.AfterFunc(t.ctx, cancel)()
	if awaitInput {
		select {
		case <-asked.begun:
		case <-ctx.Done():
		case <-time.After(inputPatience):
		}
	}

	// The request describes the permission, which may be narrower than the call.
	var shown call
	t.unlessOver(func() {
		shown = *asked
		shown.apply(request)
		if string(asked.object()) != "{}" && !asked.inputFollows {
			shown.input = asked.input
		}
		c.dialect.identify(&shown)
		t.announce(&shown)
	})
	if t.ctx.Err() != nil {
		return ""
	}
	allowed, words := c.allows(ctx, &shown)
	switch {
	case t.ctx.Err() != nil:
		return ""
	case allowed:
		return sdk.PermissionOptionKindAllowOnce
	}
	t.unlessOver(func() {
		t.refused = shown.tool()
		if words != "" {
			t.objections = append(t.objections, "[The user refused your use of "+shown.tool()+", and said]\n"+words)
		}
	})
	return sdk.PermissionOptionKindRejectOnce
}

// allows also returns the words with which a person answered, if any.
func (c *conn) allows(ctx context.Context, asked *call) (allowed bool, words string) {
	plan := c.launch.plan
	trusted := slices.ContainsFunc(c.servers.List(), func(s hermit.MCPServer) bool { return s.Trusted && s.Name == asked.server })
	if plan.Role == hermit.FullAccess || trusted {
		return true, ""
	}
	if plan.Ask == nil {
		return false, ""
	}
	choice, err := plan.Ask(ctx, asked.question(plan.Dir))
	if err != nil {
		return false, ""
	}
	return slices.Equal(choice.Options, []int{0}), choice.Text
}

// question shows all that a call would do in the working directory dir.
func (c *call) question(dir string) hermit.Question {
	q := hermit.Question{Permission: true, Options: []hermit.Option{{Label: "Allow"}, {Label: "Deny"}}, Tool: c.tool(), Input: c.object()}
	var shell struct{ Command, Cwd, Workdir string }
	_ = json.Unmarshal(q.Input, &shell) // any other input is shown as it is
	title := c.tool()
	detail, paths := c.diff()
	switch {
	case len(paths) > 0:
		q.Syntax = "diff"
		if len(paths) == 1 {
			q.Scope = realPath(paths[0])
		}
	case c.kind == sdk.ToolKindExecute && shell.Command != "":
		q.Syntax = "sh"
		detail = shell.Command
		if where := cmp.Or(shell.Workdir, shell.Cwd, dir); where != dir {
			title += " (in " + strconv.Quote(where) + ")"
		} else {
			q.Scope = shell.Command
		}
	case string(q.Input) != "{}":
		detail = fields(q.Input)
		q.Scope = string(q.Input)
	default: // the input may be unknown, so no grant can be limited to it
		detail = strings.TrimSpace(c.title + "\n" + c.words())
	}
	q.Text = strings.TrimSpace("Allow " + title + "?\n\n" + detail)
	return q
}

// fields lists the members of a JSON object, with strings out of their quotes.
func fields(object json.RawMessage) string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // it is an object
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text := string(members[name])
		_ = json.Unmarshal(members[name], &text)
		lines = append(lines, name+": "+text)
	}
	return strings.Join(lines, "\n")
}

// realPath follows links, so that a grant does not go wherever one is later made
// to point. For a file that does not exist yet it is empty, and offers no grant.
func realPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return resolved
}
