package acptest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

var errBrokenReply = errors.New("terminated") // as Gemini CLI puts it

// A message is an entry of the stand-in's history, as the chat API takes it.
type message struct {
	Role    string         `json:"role"`
	Content []messagePart  `json:"content"`
	Calls   []functionCall `json:"tool_calls,omitempty"`
	CallID  string         `json:"tool_call_id,omitempty"`
}

type messagePart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

type functionCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func textMessage(role, text, callID string) message {
	return message{Role: role, Content: []messagePart{{Type: "text", Text: text}}, CallID: callID}
}

func (m message) text() string {
	var text strings.Builder
	for _, part := range m.Content {
		text.WriteString(part.Text)
	}
	return text.String()
}

type modelReply struct {
	message
	usage hermit.Usage
}

// ask has the model reply to the history, and passes its text on as it comes.
func (c *conversation) ask(ctx context.Context) (modelReply, error) {
	var tools []string
	for _, name := range append(slices.Sorted(maps.Keys(c.tools)), "bash") {
		tools = append(tools, fmt.Sprintf(`{"function":{"name":%s}}`, quote(name)))
	}
	messages, _ := json.Marshal(append([]message{textMessage("system", c.system, "")}, c.history...))
	body := fmt.Appendf(nil, `{"model":%q,"tools":[%s],"messages":%s}`, c.model, strings.Join(tools, ","), messages)
	response, err := post(ctx, os.Getenv(modelVariable)+"/v1/chat/completions", http.Header{"Authorization": {"Bearer " + madeUpKey}}, body)
	if err != nil {
		return modelReply{}, err
	}
	defer response.Body.Close()

	reply := modelReply{message: textMessage("assistant", "", "")}
	lines := bufio.NewReader(response.Body)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return reply, errBrokenReply
		}
		data := strings.TrimSpace(strings.TrimPrefix(line, "data:"))
		if data == "[DONE]" {
			return reply, nil
		}
		var chunk struct {
			Choices [1]struct {
				Delta struct {
					Content string
					Calls   []functionCall `json:"tool_calls"`
				}
			}
			Usage struct {
				Input   int64 `json:"prompt_tokens"`
				Output  int64 `json:"completion_tokens"`
				Details struct {
					Cached int64 `json:"cached_tokens"`
				} `json:"prompt_tokens_details"`
			}
		}
		if json.Unmarshal([]byte(data), &chunk) != nil {
			continue // the line between two events
		}
		delta := chunk.Choices[0].Delta
		if delta.Content != "" {
			c.update(ctx, sdk.UpdateAgentMessageText(delta.Content))
		}
		reply.Content[0].Text += delta.Content
		reply.Calls = append(reply.Calls, delta.Calls...)
		reply.usage = hermit.Usage{Input: chunk.Usage.Input, Cached: chunk.Usage.Details.Cached, Output: chunk.Usage.Output}
	}
}

// post sends JSON. A status that is no success is an error.
func post(ctx context.Context, url string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	var refusal struct{ Error struct{ Message string } }
	data, _ := io.ReadAll(response.Body)
	_ = json.Unmarshal(data, &refusal) // the status may be all
	return nil, fmt.Errorf("%s: %s", response.Status, refusal.Error.Message)
}
