package codex

import (
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A voice reports what the model says and does in one turn, on either protocol.
// It leaves out what a retried request repeats.
type voice struct {
	out *session.Output
	// calls says of each tool call so far whether it has been reported.
	calls map[string]bool

	// said has the messages since the last tool call or steer, and repeatable
	// those of them that came before a retry.
	said, repeatable []string
	// writing is the message whose deltas are being passed on.
	writing string
	// withheld is the start of a message that may turn out to be a repeat.
	withheld string
}

func newVoice(out *session.Output) voice {
	return voice{out: out, calls: map[string]bool{}}
}

func (v *voice) delta(id, text string) {
	if v.writing != id {
		text = v.withheld + text
		v.withheld = ""
		if slices.ContainsFunc(v.repeatable, func(said string) bool { return strings.HasPrefix(said, text) }) {
			v.withheld = text
			return
		}
	}
	v.writing = id
	v.out.Emit(hermit.Event{Kind: hermit.EventDelta, ID: id, Text: text})
}

// say reports a finished message.
func (v *voice) say(it item) {
	if it.Delivery == async {
		v.moveOn()
		v.out.Emit(hermit.Event{Kind: hermit.EventMessage, Text: it.Text})
		return
	}
	v.writing = ""
	v.withheld = ""
	if slices.Contains(v.repeatable, it.Text) {
		return
	}
	v.said = append(v.said, it.Text)
	v.out.Say(session.Text{ID: it.ID, Text: it.Text, Interim: it.Phase != finalAnswer})
}

// retry withdraws the message that a failed request was writing.
func (v *voice) retry() {
	if v.writing != "" {
		v.out.Emit(hermit.Event{Kind: hermit.EventRetract, ID: v.writing})
	}
	v.writing = ""
	v.withheld = ""
	v.repeatable = v.said
}

func (v *voice) steered(text string) {
	v.moveOn()
	v.out.Emit(hermit.Event{Kind: hermit.EventSteer, Text: text})
}

// tool reports the start or the end of a call. An end with no start gets one.
func (v *voice) tool(c toolCall, ended bool) {
	if !v.calls[c.id] && (ended || !c.late) {
		v.calls[c.id] = true
		if !c.subagent {
			v.moveOn()
		}
		v.out.Emit(hermit.Event{Kind: hermit.EventTool, ID: c.id, Tool: c.tool, Text: c.about, Input: c.wholeInput(), Subagent: c.subagent})
	}
	if ended {
		v.out.Emit(hermit.Event{Kind: hermit.EventToolResult, ID: c.id, Tool: c.tool, Text: c.output, Failed: c.failed, Subagent: c.subagent})
	}
}

// moveOn notes that the model has something new to answer, so that the same
// words again are no repeat.
func (v *voice) moveOn() {
	*v = voice{out: v.out, calls: v.calls}
}
