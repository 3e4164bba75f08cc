package bridge

import (
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// A sign tells the sender that a correction is on its way, and is then rewritten
// to say what became of it.
type sign struct {
	b      *Bridge
	letter *letter

	mu    sync.Mutex
	reply hermit.Reply
	// piece is set once it is shown, and settled once reply is its last form.
	piece   string
	settled bool
}

func showSign(b *Bridge, reply hermit.Reply) *sign {
	s := &sign{b: b, reply: reply, letter: b.outbox.newRemark(reply)}
	s.letter.watcher = s
	b.outbox.add(s.letter)
	return s
}

func (s *sign) settle(text string) {
	unseen := s.b.outbox.withdraw(s.letter)
	s.mu.Lock()
	s.reply.Text = text
	reply := s.reply
	s.mu.Unlock()
	_, canEdit := routes{s.b}.channel(reply.Chat).(hermit.Editor)
	if unseen || !canEdit || reply.Chat.Channel == localChannel {
		s.b.outbox.remark(reply)
		return
	}
	s.change(func() { s.settled = true })
}

func (s *sign) shown(_ hermit.Channel, chat hermit.Chat, piece string) {
	s.change(func() {
		s.reply.Chat = chat
		s.piece = piece
	})
}

func (s *sign) undeliverable(error) {}

// change rewrites the message once it is both shown and settled.
func (s *sign) change(step func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	step()
	if !s.settled || s.piece == "" {
		return
	}
	mail, piece, reply := s.b.running().mail, s.piece, s.reply
	mail.start(func() {
		if editor, ok := (routes{s.b}).channel(reply.Chat).(hermit.Editor); ok {
			s.b.warn("update a sign", editor.Edit(mail.ctx, piece, reply))
		}
	})
}
