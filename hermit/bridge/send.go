package bridge

import (
	"errors"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxBackoff = time.Minute
	// maxFolded keeps a message that grows by edits within one piece.
	maxFolded = 3000
)

var errSendCrashes = errors.New("the program stopped twice while sending it")

// A fold lets a reply go into the message before it, if that has the same key
// and nothing has been said in the chat since.
type fold struct{ key string }

// folded is a message in a chat that can take more.
type folded struct{ key, piece, text string }

// unfold makes the next reply in a chat a message of its own.
func (o *outbox) unfold(chat hermit.Chat) (last folded) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last = o.folds[chat]
	delete(o.folds, chat)
	return last
}

// A send is one try at the first reply of a letter. It has that letter and its
// chat to itself.
type send struct {
	outbox *outbox
	run    run
	letter *letter
	reply  hermit.Reply
	atHome bool
}

// deliver keeps the chat for a while after a failure, so that nothing overtakes.
func (s *send) deliver() {
	o, l := s.outbox, s.letter
	failures := s.try()
	free := failures == 0 || s.backOff(failures)
	o.mu.Lock()
	l.sending = false
	if free { // if not, the next Run goes on
		delete(o.sending, s.reply.Chat)
	}
	o.mu.Unlock()
	o.onSent(s.reply.Chat)
	o.dispatch()
}

func (s *send) backOff(failures int) bool {
	o := s.outbox
	o.mu.Lock()
	if o.woken == nil {
		o.woken = make(chan struct{})
	}
	woken := o.woken
	o.mu.Unlock()
	return s.run.work.sleep(min(time.Second<<min(failures-1, 6), maxBackoff), woken)
}

// try returns how many failures in a row the next try must wait for.
func (s *send) try() (failures int) {
	o, chat := s.outbox, s.reply.Chat
	ch := o.routes.channel(chat)
	if ch == nil {
		s.goHome()
		return 0
	}
	if !s.letter.fleeting && !isEmpty(s.reply) && !o.store.beginSend(s.letter.key) {
		s.setAside(errSendCrashes)
		return 0
	}
	sent, err := s.transmit(ch)
	o.store.endSend(s.letter.key)
	s.change(false, func(l *letter) { l.Replies[0].Skip += len(sent.Pieces) })
	var moved hermit.Chat
	if errors.Is(err, hermit.ErrTopicGone) || errors.As(err, new(*hermit.MovedError)) {
		moved, err = o.routes.relocate(s.run.mail.ctx, chat, err)
	}
	refused := errors.Is(err, hermit.ErrUndeliverable) || errors.Is(err, hermit.ErrTooLarge)
	switch {
	case refused && chat.Channel == localChannel && !s.atHome:
		s.goHome()
	case refused:
		s.setAside(err)
	case err != nil:
		o.warn("send", err)
		s.change(len(sent.Pieces) > 0, func(l *letter) {
			l.failures++
			failures = l.failures
		})
	case moved != hermit.Chat{}:
		s.change(false, func(l *letter) {
			failures = l.failures // the first move costs no wait
			l.failures++
			l.Replies[0].Chat = moved // which was zero if it is for the home chat
			o.readdress(chat, moved)
		})
	default:
		last := s.done()
		if w := s.letter.watcher; w != nil && last && len(sent.Pieces) > 0 {
			w.shown(ch, chat, sent.Pieces[len(sent.Pieces)-1])
		}
	}
	return failures
}

