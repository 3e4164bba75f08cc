package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// holdFloor keeps a hold that is over at once from becoming a busy loop.
	holdFloor = 100 * time.Millisecond
	// crossing is how long after a notice a message counts as having waited for it.
	crossing = time.Millisecond
	// exhaustionRetry is the wait for descriptors, processes or memory.
	exhaustionRetry = 5 * time.Second

	// A provider that is busy or out of reach is tried for so long, at growing pauses.
	overloadPatience, networkPatience = 10 * time.Minute, 2 * time.Hour
	firstPause, longestPause          = 15 * time.Second, 2 * time.Minute

	stoppedNote = "The turn was stopped, and will go on where it left off."
	queuedFor   = "Queued. "
)

// holdFor decides whether the error of a turn keeps its message, and how long.
// outage is that error if the whole account is affected.
func (t *turn) holdFor(res hermit.Result, err error) (held *hermit.HoldError, outage error) {
	if err == nil || t.ctx.Err() != nil {
		return nil, nil
	}
	if held, ok := errors.AsType[*hermit.HoldError](err); ok {
		return held, nil
	}
	switch {
	case errors.As(err, new(*hermit.LimitError)) || errors.Is(err, hermit.ErrSignedOut) || errors.Is(err, hermit.ErrAccountRefused):
		if t.b.Outage != nil {
			return t.b.Outage(t.m, err), err
		}
		return t.b.holds.currentGate().Outage(t.m, err), err
	case errors.Is(err, hermit.ErrOverloaded):
		return providerHold(t.head, err, "The model's provider is too busy.", overloadPatience), nil
	case errors.Is(err, hermit.ErrUnreachable) && !t.call.hasStirred():
		return providerHold(t.head, err, "The model's service cannot be reached.", networkPatience), nil
	case isExhaustion(err) && !t.call.hasStirred() && res.Usage == hermit.Usage{}:
		return exhaustionHold(err), nil
	case isDiskFault(err) && res.Usage == hermit.Usage{}:
		// There was room for the record and not for what the host must note.
		return &hermit.HoldError{Reason: "The disk cannot be written, so this message waits until it can.", Until: time.Now().Add(diskHold)}, nil
	}
	return nil, nil
}

// requeue takes back a turn at no cost to its message.
func (t *turn) requeue(session string, held *hermit.HoldError, outage error) {
	b, rec := t.b, t.head
	rec.State = queued
	rec.Retried = rec.Retried || t.call.lastTool() != ""
	rec.Starts--
	if held != nil && held.Begun {
		rec.Retried = true
		rec.StoppedIn = session
	}
	if held == nil || !errors.Is(held, hermit.ErrOverloaded) && !errors.Is(held, hermit.ErrUnreachable) {
		rec.turnedAway = time.Time{}
	}
	_ = b.store.save(rec)                             // retried
	if t.m.Task == nil || held != nil && held.Begun { // a run that goes on will not say it again
		t.voice.release()
	}
	rec.said = t.voice.sent()
	if notices := join(t.notices...); notices != "" {
		b.outbox.remark(rec.notice(notices))
	}
	if held != nil {
		b.holds.waitToRetry(t.run, t.m, held, outage)
		b.delayTurns(t.run, holdFloor)
		t.explainHold(held, outage)
	}
	for _, correction := range t.corrections {
		correction.told = rec.told
	}
	b.queue.add(append(t.corrections, rec)...)
	t.paperwork.Wait()
	b.queue.finish()
}

// explainHold tells the sender, once for each reason. If that is no person in a
// chat, the home chat is told too, but of an outage only once for all agents.
func (t *turn) explainHold(held *hermit.HoldError, outage error) {
	b, rec := t.b, t.head
	repeated := held.Reason == "" || held.Reason == rec.told || queuedFor+held.Reason == rec.told && !held.Told.IsZero() && !held.Begun
	toldBefore := !held.Told.IsZero() && byPerson(t.m)
	known := toldBefore && (rec.restored || time.Unix(0, rec.seq).Sub(held.Told) < crossing)
	rec.told = cmp.Or(held.Reason, toldToWait)
	if repeated || known && !held.Begun {
		return
	}
	if known {
		b.outbox.remark(rec.notice(stoppedNote))
		return
	}
	news := !held.Announced && (outage == nil || b.holds.currentGate().isNews(b.Account, held))
	notice := rec.notice(held.Reason)
	if held.Begun {
		notice.Text = stoppedNote + " " + held.Reason
	} else if toldBefore {
		notice.Text = queuedFor + held.Reason
	}
	notice.Quiet = outage == nil // any other hold ends by itself, or was asked for
	if held.Button != (hermit.Button{}) && byPerson(t.m) {
		notice.Buttons = []hermit.Button{held.Button}
		notice.Quiet = false
	}
	if t.m.Task == nil && (t.kind != sequel || !held.Announced) {
		b.outbox.remark(notice)
	}
	if news && (t.m.Task != nil || outage != nil && t.m.Unattended) {
		b.outbox.tell(hermit.Reply{Text: held.Reason, Quiet: notice.Quiet}, fold{})
	}
}

// providerHold tries rec again at growing pauses, and returns nil once it has
// been tried for as long as patience.
func providerHold(rec *record, cause error, trouble string, patience time.Duration) *hermit.HoldError {
	now := time.Now()
	rec.turnedAway = cmp.Or(rec.turnedAway, now)
	waited := now.Sub(rec.turnedAway)
	if waited >= patience {
		return nil
	}
	return &hermit.HoldError{
		Reason: fmt.Sprintf("%s The message is kept, and tried again for up to %s.", trouble, span(patience)),
		Until:  now.Add(min(max(waited, firstPause), longestPause, patience-waited)),
		Cause:  cause,
	}
}

// isExhaustion reports whether the machine has run out of something that comes back.
func isExhaustion(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.EAGAIN || errno == syscall.ENOMEM
}

func exhaustionHold(cause error) *hermit.HoldError {
	errno, _ := errors.AsType[syscall.Errno](cause)
	return &hermit.HoldError{
		Reason: fmt.Sprintf("The machine cannot begin a turn just now (%v). The message is kept, and tried again every %s.", errno, span(exhaustionRetry)),
		Until:  time.Now().Add(exhaustionRetry),
		Cause:  cause,
	}
}
