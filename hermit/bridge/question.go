package bridge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	doneButton = "done"
	// shortQuestion is the most bytes that share one message with the buttons.
	shortQuestion = 2500
	// longQuestion is the most that is sent as text. More goes as a file.
	longQuestion = 30_000
)

// A question is one that is open in a chat. The lock of questions guards it.
type question struct {
	hermit.Question
	// nonce ties the buttons to this question alone.
	nonce string
	since time.Time
	chat  hermit.Chat
	// asker is the person whose turn asks, if any.
	asker   string
	buttons bool
	// reserved says that an answer is being assembled.
	reserved bool
	picked   []int
	// letter is the question in the outbox.
	letter *letter
	// editor and piece are set once it is shown, on a channel that can edit.
	editor hermit.Editor
	piece  string
	// editing says that an edit is under way, and stale that another is due.
	editing, stale bool

	outcome *outcome
	settled chan struct{}
}

type outcome struct {
	choice hermit.Choice
	// gist, if set, is shown in place of the choice's text.
	gist string
	err  error
}

func (q *question) settle(o outcome) {
	if q.outcome == nil {
		q.outcome = &o
		close(q.settled)
	}
}

// split returns the line that names a permission's tool, if there is one, and the rest.
func (q *question) split() (title, detail string) {
	title, detail, found := strings.Cut(q.Text, "\n\n")
	if !q.Permission || q.Tool == "" || !found {
		return "", q.Text
	}
	return plain(title), detail
}

// marked keeps a permission's text from being read as Markdown, in which a
// command could hide part of itself.
func (q *question) marked(detail string) string {
	if q.Permission {
		return block(q.Syntax, detail)
	}
	return detail
}

// preface returns the reply that goes before a question too long to share a
// message with its buttons. save writes a file for it to carry.
func (q *question) preface(save func(name, text string) (string, error)) (reply hermit.Reply, needed bool) {
	title, detail := q.split()
	reply = hermit.Reply{Chat: q.chat, Quiet: true, Text: join(title, q.marked(detail))}
	if len(detail) > longQuestion {
		ext := cmp.Or(map[string]string{"diff": ".diff", "markdown": ".md"}[q.Syntax], ".txt")
		if path, err := save("request"+ext, detail); err == nil {
			reply.Files = []string{path}
			reply.Text = join(title, q.marked(clip(detail, shortQuestion)), "That is the start. The file has all of it.")
		}
	}
	return reply, len(detail) > shortQuestion
}

// render shows q as it stands.
func (q *question) render() hermit.Reply {
	title, detail := q.split()
	text := join(title, q.marked(detail))
	if len(detail) > shortQuestion {
		text = sentences(title, "All of it is above.")
	}
	reply := hermit.Reply{Chat: q.chat, Kind: hermit.Notice}
	if q.outcome != nil {
		reply.Text = join(text, q.verdict())
		return reply
	}

	var lines []string
	for i, o := range q.Options {
		line := fmt.Sprintf("%d. %s", i+1, o.Label)
		if o.Description != "" {
			line += ": " + o.Description
		}
		if !q.Permission || !q.buttons || o.Description != "" {
			lines = append(lines, line)
		}
		label := cmp.Or(clip(internal.OneLine(o.Label), 100), strconv.Itoa(i+1))
		if slices.Contains(q.picked, i) {
			label = "✓ " + label
		}
		reply.Buttons = append(reply.Buttons, hermit.Button{Label: label, Data: q.nonce + ":" + strconv.Itoa(i)})
	}
	if q.Multiple && !q.Permission && len(q.Options) > 0 {
		reply.Buttons = append(reply.Buttons, hermit.Button{Label: "Done", Data: q.nonce + ":" + doneButton})
	}
	if !q.buttons {
		reply.Buttons = nil
	}
	reply.Text = join(text, strings.Join(lines, "\n"), q.hint())
	return reply
}

func (q *question) verdict() string {
	o := q.outcome
	switch {
	case endedByUs(o.err):
		return "Closed: the turn has ended."
	case o.err != nil:
		return "Closed: " + o.err.Error() + "."
	}
	var labels []string
	for _, i := range o.choice.Options {
		labels = append(labels, q.Options[i].Label)
	}
	lead := "Answered: "
	if q.Permission && len(labels) == 0 {
		lead = "Refused, with the words: "
	}
	return lead + cmp.Or(strings.Join(labels, ", "), clip(internal.OneLine(prefix(cmp.Or(o.gist, o.choice.Text), 1000)), 200))
}

func (q *question) hint() string {
	switch {
	case len(q.Options) == 0:
		return "Type your answer."
	case !q.buttons && q.Permission:
		return "Type 1 to allow it. Other words refuse, and are passed on."
	case !q.buttons && q.Multiple:
		return "Type the numbers, or an answer of your own."
	case !q.buttons:
		return "Type a number, or an answer of your own."
	case q.Permission:
		return "Tap one. Typed words refuse, and are passed on."
	case q.Multiple:
		return "Tap all that apply and then Done, or type an answer."
	}
	return "Tap one, or type an answer."
}

// isPlainAnswer reports whether m's text is all that the agent needs of it.
func (q *question) isPlainAnswer(m hermit.Message) bool {
	marked := m.Quote != "" && !q.isQuotedBy(m) || m.ForwardedFrom != "" || isNamed(m) && m.From.ID != q.asker
	return strings.TrimSpace(m.Text) != "" && !marked && !mayContinue(m) && len(m.Files)+len(m.QuotedFiles) == 0
}

func (q *question) isQuotedBy(m hermit.Message) bool {
	return m.Quote != "" && (strings.Contains(m.Quote, q.hint()) || strings.Contains(q.Text, m.Quote))
}

// receipt tells the sender of an answer in words what became of it.
func (q *question) receipt(c hermit.Choice) string {
	if q.Permission && len(c.Options) == 0 {
		return "Passed on, as a refusal: words never allow."
	}
	return "Passed on."
}

// typed reads an answer in words. Numbers name options only where there are no
// buttons: elsewhere "2" may well be the answer itself.
func (q *question) typed(text string) hermit.Choice {
	var options []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		n, err := strconv.Atoi(word)
		if q.buttons || err != nil || n < 1 || n > len(q.Options) {
			return hermit.Choice{Text: text}
		}
		options = append(options, n-1)
	}
	slices.Sort(options)
	if options = slices.Compact(options); len(options) == 0 || len(options) > 1 && (!q.Multiple || q.Permission) {
		return hermit.Choice{Text: text}
	}
	return hermit.Choice{Options: options}
}
