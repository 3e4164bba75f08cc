package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// workers counts goroutines, so that Run can wait for them all. Unlike a
// WaitGroup it may be added to during the wait. On nil, nothing starts.
type workers struct {
	ctx context.Context

	mu     sync.Mutex
	count  int
	closed bool
	// idle, if set, is closed when count falls to zero.
	idle chan struct{}
	// planned names the calls that later has pending.
	planned map[string]bool
}

func (w *workers) live() bool { return w != nil && w.ctx.Err() == nil }

// enter counts the caller in until it calls leave, unless ctx has ended. While it
// is in, start cannot fail.
func (w *workers) enter() bool { return w.live() && w.add() }

func (w *workers) add() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.count++
	}
	return !w.closed
}

func (w *workers) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count--
	if w.count == 0 && w.idle != nil {
		w.closed = true
		close(w.idle)
	}
}

// start runs f in a goroutine, unless wait has returned.
func (w *workers) start(f func()) bool {
	if w == nil || !w.add() {
		return false
	}
	go func() {
		defer w.leave()
		f()
	}()
	return true
}

// sleep waits for d, or for early. It reports whether ctx still lasts.
func (w *workers) sleep(d time.Duration, early <-chan struct{}) bool {
	return internal.Sleep(w.ctx, d, early)
}

// later calls f after d, unless ctx ends first or a call of that name is pending.
func (w *workers) later(name string, d time.Duration, f func()) {
	if !w.live() || !w.plan(name, true) {
		return
	}
	w.start(func() {
		if w.sleep(d, nil) {
			w.plan(name, false)
			f()
		}
	})
}

// plan sets whether a call is pending, and reports whether that is a change.
func (w *workers) plan(name string, pending bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.planned == nil {
		w.planned = map[string]bool{}
	}
	changed := w.planned[name] != pending
	w.planned[name] = pending
	return changed
}

// wait returns when no goroutine is left. None starts afterwards.
func (w *workers) wait() {
	idle := make(chan struct{})
	w.mu.Lock()
	w.idle = idle
	w.count++
	w.mu.Unlock()
	w.leave()
	<-idle
}
