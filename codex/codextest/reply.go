package codextest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const (
	shellTool   = "exec_command"
	finalAnswer = "final_answer"
)

// The id of a tool call starts with what it is for, so that a request shows the
// place in the script.
const (
	toolCall  = "tool_"
	shellCall = "shell_"
	pollCall  = "poll_"
)

// quote returns s as a JSON string.
func quote(s string) []byte {
	data, _ := json.Marshal(s)
	return data
}

func call(purpose, tool string, input []byte) item {
	it := item{Type: "function_call", CallID: purpose + rand.Text(), Name: tool}
	if namespace, name, ok := strings.Cut(tool, "."); ok {
		it.Namespace, it.Name = namespace, name
	}
	if len(input) > 0 && input[0] == '"' {
		it.Type, it.Input = "custom_tool_call", input
	} else {
		it.Arguments = quote(cmp.Or(string(input), "{}"))
	}
	return it
}

// callShell calls one of the shell's tools in the way that the model is offered it.
func callShell(req Request, purpose, tool string, input []byte) item {
	if req.codeMode {
		return call(purpose, "exec", quote(fmt.Sprintf("text(await tools.%s(%s))", tool, input)))
	}
	return call(purpose, tool, input)
}

// A reply is the stream of events that answers one request.
type reply struct {
	w http.ResponseWriter
	// ctx ends when Codex hangs up or the server closes.
	ctx context.Context
}

func newReply(ctx context.Context, w http.ResponseWriter) reply {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Codex-Primary-Used-Percent", "12")
	w.Header().Set("X-Codex-Primary-Window-Minutes", "300")
	w.Header().Set("X-Codex-Primary-Reset-At", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
	r := reply{w, ctx}
	r.send(`{"type":"response.created","response":{"id":"resp"}}`)
	return r
}

func (r reply) send(format string, args ...any) {
	fmt.Fprintf(r.w, "data: "+format+"\n\n", args...)
	_ = http.NewResponseController(r.w).Flush()
}

func (r reply) item(stage string, it item) {
	data, _ := json.Marshal(it)
	r.send(`{"type":"response.output_item.%s","item":%s}`, stage, data)
}

func (r reply) whole(it item) {
	r.item("added", it)
	r.item("done", it)
}

func (r reply) complete(u hermit.Usage) {
	r.send(`{"type":"response.completed","response":{"id":"resp_%s","usage":{"input_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}}`,
		rand.Text(), u.Input, u.Cached, u.Output, u.Input+u.Output)
}

func (r reply) play(step hermittest.Step, req Request) {
	text := step.Text
	if step.Recall {
		text += strings.Join(req.Prompts, "\n")
	}
	calls := step.Shell != "" || step.Tool != ""
	phase := "commentary"
	if !calls {
		phase = finalAnswer
	}
	if !calls && !step.Silent {
		text = cmp.Or(text, "ok")
	}
	r.whole(item{Type: "reasoning", ID: "rs_" + rand.Text(), Summary: []part{}})
	if text != "" {
		r.say(text, phase, step)
	}
	switch {
	case step.Drop != "":
		panic(http.ErrAbortHandler)
	case step.Shell != "":
		r.whole(callShell(req, shellCall, shellTool, fmt.Appendf(nil, `{"cmd":%s}`, quote(step.Shell))))
	case step.Tool != "":
		r.whole(call(toolCall, step.Tool, step.Input))
	}
	r.complete(step.Tokens())
}

func (r reply) say(text, phase string, step hermittest.Step) {
	message := item{Type: "message", ID: "msg_" + rand.Text(), Role: "assistant", Phase: phase, Content: []part{}}
	r.item("added", message)
	all := pieces(text)
	for i, piece := range all {
		if step.Drop == hermittest.MidText && i == (len(all)+1)/2 {
			break
		}
		if i > 0 {
			r.pause(step.Pace)
		}
		r.send(`{"type":"response.output_text.delta","item_id":%q,"delta":%s}`, message.ID, quote(piece))
	}
	if step.Drop != hermittest.MidText {
		message.Content = []part{{Type: "output_text", Text: text}}
		r.item("done", message)
	}
}

func (r reply) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

// pieces cuts text into words, or a single word in two.
func pieces(text string) []string {
	words := slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
	if letters := []rune(text); len(words) == 1 && len(letters) > 1 {
		return []string{string(letters[:len(letters)/2]), string(letters[len(letters)/2:])}
	}
	return words
}

// poll waits for what Codex has put in the background, for being slow or for a
// steer, so that a Shell step lasts as long as its command, and costs no more.
func (r reply) poll(req Request) {
	if req.running.cell != "" {
		r.whole(call(pollCall, "wait", fmt.Appendf(nil, `{"cell_id":%q}`, req.running.cell)))
	} else {
		r.whole(callShell(req, pollCall, "write_stdin", fmt.Appendf(nil, `{"session_id":%d,"chars":"","yield_time_ms":300000}`, req.running.session)))
	}
	r.complete(hermit.Usage{})
}

func fail(w http.ResponseWriter, status int, text string) {
	said := quote(cmp.Or(text, http.StatusText(status)))
	if status == http.StatusRequestEntityTooLarge {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"type":"response.failed","response":{"id":"resp","error":{"code":"context_length_exceeded","message":%s}}}`+"\n\n", said)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if status == http.StatusTooManyRequests {
		fmt.Fprintf(w, `{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d,"message":%s}}`, time.Now().Add(time.Hour).Unix(), said)
		return
	}
	fmt.Fprintf(w, `{"error":{"type":"invalid_request_error","message":%s}}`, said)
}
