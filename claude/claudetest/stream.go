package claudetest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A stream sends one reply as server-sent events.
type stream struct {
	w    http.ResponseWriter
	ctx  context.Context
	pace time.Duration
	drop hermittest.Drop
}

func (s stream) event(kind, fields string, args ...any) {
	fmt.Fprintf(s.w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(fields, args...))
	_ = http.NewResponseController(s.w).Flush() // it fails once the CLI has hung up
}

func (s stream) write(m message) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	opening := m
	opening.Content = []block{}
	opening.Stop = ""
	opening.Usage.Output = 1
	s.event("message_start", `,"message":%s`, encode(opening))
	s.event("ping", "")
	for i, b := range m.Content {
		switch b.Type {
		case "thinking":
			s.event("content_block_start", `,"index":%d,"content_block":{"type":"thinking","thinking":"","signature":""}`, i)
			s.delta(i, "thinking_delta", "thinking", b.Thinking)
			s.delta(i, "signature_delta", "signature", b.Signature)
		case "text":
			s.text(i, b.Text)
		default:
			s.dropIfAsked()
			s.event("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":%q,"name":%s,"input":{}}`, i, b.ID, encode(b.Name))
			for _, piece := range pieces(string(b.Input)) {
				s.delta(i, "input_json_delta", "partial_json", piece)
			}
		}
		s.event("content_block_stop", `,"index":%d`, i)
	}
	s.dropIfAsked()
	s.event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, m.Stop, m.Usage.Output)
	s.event("message_stop", "")
}

func (s stream) text(index int, text string) {
	s.event("content_block_start", `,"index":%d,"content_block":{"type":"text","text":""}`, index)
	all := pieces(text)
	for i, piece := range all {
		if i > 0 {
			s.wait(s.pace)
		}
		s.delta(index, "text_delta", "text", piece)
		if s.drop == hermittest.MidText && i >= len(all)/2-1 {
			s.dropIfAsked()
		}
	}
}

func (s stream) delta(index int, kind, field, value string) {
	s.event("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%s}`, index, kind, field, encode(value))
}

func (s stream) wait(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

func (s stream) dropIfAsked() {
	if s.drop != "" {
		s.wait(200 * time.Millisecond) // or the CLI may lose what was sent, along with the connection
		panic(http.ErrAbortHandler)
	}
}

// pieces cuts text with no regard for words: into at least two if it has two
// characters, and at most about 200.
func pieces(text string) []string {
	runes := []rune(text)
	size := max(1, min(8, len(runes)/2), len(runes)/200)
	var all []string
	for piece := range slices.Chunk(runes, size) {
		all = append(all, string(piece))
	}
	return all
}
