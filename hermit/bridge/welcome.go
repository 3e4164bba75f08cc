package bridge

import (
	"bytes"
	"os"
	"path/filepath"
	"sync/atomic"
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

// A welcomer has FIRST_RUN.md run once.
type welcomer struct {
	b *Bridge
	// settled says that there is nothing more to do.
	settled atomic.Bool
}

// plan has the welcome queued shortly, if it is still to be.
func (w *welcomer) plan() {
	b := w.b
	if w.settled.Load() || b.NoWelcome || b.AsideOnly {
		return
	}
	_, errFirst := os.Lstat(filepath.Join(b.Agent.Dir(), firstRunFile))
	if _, err := os.Lstat(b.Agent.Private(welcomedFile)); errFirst != nil || err == nil {
		w.settled.Store(true)
		return
	}
	if w.asleep() {
		return
	}
	b.running().work.later("welcome", welcomeAfter, func() {
		if _, known := (routes{b}).home(); known && !w.asleep() && !w.settled.Swap(true) {
			b.warn("queue the welcome", w.queue())
			b.advance()
		}
	})
}

// asleep reports whether the agent is hibernated. A welcome is not worth waking it.
func (w *welcomer) asleep() bool {
	state, _ := w.b.agent().State()
	return state.Paused != nil
}

func (w *welcomer) queue() error {
	b := w.b
	text, err := b.agent().ReadFile(firstRunFile)
	if err != nil {
		return err
	}
	text = bytes.TrimSpace(internal.WithoutBOM(text))
	if len(text) == 0 {
		return w.markDone()
	}
	rec := b.store.newRecord(welcome, hermit.Message{Text: join(internal.WelcomeNote, string(text))})
	if err := b.store.try(rec); err != nil {
		w.settled.Store(false)
		return err
	}
	defer b.queue.add(rec)
	return w.markDone()
}

// markDone keeps a marker of its own, since an agent can write FIRST_RUN.md again.
func (w *welcomer) markDone() error {
	if err := hermit.WriteFile(w.b.Agent.Private(welcomedFile), nil); err != nil {
		return err
	}
	return internal.IgnoreMissing(os.Remove(filepath.Join(w.b.Agent.Dir(), firstRunFile)))
}
