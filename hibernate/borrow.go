package hibernate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

const borrowLock = "borrowed.lock"

// Borrow claims a's conversation for another program, such as the CLI's own
// interface. Until giveBack is called or this process ends, a Keeper in any
// process, even one that starts later, holds a's turns and does not hibernate
// it. A session that is already open is for the caller to have closed.
func Borrow(ctx context.Context, a hermit.Agent) (giveBack func(), err error) {
	// Long enough to outwait a Keeper that is only looking.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	giveBack, err = lockFile(ctx, a.Private(borrowLock))
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s's conversation is %w", a.Name, hermit.ErrLocked)
	}
	return giveBack, err
}

// Borrowed reports whether some process holds a's conversation through Borrow.
func Borrowed(a hermit.Agent) bool {
	lock := flock.New(a.Private(borrowLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// whileBorrowed returns a hold that lasts as long as the loan, or nil.
func (h *host) whileBorrowed() *hermit.HoldError {
	if !Borrowed(h.agent) {
		return nil
	}
	defer h.k.lock()()
	if h.returned == nil {
		h.returned = make(chan struct{})
		go h.awaitReturn()
	}
	reason := h.agent.Name + " is attached to a terminal. Messages are kept until it is closed."
	if h.k.detachable {
		reason += " The owner can close it from here with /detach."
	}
	return &hermit.HoldError{Reason: reason, Released: h.returned}
}

func (h *host) awaitReturn() {
	for Borrowed(h.agent) {
		if e, _ := h.k.find(h.agent.Name); e != h.kept {
			break
		}
		time.Sleep(time.Second / 4)
	}
	defer h.k.lock()()
	close(h.returned)
	h.returned = nil
}
