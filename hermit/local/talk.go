package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// stall is how long a client may leave a reply unread before it counts as gone.
const stall = 30 * time.Second

// A talk is one connection's conversation with one agent.
type talk struct {
	*wire
	call Call
	id   string
	from string // the calling agent, or the role of a session that is no agent's
	// unanswered holds the ids of its messages that wait for their last word.
	unanswered map[string]bool

	unattended bool // no person is at the other end
	steers     bool // a person types its messages
	drafts     bool // it has asked for them
	feed       feed
	// order is held from a look at feed to the write that follows from it.
	order sync.Mutex
}

func (s *Server) open(w *wire, c Call, first frame) *talk {
	t := &talk{wire: w, call: c, id: rand.Text(), unanswered: map[string]bool{}, drafts: first.Drafts}
	t.unattended = c.Op == OpSend || first.Unattended && c.Caller == nil
	t.steers = first.Steer && !t.unattended && c.Caller == nil
	if c.Caller != nil {
		// Never empty, or it would hear and answer what is meant for a person.
		t.from = cmp.Or(c.Caller.Agent, "("+cmp.Or(string(c.Caller.Role), "restricted")+")")
	}
	s.mu.Lock()
	_ = w.put(done("", nil)) // under the lock, so that no reply overtakes it
	s.talks = append(s.talks, t)
	s.mu.Unlock()
	if t.listens() && s.OnListen != nil {
		s.OnListen(c.Agent)
	}
	return t
}

func (t *talk) listens() bool { return !t.unattended && t.from == "" }

func (s *Server) close(t *talk) {
	s.change(t, func() { s.talks = slices.DeleteFunc(s.talks, func(u *talk) bool { return u == t }) })
}

// change runs do under the lock, and tells OnWait if that changed whether the
// agent behind t waits.
func (s *Server) change(t *talk, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.awaited(t.from)) > 0
	do()
	if after := len(s.awaited(t.from)) > 0; after != before && s.OnWait != nil {
		s.OnWait(t.from, after)
	}
}

// Awaited lists the agents whose answers an agent waits for.
func (s *Server) Awaited(agent string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaited(agent)
}

func (s *Server) awaited(agent string) (others []string) {
	for _, t := range s.talks {
		if agent != "" && t.from == agent && len(t.unanswered) > 0 {
			others = append(others, t.call.Agent)
		}
	}
	return others
}

// chain returns the agents by which from waits for to, or nil if it does not.
// It ends because hear lets no circle form.
func (s *Server) chain(from, to string) []string {
	if from == to {
		return []string{to}
	}
	for _, next := range s.awaited(from) {
		if rest := s.chain(next, to); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// hear stores one message, or tells its sender why not.
func (s *Server) hear(t *talk, f frame, store func(hermit.Message) error) {
	call := t.call
	call.Args = []string{string(f.Said)}
	err := s.permit(call)
	if err == nil && f.Button == "" {
		s.change(t, func() {
			if circle := s.chain(call.Agent, t.from); circle != nil {
				err = fmt.Errorf("%s would wait for itself (%[1]s → %s): answer first, or use notify", t.from, strings.Join(circle, " → "))
				return
			}
			t.unanswered[f.ID] = true
		})
	}
	from := hermit.Sender{ID: "local", Name: t.from, Agent: t.from}
	if call.Caller != nil {
		from.Role = call.Caller.Role
	}
	if err == nil {
		err = store(hermit.Message{
			ID: f.ID, Time: time.Now(), Text: call.Args[0], Button: f.Button,
			Unattended: t.unattended, Queue: !t.steers,
			Chat: hermit.Chat{ID: call.Agent, Topic: t.id},
			From: from,
		})
	}
	if err != nil {
		_ = s.tell(t, hermit.Reply{Kind: hermit.Failure, To: f.ID, Text: err.Error()})
	}
}

func (s *Server) tell(t *talk, r hermit.Reply) error {
	if r.Kind == hermit.Answer || r.Kind == hermit.Failure {
		s.change(t, func() { delete(t.unanswered, r.To) })
	}
	if r.Kind == hermit.Progress && !t.drafts {
		r.Buttons = nil // a program that answers questions would take Stop for an option
	}
	t.order.Lock()
	defer t.order.Unlock()
	t.feed.clear()
	return t.write(frame{Reply: &r})
}

// write sends a frame, and hangs up on a client that does not take it.
func (t *talk) write(f frame) error {
	_ = t.SetWriteDeadline(time.Now().Add(stall))
	err := t.put(f)
	if err != nil {
		t.Close()
	}
	return err
}

func (s *Server) audience(chat hermit.Chat) []*talk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.talks), func(t *talk) bool {
		return t.call.Agent != chat.ID || t.id != chat.Topic && (chat.Topic != "" || !t.listens())
	})
}

// Listening reports whether a terminal chat with the agent is open.
func (s *Server) Listening(agent string) bool { return len(s.audience(hermit.Chat{ID: agent})) > 0 }

// Send delivers a reply as one piece. Its files are copied to .hermit/received,
// where the client finds them. A reply to a connection that has closed is
// undeliverable; one for listeners is worth a retry while there are none.
func (s *Server) Send(_ context.Context, r hermit.Reply) (hermit.Sent, error) {
	if r.Skip > 0 {
		return hermit.Sent{}, nil
	}
	audience := s.audience(r.Chat)
	if len(audience) > 0 {
		var err error
		if r.Files, err = s.keep(r.Files); err != nil {
			return hermit.Sent{}, err
		}
	}
	var sent hermit.Sent
	for _, t := range audience {
		if s.tell(t, r) == nil {
			sent.Pieces = []string{rand.Text()}
		}
	}
	switch {
	case sent.Pieces != nil:
		return sent, nil
	case r.Chat.Topic == "":
		return sent, errors.New("no terminal chat is open")
	}
	return sent, fmt.Errorf("the terminal has closed: %w", hermit.ErrUndeliverable)
}

// keep copies files that the sender may delete as soon as Send returns.
func (s *Server) keep(paths []string) (copies []string, err error) {
	folder := s.Root.Private("received", time.Now().Format("2006-01-02-150405-")+rand.Text()[:4])
	for i, path := range paths {
		kept := filepath.Join(folder, filepath.Base(path))
		if slices.Contains(copies, kept) {
			kept = filepath.Join(folder, fmt.Sprint(i, "-", filepath.Base(path)))
		}
		src, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", hermit.ErrUndeliverable, err)
		}
		if err := internal.Save(kept, 0o666, src); err != nil {
			return nil, err
		}
		copies = append(copies, kept)
	}
	return copies, nil
}

// Edit sends the new version, since a terminal cannot take back the old.
func (s *Server) Edit(ctx context.Context, _ string, r hermit.Reply) error {
	_, err := s.Send(ctx, r)
	return err
}

// Delete does nothing: a client drops progress when the next reply comes.
func (s *Server) Delete(context.Context, hermit.Chat, string) error { return nil }
