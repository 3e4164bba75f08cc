package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// How the CLI begins when it tells the model to go on with a reply.
const (
	outputLimitHit = "Output token limit hit"
	replyCutOff    = "Your response above was cut off"
)

// A speech passes on the agent's own words in one turn. Each block of text is
// one message to the session.
type speech struct {
	out *session.Output

	count int
	// open is the block whose deltas are coming.
	open *passage
	// said holds the finished blocks of this run.
	said []passage
	// last is the finished block, if nothing has come after it.
	last *passage
	// cut is the block after which the connection broke. The model is asked to go
	// on from there, but may begin again.
	cut *passage
	// promised says that what is held is the answer only if no more text comes.
	promised bool
}

type passage struct {
	id string
	// message and row are the API's name for its reply and the CLI's for its line.
	message, row string
	// text, in an open block, is what is kept back since it may be a repeat.
	text string
}

func (s *speech) handle(e *event) {
	switch e.Type {
	case "stream_event":
		s.partial(e)
	case "assistant":
		s.assistant(e)
	case "user":
		s.user(e)
	}
}

func (s *speech) partial(e *event) {
	switch p := e.Partial; {
	case p.Type == "content_block_delta" && p.Delta.Text != "":
		s.delta(e.PartOf, p.Delta.Text)
	case p.Type == "message_stop" && s.open != nil: // the reply broke off
		s.retract(s.open.id)
		s.open = nil
	}
}

func (s *speech) delta(message, text string) {
	b := s.block(message)
	if s.cut != nil {
		b.text += text
		if len(b.text) < len(s.cut.text) && strings.HasPrefix(s.cut.text, b.text) {
			return
		}
		text = b.text
		s.dropRepeated(text)
	}
	s.out.Emit(hermit.Event{Kind: hermit.EventDelta, ID: b.id, Text: text})
}

// block returns the open block of a message, and opens one if need be.
func (s *speech) block(message string) *passage {
	if s.promised {
		s.promised = false
		s.out.Release()
	}
	if s.open == nil || s.open.message != message {
		s.count++
		s.open = &passage{id: "text-" + strconv.Itoa(s.count), message: message}
	}
	return s.open
}

// dropRepeated withdraws the block that was cut, if text says it again.
func (s *speech) dropRepeated(text string) {
	if s.cut != nil && strings.HasPrefix(text, s.cut.text) {
		s.retract(s.cut.id)
	}
	s.cut = nil
}

func (s *speech) assistant(e *event) {
	for _, old := range s.said {
		if slices.Contains(e.Supersedes, old.row) {
			s.retract(old.id)
		}
	}
	if e.Class != "" || e.Message.Model == "<synthetic>" { // the CLI's words
		return
	}
	for _, b := range e.Message.Content {
		s.last = nil
		switch b.Type {
		case "text":
			s.say(e.Message.ID, e.Row, b.Text)
		case "tool_use":
			s.cut = nil
		}
	}
}

func (s *speech) say(message, row, text string) {
	b := s.block(message)
	b.row = row
	b.text = text
	s.dropRepeated(text)
	s.out.Say(session.Text{ID: b.id, Text: text})
	s.said = append(s.said, *b)
	s.last = b
	s.open = nil
}

func (s *speech) user(e *event) {
	last := s.last
	s.last = nil
	if last == nil || !e.Synthetic {
		return
	}
	switch text := e.Message.Content.text(); {
	case strings.HasPrefix(text, replyCutOff):
		s.cut = last
		s.out.Continue()
	case strings.HasPrefix(text, outputLimitHit):
		s.out.Continue()
	}
}

// finish ends a run. Its result repeats the last block, and so counts only if
// there was none: then it is the CLI's own answer, such as a hook's refusal.
func (s *speech) finish(result string) {
	if len(s.said) == 0 && result != "" {
		s.say("", "", result)
	}
	s.said = nil
	s.cut = nil
}

// promise says that the turn goes on after what seemed its answer. That goes out
// at once if it is sure not to be the last word.
func (s *speech) promise(sure bool) {
	s.promised = true
	if sure {
		s.out.Release()
	}
}

func (s *speech) retract(id string) {
	s.out.Emit(hermit.Event{Kind: hermit.EventRetract, ID: id})
}
