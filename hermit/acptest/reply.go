package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// quote returns s as a JSON string.
func quote(s string) []byte {
	data, _ := json.Marshal(s)
	return data
}

// A stream carries the events that answer one request.
type stream struct {
	w http.ResponseWriter
	// ctx ends when the CLI hangs up or the server closes.
	ctx context.Context
}

func (s stream) send(format string, args ...any) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(s.w, "data: "+format+"\n\n", args...)
	_ = http.NewResponseController(s.w).Flush()
}

func (s stream) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

func play(service api, out stream, step hermittest.Step, req Request) {
	if step.Hang {
		<-out.ctx.Done()
		panic(http.ErrAbortHandler)
	}
	if step.Status != 0 {
		service.fail(out.w, step.Status, cmp.Or(step.Text, http.StatusText(step.Status)))
		return
	}
	text := step.Text
	if step.Recall {
		text += strings.Join(req.Prompts, "\n")
	}
	if step.Shell == "" && step.Tool == "" && !step.Silent {
		text = cmp.Or(text, "ok")
	}
	all := pieces(text)
	if step.Drop == hermittest.MidText {
		all = all[:(len(all)+1)/2]
	}
	for i, piece := range all {
		if i > 0 {
			out.pause(step.Pace)
		}
		service.text(out, piece)
	}
	if step.Drop != "" {
		// A CLI discards what it has not read when the connection breaks.
		out.pause(100 * time.Millisecond)
		panic(http.ErrAbortHandler)
	}
	service.finish(out, step)
}

// pieces cuts text into words, or a single word in two.
func pieces(text string) []string {
	words := slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
	if letters := []rune(text); len(words) == 1 && len(letters) > 1 {
		return []string{string(letters[:len(letters)/2]), string(letters[len(letters)/2:])}
	}
	return words
}

// toolCall returns the tool that a step calls, if any, and its arguments on one
// line, for a CLI with that name for its shell and that prefix for MCP tools.
func toolCall(step hermittest.Step, shell, mcpPrefix string) (name string, input []byte) {
	if step.Shell != "" {
		return shell, fmt.Appendf(nil, `{"command":%s}`, quote(step.Shell))
	}
	name = step.Tool
	if rest, ok := strings.CutPrefix(name, "mcp__"); ok {
		name = mcpPrefix + strings.Replace(rest, "__", "_", 1)
	}
	if len(step.Input) == 0 {
		return name, []byte("{}")
	}
	input, _ = json.Marshal(step.Input)
	return name, input
}

func writeJSON(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}
