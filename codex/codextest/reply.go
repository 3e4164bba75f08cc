package codextest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// stepCall starts the id of each tool call that a step made. Counting those in
// a request gives the place in the script, so the server keeps none.
const stepCall = "step_"

// quote returns s as a JSON string.
func quote(s string) []byte {
	data, _ := json.Marshal(s)
	return data
}

func message(text, phase string) item {
	return item{Type: "message", Role: "assistant", Phase: phase, Content: []part{{"output_text", text}}}
}

func call(id, tool string, input []byte) item {
	it := item{Type: "function_call", CallID: id, Name: tool}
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

func items(step hermittest.Step, req Request, serial int) []item {
	text := step.Text
	if step.Recall {
		text += strings.Join(req.Prompts, "\n")
	}
	var out []item
	id, phase := fmt.Sprint(stepCall, serial), "commentary"
	switch {
	case step.Shell != "":
		// A login shell would replace the PATH that the caller chose.
		out = []item{call(id, "exec_command", fmt.Appendf(nil, `{"cmd":%s,"login":false}`, quote(step.Shell)))}
	case step.Tool != "":
		out = []item{call(id, step.Tool, step.Input)}
	default:
		phase = "final_answer"
	}
	if text == "" {
		return out
	}
	return append([]item{message(text, phase)}, out...)
}

// poll waits for a command that Codex has put in the background for being
// slow, so that a Shell step lasts as long as its command, and costs no more.
func poll(w http.ResponseWriter, serial, session int) {
	input := fmt.Appendf(nil, `{"session_id":%d,"chars":"","yield_time_ms":60000}`, session)
	stream(w, serial, hermit.Usage{}, call(fmt.Sprint("poll_", serial), "write_stdin", input))
}

func stream(w http.ResponseWriter, serial int, u hermit.Usage, items ...item) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, it := range items {
		data, _ := json.Marshal(it)
		fmt.Fprintf(w, "data: {\"type\":\"response.output_item.done\",\"item\":%s}\n\n", data)
	}
	fmt.Fprintf(w, `data: {"type":"response.completed","response":{"id":"resp_%d","usage":{"input_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}}`+"\n\n",
		serial, u.Input, u.Cached, u.Output, u.Input+u.Output)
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
