package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

// A request is the CLI's question to the program that runs it.
type request struct {
	Subtype string `json:"subtype"`
	Tool    string `json:"tool_name"`
	Call    string `json:"tool_use_id"`
	// Input is a tool's for can_use_tool, and a hook's for hook_callback.
	Input json.RawMessage `json:"input"`
}

// A decision answers a request. It has no updatedPermissions, which the CLI
// would write to a settings file.
type decision struct {
	Behavior string          `json:"behavior,omitempty"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	Message  string          `json:"message,omitempty"`
}

type askFunc = func(context.Context, hermit.Question) (hermit.Choice, error)

// An asker answers the CLI's requests. Each gets an answer, even of a kind that
// we do not know, or the turn would wait for ever.
type asker struct {
	spec hermit.Spec
	send func(line []byte)
	// close withdraws the open questions.
	close context.CancelFunc
	life  context.Context

	mu   sync.Mutex
	open map[string]context.CancelFunc
	// dirs holds the shell's directory for each command that has not ended.
	dirs map[string]string
}

func newAsker(spec hermit.Spec, send func([]byte)) *asker {
	a := &asker{spec: spec, send: send, open: map[string]context.CancelFunc{}, dirs: map[string]string{}}
	a.life, a.close = context.WithCancel(context.Background())
	return a
}

// hooks returns the callbacks that the asker needs. Only a hook is told where a
// command is to run.
func (a *asker) hooks() map[string][]hookCallback {
	if a.spec.Ask == nil {
		return nil
	}
	return map[string][]hookCallback{"PreToolUse": {{Matcher: "Bash|Monitor", IDs: []string{"cwd"}}}}
}

func (a *asker) handle(e *event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch e.Type {
	case "control_request":
		a.request(e.RequestID, e.Request)
	case "control_cancel_request":
		if cancel := a.open[e.RequestID]; cancel != nil {
			cancel()
		}
	case "user":
		for _, b := range e.Message.Content {
			delete(a.dirs, b.Call)
		}
	}
}

func (a *asker) request(id string, r request) {
	switch r.Subtype {
	case "hook_callback":
		var hook struct{ Cwd string }
		if json.Unmarshal(r.Input, &hook) == nil {
			a.dirs[r.Call] = hook.Cwd
		}
		a.respond(id, &decision{}, "")
	case "can_use_tool":
		ctx, cancel := context.WithCancel(a.life)
		a.open[id] = cancel
		go a.permit(ctx, id, toolCall{tool: r.Tool, input: r.Input, home: a.spec.Dir, cwd: a.dirs[r.Call]}) // a person may take minutes
	default:
		a.respond(id, nil, "not supported: "+r.Subtype)
	}
}

func (a *asker) permit(ctx context.Context, id string, call toolCall) {
	input, err := a.decide(ctx, call)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a.respond(id, &decision{Behavior: "deny", Message: "Refused: " + err.Error()}, "")
	default:
		a.respond(id, &decision{Behavior: "allow", Input: input}, "")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if cancel := a.open[id]; cancel != nil {
		cancel()
	}
	delete(a.open, id)
}

func (a *asker) respond(id string, d *decision, failure string) {
	type response struct {
		Subtype  string    `json:"subtype"`
		ID       string    `json:"request_id"`
		Decision *decision `json:"response,omitempty"`
		Error    string    `json:"error,omitempty"`
	}
	r := response{Subtype: "success", ID: id, Decision: d, Error: failure}
	if failure != "" {
		r.Subtype = "error"
	}
	body, _ := json.Marshal(r) // Input was JSON when it came
	a.send(fmt.Appendf(nil, `{"type":"control_response","response":%s}`, body))
}

// decide returns the input with which the tool may run, or why it may not.
func (a *asker) decide(ctx context.Context, call toolCall) (json.RawMessage, error) {
	switch {
	case a.spec.Ask == nil:
		return nil, errors.New("there is no one to ask")
	case call.tool == "AskUserQuestion":
		return answerQuestions(ctx, a.spec.Ask, call.input)
	case a.spec.Role == hermit.Reviewer && call.tool != "ExitPlanMode":
		// Its mode refuses what is not listed, but in plan mode the CLI would ask.
		return nil, errors.New("the role reviewer does not allow this")
	}
	choice, err := a.spec.Ask(ctx, call.question())
	switch {
	case err != nil:
		return nil, err
	case slices.Equal(choice.Options, []int{0}):
		return call.input, nil
	case choice.Text != "":
		return nil, fmt.Errorf("the user did not allow this, and said: %s", choice.Text)
	}
	return nil, errors.New("the user did not allow this")
}

func answerQuestions(ctx context.Context, ask askFunc, input json.RawMessage) (json.RawMessage, error) {
	var in struct {
		Questions []struct {
			Question    string
			MultiSelect bool
			Options     []hermit.Option
		}
	}
	if err := json.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	answered := internal.ParseDocument(input)
	for i, q := range in.Questions {
		choice, err := ask(ctx, hermit.Question{Text: q.Question, Options: q.Options, Multiple: q.MultiSelect})
		var parts []string
		for _, n := range choice.Options {
			if 0 <= n && n < len(q.Options) {
				parts = append(parts, q.Options[n].Label)
			}
		}
		if choice.Text != "" {
			parts = append(parts, choice.Text)
		}
		if err == nil && len(parts) == 0 {
			err = errors.New("the user chose nothing")
		}
		if err != nil && i > 0 {
			return nil, fmt.Errorf("%q got no answer: %w. The answers before it: %s", q.Question, err, answered.Get("answers"))
		} else if err != nil {
			return nil, err
		}
		answered.Set(strings.Join(parts, ", "), "answers", q.Question)
	}
	return answered.Data, answered.Err
}
