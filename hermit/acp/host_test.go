package acp_test

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

func TestAnyAgentGetsThePersonaAndTools(t *testing.T) {
	is := is.New(t)
	h, model := standIn(t)
	s := open(t, tool.Offer(h, adder()), hermit.Spec{Agent: resident(t), Role: hermit.FullAccess})
	s.run(hermittest.Step{Text: "Hello."})
	r := s.run(addition())
	is.Equal(len(r.Warnings), 0)
	is.Equal(len(s.questions), 0)
	is.True(strings.Contains(last(model).ToolResults[0], "4321"))
	is.Equal(strings.Count(last(model).Body, "lighthouses"), 1)
}

func TestAProgramThatDiedIsStartedAgain(t *testing.T) {
	is := is.New(t)
	h, _ := standIn(t)
	s := open(t, h, hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess})
	id := s.run(hermittest.Step{Text: "Hello."}).Session
	_, err := s.try(hermittest.Step{Shell: "kill -9 $PPID"})
	is.True(err != nil && strings.Contains(err.Error(), "killed"))
	is.Equal(s.run(hermittest.Step{Text: "Back."}).Session, id)
}

func TestAMissingProgramIsAHold(t *testing.T) {
	is := is.New(t)
	for _, program := range []string{"no-such-gemini", filepath.Join(t.TempDir(), "gemini")} {
		h := acp.Gemini()
		_, h.Env = hermittest.Scratch(t)
		h.Command[0] = program
		_, err := open(t, h, hermit.Spec{Dir: t.TempDir()}).try()
		hold, ok := errors.AsType[*hermit.HoldError](err)
		is.True(ok && strings.Contains(hold.Reason, "npm install"))
	}
}

// recorded returns a host whose program answers the first requests with those
// shell commands, in which reply, fail and update print a message.
func recorded(t *testing.T, answers ...string) *acp.Host {
	script := `reply() { printf '{"jsonrpc":"2.0","id":%d,"result":%s}\n' $n "$1"; }
fail() { printf '{"jsonrpc":"2.0","id":%d,"error":%s}\n' $n "$1"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":%s}}\n' "$1"; }
echo 'Loaded cached credentials.'
read line; n=1; reply '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}'
`
	for _, answer := range answers {
		script += "read line; n=$((n+1)); " + answer + "\n"
	}
	_, env := hermittest.Scratch(t)
	return &acp.Host{Command: []string{hermittest.Program(t, "sh"), "-c", script + "read line"}, Env: env, Timeout: patience}
}

func TestALongHistoryAndASlowReader(t *testing.T) {
	is := is.New(t)
	const flood = `for i in $(seq 5000); do update '{"sessionUpdate":"tool_call","toolCallId":"'$i'","title":"ls","status":"completed"}'; done; `
	h := recorded(t, flood+"reply {}", flood+`reply '{"stopReason":"end_turn"}'`)
	stall := sync.OnceFunc(func() { time.Sleep(500 * time.Millisecond) }) // a correct host passes however long this is
	s := open(t, h, hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess, Resume: "s", OnEvent: func(hermit.Event) { stall() }})
	s.run()
	is.Equal(len(s.seen(hermit.EventTool)), 5000)
}

func TestOnlyAMissingConversationIsLost(t *testing.T) {
	is := is.New(t)
	h := recorded(t, `fail '{"code":-32603,"message":"Internal error","data":{"details":"the disk is full"}}'`)
	_, err := open(t, h, hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess, Resume: "s"}).try()
	is.True(!errors.Is(err, hermit.ErrSessionLost) && strings.Contains(err.Error(), "the disk is full"))
}

func TestCostIsThatOfEachTurn(t *testing.T) {
	is := is.New(t)
	turn := func(total string) string {
		return `update '{"sessionUpdate":"usage_update","used":7,"size":9,"cost":{"amount":` + total + `,"currency":"USD"}}'; reply '{"stopReason":"end_turn"}'`
	}
	s := open(t, recorded(t, `reply '{"sessionId":"s"}'`, turn("0.5"), turn("0.75")), hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess})
	is.Equal(s.run().Usage.Cost, 0.5)
	is.Equal(s.run().Usage.Cost, 0.25)
}

func TestAReplyThatStartsAgainIsWithdrawn(t *testing.T) {
	is := is.New(t)
	chunk := func(kind, text, meta string) string {
		return `update '{"sessionUpdate":"agent_` + kind + `_chunk","content":{"type":"text","text":"` + text + `"},"_meta":{` + meta + `}}'; `
	}
	turn := chunk("message", "It is fi", "") + chunk("thought", "Retrying", `"retry":true`) + chunk("message", "It is four.", `"retry":true,"reset":true`)
	h := recorded(t, `reply '{"sessionId":"s"}'`, turn+`reply '{"stopReason":"end_turn"}'`)
	s := open(t, h, hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess, Stream: true})
	is.Equal(s.run().Text, "It is four.")
	is.Equal(len(s.seen(hermit.EventRetract)), 1)
}

func TestFailuresAreToldByTheirWords(t *testing.T) {
	for words, want := range map[string]error{
		"The model gemini-9 is not found.":                hermit.ErrUnknownModel,
		"exception TypeError: fetch failed":               hermit.ErrUnreachable,
		"The model is overloaded.":                        hermit.ErrOverloaded,
		"API key not valid. Please pass a valid API key.": hermit.ErrSignedOut,
	} {
		h := recorded(t, `reply '{"sessionId":"s"}'`, `fail '{"code":500,"message":"`+words+`"}'`)
		if _, err := open(t, h, hermit.Spec{Dir: t.TempDir(), Role: hermit.FullAccess}).try(); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", words, err, want)
		}
	}
}
