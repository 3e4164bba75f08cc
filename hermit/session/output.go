package session

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Text is a message that the model has finished.
type Text struct {
	// ID is that of its deltas, if it had any.
	ID   string
	Text string
	// Interim says that it is the answer only if no other message follows.
	Interim bool
	// Truncated says that it broke off, and the next message goes on from there.
	Truncated bool
}

// An Output takes all that a driver has to report. Its methods may be called
// from any goroutine. They wait only while a thousand events are undelivered.
//
// It holds each finished message, since that may be the answer. A tool call, a
// question, a steer, an EventMessage or a failure shows that it is not, and it
// goes out as an EventText. What is held at the end becomes Result.Text.
type Output struct {
	queue *queue
	agent string

	mu      sync.Mutex
	session string
	turn    string
	held    []Text
	// writing is the ID of the message whose deltas have come and whose end has not.
	writing string
}

// Emit reports an event, and fills in its time, agent, session and turn. A
// driver leaves EventText to Say, and needs EventRetract only to withdraw a
// message sooner than the next would, or one that was finished. A turn's end
// with no start gets one. The Session of a turn's Result is filled in, and its
// Text is replaced if any is held.
func (o *Output) Emit(e hermit.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch e.Kind {
	case hermit.EventSession:
		o.session = e.Session
	case hermit.EventTurnStart:
		o.turn = rand.Text()
	case hermit.EventDelta:
		o.begin(e.ID)
		o.writing = e.ID
	case hermit.EventRetract:
		o.held = slices.DeleteFunc(o.held, func(t Text) bool { return t.ID == e.ID })
		if o.writing == e.ID {
			o.writing = ""
		}
	case hermit.EventTool, hermit.EventSteer, hermit.EventMessage:
		if !e.Subagent {
			o.release()
		}
	case hermit.EventTurnEnd:
		o.end(e)
		return
	}
	o.add(e)
}

// Say reports a finished message. If a retry repeats it, it counts once.
func (o *Output) Say(t Text) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := len(o.held); n > 0 && !o.held[n-1].Truncated && o.held[n-1].Text == t.Text {
		o.add(hermit.Event{Kind: hermit.EventRetract, ID: o.held[n-1].ID})
		o.held = o.held[:n-1]
	}
	o.begin(t.ID)
	o.writing = ""
	if strings.TrimSpace(t.Text) != "" {
		o.held = append(o.held, t)
	}
}

// Continue marks the last message as Truncated, for a CLI that tells only later.
func (o *Output) Continue() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := len(o.held); n > 0 {
		o.held[n-1].Truncated = true
	}
}

// Release sends what is held as an EventText now, since more work is sure to follow.
func (o *Output) Release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.release()
}

// Forget says that the CLI never stored the conversation that it named, so that
// the next connection starts a new one.
func (o *Output) Forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.session = ""
}

// Turn returns the Event.Turn of the running turn, or "". A driver notes it when
// a job begins, to give as the Origin of the turn that the job causes.
func (o *Output) Turn() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.turn
}

// begin settles what came before the message id.
func (o *Output) begin(id string) {
	if o.writing == id && id != "" {
		return
	}
	o.abandon()
	if n := len(o.held); n > 0 && o.held[n-1].Interim {
		o.release()
	}
}

// abandon withdraws a message that was begun and not finished.
func (o *Output) abandon() {
	if o.writing != "" {
		o.add(hermit.Event{Kind: hermit.EventRetract, ID: o.writing})
		o.writing = ""
	}
}

// release sends what is held as text that is not the answer.
func (o *Output) release() {
	o.abandon()
	if text := o.take(); text != "" {
		o.add(hermit.Event{Kind: hermit.EventText, Text: text})
	}
}

func (o *Output) take() string {
	var all strings.Builder
	for i, t := range o.held {
		if i > 0 && !o.held[i-1].Truncated {
			all.WriteString("\n\n")
		}
		all.WriteString(t.Text)
	}
	o.held = nil
	return all.String()
}

func (o *Output) end(e hermit.Event) {
	if o.turn == "" && !errors.Is(e.Err, ErrGone) {
		o.turn = rand.Text()
		o.add(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: e.Unprompted})
	}
	if e.Err != nil {
		o.release()
	}
	o.abandon()
	e.Result.Text = cmp.Or(o.take(), e.Result.Text)
	e.Result.Session = o.session
	o.add(e)
	o.turn = ""
}

func (o *Output) add(e hermit.Event) {
	e.Time = time.Now()
	e.Agent = o.agent
	e.Session = o.session
	e.Turn = o.turn
	o.queue.add(e)
}

// conversation returns the id to resume.
func (o *Output) conversation() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.session
}

// beforeQuestion delivers what the model wrote before it asked.
func (o *Output) beforeQuestion() {
	o.mu.Lock()
	if o.writing == "" { // or the question is a sub-agent's, beside an answer being written
		o.release()
	}
	o.mu.Unlock()
	o.queue.flush()
}
