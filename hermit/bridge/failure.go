package bridge

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const resetOffer = "If this goes on, /reset starts a new conversation, and keeps the agent's files and memory."

// explain words the failure of a turn, and sets aside one whose CLI was killed.
func (t *turn) explain(res hermit.Result, err error, shutdown bool) string {
	ended := t.call.jobsLost().ended()
	switch by, stop := errors.AsType[stopped](err); {
	case shutdown:
		return sentences("The agent was shut down during this turn. If it is started again, a message continues the conversation.", ended)
	case errors.Is(err, hermit.ErrInterrupted):
		return sentences("Interrupted.", t.b.conversation.pending().goOn())
	case by == stopped("interrupt") && t.call.launched():
		return "Interrupted. That also ended whatever the agent had running in the background."
	case by == stopped("interrupt"):
		return "Interrupted before it began."
	case stop && t.hushed.Load():
		return ""
	case stop:
		return sentences(sentence(by), ended)
	case errors.Is(err, hermit.ErrTimeout):
		return sentences(timedOut(timeLimit(t.b, t.m), isAside(t.m)), ended, t.wayOut(!t.call.hasStirred()))
	case errors.Is(err, hermit.ErrUnknownModel):
		return sentences(sentence(err), "Send /model to choose another.")
	case errors.Is(err, hermit.ErrOverloaded):
		return sentences(sentence(err), "It was tried for "+span(overloadPatience)+". Send the message again later.")
	case errors.Is(err, hermit.ErrUnreachable):
		return sentences(sentence(err), "The conversation is kept: send a message to go on.")
	case errors.Is(err, hermit.ErrContextFull):
		return sentences(sentence(err), contextAdvice(res))
	case t.kind == compact && errors.Is(err, errors.ErrUnsupported):
		return "This agent's CLI cannot compact on request. Send /reset to start a new conversation."
	case t.head.Invokes && errors.Is(err, errors.ErrUnsupported):
		t.b.catalog.inBackground(t.b.catalog.refresh) // it is out of date
		return sentence(err)
	case !t.call.launched():
		return sentences(sentence(err), t.wayOut(false))
	}
	text := "The turn failed: " + strings.TrimSpace(err.Error())
	if !wasKilled(err) {
		return join(text, t.wayOut(false))
	}
	// Not run again: whoever killed the CLI may have meant to stop this very work.
	if where := t.b.store.setAside(t.head, text, nil); where != "" {
		return join(text, sentences("The message is set aside"+where+".", correctionsNote(t.corrections), "The conversation is kept: send it again to retry.", t.wayOut(false)))
	}
	return text
}

// wayOut offers a new conversation if this one may be the cause: it has failed
// twice running, or is suspect at once.
func (t *turn) wayOut(suspect bool) string {
	if isAside(t.m) || !suspect && !t.failsAgain {
		return ""
	}
	return resetOffer
}

func timedOut(limit time.Duration, aside bool) string {
	if aside {
		return fmt.Sprintf("The run timed out after %s and was stopped.", span(limit))
	}
	return fmt.Sprintf("The turn timed out after %s and was stopped. The conversation is kept: send another message to continue it.", span(limit))
}
