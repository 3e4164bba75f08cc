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
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const defaultAskTimeout = 10 * time.Minute

var errAskerGone = errors.New("there is no chat in which to ask a person")

// questions puts the agent's questions to people, one at a time.
type questions struct {
	b *Bridge
	// floor is held by the question that is being asked.
	floor chan struct{}

	mu   sync.Mutex
	open *question
}

// ask puts a question of the turn that m began. m is zero if no message did.
func (qs *questions) ask(ctx context.Context, m hermit.Message, asked hermit.Question) (hermit.Choice, error) {
	r := qs.b.running()
	if m.Task != nil {
		return hermit.Choice{}, errors.New("this is a scheduled run, and no one is there to answer")
	}
	if !r.work.live() {
		return hermit.Choice{}, context.Canceled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.work.ctx, cancel)()
	select {
	case qs.floor <- struct{}{}:
		defer func() { <-qs.floor }()
	case <-ctx.Done():
		return hermit.Choice{}, context.Cause(ctx)
	}
	limit := cmp.Or(qs.b.AskTimeout, defaultAskTimeout)
	ctx, stop := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no one answered within %s, which counts as a refusal", span(limit)))
	defer stop()

	if m.Chat != (hermit.Chat{}) && m.From.Agent == "" && !m.Unattended {
		if choice, err := qs.askIn(ctx, m, asked); !errors.Is(err, errAskerGone) {
			return choice, err
		}
	}
	home, ok := routes{qs.b}.home()
	if !ok && qs.b.AskIn != nil {
		home, ok = qs.b.AskIn(qs.b.Agent.Name)
	}
	if !ok {
		return hermit.Choice{}, errAskerGone
	}
	return qs.askIn(ctx, hermit.Message{Chat: home}, asked)
}

// askIn shows a question in the chat of to, and waits for its outcome.
func (qs *questions) askIn(ctx context.Context, to hermit.Message, asked hermit.Question) (hermit.Choice, error) {
	b := qs.b
	ch := routes{b}.channel(to.Chat)
	if ch == nil {
		return hermit.Choice{}, errAskerGone
	}
	q := &question{Question: asked, nonce: rand.Text(), since: time.Now(), chat: to.Chat, asker: to.From.ID, settled: make(chan struct{})}
	_, q.buttons = ch.(hermit.Editor)

	status := statusOf(b)
	status.update(func(st *hermit.Status) {
		st.WaitingFor = cmp.Or(clip(internal.OneLine(prefix(q.Text, 1000)), 200), "an answer")
	})
	defer status.update(func(st *hermit.Status) {
		st.WaitingFor = ""
		st.LastTool = now() // the wait is over, so the turn's last progress is now
	})
	defer b.store.dropFiles(q.nonce)
	qs.show(q, to.ID)

	select {
	case <-q.settled:
	case <-ctx.Done():
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.settle(outcome{err: context.Cause(ctx)})
	qs.open = nil
	if !b.outbox.withdraw(q.letter) && !q.buttons && errors.Is(ctx.Err(), context.DeadlineExceeded) && q.outcome.err != nil {
		b.outbox.remark(hermit.Reply{Chat: q.chat, To: to.ID, Quiet: true, Text: "The question is closed: " + q.outcome.err.Error() + "."})
	}
	qs.refresh(q)
	return q.outcome.choice, q.outcome.err
}

func (qs *questions) show(q *question, to string) {
	b := qs.b
	replies := []hermit.Reply{q.render()}
	preface, needed := q.preface(func(name, text string) (string, error) {
		path := b.Agent.Private(filesDir, q.nonce, name)
		return path, internal.WriteFile(path, []byte(text), internal.Cached)
	})
	if needed {
		replies = slices.Insert(replies, 0, preface)
	}
	for i := range replies {
		replies[i].To = to
	}
	q.letter = b.outbox.newRemark(replies...)
	q.letter.known = true
	q.letter.watcher = questionWatcher{qs, q}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.open = q
	b.changed()
	b.outbox.add(q.letter)
}

type questionWatcher struct {
	qs *questions
	q  *question
}

func (w questionWatcher) shown(ch hermit.Channel, chat hermit.Chat, piece string) {
	w.qs.mu.Lock()
	defer w.qs.mu.Unlock()
	q := w.q
	q.editor, _ = ch.(hermit.Editor)
	q.chat = chat
	q.piece = piece
	if q.outcome != nil || len(q.picked) > 0 {
		w.qs.refresh(q)
	}
}

func (w questionWatcher) undeliverable(err error) {
	w.qs.mu.Lock()
	defer w.qs.mu.Unlock()
	w.q.settle(outcome{err: err})
}

// refresh edits q's message to show how it stands, one edit at a time. The caller
// has the lock.
func (qs *questions) refresh(q *question) {
	q.stale = true
	if q.editor == nil || q.editing {
		return
	}
	mail := qs.b.running().mail
	q.editing = mail.start(func() {
		qs.mu.Lock()
		defer qs.mu.Unlock()
		for q.stale {
			q.stale = false
			reply := q.render()
			qs.mu.Unlock()
			qs.b.warn("update a question", q.editor.Edit(mail.ctx, q.piece, reply))
			qs.mu.Lock()
		}
		q.editing = false
	})
}

func (qs *questions) isOpen() bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return qs.open != nil
}

