package codex_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// javaScript is a step that calls a tool as the default model does.
func javaScript(format string, args ...any) step {
	input, _ := json.Marshal("text(await tools." + fmt.Sprintf(format, args...) + ")")
	return step{Tool: "exec", Input: input}
}

func escalate(command, dir string) step {
	return javaScript(`exec_command({cmd: %q, workdir: %q, sandbox_permissions: "require_escalated", justification: "to note it"})`, command, dir)
}

// answering gives the choices in turn, and notes the questions.
func answering(asked *[]hermit.Question, choices ...hermit.Choice) func(context.Context, hermit.Question) (hermit.Choice, error) {
	return func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
		*asked = append(*asked, q)
		if len(*asked) > len(choices) {
			return hermit.Choice{}, errors.New("no one answered")
		}
		return choices[len(*asked)-1], nil
	}
}

func option(i int) hermit.Choice { return hermit.Choice{Options: []int{i}} }

func TestACommandIsAllowedOnceForGoodOrNotAtAll(t *testing.T) {
	r := newServerRig(t)
	var asked []hermit.Question
	s := r.open(hermit.Spec{Grants: true, Ask: answering(&asked, option(0), option(1), option(2), hermit.Choice{Text: "not in my home"})})
	command := "echo 'x' >> log # " + strings.Repeat("long ", 2000) + "end"
	here := escalate(command, r.agent.Dir())
	r.play(s, here, here, here, here, escalate(command, r.home), escalate(command, r.home))

	r.Equal(len(asked), 5) // the grant covers the fourth call, and no other folder
	r.Equal(r.sh("cat hermits/asst/log"), "x\nx\nx")
	r.True(!exists(r.home, "log") && !exists(r.home, ".codex", "rules"))
	r.True(strings.Contains(r.lastRequest().Body, "not in my home") && strings.Contains(r.lastRequest().Body, "no one answered"))
	q := asked[0]
	r.Equal(q.Text, "Allow shell in "+r.agent.Dir()+" (to note it)?\n\n"+command)
	r.True(q.Permission && q.Tool == "shell" && q.Syntax == "sh" && json.Valid(q.Input) && strings.Contains(string(q.Input), "long end"))
	r.Equal(r.tasks(), 0)
}

func TestAnEditIsShownAsADiff(t *testing.T) {
	r := newServerRig(t)
	var asked []hermit.Question
	s := r.open(hermit.Spec{Grants: true, Ask: answering(&asked, option(0), option(2), option(1))})
	patch := func(body string) step {
		return javaScript("apply_patch(%q)", "*** Begin Patch\n"+body+"\n*** End Patch\n")
	}
	r.play(s, patch("*** Add File: n\n+one"), patch("*** Update File: n\n@@\n-one\n+two"), patch("*** Update File: n\n@@\n-two\n+three"), patch("*** Delete File: n"))
	r.Equal(r.sh("cat hermits/asst/n"), "three")
	r.Equal(len(asked), 3)
	path := filepath.Join(r.agent.Dir(), "n")
	r.Equal(asked[0].Text, "Allow apply_patch?\n\n--- /dev/null\n+++ "+path+"\n+one")
	r.True(strings.HasSuffix(asked[1].Text, "\n-one\n+two") && strings.HasSuffix(asked[2].Text, "/dev/null\n-three"))
	var input struct{ Changes []struct{ Path string } }
	r.NoErr(json.Unmarshal(asked[1].Input, &input))
	r.True(input.Changes[0].Path == path && asked[1].Syntax == "diff")
}

func TestAnMCPToolIsAskedFor(t *testing.T) {
	r := newServerRig(t)
	server, err := filepath.Abs("testdata/mcp.js")
	r.NoErr(err)
	config := filepath.Join(r.home, ".codex", "config.toml")
	text := fmt.Sprintf("%s\n[mcp_servers.kit]\ncommand=%q\nargs=[%q]\nrequired=true\n", r.sh("cat "+config), hermittest.Program(t, "node"), server)
	r.NoErr(os.WriteFile(config, []byte(text), 0o600))
	var asked []hermit.Question
	ping := javaScript("mcp__kit__ping({to: 'crab'})")
	r.play(r.open(hermit.Spec{Ask: answering(&asked, option(1), option(0))}), ping, ping)
	r.True(asked[0].Tool == "kit.ping" && string(asked[0].Input) == `{"to":"crab"}` && strings.Contains(asked[0].Scope, "crab"))
	results := r.seen(hermit.EventToolResult)
	r.True(results[0].Failed && !results[1].Failed && results[1].Text == "pong")
}

func TestAnApprovalWidensNoOtherRole(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Reviewer, hermit.Controller, hermit.Impl} {
		t.Run(string(role), func(t *testing.T) {
			r := newServerRig(t)
			var asked []hermit.Question
			result := r.once(hermit.Spec{Role: role, Ask: answering(&asked, option(0))}, escalate("touch made", r.home))
			r.True(len(asked) == 0 && !exists(r.home, "made"))
			r.Equal(result.Warnings, nil)
		})
	}
}

func TestAQuestionGetsItsAnswer(t *testing.T) {
	r := newServerRig(t)
	var asked []hermit.Question
	s := r.open(hermit.Spec{Role: hermit.FullAccess, Ask: answering(&asked, option(1), hermit.Choice{Text: "mauve"})})
	const options = `"options":[{"label":"Red","description":"warm"},{"label":"Blue","description":"cold"}]`
	ask := step{Text: "First a question.", Tool: "request_user_input", Input: []byte(`{"questions":[` +
		`{"id":"a","header":"Door","question":"The door?",` + options + `},{"id":"b","header":"Roof","question":"The roof?",` + options + `}]}`)}
	r.Equal(r.play(s, ask).Warnings, nil)
	r.True(asked[0].Text == "The door?" && !asked[0].Permission && asked[0].Options[1] == hermit.Option{Label: "Blue", Description: "cold"})
	got := r.lastRequest().ToolResults[0]
	r.True(strings.Contains(got, `"a":{"answers":["Blue"]}`) && strings.Contains(got, `"b":{"answers":["mauve"]}`))
	r.Equal(r.texts(hermit.EventText), []string{"First a question."})
}

func TestAnInterruptWithdrawsAQuestionAndASteerBehindIt(t *testing.T) {
	r := newServerRig(t)
	r.wrap(`tee "$HOME/sent" | $CODEX "$@"; exit`)
	open, withdrawn := make(chan struct{}), make(chan struct{})
	s := r.open(hermit.Spec{Model: directModel, Ask: func(ctx context.Context, _ hermit.Question) (hermit.Choice, error) {
		close(open)
		<-ctx.Done()
		close(withdrawn)
		return option(0), nil
	}})
	wait := r.begin(s, step{Tool: "exec_command", Input: []byte(`{"cmd":"touch made","sandbox_permissions":"require_escalated","justification":"x"}`)})
	<-open
	steered := make(chan error)
	go func() { steered <- r.steer(s, "never heard") }()
	r.eventually("the steer is sent", func() bool { return strings.Contains(r.sh("cat sent"), "never heard") })
	r.interrupt(s, wait)
	<-withdrawn
	r.True(errors.Is(<-steered, hermit.ErrTurnEnded))
	r.True(!strings.Contains(r.play(s, step{Recall: true}).Text, "never heard"))
	r.True(!exists(r.agent.Dir(), "made") && r.tasks() == 0)
}