// transmit sends the reply, or folds it into the message before it.
func (s *send) transmit(ch hermit.Channel) (hermit.Sent, error) {
	o, reply, f := s.outbox, s.reply, s.letter.fold
	if isEmpty(reply) {
		return ch.Send(s.run.mail.ctx, reply)
	}
	last := o.unfold(reply.Chat)
	editor, canEdit := ch.(hermit.Editor)
	if f.key == "" || !canEdit || reply.Chat.Channel == localChannel { // a terminal would print it all again
		return ch.Send(s.run.mail.ctx, reply)
	}
	grown := reply
	grown.Text = join(last.text, reply.Text)
	if last.key == f.key && len(grown.Text) <= maxFolded && editor.Edit(s.run.mail.ctx, last.piece, grown) == nil {
		s.leaveOpen(last.piece, grown.Text)
		return hermit.Sent{}, nil
	}
	sent, err := ch.Send(s.run.mail.ctx, reply)
	if err == nil && len(sent.Pieces) == 1 {
		s.leaveOpen(sent.Pieces[0], reply.Text)
	}
	return sent, err
}

func (s *send) leaveOpen(piece, text string) {
	o := s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.folds == nil {
		o.folds = map[hermit.Chat]folded{}
	}
	o.folds[s.reply.Chat] = folded{s.letter.fold.key, piece, text}
}

func isEmpty(r hermit.Reply) bool { return r.Text == "" && len(r.Files) == 0 }

// change edits the letter under the outbox's lock. It is written afterwards, if
// that is asked for or nothing is left of it. change returns a copy.
func (s *send) change(write bool, edit func(*letter)) *record {
	o, l := s.outbox, s.letter
	o.mu.Lock()
	edit(l)
	now := l.copy()
	if now.finished() {
		o.remove(l)
	}
	o.mu.Unlock()
	if !l.fleeting && (write || now.finished()) {
		_ = o.store.save(now) // retried
	}
	return now
}

// done takes the reply out of the outbox, and reports whether it was the last.
func (s *send) done() (last bool) {
	return s.change(!isEmpty(s.reply), func(l *letter) {
		l.Replies = l.Replies[1:]
		l.Refused = false
		l.failures = 0
	}).finished()
}

// goHome readdresses a reply whose chat is no more.
func (s *send) goHome() {
	if w := s.letter.watcher; w != nil {
		w.undeliverable(errAskerGone)
	}
	if s.letter.fleeting || isEmpty(s.reply) {
		s.done()
		return
	}
	s.change(false, func(l *letter) {
		l.Replies[0].Chat = hermit.Chat{}
		l.Replies[0].Skip = 0
	})
}

// setAside gives up on the reply, and puts in its place what can still be said.
func (s *send) setAside(cause error) {
	o := s.outbox
	o.warn("send", cause)
	if w := s.letter.watcher; w != nil {
		w.undeliverable(fmt.Errorf("the question could not be sent: %w", cause))
	}
	rec := s.change(false, func(*letter) {})
	reply := rec.Replies[0]
	if s.letter.fleeting || rec.Refused || isEmpty(reply) {
		s.done()
		return
	}
	where := o.store.setAside(rec, cause.Error(), reply.Files)
	rest := hermit.Reply{Chat: reply.Chat, Kind: reply.Kind, To: reply.To}
	if errors.Is(cause, errSendCrashes) {
		rest.Text = fmt.Sprintf("A reply is set aside%s, because %v.", where, cause)
		path := o.store.agent.Private(filesDir, rec.key, "reply.txt")
		if reply.Text != "" && hermit.WriteFile(path, []byte(reply.Text)) == nil {
			rest.Text += " This file has its text."
			rest.Files = []string{path}
		}
	} else if reply.Skip < len(reply.Files) {
		rest.Text = join(reply.Text, fmt.Sprintf("A file could not be sent (%v). It is set aside%s.", cause, where))
	} else {
		rest.Text = fmt.Sprintf("A reply could not be sent (%v). It is set aside%s.", cause, where)
		if rest.Kind == hermit.Answer {
			rest.Kind = hermit.Failure
		}
	}
	s.change(true, func(l *letter) {
		l.Replies[0] = rest
		l.Refused = true
	})
}

// readdress points all waiting replies for one chat to another.
func (o *outbox) readdress(from, to hermit.Chat) {
	for _, l := range o.letters {
		for i := range l.Replies {
			if l.Replies[i].Chat == from {
				l.Replies[i].Chat = to
			}
		}
	}
}