// openTo returns the question that m's sender can see and may answer.
func (qs *questions) openTo(m hermit.Message) *question {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open
	if q == nil || m.From.Agent != "" || m.Task != nil || m.Unattended {
		return nil
	}
	if m.Chat.Channel == localChannel && q.chat.Topic == "" {
		m.Chat.Topic = "" // it went to every terminal that listens
	}
	if q.Permission && m.Button == "" && q.asker != "" && m.From.ID != q.asker && !q.isQuotedBy(m) {
		return nil // someone else's own message must not refuse it
	}
	// Until its sending has returned, only its button tells that it went to a new topic.
	sees := q.chat == m.Chat || q.piece == "" && strings.HasPrefix(m.Button, q.nonce+":")
	if q.outcome != nil || q.reserved && m.Button == "" || !sees || !qs.b.outbox.mayShow(q.letter) {
		return nil
	}
	return q
}

// reserve keeps q for an answer that is being assembled. A tap can still close it.
func (qs *questions) reserve(q *question) (release func()) {
	set := func(reserved bool) {
		qs.mu.Lock()
		defer qs.mu.Unlock()
		q.reserved = reserved
	}
	set(true)
	return func() { set(false) }
}

// answer closes q with an assembled message, and reports whether it was open.
func (qs *questions) answer(q *question, in *input, by hermit.Asker) bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	open := q.outcome == nil
	q.settle(outcome{choice: hermit.Choice{Text: in.text, By: by}, gist: cmp.Or(in.gist, "a file")})
	return open
}

// read takes m, a tap or plain words, for an answer to q. That is nil if no
// question is open. It returns what to tell the sender, and what to do once m is
// stored.
func (qs *questions) read(q *question, m hermit.Message) (text string, effect func()) {
	change := func(f func()) func() {
		return func() {
			qs.mu.Lock()
			defer qs.mu.Unlock()
			f()
		}
	}
	settle := func(c hermit.Choice) func() {
		c.By = m.Asker()
		return change(func() { q.settle(outcome{choice: c}) })
	}
	if m.Button == "" {
		choice := q.typed(m.Text)
		return q.receipt(choice), settle(choice)
	}

	qs.mu.Lock()
	defer qs.mu.Unlock()
	nonce, which, _ := strings.Cut(m.Button, ":")
	i, err := strconv.Atoi(which)
	switch {
	case q == nil || nonce != q.nonce:
	case q.Multiple && which == doneButton && len(q.picked) == 0:
		return "Tap at least one first, or type an answer.", func() {}
	case q.Multiple && which == doneButton:
		return "", settle(hermit.Choice{Options: slices.Sorted(slices.Values(q.picked))})
	case err != nil || i < 0 || i >= len(q.Options):
	case !q.Multiple || q.Permission:
		return "", settle(hermit.Choice{Options: []int{i}})
	default:
		return "", change(func() {
			if at := slices.Index(q.picked, i); at >= 0 {
				q.picked = slices.Delete(q.picked, at, at+1)
			} else {
				q.picked = append(q.picked, i)
			}
			qs.refresh(q)
		})
	}
	return "That question is closed, so the button did nothing.", func() {}
}
