package internal

import (
	"context"
	"time"
)

// Sleep waits for d, or for early, which may be nil. It reports whether ctx
// still lasts.
func Sleep(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
