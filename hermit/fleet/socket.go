package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// listen serves the socket. A disk that has no room for it does not stop the
// fleet, which through its bots can still tell the owner.
func (f *Fleet) listen(ctx context.Context, onStart func()) error {
	started := sync.OnceFunc(onStart)
	f.socket.OnReady = func() {
		f.report("socket", nil)
		started()
	}
	for {
		err := f.socket.Receive(ctx, f.countHops(f.trusted(localChannel)))
		errno, _ := errors.AsType[syscall.Errno](err)
		if errno != syscall.EROFS && errno != syscall.ENOSPC && errno != syscall.EDQUOT {
			return err
		}
		f.alarm("socket", fmt.Errorf("the disk of %s cannot be written (%w): messages wait, and no command can reach the fleet, until that is mended", f.Root, errno))
		if started(); !internal.Sleep(ctx, 2*time.Second, nil) {
			return nil
		}
	}
}

func (f *Fleet) ops() map[string]local.Op {
	ops := map[string]local.Op{
		"notify":      f.notifyOp,
		"notify-home": f.notifyOp,
		"reload":      func(context.Context, local.Call) (string, error) { return "", f.Reload() },
		"remove":      f.removeOp,
	}
	maps.Copy(ops, f.wiring.Ops)
	return ops
}

// removeOp lets go of an agent whose files are about to be removed. If they are
// still there at the next reload, or after a minute, it is served again.
func (f *Fleet) removeOp(_ context.Context, c local.Call) (string, error) {
	f.loading.Lock()
	defer f.loading.Unlock()
	f.drop(c.Agent)
	f.files[c.Agent] = &memberFile{leaving: time.Now().Add(time.Minute)}
	f.followTokens()
	return "", nil
}
