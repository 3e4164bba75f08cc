package coord

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestTheAlarmJudgesTheWholeCommand(t *testing.T) {
	for name, call := range map[string]hermit.Event{
		"second line": {Tool: "Bash", Text: "cd src git push", Input: json.RawMessage(`{"command":"cd src\ngit push"}`)},
		"cut short":   {Tool: "shell", Text: "bash -c 'make…", Input: json.RawMessage(`{"command":"bash -c 'make && git push'"}`)},
		"no input":    {Tool: "shell", Text: "git push"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, good("a"))
			call.Kind = hermit.EventTool
			r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
				c.Emit(call)
				return c.Play(ctx)
			}
			r.tripped(r.start(Held), Authority, "git push")
		})
	}
}

func TestAReportBeforeAToolCountsAndNarrationAsksNothing(t *testing.T) {
	task := good("a")
	task.Goal = hermittest.Script(
		hermittest.Step{Text: "Where does this go?", Shell: "echo a >a"},
		hermittest.Step{Text: `{"status":"blocked","needs":"the staging key","questions":["Which region?"]}`, Shell: "true"},
		hermittest.Step{Text: "Noted."},
	)
	r := newRig(t, task)
	run := r.start(Held)
	r.tripped(run, Authority, "the staging key")
	r.Equal(run.Questions, []string{"a: Which region?"})
	r.True(slices.ContainsFunc(run.Journal, func(e Entry) bool { return strings.Contains(e.Text, "Where does this go?") }))
	r.True(r.calls(hermit.Impl)[0].Prompt.Await)
}

func TestAnAnswerKeepsTheWordsBeforeATool(t *testing.T) {
	r := newRig(t)
	r.job.Request = hermittest.Script(hermittest.Step{Text: "It is in src/one.", Shell: "true"}, hermittest.Step{Text: "That is all."})
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if strings.Contains(c.Prompt.Text, `"floor"`) {
			return hermit.Result{Text: `{"writers":0}`}, nil
		}
		return c.Play(ctx)
	}
	r.Equal(r.start(Answered).Answer, "It is in src/one.\n\nThat is all.")
}

func TestAReportInProseIsAskedForAgain(t *testing.T) {
	const blocked = `{"status":"blocked","needs":"a key"}`
	r := newRig(t, writes("a", "echo a >a", "Which region?\nSo: "+blocked))
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if len(r.host.Calls()) == 1 {
			return c.Play(ctx)
		}
		return hermit.Result{Text: blocked, Usage: hermit.Usage{Output: 1}}, nil
	}
	run := r.holds(Authority, "a key")
	r.Equal(run.Questions, []string{"a: Which region?"})
	r.Equal(run.Usage.Output, int64(21))
	r.Equal(r.host.Calls()[1].Session, r.host.Calls()[0].Session)
}

func TestFactsInProseAreCorrectedInTheSameSession(t *testing.T) {
	r := newRig(t)
	r.models(func(kind string, c hermittest.Call) string {
		switch {
		case kind == "answer":
			return "It prints one."
		case len(r.host.Calls()) == 1:
			return `Either {"writers":0} or {"writers":2,"floor":"two parts"}.`
		}
		r.Equal(c.Session, r.host.Calls()[0].Session)
		return `{"writers":0}`
	})
	r.Equal(r.start(Answered).Answer, "It prints one.")
}
