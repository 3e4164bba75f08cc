package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A rig is a scratch home with a project, in which hooks are fired.
type rig struct {
	t         testing.TB
	home, dir string
	env       []string
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t}
	r.home, r.env = hermittest.Scratch(t)
	r.dir = filepath.Join(r.home, "my.app")
	is.New(t).NoErr(os.Mkdir(r.dir, 0o755))
	r.env = append(r.env, "CLAUDE_PROJECT_DIR="+r.dir, "GIT_CONFIG_NOSYSTEM=1")
	return r
}

// with returns the rig with more in its environment.
func (r *rig) with(env ...string) *rig {
	other := *r
	other.env = slices.Concat(r.env, env)
	return &other
}

// fire gives a payload to the hook NAME or NAME=ARGUMENT, which must not fail.
func (r *rig) fire(spec string, in Input) Output {
	r.t.Helper()
	name, arg, _ := strings.Cut(spec, "=")
	h, err := Named(name, arg)
	is.New(r.t).NoErr(err)
	if in.Session == "" {
		in.Session = "s1"
	}
	if in.Cwd == "" {
		in.Cwd = r.dir
	}
	h.Env = r.env
	out, err := h.answer(context.Background(), bytes.NewReader(encode(in)), &Input{})
	if err != nil {
		r.t.Errorf("%s: %v", spec, err)
	}
	return out
}

func (r *rig) write(name, content string) string {
	r.t.Helper()
	path := filepath.Join(r.dir, name)
	is.New(r.t).NoErr(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func (r *rig) sh(script string) string {
	r.t.Helper()
	cmd := exec.Command(hermittest.Program(r.t, "sh"), "-ec", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) gitInit() {
	hermittest.Program(r.t, "git")
	r.sh("git init -qb main; git config user.name t; git config user.email t@example.com; git add -A; git commit -qm first --allow-empty")
}

func call(tool string, args Args) Input {
	return Input{Event: PreToolUse, Tool: tool, ToolInput: encode(args), ToolUseID: "t1"}
}

func captured(t testing.TB, name string) [][]byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	is.New(t).NoErr(err)
	return slices.Collect(bytes.Lines(data))
}

func TestOutputTakesTheEventsShape(t *testing.T) {
	for _, c := range []struct {
		event Event
		out   Output
		want  string
	}{
		{PreToolUse, Output{}, ``},
		{Stop, Output{Allow: true}, ``},
		{PreToolUse, Output{Block: "a<b", Allow: true, ToolInput: []byte(`{}`)},
			`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"a<b"}}`},
		{PreToolUse, Output{ToolInput: []byte(`{"a":1}`)}, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"a":1}}}`},
		{PermissionRequest, Output{Allow: true}, `{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}`},
		{PermissionRequest, Output{Block: "no"}, `{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"deny","message":"no"}}}`},
		{PermissionRequest, Output{Terminal: "\a", Warning: "w"}, `{"systemMessage":"w","terminalSequence":"\u0007"}`},
		{Stop, Output{Block: "more"}, `{"decision":"block","reason":"more"}`},
		{PostToolUse, Output{Context: "c"}, `{"hookSpecificOutput":{"hookEventName":"PostToolUse","additionalContext":"c"}}`},
	} {
		var got strings.Builder
		is.New(t).NoErr(c.out.write(&got, c.event))
		is.New(t).Equal(strings.TrimSpace(got.String()), c.want)
	}
}

func TestFailureIsOpenUnlessAskedOtherwise(t *testing.T) {
	block := func(context.Context, *Input) (Output, error) { return Output{Block: "x"}, nil }
	for name, c := range map[string]struct {
		payload string
		handle  func(context.Context, *Input) (Output, error)
	}{
		"empty":      {"", block},
		"torn":       {`{"tool_name":`, block},
		"wrong type": {`{"tool_name":7}`, block},
		"too large":  {`{}` + strings.Repeat(" ", maxPayload), block},
		"error":      {`{}`, func(context.Context, *Input) (Output, error) { return Output{Allow: true}, io.EOF }},
		"panic":      {`{}`, func(context.Context, *Input) (Output, error) { panic("oops") }},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			var out strings.Builder
			is.True(Hook{Handle: c.handle}.Run(t.Context(), strings.NewReader(c.payload), &out) != nil)
			is.Equal(out.String(), "")
			is.True(Hook{Handle: c.handle, FailClosed: true}.Run(t.Context(), strings.NewReader(c.payload), &out) != nil)
			is.True(strings.Contains(out.String(), `"hookEventName":"PreToolUse","permissionDecision":"deny"`))
		})
	}
}

func TestNamed(t *testing.T) {
	is := is.New(t)
	for _, name := range claude.HookNames() {
		_, err := Named(name, "")
		is.Equal(err != nil, name == "role-guard") // only it needs an argument
		h, err := Named(name, "bogus")
		is.True(err != nil)
		var out strings.Builder
		is.True(h.Run(t.Context(), bytes.NewReader(encode(call("Bash", Args{Command: "ls"}))), &out) != nil)
		is.Equal(strings.Contains(out.String(), "deny"), name == "role-guard") // only it fails closed
	}
}

func TestBlockAsk(t *testing.T) {
	is, r := is.New(t), newRig(t)
	why := r.fire("block-ask", call("AskUserQuestion", Args{})).Block
	is.True(strings.Contains(why, "numbered lines") && strings.Contains(why, "mcp__plugin_telegram_telegram__reply"))
	is.Equal(r.fire("block-ask", call("Read", Args{})), Output{})
}

// FuzzPayload checks that no payload makes a hook panic, or print anything but one JSON object.
func FuzzPayload(f *testing.F) {
	for _, line := range slices.Concat(captured(f, "hooks-headless.jsonl"), captured(f, "hooks-api-error.jsonl")) {
		f.Add(line)
	}
	f.Add([]byte(`{"tool_name":"` + replyTool + `","tool_input":{"text":"**a** [b](c)"}}`))
	f.Add([]byte(`{"tool_name":"Write","tool_input":{"file_path":"/.claude/projects/-x/a.js","content":"// a"}}`))
	f.Add([]byte(`null`))
	r := newRig(f).with("PATH=")
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, name := range claude.HookNames() {
			h, _ := Named(name, map[string]string{"role-guard": "reviewer"}[name])
			handle := h.Handle
			h.Env, h.Handle = r.env, func(ctx context.Context, in *Input) (Output, error) {
				in.Cwd, in.Transcript, in.LastMessage = r.dir, "", "" // stay in the scratch home, and do not wait
				return handle(ctx, in)
			}
			var out bytes.Buffer
			err := h.Run(t.Context(), bytes.NewReader(payload), &out)
			switch {
			case err != nil && strings.HasPrefix(err.Error(), "panic"):
				t.Fatalf("%s: %v", name, err)
			case err != nil && (out.Len() > 0) != h.FailClosed, out.Len() > 0 && !json.Valid(out.Bytes()):
				t.Fatalf("%s printed %q with error %v", name, &out, err)
			}
		}
	})
}

func encode[T any](v T) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
