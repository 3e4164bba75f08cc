package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

// A cli is a real program on a scripted model.
type cli struct {
	host hermit.Host
	// call is the step in which its model calls a tool.
	call func(name, arguments string) hermittest.Step
	// told returns the tools' results in the model's last request.
	told func() []string
}

func callDirectly(name, arguments string) hermittest.Step {
	return hermittest.Step{Text: "Let me see.", Tool: "mcp__hermit__" + name, Input: json.RawMessage(arguments)}
}

func callInJavaScript(name, arguments string) hermittest.Step {
	code, _ := json.Marshal(fmt.Sprintf("text(await tools.mcp__hermit__%s(%s))", name, arguments))
	return hermittest.Step{Text: "Let me see.", Tool: "exec", Input: code}
}

func last[T any](all []T) T { return all[len(all)-1] }

func realClaude(t *testing.T) cli {
	model, _, env := claudetest.Start(t)
	return cli{&claude.Host{Env: env}, callDirectly, func() []string { return last(model.Requests()).ToolResults }}
}

func realCodex(protocol codex.Protocol) func(*testing.T) cli {
	return func(t *testing.T) cli {
		model, _, env := codextest.Start(t)
		return cli{&codex.Host{Env: env, Protocol: protocol}, callInJavaScript, func() []string { return last(model.Requests()).ToolResults }}
	}
}

func realACP(preset func() *acp.Host, start func(testing.TB) (*acptest.Server, string, []string)) func(*testing.T) cli {
	return func(t *testing.T) cli {
		model, _, env := start(t)
		host := preset()
		host.Env = env
		return cli{host, callDirectly, func() []string { return last(model.Requests()).ToolResults }}
	}
}

func onEachCLI(t *testing.T, test func(*testing.T, cli)) {
	for name, start := range map[string]func(*testing.T) cli{
		"claude": realClaude, "codex-exec": realCodex(codex.Exec), "codex-server": realCodex(codex.AppServer),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func script(steps ...hermittest.Step) hermit.Prompt {
	return hermit.Prompt{Text: hermittest.Script(steps...)}
}

// useTools has the model call tools well and badly, with no question asked.
func useTools(t *testing.T, c cli, role hermit.Role) {
	is := is.New(t)
	callers := make(chan tool.Caller, 2)
	put := tool.New("put", "Stores an order.", func(ctx context.Context, in order) (string, error) {
		callers <- tool.CallerOf(ctx)
		return fmt.Sprint("stored ", in.ID, in.Items, " for ", ctx.Value(requestID{})), nil
	})
	list := tool.New("list", "Lists.", func(context.Context, struct{}) ([]int, error) { return []int{41, 42}, nil })
	var turnID string
	s := open(t, tool.Offer(c.host, put, list, returning(func() (int, error) { panic("oh") })), hermit.Spec{
		Dir: t.TempDir(), Role: role,
		OnEvent: func(e hermit.Event) {
			if e.Kind == hermit.EventTurnStart {
				turnID = e.Turn
			}
		},
		Ask: func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
			t.Errorf("asked: %s", q.Text)
			return hermit.Choice{}, errors.New("no")
		},
	})
	result, err := s.Turn(context.WithValue(t.Context(), requestID{}, "ann"), script(
		c.call("put", `{"id":7,"items":["tea"]}`), c.call("put", `{"id":-7}`), c.call("get", `{}`), c.call("list", `{}`),
		hermittest.Step{Text: "done"}))
	is.NoErr(err)
	is.Equal(result.Text, "done")
	is.Equal(result.Warnings, nil)
	for i, want := range []string{"stored 7 [tea] for ann", "no order has a negative id", "get panicked: oh", "[41,42]"} {
		if got := c.told()[i]; !strings.Contains(got, want) {
			t.Fatalf("the model was told %q, not %q", got, want)
		}
	}
	is.Equal(len(callers), 1)
	is.Equal(<-callers, tool.Caller{Session: result.Session, Turn: turnID, Role: role})
}

func TestEveryRoleCallsTools(t *testing.T) {
	onEachCLI(t, func(t *testing.T, c cli) {
		for _, role := range []hermit.Role{hermit.Restricted, hermit.Reviewer, hermit.Controller, hermit.Impl, hermit.FullAccess} {
			t.Run(string(role), func(t *testing.T) { useTools(t, c, role) })
		}
	})
}

// These programs are slow to start, so they get one role: the narrowest that they take.
func TestACPAgentsCallTools(t *testing.T) {
	for name, start := range map[string]func(*testing.T) cli{
		"gemini": realACP(acp.Gemini, acptest.Gemini), "opencode": realACP(acp.Opencode, acptest.Opencode),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			useTools(t, start(t), hermit.Restricted)
		})
	}
}

// stopACall leaves a turn in mid-call, and then uses tools in the next and in a
// session that resumes it.
func stopACall(t *testing.T, c cli) {
	is := is.New(t)
	wait, running := waiter()
	host := tool.Offer(c.host, wait, whoami())
	spec := hermit.Spec{Dir: t.TempDir()}
	s := open(t, host, spec)
	ended := make(chan error, 1)
	go func() {
		_, err := s.Turn(t.Context(), script(c.call("wait", `{}`)))
		ended <- err
	}()
	during := receive(t, running)
	interrupter, _ := session.As[hermit.Interrupter](s)
	err := interrupter.Interrupt(t.Context())
	if !errors.Is(err, errors.ErrUnsupported) {
		is.NoErr(err)
		is.True(errors.Is(receive(t, ended), hermit.ErrInterrupted))
		receive(t, during.Done())
		turn(t, s, script(c.call("whoami", `{}`)))
		is.True(strings.Contains(c.told()[0], tool.CallerOf(during).Session))
	}
	is.NoErr(s.Close())
	receive(t, during.Done())

	spec.Resume = tool.CallerOf(during).Session
	turn(t, open(t, host, spec), script(c.call("whoami", `{}`)))
	is.True(spec.Resume != "" && strings.Contains(last(c.told()), spec.Resume))
}

func TestStoppingARealTurnEndsTheCall(t *testing.T) { onEachCLI(t, stopACall) }

func TestClaudeCallsAToolInATurnOfItsOwn(t *testing.T) {
	is := is.New(t)
	c := realClaude(t)
	callers := make(chan tool.Caller, 2)
	answered := make(chan struct{})
	note := tool.New("note", "Notes.", func(ctx context.Context, _ struct{}) (string, error) {
		callers <- tool.CallerOf(ctx)
		return "noted", nil
	})
	gate := tool.New("gate", "Waits for the answer.", func(ctx context.Context, _ struct{}) (string, error) {
		select {
		case <-answered:
		case <-ctx.Done():
		}
		return "open", nil
	})
	ownTurns := make(chan string, 2)
	s := open(t, tool.Offer(c.host, note, gate), hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess, OnEvent: func(e hermit.Event) {
		if e.Kind == hermit.EventTurnEnd && e.Unprompted {
			ownTurns <- e.Turn
		}
	}})
	report := hermittest.Step{Text: hermittest.Script(c.call("note", `{}`))}
	result := turn(t, s, script(claudetest.Subagent(c.call("gate", `{}`), c.call("note", `{}`), report)))
	close(answered)
	is.Equal(receive(t, callers), tool.Caller{Session: result.Session, Role: hermit.FullAccess}) // the sub-agent, between turns
	is.Equal(receive(t, callers).Turn, receive(t, ownTurns))
}
