package internal

import (
	"context"
	"errors"
	"time"
)

const (
	// interruptPatience is how long a host has to end a turn by itself, before
	// its processes are ended for it.
	interruptPatience = 10 * time.Second
	// interruptAgain is the pause between two tries. The first may come before the
	// turn has begun, or end an unprompted turn that it was waiting for.
	interruptAgain = time.Second
)

// InterruptUntil calls interrupt until over is closed, and reports whether it was.
// It gives up after a while, or at once on errors.ErrUnsupported.
func InterruptUntil(ctx context.Context, over <-chan struct{}, interrupt func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, interruptPatience)
	defer cancel()
	for !Closed(over) && ctx.Err() == nil {
		if errors.Is(interrupt(ctx), errors.ErrUnsupported) {
			break
		}
		Sleep(ctx, interruptAgain, over)
	}
	return Closed(over)
}

// Closed reports whether c is closed.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
