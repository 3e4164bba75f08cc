package bridge

import (
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Act is something that a bridge does and its host's events do not show.
type Act struct {
	Agent string
	Kind  ActKind
	// Asker sent the command or the message. For a reply it has only the Chat and the Message.
	Asker hermit.Asker
	// Text is that, or the reason of the hold.
	Text string
	// Err is why the message was dropped.
	Err error
	// Reply is on its way. Its files last only until the call returns.
	Reply hermit.Reply
}

// ActKind says what an Act is.
type ActKind int

// The kinds of Act. Later releases may add more.
const (
	Obeyed   ActKind = iota + 1 // it began on a chat command
	Replied                     // it sent words of its own, or files
	Held                        // the queue is held, or is now held for another reason
	Released                    // the queue goes on
	Dropped                     // a message failed before the host was given it
)

func (t *turn) asker() hermit.Asker {
	if t.kind == welcome || t.kind == sequel {
		return hermit.Asker{Source: hermit.FromItself, Chat: t.m.Chat}
	}
	return t.m.Asker()
}

func (b *Bridge) report(a Act) {
	if b.OnAct != nil {
		a.Agent = b.Agent.Name
		b.OnAct(a)
	}
}

// reportLetter tells of the replies in l, less what the model said in a turn.
func (b *Bridge) reportLetter(l *letter) {
	if l.known {
		return
	}
	for _, reply := range l.Replies {
		if slices.Contains(l.spoken, reply.Text) {
			reply.Text = ""
		}
		if !isEmpty(reply) && reply.Kind != hermit.Progress {
			b.report(Act{Kind: Replied, Asker: hermit.Asker{Chat: reply.Chat, Message: reply.To}, Reply: reply})
		}
	}
}

// report tells of a change in why the queue is held. The caller has the lock. The
// end of a run releases nothing, and a hold with no reason is over in a moment.
func (h *holds) report() {
	reason := ""
	if h.gate == nil {
		h.reported = ""
		return
	}
	if h.gate.isPaused() || slices.ContainsFunc(h.list, func(each hold) bool { return each.reason != "" }) {
		reason = h.wording()
	}
	switch reason {
	case h.reported:
	case "":
		h.b.report(Act{Kind: Released})
	default:
		h.b.report(Act{Kind: Held, Text: reason})
	}
	h.reported = reason
}

// spoken lists the texts among a turn's last replies that are the model's own.
func (v *voice) spoken(answer string, last hermit.Reply) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	texts := []string{answer}
	for _, s := range v.held {
		texts = append(texts, s.text)
	}
	if v.task != nil && last.Kind == hermit.Answer {
		texts = append(texts, last.Text)
	}
	return texts
}
