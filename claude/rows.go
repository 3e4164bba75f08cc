package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// reach is how far into a transcript we read from either end.
const reach = 32 << 20

// A row is one line of a transcript.
type row struct {
	Type, Subtype, LastPrompt             string
	IsSidechain, IsMeta, IsCompactSummary bool
	Message                               message
	CompactMetadata                       struct{ PostTokens int64 }
}

// firstDir returns the working directory in which a transcript began.
func firstDir(r io.Reader) string {
	for line := range hermit.Lines(io.LimitReader(r, reach)) {
		var first struct{ Cwd string }
		if bytes.Contains(line, []byte(`"cwd"`)) && json.Unmarshal(line, &first) == nil && first.Cwd != "" {
			return first.Cwd
		}
	}
	return ""
}

// firstPrompt returns the message with which a transcript began.
func firstPrompt(r io.Reader) string {
	for line := range hermit.Lines(r) {
		var first row
		if !bytes.Contains(line, []byte(`"user"`)) || json.Unmarshal(line, &first) != nil || first.Type != "user" || first.IsSidechain {
			continue
		}
		if text := first.prompt(); text != "" {
			return text
		}
	}
	return ""
}

// readEnd returns the size of a transcript's context, and its last prompt.
func readEnd(f io.ReaderAt, size int64) (tokens int64, prompt string, err error) {
	var abridged string
	sized := false
	for line, err := range linesBackward(f, size) {
		if err != nil {
			return 0, "", err
		}
		// Most of the bytes are snapshots and tool results, not worth decoding.
		has := func(s string) bool { return bytes.Contains(line, []byte(s)) }
		wanted := !sized && (has(`"usage"`) || has(`"compact_boundary"`)) ||
			prompt == "" && (has(`"last-prompt"`) || has(`"user"`) && !has(`"tool_use_id"`))
		var r row
		if !wanted || json.Unmarshal(line, &r) != nil || r.IsSidechain {
			continue
		}
		switch {
		case !sized && r.Subtype == "compact_boundary":
			tokens, sized = r.CompactMetadata.PostTokens, true
		case !sized && r.Type == "assistant":
			tokens = r.Message.Usage.total()
			sized = tokens > 0 // the CLI's own notices have none
		case r.Type == "last-prompt":
			abridged = cmp.Or(abridged, r.LastPrompt)
		case r.Type == "user" && prompt == "":
			prompt = r.prompt()
		}
		if sized && prompt != "" {
			break
		}
	}
	return tokens, cmp.Or(prompt, abridged), nil
}

// prompt returns the text of a user's row, unless the CLI wrote it itself.
func (r row) prompt() string {
	text := r.Message.Content.text()
	for _, own := range []string{"<command-name>", "<local-command-", "<bash-stdout>", "<task-notification>", "<system-reminder>", "[Request interrupted"} {
		if strings.HasPrefix(text, own) {
			return ""
		}
	}
	if r.IsMeta || r.IsCompactSummary {
		return ""
	}
	if _, command, isSkill := strings.Cut(text, "</command-message>\n<command-name>"); isSkill {
		name, args, _ := strings.Cut(command, "</command-name>")
		args, _, _ = strings.Cut(strings.TrimPrefix(args, "\n<command-args>"), "</command-args>")
		return strings.TrimSpace(name + " " + args)
	}
	return text
}

// linesBackward yields the whole lines within reach of the end, last first.
func linesBackward(f io.ReaderAt, size int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var rest []byte // the end of a line whose start is not read yet
		for at, floor := size, max(0, size-reach); at > floor; {
			n := min(at-floor, max(64<<10, int64(len(rest))))
			at -= n
			chunk := make([]byte, n, int(n)+len(rest))
			if _, err := f.ReadAt(chunk, at); err != nil {
				yield(nil, err)
				return
			}
			rest = append(chunk, rest...)
			for i := bytes.LastIndexByte(rest, '\n'); i >= 0; i = bytes.LastIndexByte(rest, '\n') {
				if !yield(rest[i+1:], nil) {
					return
				}
				rest = rest[:i]
			}
		}
		if size <= reach {
			yield(rest, nil)
		}
	}
}
