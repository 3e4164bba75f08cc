package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// A conversation is one session of the stand-in.
type conversation struct {
	client          *sdk.Connection
	id, dir, system string
	tools           map[string]mcpTool

	// turn is held for a whole turn, and guards model and history.
	turn    sync.Mutex
	model   string
	history []message

	mu     sync.Mutex
	cancel context.CancelFunc
}

// stored is the file of a conversation.
type stored struct {
	Dir     string
	History []message
}

func (c *conversation) path() string {
	return filepath.Join(storeIn(os.Getenv("HOME")), filepath.Base(c.id)+".json")
}

func (c *conversation) add(m message) error {
	c.history = append(c.history, m)
	data, _ := json.Marshal(stored{c.dir, c.history})
	return hermit.WriteFile(c.path(), data)
}

// load reads the conversation, and replays it as ordinary updates. As with
// Gemini CLI, one that began in another folder is not found.
func (c *conversation) load(ctx context.Context) error {
	var file stored
	data, _ := os.ReadFile(c.path())
	if json.Unmarshal(data, &file) != nil || file.Dir != c.dir {
		return fmt.Errorf("Invalid session identifier %q", c.id) //nolint:staticcheck // as Gemini CLI spells it
	}
	c.history = file.History
	for _, m := range c.history {
		switch {
		case m.Role == "user":
			c.update(ctx, sdk.UpdateUserMessageText(m.text()))
		case m.Role == "tool":
			c.update(ctx, sdk.StartToolCall(sdk.ToolCallId(m.CallID), "an earlier call", sdk.WithStartStatus(sdk.ToolCallStatusCompleted)))
		case m.text() != "":
			c.update(ctx, sdk.UpdateAgentMessageText(m.text()))
		}
	}
	return nil
}

func (c *conversation) update(ctx context.Context, u sdk.SessionUpdate) {
	note := sdk.SessionNotification{SessionId: sdk.SessionId(c.id), Update: u}
	_ = c.client.SendNotification(context.WithoutCancel(ctx), "session/update", note) // the client may be gone
}

// replaceTurn cancels the running turn, and keeps the way to cancel the next.
func (c *conversation) replaceTurn(cancel context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil {
		c.cancel()
	}
	c.cancel = cancel
}

func (c *conversation) prompt(ctx context.Context, p params) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.replaceTurn(cancel)
	c.turn.Lock()
	defer c.turn.Unlock()
	said := message{Role: "user"}
	for _, block := range p.Prompt {
		part := messagePart{Type: "text", Text: block.Text}
		if block.Type == "image" {
			part.Type = "image_url"
			part.Image.URL = "data:" + block.MimeType + ";base64," + block.Data
		}
		said.Content = append(said.Content, part)
	}
	if err := c.add(said); err != nil {
		return "", err
	}
	used, err := c.work(ctx)
	if ctx.Err() != nil {
		return `{"stopReason":"cancelled"}`, nil
	}
	return fmt.Sprintf(`{"stopReason":"end_turn","usage":{"inputTokens":%d,"cachedReadTokens":%d,"outputTokens":%d,"totalTokens":%d}}`,
		used.Input, used.Cached, used.Output, used.Input+used.Output), err
}

// work asks the model and runs its tools until it calls none.
func (c *conversation) work(ctx context.Context) (used hermit.Usage, err error) {
	for {
		reply, err := c.ask(ctx)
		if err != nil {
			return used, err
		}
		used.Input += reply.usage.Input
		used.Cached += reply.usage.Cached
		used.Output += reply.usage.Output
		size := fmt.Sprintf(`{"sessionId":%q,"update":{"sessionUpdate":"usage_update","used":%d,"size":200000}}`, c.id, reply.usage.Input+reply.usage.Output)
		_ = c.client.SendNotification(ctx, "session/update", json.RawMessage(size)) // the client may be gone
		if err := c.add(reply.message); err != nil || len(reply.Calls) == 0 {
			return used, err
		}
		for _, call := range reply.Calls {
			if err := c.add(textMessage("tool", c.use(ctx, call), call.ID)); err != nil {
				return used, err
			}
		}
	}
}

// use runs a tool if the client permits, and returns what the model is told.
func (c *conversation) use(ctx context.Context, call functionCall) string {
	id, name, input := sdk.ToolCallId(call.ID), call.Function.Name, json.RawMessage(call.Function.Arguments)
	title, kind, run := name, sdk.ToolKindOther, c.tools[name]
	if name == "bash" {
		var args struct{ Command string }
		_ = json.Unmarshal(input, &args) // an empty command does nothing
		title, kind = args.Command, sdk.ToolKindExecute
		run = func(ctx context.Context, _ json.RawMessage) (string, error) { return c.shell(ctx, args.Command) }
	}
	if run == nil {
		return "There is no tool " + name
	}
	c.update(ctx, sdk.StartToolCall(id, title, sdk.WithStartKind(kind), sdk.WithStartStatus(sdk.ToolCallStatusPending), sdk.WithStartRawInput(input)))
	question := fmt.Sprintf(`{"sessionId":%q,"toolCall":{"toolCallId":%q,"title":%s,"kind":%q,"rawInput":%s},"options":[`+
		`{"optionId":"a","kind":"allow_always","name":"Always"},{"optionId":"b","kind":"reject_once","name":"No"},{"optionId":"c","kind":"allow_once","name":"Yes"}]}`,
		c.id, id, quote(title), kind, input)
	answer, err := sdk.SendRequest[sdk.RequestPermissionResponse](c.client, ctx, "session/request_permission", json.RawMessage(question))
	var output string
	if chosen := answer.Outcome.Selected; err == nil && chosen != nil && (chosen.OptionId == "a" || chosen.OptionId == "c") {
		c.update(ctx, sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
		output, err = run(ctx, input)
	} else {
		err = cmp.Or(err, errors.New("the user rejected this call"))
	}
	status := sdk.ToolCallStatusCompleted
	if err != nil {
		status = sdk.ToolCallStatusFailed
		output += err.Error()
	}
	c.update(ctx, sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent([]sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(output))})))
	return output
}

// shell ends only the shell itself on a cancel, and leaves what that started.
func (c *conversation) shell(ctx context.Context, command string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir = c.dir
	cmd.WaitDelay = 100 * time.Millisecond
	out, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrWaitDelay) { // a job in the background has the pipe
		err = nil
	}
	return string(out), err
}
