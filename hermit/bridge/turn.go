package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	interruptedNote = "[Your last attempt at this message was interrupted. Part of the work may be done: check before you repeat it.]"
	addedNote       = "[The sender then added]"
)

// A turn takes one batch from the queue to the outbox. Its goroutine owns the
// records; other goroutines use only the fields that never change, and the parts
// that have locks of their own.
type turn struct {
	b   *Bridge
	run run
	batch
	// notices go out before the answer.
	notices []string
	// failsAgain says that the conversation's last turn failed, and now this one.
	failsAgain bool
	// hushed says that the command which ends the turn answers in its chat.
	hushed atomic.Bool
	// paperwork writes the agent's other files while the answer is being flushed.
	paperwork sync.WaitGroup

	// These never change. m, key and kind are head's.
	m      hermit.Message
	key    string
	kind   kind
	since  time.Time
	ctx    context.Context
	cancel context.CancelCauseFunc
	// done is closed when the turn is no longer the queue's current one.
	done chan struct{}

	call     *hostCall
	voice    *voice
	preview  *preview
	steering *steering
}

// newTurn does no I/O and takes no lock, since the queue calls it under its own.
func newTurn(b *Bridge, r run, in batch) *turn {
	head := in.head
	t := &turn{b: b, run: r, batch: in, m: head.Message, key: head.key, kind: head.Kind, since: time.Now(), done: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(r.work.ctx)
	t.call = newHostCall(t.ctx, t.cancel)
	t.voice = &voice{outbox: &b.outbox, notice: head.reply(hermit.Notice, ""), key: head.key, task: t.m.Task, sentBefore: head.said, late: t.kind == sequel}
	t.preview = newPreview(t)
	t.steering = newSteering(t)
	return t
}

func isAside(m hermit.Message) bool { return m.Task != nil && m.Task.Aside }

// serve runs a turn whose records are on disk as queued.
func (t *turn) serve() {
	if t.markStarted() != nil {
		t.b.delayTurns(t.run, diskRetry)
		t.b.queue.add(append(append(t.parts, t.head), t.corrections...)...)
		t.abandon()
		return
	}
	t.complete()
}

// serveAtOnce begins a turn whose record is not on disk yet. After an error it
// still is not.
func (t *turn) serveAtOnce() error {
	err := t.markStarted()
	if err != nil {
		t.abandon()
	} else {
		t.run.work.start(t.complete)
	}
	return err
}

func (t *turn) abandon() {
	t.cancel(nil)
	t.b.queue.finish()
}

func (t *turn) markStarted() error {
	before := t.head.content
	absorb(t.head, t.parts)
	t.head.State = started
	t.head.Starts++
	if err := t.b.store.try(t.head); err != nil {
		t.head.content = before
		return err
	}
	t.b.store.retire(t.parts...)
	return nil
}

func (t *turn) complete() {
	b := t.b
	defer t.cancel(nil)
	t.voice.holdsText = t.m.Task != nil || b.hooks.editsReplies()
	hide, clear := t.preview.start()
	res, err := t.perform()
	hide()

	held, outage := t.holdFor(res, err)
	if err != nil && t.ctx.Err() != nil {
		err = context.Cause(t.ctx)
	}
	shutdown := err != nil && !t.run.work.live() && !errors.As(err, new(stopped))
	reopen := b.queue.shut()
	if held != nil || shutdown && !t.call.launched() {
		t.requeue(res.Session, held, outage)
	} else {
		t.answer(res, err, shutdown)
	}
	clear()
	reopen()
	if t.call.launched() {
		b.welcome.plan()
		b.catalog.afterTurn(t.m)
	}
	b.advance()
}

// perform does all of a turn but the bookkeeping of its records.
func (t *turn) perform() (hermit.Result, error) {
	b := t.b
	if b.AsideOnly && !isAside(t.m) {
		return hermit.Result{}, errors.New("this was not run, because another program has the agent's conversation")
	}
	if t.kind == sequel && !t.mayGoOn() {
		return hermit.Result{}, nil
	}
	if t.kind == compact {
		_, focus := parseCommand(cmp.Or(t.m.Button, t.head.ownText()))
		res, err := t.converse(hermit.Prompt{Compact: true, Focus: focus})
		res.Text = cmp.Or(res.Text, "The conversation is compacted.")
		return res, err
	}
	p, err := t.prompt()
	if err != nil {
		return hermit.Result{}, err
	}
	hook := Turn{Chat: t.m.Chat, Prompt: p.Text}
	if err := b.hooks.preRun(t.ctx, t.head, hook); err != nil {
		return hermit.Result{}, fmt.Errorf("the turn was cancelled by pre-run: %w", err)
	}
	p = t.invoke(p)
	if t.head.Starts > 1 || t.head.Retried {
		p.Text = join(interruptedNote, p.Text)
	}

	finish := t.steering.start()
	res, err := t.converseWithRecap(p)
	for _, rec := range finish() {
		t.corrections = append(t.corrections, rec)
		hook.Prompt = join(hook.Prompt, rec.input.text)
	}

	hook.Session = res.Session
	res.Text = t.postRun(hook, res.Text, err)
	if !errors.As(err, new(*hermit.HoldError)) {
		head := t.head.copy()
		t.paperwork.Go(func() { b.warn("write the daily log", logTurn(b, head, hook.Prompt, res.Text, err)) })
	}
	return res, err
}

// prompt joins the message and the corrections that go with it.
func (t *turn) prompt() (hermit.Prompt, error) {
	scheduled := t.m.Task != nil
	p := hermit.Prompt{Scheduled: scheduled, Await: scheduled || t.m.Unattended}
	for _, rec := range append([]*record{t.head}, t.corrections...) {
		in, err := inputOf(t.ctx, t.b, rec)
		switch {
		case err == nil && rec == t.head:
			p.Text = in.text
		case err == nil:
			p.Text = join(p.Text, addedNote+"\n"+in.text)
		case rec == t.head || t.ctx.Err() != nil || errors.As(err, new(*hermit.HoldError)):
			return p, err
		default:
			t.notices = append(t.notices, sentence(err))
			continue
		}
		p.Images = append(p.Images, in.images...)
		p.Attached = append(p.Attached, in.attached...)
		t.notices = append(t.notices, in.takeNotices()...)
	}
	p.Said = strings.TrimPrefix(p.Text, heading(t.m))
	return p, nil
}

// converse gives the host a prompt, and does the accounts.
func (t *turn) converse(p hermit.Prompt) (hermit.Result, error) {
	p.Asker = t.asker()
	res, notices, err := t.b.conversation.take(t, p)
	t.notices = append(t.notices, notices...)
	return res, err
}

// postRun gives the hooks all that was held for them, and returns the answer.
func (t *turn) postRun(hook Turn, answer string, failure error) string {
	hooks := &t.b.hooks
	if !hooks.editsReplies() {
		return answer
	}
	ctx, early := t.ctx, t.voice.heldText(answer)
	if failure != nil {
		if early == "" {
			return ""
		}
		ctx = context.WithoutCancel(ctx) // the words of a stopped turn need the hook too
	}
	hook.Reply = join(early, answer)
	reply := hooks.postRun(ctx, t.head, hook)
	switch {
	case reply == hook.Reply:
		return answer
	case failure != nil:
		t.voice.replaceHeld(reply)
		return ""
	}
	t.voice.replaceHeld("")
	return reply
}

// follow passes on what the host reports of this turn.
func (t *turn) follow(e hermit.Event) {
	t.call.follow(e)
	t.voice.follow(e)
	t.preview.follow(e)
}

// answer ends the turn for good.
func (t *turn) answer(res hermit.Result, err error, shutdown bool) {
	b, rec := t.b, t.head
	absorb(rec, t.corrections)
	last := rec.reply(hermit.Answer, res.Text)
	if err != nil {
		last = rec.reply(hermit.Failure, t.explain(res, err, shutdown))
	}
	if err != nil && !t.call.launched() {
		b.report(Act{Kind: Dropped, Asker: t.asker(), Text: rec.ownText(), Err: err})
	}
	last.Files = picturesOf(b, t.key, t.m.Chat, res)
	replies := t.voice.conclude(last, join(t.notices...))

	b.outbox.prepare(rec, replies...)
	_ = b.store.save(rec) // retried, and meanwhile the replies go out from memory
	b.store.retire(t.corrections...)
	t.paperwork.Wait()
	b.queue.finish()
	b.outbox.add(&letter{record: rec, spoken: t.voice.spoken(res.Text, replies[len(replies)-1])})
}
