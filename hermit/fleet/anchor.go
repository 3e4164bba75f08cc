package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// An anchor tells whether a root is still the one that the fleet has locked. It
// goes by the lock's file, which stays open and so keeps its identity.
type anchor struct {
	root hermit.Root
	lock fs.FileInfo
	// lost gets the error of the first check that fails.
	lost chan error
}

func newAnchor(root hermit.Root) (anchor, error) {
	lock, err := os.Stat(root.Private("fleet.lock"))
	return anchor{root: root, lock: lock, lost: make(chan error, 1)}, err
}

// check fails if the root has been moved, removed or replaced. Whatever is stored
// after that would land in a new folder, which no later fleet reads.
func (a anchor) check() error {
	now, err := os.Stat(a.root.Private("fleet.lock"))
	unreadable := err != nil && !errors.Is(err, fs.ErrNotExist)
	if unreadable || os.SameFile(a.lock, now) {
		return nil
	}
	err = fmt.Errorf("%s was moved or removed while its fleet ran: start the fleet again where the folder is now", a.root)
	select {
	case a.lost <- err:
	default:
	}
	return err
}

// announceLoss tells the master's chat why the fleet stops. It passes by the
// outbox, which would write to the old place.
func (f *Fleet) announceLoss(ctx context.Context, cause error) {
	chat, known := f.Home(f.Master())
	channel := f.route(chat)
	if !known || channel == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// Run returns the cause, whether or not this arrives.
	_, _ = channel.Send(ctx, hermit.Reply{Chat: chat, Kind: hermit.Notice, Text: "⚠️ The fleet has stopped:\n\n    " + cause.Error()})
}
