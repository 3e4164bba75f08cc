package hibernate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

const (
	// detachFile asks the process that has attached to an agent to end its
	// interface. That process does so itself, since it has yet to record the
	// conversation and to restore its terminal.
	detachFile = "detach"
	detachPoll = time.Second / 4
	// detachLimit is well over the time that an interface is given to exit.
	detachLimit = 20 * time.Second
)

var errDetached = errors.New("the owner has closed this from the chat, with /detach")

// detach is the chat command.
func detach(ctx context.Context, b *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	if err := b.Gate.Permit(m); err != nil {
		return "", err
	}
	a := b.Agent
	if !Borrowed(a) {
		return "No terminal has " + a.Name + "'s conversation.", nil
	}
	if err := hermit.WriteFile(a.Private(detachFile), nil); err != nil {
		return "", err
	}
	defer os.Remove(a.Private(detachFile))
	ctx, cancel := context.WithTimeout(ctx, detachLimit)
	defer cancel()
	if !poll(ctx, func() bool { return !Borrowed(a) }) {
		return "", fmt.Errorf("the program that has %s's conversation does not answer, and may be suspended: close it on the machine", a.Name)
	}
	return "The terminal is closed, and its conversation goes on here.", nil
}

// untilDetached returns a context that ends with errDetached at a /detach. The
// caller has borrowed a.
func untilDetached(ctx context.Context, a hermit.Agent) (_ context.Context, stop func()) {
	path := a.Private(detachFile)
	_ = os.Remove(path) // left by a fleet that was killed
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		poll(ctx, func() bool {
			_, err := os.Lstat(path)
			return err == nil
		})
		cancel(errDetached)
	}()
	return ctx, func() { cancel(nil) }
}

// poll reports whether done came true before ctx ended.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(detachPoll):
		}
	}
	return true
}
