package bridge

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

// briefText is the most characters of a remark that only narrates the work.
const briefText = 200

// A voice delivers what the agent says in one turn, before its answer and with it.
type voice struct {
	outbox *outbox
	// notice addresses what it sends, and key names the turn.
	notice hermit.Reply
	key    string
	// task, if set, says everything in the turn's last word.
	task *hermit.Task
	// holdsText keeps text that is not addressed to the user until the end.
	holdsText bool
	// late says that no one waits for the turn, so it may end in silence.
	late bool

	mu sync.Mutex
	// sentBefore is what an earlier attempt at the message sent, and sentNow this one.
	sentBefore, sentNow []string
	held                []saying
	// heard says that something was sent which made a sound.
	heard bool
	// unheard says that more than a brief remark was sent without one.
	unheard bool
}

// A saying is a text of the agent's. It is addressed if it was meant for the
// user just then, as against written on the way to a tool.
type saying struct {
	text      string
	addressed bool
}

func (s saying) brief() bool { return !s.addressed && utf8.RuneCountInString(s.text) <= briefText }

func (v *voice) follow(e hermit.Event) {
	if e.Kind != hermit.EventText && e.Kind != hermit.EventMessage || !visible(e.Text) {
		return
	}
	s := saying{e.Text, e.Kind == hermit.EventMessage}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.task != nil || v.holdsText && !s.addressed {
		v.held = append(v.held, s)
	} else {
		v.send(s)
	}
}

// send folds brief remarks into one quiet message.
func (v *voice) send(s saying) {
	if i := slices.Index(v.sentBefore, s.text); i >= 0 {
		v.sentBefore = slices.Delete(v.sentBefore, i, i+1)
	} else {
		var f fold
		if s.brief() {
			f.key = v.key
		}
		v.outbox.tell(v.reply(s), f, s.text)
	}
	v.sentNow = append(v.sentNow, s.text)
	v.note(s)
}

func (v *voice) note(s saying) {
	v.heard = v.heard || s.addressed
	v.unheard = v.unheard || !s.addressed && !s.brief()
}

func (v *voice) reply(s saying) hermit.Reply {
	reply := v.notice
	reply.Text = s.text
	reply.Quiet = !s.addressed
	return reply
}

// sent returns all that has gone out for the message, in any attempt.
func (v *voice) sent() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Concat(v.sentBefore, v.sentNow)
}

// release sends what is held.
func (v *voice) release() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range v.held {
		v.send(s)
	}
	v.held = nil
}

// heldText returns what is held and worth sending with that answer.
func (v *voice) heldText(answer string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.worthSending(answer)
}

// worthSending leaves out the narration of a task that has nothing to say.
func (v *voice) worthSending(answer string) string {
	var texts []string
	for _, s := range v.held {
		narrates := v.isSilence(answer) || v.task != nil && !visible(answer) && s.brief()
		if s.addressed || !narrates {
			texts = append(texts, s.text)
		}
	}
	return join(texts...)
}

func (v *voice) isSilence(answer string) bool {
	return v.task != nil && slices.Contains(strings.Fields(v.task.Silence), strings.Trim(answer, " \t\r\n.*`"))
}

// replaceHeld puts text, or nothing, in place of what is held.
func (v *voice) replaceHeld(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held = nil
	if text != "" {
		v.held = []saying{{text: text}}
	}
}

// conclude returns all that the ended turn has yet to say. last is its answer or
// failure, and notices are the bridge's own words about it.
func (v *voice) conclude(last hermit.Reply, notices string) (replies []hermit.Reply) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.task != nil {
		report := v.report(last)
		last.Text = withoutSilence(report, v.task.Silence)
		last.Quiet = last.Kind == hermit.Answer && last.Text != report
	} else {
		for _, s := range v.held {
			replies = append(replies, v.reply(s))
			v.note(s)
		}
		if !visible(last.Text) && last.Kind != hermit.Failure {
			last.Text = v.inPlaceOfAnswer(last)
		}
	}
	if notices != "" {
		replies = append(replies, v.reply(saying{text: notices}))
	}
	return append(replies, last)
}

// report is the one reply of a task. A failure's cause comes first.
func (v *voice) report(last hermit.Reply) string {
	early := v.worthSending(last.Text)
	switch {
	case last.Kind == hermit.Failure:
		return join(last.Text, early)
	case early != "" && (v.isSilence(last.Text) || !visible(last.Text)):
		return early
	}
	return join(early, last.Text)
}

// inPlaceOfAnswer makes sure that a person learns of the end of a turn whose
// last words were none.
func (v *voice) inPlaceOfAnswer(last hermit.Reply) string {
	switch {
	case v.heard || len(last.Files) > 0 || v.late && !v.unheard:
		return ""
	case len(v.sentNow)+len(v.held) > 0:
		return "The agent has finished."
	}
	return "The agent finished without an answer."
}

// visible reports whether text has anything to see.
func visible(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return unicode.IsGraphic(c) && !unicode.IsSpace(c) })
}
