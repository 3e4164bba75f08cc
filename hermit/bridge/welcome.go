package bridge

import (
	"bytes"
	"os"
	"path/filepath"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	firstRunFile = "FIRST_RUN.md"
	welcomedFile = "welcomed"
	// welcomeAfter lets the channel deliver what was sent while we were down.
	welcomeAfter = 3 * time.Second
)

// planWelcome has FIRST_RUN.md queued shortly, if it is still to be. It needs mu.
func (b *Bridge) planWelcome() {
	r := b.live()
	if r == nil || r.welcomed || b.NoWelcome || b.AsideOnly {
		return
	}
	_, errFirst := os.Lstat(filepath.Join(b.agent().Dir(), firstRunFile))
	if _, err := os.Lstat(b.agent().Private(welcomedFile)); errFirst != nil || err == nil {
		r.welcomed = true
		return
	}
	if state, _ := b.agent().State(); state.Paused != nil {
		return // not worth waking for
	}
	b.later("welcome", welcomeAfter, func() {
		b.mu.Unlock()
		_, known := b.home()
		b.mu.Lock()
		if known && !r.welcomed {
			b.warn("queue the welcome", b.queueWelcome(r))
		}
	})
}

func (b *Bridge) queueWelcome(r *run) error {
	text, err := b.agent().ReadFile(firstRunFile)
	if err != nil {
		r.welcomed = true
		return err
	}
	text = bytes.TrimSpace(internal.WithoutBOM(text))
	if len(text) > 0 {
		rec := &record{State: queued, Kind: welcome, seq: b.nextSeq(), key: keyOf(hermit.Message{})}
		rec.Message.Text = join("[This is your first run. Follow FIRST_RUN.md, which is below. Your answer goes to the user as your welcome, and the file is removed for you.]", string(text))
		if err := b.save(rec); err != nil {
			return err
		}
		b.records = append(b.records, rec)
	}
	r.welcomed = true
	return b.markWelcomed()
}

// markWelcomed keeps a marker of its own, since an agent can write FIRST_RUN.md again.
func (b *Bridge) markWelcomed() error {
	if err := hermit.WriteFile(b.agent().Private(welcomedFile), nil); err != nil {
		return err
	}
	return internal.IgnoreMissing(os.Remove(filepath.Join(b.agent().Dir(), firstRunFile)))
}
