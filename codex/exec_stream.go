package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// An execEvent is a line of "codex exec --json".
type execEvent struct {
	Type    string
	Thread  string `json:"thread_id"`
	Message string
	Error   struct{ Message string }
	Usage   tokens
	Item    item

	// lost says why the line could not be read.
	lost error
}

func parseExecEvent(line []byte, err error) execEvent {
	e := execEvent{lost: err}
	// A line that is not JSON leaves e empty, and a field of a new shape spoils
	// only itself.
	_ = json.Unmarshal(line, &e)
	return e
}

// An execStream turns what one "codex exec" prints into events.
type execStream struct {
	link
	voice voice
	// offset is the size of the rollout before the turn.
	offset int64

	// held is a message that may be the answer, or may have been sent with a tool
	// for the user to read now. The stream shows the two alike.
	held *item
	// trouble is the failure that Codex is retrying.
	trouble string
	// spoke says that Codex has printed an event.
	spoke bool
	// underway says that the model has replied.
	underway bool
	// stray says that Codex is at work on another thread than ours.
	stray bool

	// over is closed when the turn's outcome is known.
	over    chan struct{}
	failure error
	// refused is the message of a turn.failed.
	refused string
	// total is what the whole thread has used.
	total hermit.Usage
}

func newExecStream(l link) *execStream {
	return &execStream{link: l, voice: newVoice(l.out), over: make(chan struct{})}
}

func (s *execStream) ended() bool { return isClosed(s.over) }

func (s *execStream) handle(e execEvent) {
	if s.ended() {
		return
	}
	if e.lost != nil {
		s.thread.warnLost(e.lost)
	}
	s.spoke = s.spoke || e.Type != ""
	switch e.Type {
	case "thread.started":
		s.started(e.Thread)
	case "item.started", "item.completed":
		s.item(e.Item, e.Type == "item.completed")
	case "error":
		s.trouble = e.Message
		s.retrying(e.Message)
		s.settle()
		s.voice.retry()
	case "turn.failed":
		s.refused = cmp.Or(e.Error.Message, s.trouble)
		s.fail(turnError{Message: s.refused}.failure(time.Now().In(zone(s.env)), nil))
	case "turn.completed":
		if s.held != nil {
			s.voice.say(*s.held)
		}
		s.total = e.Usage.usage()
		close(s.over)
	}
}

func (s *execStream) fail(err error) {
	if s.ended() {
		return
	}
	s.settle()
	s.failure = err
	close(s.over)
}

func (s *execStream) started(id string) {
	if want := s.thread.id(); !isUUID(id) || want != "" && id != want {
		s.stray = true
		s.fail(fmt.Errorf("%w: Codex began thread %q in place of %q", hermit.ErrSessionLost, id, want))
		return
	}
	s.thread.announce(id)
}

func (s *execStream) item(it item, completed bool) {
	if it.Type == "error" {
		s.thread.warnOnce("Codex warns: " + it.Message)
		return
	}
	s.underway = true
	s.thread.markRoleKnown()
	s.trouble = ""
	if call, ok := it.call(); ok {
		s.settle()
		s.voice.tool(call, completed)
	}
	if it.Type != "agent_message" || !completed || strings.TrimSpace(it.Text) == "" {
		return
	}
	s.settle()
	if it.Phase == finalAnswer {
		s.held = &it
	} else {
		s.voice.say(it)
	}
}

// settle passes on the held message, now that something has followed it.
func (s *execStream) settle() {
	if s.held == nil {
		return
	}
	stored, found := storedMessage(s.thread.rollout(), s.offset, s.held.Text)
	// One that is not stored yet was cut off by a failure, or else sent with a tool.
	if stored.Item.Delivery == async || !found && s.trouble == "" {
		s.held.Delivery = async
	}
	s.voice.say(*s.held)
	s.held = nil
}

func (s *execStream) sendIfMeantForNow() {
	if stored, _ := storedMessage(s.thread.rollout(), s.offset, s.held.Text); stored.Item.Delivery == async {
		s.settle()
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
