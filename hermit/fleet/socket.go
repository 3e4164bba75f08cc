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

// operations serves the socket: what may be called there, and by whom.
type operations struct{ fleet *Fleet }

func (f *Fleet) operations() operations { return operations{f} }

// listen serves the socket. A disk that has no room for it does not stop the
// fleet, which through its bots can still tell the owner.
func (o operations) listen(ctx context.Context, onStart func()) error {
	f := o.fleet
	started := sync.OnceFunc(onStart)
	f.socket.OnReady = func() {
		f.problems.report("socket", nil)
		started()
	}
	for {
		err := f.socket.Receive(ctx, f.hops.count(f.trusted(localChannel)))
		errno, _ := errors.AsType[syscall.Errno](err)
		if errno != syscall.EROFS && errno != syscall.ENOSPC && errno != syscall.EDQUOT {
			return err
		}
		f.alarm("socket", fmt.Errorf("the disk of %s cannot be written (%w): messages wait, and no command can reach the fleet, until that is mended", f.Root, errno))
		started()
		if !internal.Sleep(ctx, 2*time.Second, nil) {
			return nil
		}
	}
}

func (o operations) table() map[string]local.Op {
	f := o.fleet
	ops := map[string]local.Op{
		detachedChannel: o.detachedOp(),
		"notify":        o.notifyOp,
		"notify-home":   o.notifyOp,
		"reload":        func(context.Context, local.Call) (string, error) { return "", f.Reload() },
		"remove":        f.loader.removeOp,
	}
	maps.Copy(ops, f.wiring.Ops)
	return ops
}

// removeOp lets go of an agent whose files are about to be removed. If they are
// still there at the next reload, or after a minute, it is served again.
func (l *loader) removeOp(_ context.Context, c local.Call) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(c.Agent)
	l.files[c.Agent] = &memberFile{leaving: time.Now().Add(time.Minute)}
	l.followTokens()
	return "", nil
}

// dismiss retires an agent, and tells whoever waits on it why no answer will
// come. It looks before and after: the end of the bridge closes the running
// turn's record, and more may arrive until then.
func (l *loader) dismiss(m *member, why error) {
	f := l.fleet
	name := m.Agent.Name
	waiting := map[hermit.Chat]string{} // the id of each chat's last message
	look := func() {
		for _, message := range m.bridge.Unanswered() {
			waiting[message.Chat] = message.ID
		}
		f.socket.HangUp(func(c local.Call) bool { return c.Agent == name && c.Op != "remove" }, why)
	}
	look()
	l.retire(m, func() {})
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
