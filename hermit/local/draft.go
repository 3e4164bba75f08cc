package local

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxChange is the most bytes of a draft in one frame. It is well under the
// smallest buffer that a socket has, which is 8 kB on macOS.
const maxChange = 2048

// A change turns the draft that a client has into the next one.
type change struct {
	Text []byte `json:"text,omitempty"`
	// Grows says that Text is added to the draft, and does not replace it.
	Grows bool `json:"grows,omitempty"`
}

// A feed brings one client's draft up to date. It has one small change on its
// way at a time, and sends the next when the client has acknowledged that. So
// drafts never fill the socket of a client that has stopped reading.
type feed struct {
	mu           sync.Mutex
	wanted, sent string
	busy         bool // a change is on its way, or about to be
}

// set reports whether the caller must start the feed.
func (f *feed) set(ctx context.Context, text string) (start bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Under the lock, so that a draft which was cancelled before a reply never follows it.
	if err := ctx.Err(); err != nil {
		return false, err
	}
	f.wanted = text
	start = !f.busy
	f.busy = true
	return start, nil
}

// next returns the change to send, or nil if the client is up to date.
func (f *feed) next() *change {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.busy = f.wanted != f.sent
	if !f.busy {
		return nil
	}
	keep := len(f.sent)
	if !strings.HasPrefix(f.wanted, f.sent) {
		keep = 0
	}
	end := min(keep+maxChange, len(f.wanted))
	for i := 1; i < utf8.UTFMax && end < len(f.wanted) && !utf8.RuneStart(f.wanted[end]); i++ {
		end--
	}
	f.sent = f.wanted[:end]
	return &change{Text: []byte(f.sent[keep:]), Grows: keep > 0}
}

// clear notes that a reply takes the draft away.
func (f *feed) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted = ""
	f.sent = ""
}

// Draft implements hermit.Drafter, for clients that have asked for drafts with
// [ChatOptions]. It never waits for a client. A slow one misses versions.
func (s *Server) Draft(ctx context.Context, r hermit.Reply) error {
	shown := false
	for _, t := range s.audience(r.Chat) {
		if !t.drafts {
			continue
		}
		start, err := t.feed.set(ctx, r.Text)
		if err != nil {
			return err
		}
		if start {
			go t.sendChange()
		}
		shown = true
	}
	if !shown {
		return fmt.Errorf("no terminal has asked for drafts: %w", errors.ErrUnsupported)
	}
	return nil
}

func (t *talk) sendChange() {
	t.order.Lock()
	defer t.order.Unlock()
	if c := t.feed.next(); c != nil {
		_ = t.write(frame{Change: c}) // the connection is closed then
	}
}
