package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	defaultTimeout = 30 * time.Minute
	// holdFloor keeps a hold that is over at once from becoming a busy loop.
	holdFloor = 100 * time.Millisecond

	interruptedNote = "[Your last attempt at this message was interrupted. Part of the work may be done: check before you repeat it.]"
	lostNotice      = "The earlier conversation no longer exists, so this is a new one. The agent's files and memory are unchanged."
)

// A stopped is why a command ended a turn: the command's name.
type stopped string

func (s stopped) Error() string { return "stopped by /" + string(s) }

// A turn is a record being run.
type turn struct {
	rec *record
	// m and kind are rec's, to be read without mu.
	m      hermit.Message
	kind   kind
	cancel context.CancelCauseFunc
	done   chan struct{}
	since  time.Time
	// notices go out before the answer.
	notices []string
	// launched says that the host has been given the prompt.
	launched bool

	// mu guards these.
	tool string
	said []string
}

func (t *turn) aside() bool { return t.m.Task != nil && t.m.Task.Aside }

// startTurn begins the oldest message, if one may begin. It needs mu.
func (b *Bridge) startTurn(r *run) {
	if r.turn != nil || r.gates > 0 || len(b.holds) > 0 || r.waiting["start"] {
		return
	}
	i := slices.IndexFunc(b.records, func(rec *record) bool { return rec.waits() && rec.Kind != welcome })
	if i < 0 {
		if i = slices.IndexFunc(b.records, (*record).waits); i < 0 {
			return
		}
	}
	rec := b.records[i]
	parts, wait := b.parts(rec)
	if wait > 0 {
		b.later("parts", wait, func() {})
		return
	}
	before := len(rec.Parts)
	for _, p := range parts {
		rec.Parts = append(rec.Parts, p.Message)
	}
	rec.State = started
	rec.Starts++
	if b.save(rec) != nil {
		rec.State, rec.Starts, rec.Parts = queued, rec.Starts-1, rec.Parts[:before]
		b.later("start", diskRetry, func() {})
		b.dispatch(r)
		return
	}
	for _, p := range parts {
		b.retire(p)
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	t := &turn{rec: rec, m: rec.Message, kind: rec.Kind, cancel: cancel, done: make(chan struct{}), since: time.Now()}
	r.turn = t
	r.work.Go(func() {
		defer cancel(nil)
		b.runTurn(ctx, r, t)
	})
}

func (b *Bridge) runTurn(ctx context.Context, r *run, t *turn) {
	hide := b.showActivity(r, t)
	res, err := b.perform(ctx, r, t)
	hide()

	var held *hermit.HoldError
	if err != nil {
		if held = b.outage(t.m, err); held == nil && isDiskFault(err) && res.Usage == (hermit.Usage{}) {
			// There was room for the record and not for what the host must note.
			held = &hermit.HoldError{Reason: "The disk cannot be written, so this message waits until it can.", Until: time.Now().Add(diskHold)}
		}
		if ctx.Err() != nil {
			held, err = nil, context.Cause(ctx)
		}
	}
	shutdown := err != nil && r.ctx.Err() != nil && !errors.As(err, new(stopped))
	// Not run again: whoever killed the CLI may have meant to stop this very work.
	killed := t.launched && wasKilled(err)
	var last hermit.Reply
	switch {
	case held != nil:
	case shutdown:
		last = t.rec.reply(hermit.Failure, "The program was shut down during this turn. The conversation is kept: send a message to go on.")
	case err != nil:
		last = t.rec.reply(hermit.Failure, b.explain(t, res, err))
	default:
		last = t.rec.reply(hermit.Answer, res.Text)
	}
	if last.Files, err = b.keepFiles(t.rec.key, res.Images); err != nil {
		b.warn("copy a picture", err)
		last.Files = res.Images
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if held != nil || shutdown && !t.launched {
		b.requeue(t, held)
	} else {
		if killed {
			if where := b.setAside(t.rec, last.Text, nil); where != "" {
				last.Text = join(last.Text, "The message is set aside"+where+". The conversation is kept: send it again to retry.")
			}
		}
		b.answer(t.rec, t.replies(last)...)
	}
	r.turn = nil
	close(t.done)
	if t.launched {
		b.planWelcome()
	}
	b.advance()
}

// replies returns all that an ended turn has to say. It needs mu.
func (t *turn) replies(last hermit.Reply) []hermit.Reply {
	var replies []hermit.Reply
	if t.m.Task != nil {
		last.Text = join(append(t.said, last.Text)...)
	} else if last.Text == "" && len(last.Files) == 0 && len(t.said) == 0 {
		last.Text = "The agent finished without an answer."
	}
	if len(t.notices) > 0 {
		replies = append(replies, t.rec.reply(hermit.Notice, join(t.notices...)))
	}
	return append(replies, last)
}

// requeue takes back a turn at no cost to its message. It needs mu.
func (b *Bridge) requeue(t *turn, held *hermit.HoldError) {
	rec := t.rec
	rec.State, rec.Retried = queued, rec.Retried || t.tool != ""
	rec.Starts--
	_ = b.save(rec) // retried
	if len(t.notices) > 0 {
		b.remark(rec.reply(hermit.Notice, join(t.notices...)))
	}
	if held == nil {
		return
	}
	b.holdFor(held)
	b.later("start", holdFloor, func() {})
	if held.Reason != "" && held.Reason != rec.told {
		notice := rec.reply(hermit.Notice, held.Reason)
		if t.m.Task != nil {
			notice.Chat, notice.To = hermit.Chat{}, "" // a person must hear of it
		}
		b.remark(notice)
	}
	rec.told = cmp.Or(held.Reason, "held")
}

// perform does all of a turn but the bookkeeping of its record.
func (b *Bridge) perform(ctx context.Context, r *run, t *turn) (hermit.Result, error) {
	if b.AsideOnly && !t.aside() {
		return hermit.Result{}, errors.New("this was not run, because another program has the agent's conversation")
	}
	if t.kind == compact {
		res, err := b.converse(ctx, r, t, hermit.Prompt{Compact: true})
		res.Text = cmp.Or(res.Text, "The conversation is compacted.")
		return res, err
	}
	if t.rec.input == nil {
		in, err := b.prepare(ctx, t)
		if err != nil {
			return hermit.Result{}, err
		}
		t.rec.input = in
	}
	p := hermit.Prompt{Text: t.rec.input.text, Images: t.rec.input.images, Scheduled: t.m.Task != nil}
	hook := Turn{Chat: t.m.Chat, Prompt: p.Text}
	if err := b.preRun(ctx, t, hook); err != nil {
		return hermit.Result{}, fmt.Errorf("the turn was cancelled by pre-run: %w", err)
	}
	if t.rec.Starts > 1 || t.rec.Retried {
		p.Text = join(interruptedNote, p.Text)
	}
	res, err := b.converse(ctx, r, t, p)
	if err == nil {
		hook.Session, hook.Reply = res.Session, res.Text
		res.Text = b.postRun(ctx, t, hook)
	}
	if !errors.As(err, new(*hermit.HoldError)) {
		b.warn("write the daily log", b.logTurn(t, hook.Prompt, res.Text, err))
	}
	return res, err
}

func (b *Bridge) timeout(t *turn) time.Duration {
	if t.m.Task != nil && t.m.Task.Timeout > 0 {
		return t.m.Task.Timeout
	}
	return cmp.Or(b.Timeout, defaultTimeout)
}

// converse gives the host a prompt, within the time limit.
func (b *Bridge) converse(ctx context.Context, r *run, t *turn, p hermit.Prompt) (res hermit.Result, err error) {
	r.seat <- struct{}{}
	defer func() { <-r.seat }()
	if ctx.Err() != nil {
		return res, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout(t), hermit.ErrTimeout)
	defer cancel()

	if t.aside() {
		res, err = b.turnAside(ctx, t, p)
	} else if res, err = b.turnMain(ctx, r, t, p); errors.Is(err, hermit.ErrSessionLost) && ctx.Err() == nil {
		b.closeSession(r)
		if err = b.agent().SetSession(""); err == nil {
			t.notices = append(t.notices, lostNotice)
			res, err = b.turnMain(ctx, r, t, p)
		}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	t.notices = append(t.notices, res.Warnings...)
	if notice := b.account(res, t.aside()); notice != "" {
		t.notices = append(t.notices, notice)
	}
	if !t.aside() {
		b.noteEnd(err)
	}
	// A new process reads the new login. Codex's launcher, killed, leaves Codex at work.
	if errors.Is(err, hermit.ErrSignedOut) || wasKilled(err) && !t.aside() {
		b.closeSession(r)
	}
	return res, err
}

// wasKilled reports whether a turn failed because a signal ended its CLI.
func wasKilled(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && !exit.Exited()
}

// explain words the failure of a turn.
func (b *Bridge) explain(t *turn, res hermit.Result, err error) string {
	var by stopped
	switch {
	case errors.As(err, &by):
		return sentence(by)
	case errors.Is(err, hermit.ErrTimeout) && t.aside():
		return fmt.Sprintf("The run timed out after %s and was stopped.", span(b.timeout(t)))
	case errors.Is(err, hermit.ErrTimeout):
		return fmt.Sprintf("The turn timed out after %s and was stopped. The conversation is kept: send another message to continue it.", span(b.timeout(t)))
	case errors.Is(err, hermit.ErrContextFull):
		return sentence(err) + " " + contextAdvice(res)
	case t.kind == compact && errors.Is(err, errors.ErrUnsupported):
		return "This agent's CLI cannot compact on request. Send /reset to start a new conversation."
	case !t.launched:
		return sentence(err)
	}
	return "The turn failed: " + strings.TrimSpace(err.Error())
}
