package bridge

import (
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// fullPart is the length of a part that a client cut wherever the limit fell. A
// shorter one was cut at white space, which the service drops.
const fullPart = 4096

// A passage is the messages that one author wrote as one: the parts of a paste
// or an album, or a message alone.
type passage []hermit.Message

func passages(messages []hermit.Message) (all []passage) {
	for _, m := range messages {
		if last := len(all) - 1; last >= 0 && all[last].goesOnWith(m) {
			all[last] = append(all[last], m)
		} else {
			all = append(all, passage{m})
		}
	}
	return all
}

func (p passage) goesOnWith(m hermit.Message) bool {
	first, last := p[0], p[len(p)-1]
	sameQuote := m.Quote == first.Quote && slices.Equal(m.QuotedFiles, first.QuotedFiles)
	return m.ForwardedFrom == first.ForwardedFrom && (sameQuote || !isReply(m)) &&
		(last.Partial || last.Album != "" && last.Album == m.Album)
}

func isReply(m hermit.Message) bool { return m.Quote != "" || len(m.QuotedFiles) > 0 }

func (p passage) text() string {
	var all strings.Builder
	for i, m := range p {
		if m.Text != "" && all.Len() > 0 {
			if last := p[i-1]; !last.Partial || len(utf16.Encode([]rune(last.Text))) < fullPart {
				all.WriteByte('\n')
			}
		}
		all.WriteString(m.Text)
	}
	return all.String()
}

func (p passage) files() (files []hermit.Attachment) {
	for _, m := range p {
		files = append(files, m.Files...)
	}
	return files
}

// mark sets apart what in a passage is not the sender's own. body is what the
// passage says, and quoted what it replies to.
func (p passage) mark(body, quoted string) string {
	m := p[0]
	if m.ForwardedFrom != "" {
		body = "[Forwarded from " + safeAuthor(m.ForwardedFrom) + "]\n" + quote(body)
	}
	switch {
	case quoted == "":
		return body
	case m.QuotedFrom != "":
		return join("[In reply to "+safeAuthor(m.QuotedFrom)+"]\n"+quote(quoted), body)
	}
	return join("[In reply to]\n"+quote(quoted), body)
}

// heading returns the lines that go before all that m's sender says.
func heading(m hermit.Message) (lines string) {
	switch {
	case m.From.Agent != "":
		lines = "[From the agent " + safeAuthor(m.From.Agent) + "]\n"
	case isNamed(m):
		lines = "[From " + safeAuthor(m.From.Name) + ", user " + safeAuthor(m.From.ID) + "]\n"
	}
	if m.Edited {
		lines += "[An earlier message was edited, and now reads]\n"
	}
	return lines
}

// isNamed reports whether the agent is told which person wrote m.
func isNamed(m hermit.Message) bool { return m.Shared && m.From.Name != "" }

var unbracket = strings.NewReplacer("[", "(", "]", ")")

// safeAuthor keeps a name, which its bearer chose, from closing its mark.
func safeAuthor(name string) string { return clip(unbracket.Replace(internal.OneLine(name)), 200) }

func quote(text string) string {
	if text == "" {
		return ""
	}
	return internal.Quote(text)
}
