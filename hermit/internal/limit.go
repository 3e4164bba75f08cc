package internal

import (
	"context"
	"sync"
	"time"
)

// A Limit is a context that ends after a length of time, not counting pauses.
// Pause and Stop do nothing on nil.
type Limit struct {
	context.Context
	cancel context.CancelCauseFunc

	mu     sync.Mutex
	timer  *time.Timer
	left   time.Duration // as of since
	since  time.Time
	pauses int
}

// NewLimit returns a context that ends with cause after d.
func NewLimit(parent context.Context, d time.Duration, cause error) *Limit {
	l := &Limit{left: d, since: time.Now()}
	l.Context, l.cancel = context.WithCancelCause(parent)
	l.timer = time.AfterFunc(d, func() { l.cancel(cause) })
	return l
}

// Deadline is when the time runs out if there is no further pause. It tells a
// host that the turn has a limit already.
func (l *Limit) Deadline() (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses > 0 {
		return time.Now().Add(l.left), true
	}
	return l.since.Add(l.left), true
}

// Pause stops the clock until resume is called. Pauses may overlap.
func (l *Limit) Pause() (resume func()) {
	if l == nil {
		return func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses == 0 {
		l.timer.Stop()
		l.left -= time.Since(l.since)
	}
	l.pauses++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pauses--
		if l.pauses == 0 && l.Err() == nil {
			l.since = time.Now()
			l.timer.Reset(l.left)
		}
	}
}

// Stop ends the context and frees its timer.
func (l *Limit) Stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel(nil)
	l.timer.Stop()
}
