package bridge

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	diskRetry = 2 * time.Second
	// diskCalm is how long writes must work before the owner hears so. On a
	// disk that is nearly full they work and fail by turns.
	diskCalm = 30 * time.Second
	// diskHold is how long a turn that found no room waits for its next try.
	diskHold = 30 * time.Second
)

func isDiskFault(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EDQUOT)
}

// A diskWatch tells the owner, once each, that writes fail and that they work again.
type diskWatch struct {
	b *Bridge

	mu sync.Mutex
	// down says that the owner has been told of a failed write, and back since
	// when writes have worked again.
	down bool
	back time.Time
}

// failed notes a write that failed for a message in chat, and plans another try.
func (d *diskWatch) failed(chat hermit.Chat, err error) {
	b := d.b
	b.running().work.later("disk", diskRetry, b.store.flush)
	d.mu.Lock()
	news := !d.down
	d.down = true
	d.back = time.Time{}
	d.mu.Unlock()
	if !news {
		return
	}
	b.warn("write the queue", err)
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	notice := hermit.Reply{Text: fmt.Sprintf("%s cannot write to its disk at %s: %v. Messages wait until that is mended.", b.Agent.Name, code(b.agent().Private()), err)}
	if b.Home == nil && b.Route != nil {
		notice.Chat = chat
	}
	b.outbox.remark(notice)
}

func (d *diskWatch) worked() {
	d.mu.Lock()
	if d.down && d.back.IsZero() {
		d.back = time.Now()
	}
	d.mu.Unlock()
	d.announceCalm()
}

func (d *diskWatch) announceCalm() {
	d.mu.Lock()
	mending := d.down && !d.back.IsZero()
	wait := diskCalm - time.Since(d.back)
	if mending && wait <= 0 {
		d.down = false
	}
	d.mu.Unlock()
	switch {
	case !mending:
	case wait > 0:
		d.b.running().work.later("calm", wait, d.announceCalm)
	default:
		d.b.outbox.remark(hermit.Reply{Text: "The disk can be written again, and work goes on.", Quiet: true})
	}
}

func (d *diskWatch) failing() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.down && d.back.IsZero()
}

func (d *diskWatch) changed() { d.b.changed() }
