package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// maxListed is the most workers or runs in a list.
	maxListed = 20
	// maxLine is the most characters of a request or a tool call.
	maxLine = 200
	// maxQuoted is the most characters of a model's words in a notice.
	maxQuoted = 3000
)

// literal is a line that shows text, or its start.
func literal(text string) string { return wholeLine(abridged(text, maxLine)) }

func abridged(text string, most int) string {
	text = internal.OneLine(text)
	if start := fmt.Sprintf("%.*s", most, text); start != text {
		return start + "…"
	}
	return text
}

// wholeLine is literal for a text of any length.
func wholeLine(text string) string { return internal.EscapeMarkdown(internal.OneLine(text)) }

// paragraphs joins those that are not empty.
func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "\n\n")
}

// quoted sets a model's words apart from ours. Of a long text it keeps the end,
// where a question would be, and says where the rest is.
func quoted(text, whole string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	note := ""
	if runes := []rune(text); len(runes) > maxQuoted {
		text = "…" + string(runes[len(runes)-maxQuoted:])
		note = "That is the end of it. `" + whole + "` has the rest."
	}
	return paragraphs("> "+strings.ReplaceAll(text, "\n", "\n> "), note)
}

// summary is an entry of a list.
func summary(name, state, request string) string {
	return fmt.Sprintf("**%s** · %s · %s", literal(name), state, wholeLine(abridged(request, 60)))
}

// cutWord splits off the first word.
func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
