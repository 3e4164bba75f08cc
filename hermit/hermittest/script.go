package hermittest

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Step is one reply of a scripted model. The first step of a script answers
// the prompt, and each later one the result of the tool call before it. A step
// that calls no tool ends the turn. Past the end of a script the reply is "ok".
type Step struct {
	// Text is what the model says: the answer, or a remark before a tool call.
	Text string `json:"text,omitempty"`
	// Recall adds to Text every prompt of the conversation so far, oldest
	// first and this one included, to show what the model was given.
	Recall bool `json:"recall,omitempty"`

	// Shell is a command for the CLI's shell tool, whatever that is called.
	Shell string `json:"shell,omitempty"`
	// Tool names any other tool as the CLI offers it to the model, and Input
	// holds its arguments as a JSON object.
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	// Pace is the time between two pieces of Text, which always comes in pieces.
	Pace time.Duration `json:"pace,omitempty"`
	// Silent makes a step with no Text and no tool say nothing at all.
	Silent bool `json:"silent,omitempty"`
	// Truncated ends the reply as if at the model's limit of output, and the next
	// step is the model going on. Only Claude Code asks for that.
	Truncated bool `json:"truncated,omitempty"`
	// Drop breaks the connection the first time that this step is played, so that
	// the CLI asks again.
	Drop Drop `json:"drop,omitempty"`

	// Hang never replies: the turn lasts until it is cancelled.
	Hang bool `json:"hang,omitempty"`
	// Status, if not 0, fails the request with that HTTP status and Text as the
	// message. 401 is a lost login, 403 a refused account, 429 a usage limit that
	// resets in an hour, 503 an overload, and 413 stands for the service's way to
	// say that the context is full.
	Status int `json:"status,omitempty"`

	// Usage is what the reply costs in tokens; Cost is for Host.Priced. The default is
	// 100 in and 10 out.
	Usage hermit.Usage `json:"usage,omitzero"`
}

// A Drop says where a reply's connection breaks.
type Drop string

// The values of Step.Drop.
const (
	MidText   Drop = "mid-text"   // after half of Text
	AfterText Drop = "after-text" // after all of Text, before the reply is complete
)

// Tokens returns s.Usage, or its default.
func (s Step) Tokens() hermit.Usage {
	if s.Usage == (hermit.Usage{}) {
		return hermit.Usage{Input: 100, Output: 10}
	}
	return s.Usage
}

const scriptOpen, scriptClose = "SCRIPT.", ".END"

// Script returns a word to put anywhere in a prompt, which tells the scripted
// host and the model servers of codextest and claudetest how to answer that
// prompt, and no later one. The word is safe in a shell, in JSON and inside
// another script. Script panics if an Input is not JSON.
func Script(steps ...Step) string {
	data, err := json.Marshal(steps)
	if err != nil {
		panic("hermittest.Script: " + err.Error())
	}
	return scriptOpen + base64.RawURLEncoding.EncodeToString(data) + scriptClose
}

// ParseScript returns the steps of the last script in a prompt, and whether
// there is one.
func ParseScript(prompt string) ([]Step, bool) {
	for {
		end := strings.LastIndex(prompt, scriptClose)
		if end < 0 {
			return nil, false
		}
		prompt = prompt[:end]
		dot := strings.LastIndexByte(prompt, '.')
		if !strings.HasSuffix(prompt[:dot+1], scriptOpen) {
			continue
		}
		var steps []Step
		data, err := base64.RawURLEncoding.DecodeString(prompt[dot+1:])
		if err == nil && json.Unmarshal(data, &steps) == nil {
			return steps, true
		}
	}
}

// StepAt returns step n of a script, counting from 0, or past its end the
// answer "ok".
func StepAt(steps []Step, n int) Step {
	if n < len(steps) {
		return steps[n]
	}
	return Step{Text: "ok"}
}
