package bridge

import (
	"errors"
	"fmt"
	"slices"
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

// diskFailed tells the owner, once, and plans another try. Like all that
// follows, it needs mu.
func (b *Bridge) diskFailed(rec *record, err error) {
	if !b.diskDown {
		b.diskDown = true
		b.warn("write the queue", err)
		if cause, ok := errors.AsType[syscall.Errno](err); ok {
			err = cause
		}
		notice := hermit.Reply{Text: fmt.Sprintf("%s cannot write to its disk at %s: %v. Messages wait until that is mended.", b.Agent.Name, code(b.agent().Private()), err)}
		if b.Home == nil && b.Route != nil {
			notice.Chat = rec.Message.Chat
		}
		b.remark(notice)
	}
	b.diskBack = time.Time{}
	b.later("disk", diskRetry, b.flush)
}

func (b *Bridge) diskWorked() {
	if !b.diskDown {
		return
	}
	if b.diskBack.IsZero() {
		b.diskBack = time.Now()
	}
	if wait := diskCalm - time.Since(b.diskBack); wait > 0 {
		b.later("calm", wait, func() {
			if !b.diskBack.IsZero() {
				b.diskWorked()
			}
		})
		return
	}
	b.diskDown = false
	b.remark(hermit.Reply{Text: "The disk can be written again, and work goes on."})
}

// flush writes what the disk refused.
func (b *Bridge) flush() {
	for _, rec := range slices.Clone(b.records) {
		if rec.dirty && b.save(rec) != nil {
			return
		}
	}
}
