package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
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
		detachedChannel: f.detachedOp(),
		"notify":        f.notifyOp,
		"notify-home":   f.notifyOp,
		"reload":        func(context.Context, local.Call) (string, error) { return "", f.Reload() },
		"remove":        f.removeOp,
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

// dismiss retires an agent, and tells whoever waits on it why no answer will
// come. It looks before and after: the end of the bridge closes the running
// turn's record, and more may arrive until then.
func (f *Fleet) dismiss(m *member, why error) {
	name := m.Agent.Name
	waiting := map[hermit.Chat]string{} // the id of each chat's last message
	look := func() {
		for _, message := range m.bridge.Unanswered() {
			waiting[message.Chat] = message.ID
		}
		f.socket.HangUp(func(c local.Call) bool { return c.Agent == name && c.Op != "remove" }, why)
	}
	look()
	f.retire(m, func() {})
	look()

	// One try: its outbox is gone, and its bot is about to go.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var sending sync.WaitGroup
	defer sending.Wait()
	for chat, id := range waiting {
		channel := f.neighbours().channel(f, name, chat)
		if channel == nil || chat.Channel == localChannel && chat.Machine == "" {
			continue
		}
		sending.Go(func() {
			if _, err := channel.Send(ctx, hermit.Reply{Chat: chat, Kind: hermit.Failure, To: id, Text: why.Error() + "."}); err != nil {
				f.log().Warn("could not tell a chat that its agent is removed", "agent", name, "error", err)
			}
		})
	}
}
