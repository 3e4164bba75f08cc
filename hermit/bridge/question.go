package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	defaultAskTimeout = 10 * time.Minute
	doneButton        = "done"
)

var errAskerGone = errors.New("there is no chat in which to ask a person")

// A question is one that is open in a chat. Bridge.mu guards it.
type question struct {
	hermit.Question
	// nonce ties the buttons to this question alone.
	nonce   string
	chat    hermit.Chat
	buttons bool
	picked  []int
	// remark is the question in the outbox.
	remark *record
	// editor and piece are set once it is shown, on a channel that can edit.
	editor hermit.Editor
	piece  string
	// editing says that an edit is under way, and stale that another is due.
	editing, stale bool

	outcome *outcome
	settled chan struct{}
}

type outcome struct {
	choice hermit.Choice
	err    error
}

func (q *question) settle(o outcome) {
	if q.outcome == nil {
		q.outcome = &o
		close(q.settled)
	}
}

// ask puts a question to a person, one question at a time.
func (b *Bridge) ask(ctx context.Context, r *run, asked hermit.Question) (hermit.Choice, error) {
	limit := cmp.Or(b.AskTimeout, defaultAskTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no one answered within %s, which counts as a refusal", span(limit)))
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	select {
	case r.asking <- struct{}{}:
		defer func() { <-r.asking }()
	case <-ctx.Done():
		return hermit.Choice{}, context.Cause(ctx)
	}

	var m hermit.Message
	b.mu.Lock()
	if t := r.turn; t != nil && !t.aside() && r.unprompted == nil {
		m = t.m
	}
	b.mu.Unlock()
	if m.Task != nil {
		return hermit.Choice{}, errors.New("this is a scheduled run, and no one is there to answer")
	}
	if m.Chat != (hermit.Chat{}) && m.From.Agent == "" && !m.Unattended {
		if choice, err := b.askIn(ctx, r, m, asked); !errors.Is(err, errAskerGone) {
			return choice, err
		}
	}
	home, ok := b.home()
	if !ok {
		return hermit.Choice{}, errAskerGone
	}
	return b.askIn(ctx, r, hermit.Message{Chat: home}, asked)
}

// askIn shows a question in the chat of to, and waits for its outcome.
func (b *Bridge) askIn(ctx context.Context, r *run, to hermit.Message, asked hermit.Question) (hermit.Choice, error) {
	ch := b.channel(to.Chat)
	if ch == nil {
		return hermit.Choice{}, errAskerGone
	}
	q := &question{Question: asked, nonce: rand.Text(), chat: to.Chat, settled: make(chan struct{})}
	_, q.buttons = ch.(hermit.Editor)

	b.status(func(st *hermit.Status) { st.WaitingFor = cmp.Or(clip(internal.OneLine(q.Text), 200), "an answer") })
	// The wait is over, so the turn's last progress is now.
	defer b.status(func(st *hermit.Status) { st.WaitingFor, st.LastTool = "", now() })
	reply := q.render()
	reply.To = to.ID
	b.mu.Lock()
	r.question, q.remark = q, b.remark(reply)
	q.remark.question = q
	b.advance()
	b.mu.Unlock()

	select {
	case <-q.settled:
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	q.settle(outcome{err: context.Cause(ctx)})
	r.question = nil
	if len(q.remark.Replies) > 0 && (!q.remark.sending || q.remark.failures > 0) {
		b.forget(q.remark) // never shown
	} else if !q.buttons && errors.Is(ctx.Err(), context.DeadlineExceeded) && q.outcome.err != nil {
		b.remark(hermit.Reply{Chat: q.chat, To: to.ID, Text: "The question is closed: " + q.outcome.err.Error() + "."})
		b.advance()
	}
	b.refresh(r, q)
	return q.outcome.choice, q.outcome.err
}

// render shows q as it stands. Like all that follows, it needs mu.
func (q *question) render() hermit.Reply {
	reply := hermit.Reply{Chat: q.chat, Kind: hermit.Notice}
	text := q.Text
	if q.Permission {
		text = block(text) // as Markdown, a command could hide part of itself
	}
	switch o := q.outcome; {
	case o != nil && errors.Is(o.err, context.Canceled):
		reply.Text = join(text, "Closed: the turn has ended.")
	case o != nil && o.err != nil:
		reply.Text = join(text, "Closed: "+o.err.Error()+".")
	case o != nil:
		var labels []string
		for _, i := range o.choice.Options {
			labels = append(labels, q.Options[i].Label)
		}
		reply.Text = join(text, "Answered: "+cmp.Or(strings.Join(labels, ", "), clip(internal.OneLine(o.choice.Text), 200)))
	}
	if q.outcome != nil {
		return reply
	}

	var lines []string
	for i, o := range q.Options {
		line := fmt.Sprintf("%d. %s", i+1, o.Label)
		if o.Description != "" {
			line += ": " + o.Description
		}
		lines = append(lines, line)
		label := cmp.Or(clip(internal.OneLine(o.Label), 100), strconv.Itoa(i+1))
		if slices.Contains(q.picked, i) {
			label = "✓ " + label
		}
		reply.Buttons = append(reply.Buttons, hermit.Button{Label: label, Data: q.nonce + ":" + strconv.Itoa(i)})
	}
	hint := "Tap one, or type an answer."
	switch {
	case len(q.Options) == 0:
		hint = "Type your answer."
	case !q.buttons && q.Permission:
		hint = "Type 1 to allow it. Other words refuse, and are passed on."
	case !q.buttons && q.Multiple:
		hint = "Type the numbers, or an answer of your own."
	case !q.buttons:
		hint = "Type a number, or an answer of your own."
	case q.Permission:
		hint = "Tap one. Typed words refuse, and are passed on."
	case q.Multiple:
		hint = "Tap all that apply and then Done, or type an answer."
		reply.Buttons = append(reply.Buttons, hermit.Button{Label: "Done", Data: q.nonce + ":" + doneButton})
	}
	if !q.buttons {
		reply.Buttons = nil
	}
	reply.Text = join(text, strings.Join(lines, "\n"), hint)
	return reply
}

// shown notes where q went out.
func (b *Bridge) shown(r *run, q *question, ch hermit.Channel, chat hermit.Chat, piece string) {
	q.editor, _ = ch.(hermit.Editor)
	q.chat, q.piece = chat, piece
	if q.outcome != nil || len(q.picked) > 0 {
		b.refresh(r, q)
	}
}

// refresh edits q's message to show how it stands, one edit at a time.
func (b *Bridge) refresh(r *run, q *question) {
	if q.stale = true; q.editor == nil || q.editing || b.run != r {
		return
	}
	q.editing = true
	r.mail.Go(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for q.stale {
			q.stale = false
			reply := q.render()
			b.mu.Unlock()
			b.warn("update a question", q.editor.Edit(r.sendCtx, q.piece, reply))
			b.mu.Lock()
		}
		q.editing = false
	})
}

// openQuestion returns the question that m's sender can see and may answer.
func (b *Bridge) openQuestion(m hermit.Message) *question {
	r := b.run
	if r == nil || r.question == nil || m.From.Agent != "" || m.Task != nil || m.Unattended {
		return nil
	}
	q := r.question
	visible := len(q.remark.Replies) == 0 || q.remark.sending
	if m.Chat.Channel == localChannel && q.chat.Topic == "" {
		m.Chat.Topic = "" // it went to every terminal that listens
	}
	if q.outcome != nil || !visible || q.chat != m.Chat {
		return nil
	}
	return q
}

func (b *Bridge) answersQuestion(m hermit.Message) bool {
	return strings.TrimSpace(m.Text) != "" && len(m.Files) == 0 && !m.Edited && m.ForwardedFrom == "" && b.openQuestion(m) != nil
}

// choose reads a tap or a typed answer. It returns what to tell the sender,
// and what to do once the message is stored.
func (b *Bridge) choose(m hermit.Message) (text string, effect func()) {
	q := b.openQuestion(m)
	settle := func(c hermit.Choice) func() { return func() { q.settle(outcome{choice: c}) } }
	if m.Button == "" {
		return "Passed on.", settle(q.typed(m.Text))
	}
	nonce, which, _ := strings.Cut(m.Button, ":")
	i, err := strconv.Atoi(which)
	switch {
	case q == nil || nonce != q.nonce:
	case q.Multiple && which == doneButton && len(q.picked) == 0:
		return "Tap at least one first, or type an answer.", nil
	case q.Multiple && which == doneButton:
		return "", settle(hermit.Choice{Options: slices.Sorted(slices.Values(q.picked))})
	case err != nil || i < 0 || i >= len(q.Options):
	case !q.Multiple || q.Permission:
		return "", settle(hermit.Choice{Options: []int{i}})
	default:
		return "", func() {
			if at := slices.Index(q.picked, i); at >= 0 {
				q.picked = slices.Delete(q.picked, at, at+1)
			} else {
				q.picked = append(q.picked, i)
			}
			b.refresh(b.run, q)
		}
	}
	return "That question is closed, so the button did nothing.", nil
}

// typed reads an answer in words. Numbers name options only where there are no
// buttons: elsewhere "2" may well be the answer itself.
func (q *question) typed(text string) hermit.Choice {
	var options []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		n, err := strconv.Atoi(word)
		if q.buttons || err != nil || n < 1 || n > len(q.Options) {
			return hermit.Choice{Text: text}
		}
		options = append(options, n-1)
	}
	slices.Sort(options)
	if options = slices.Compact(options); len(options) == 0 || len(options) > 1 && (!q.Multiple || q.Permission) {
		return hermit.Choice{Text: text}
	}
	return hermit.Choice{Options: options}
}
