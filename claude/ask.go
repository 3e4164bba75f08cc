package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

// A request is the CLI's question to the program that runs it.
type request struct {
	Subtype string          `json:"subtype"`
	Tool    string          `json:"tool_name"`
	Input   json.RawMessage `json:"input"`
}

// A decision answers a request of subtype can_use_tool.
type decision struct {
	Behavior string          `json:"behavior"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	Message  string          `json:"message,omitempty"`
}

type askFunc = func(context.Context, hermit.Question) (hermit.Choice, error)

// respond returns the line that answers a request. Each gets one, even a kind
// that we do not know, or the turn would wait for ever.
func respond(ctx context.Context, ask askFunc, id string, r request) []byte {
	var out struct {
		Type     string `json:"type"`
		Response struct {
			Subtype  string    `json:"subtype"`
			ID       string    `json:"request_id"`
			Decision *decision `json:"response,omitempty"`
			Error    string    `json:"error,omitempty"`
		} `json:"response"`
	}
	out.Type, out.Response.Subtype, out.Response.ID = "control_response", "success", id
	if r.Subtype != "can_use_tool" {
		out.Response.Subtype, out.Response.Error = "error", "not supported: "+r.Subtype
	} else if input, err := decide(ctx, ask, r); err != nil {
		out.Response.Decision = &decision{Behavior: "deny", Message: "Refused: " + err.Error()}
	} else {
		out.Response.Decision = &decision{Behavior: "allow", Input: input}
	}
	line, _ := json.Marshal(out) // Input was JSON when it came
	return line
}

// decide returns the input with which the tool may run, or why it may not.
func decide(ctx context.Context, ask askFunc, r request) (json.RawMessage, error) {
	if ask == nil {
		return nil, errors.New("there is no one to ask")
	}
	if r.Tool == "AskUserQuestion" {
		return answerQuestions(ctx, ask, r.Input)
	}
	choice, err := ask(ctx, hermit.Question{
		Text: permissionText(r), Permission: true, Options: []hermit.Option{{Label: "Allow"}, {Label: "Deny"}},
	})
	switch {
	case err != nil:
		return nil, err
	case slices.Equal(choice.Options, []int{0}):
		return r.Input, nil
	case choice.Text != "":
		return nil, fmt.Errorf("the user did not allow this, and said: %s", choice.Text)
	}
	return nil, errors.New("the user did not allow this")
}

// permissionText shows what would be allowed: a command as it is, and any other
// call with all of its input. It says so if that does not fit a message.
func permissionText(r request) string {
	const limit = 3000
	detail := subject(r.Input)
	if r.Tool != "Bash" {
		var text strings.Builder
		input := internal.ParseDocument(r.Input)
		for _, key := range input.Keys() {
			value := string(input.Get(key))
			_ = json.Unmarshal([]byte(value), &value) // a string loses its quotes
			fmt.Fprintf(&text, "%s: %s\n", key, value)
		}
		detail = strings.TrimSpace(text.String())
	}
	if hidden := utf8.RuneCountInString(detail) - limit; hidden > 0 {
		detail = fmt.Sprintf("%s\n(%d more characters are not shown)", clip(detail, limit), hidden)
	}
	return strings.TrimSpace("Allow " + r.Tool + "?\n\n" + detail)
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
