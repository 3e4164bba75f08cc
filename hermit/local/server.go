package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Call is a request that came in on the socket.
type Call struct {
	Op    string
	Agent string
	// Args are the operation's own. For a message they are its text.
	Args []string
	// Caller is the session that the calling process belongs to. It is nil for
	// any other process, such as the owner's shell, and always on Windows. One
	// that the system fails to name counts as a restricted session of no agent.
	Caller *hermit.Owner
}

// An Op answers a Call with text for the caller. ctx ends when the caller
// hangs up.
type Op func(ctx context.Context, c Call) (string, error)

// A Server is the listening end of a root's socket. Set its fields before
// Receive, and hold the root's lock while that runs.
type Server struct {
	Root hermit.Root
	// Ops are the operations beside OpSend and OpChat, by name.
	Ops map[string]Op
	// Permit, if set, can refuse each call and each message.
	Permit func(Call) error
	// OnReady, if set, is called once the socket accepts connections.
	OnReady func()
	// OnListen, if set, is told when someone begins to listen to an agent.
	OnListen func(agent string)
	// OnWait, if set, is told when an agent begins and ceases to wait for
	// another's answer. It must not call the Server.
	OnWait func(agent string, waiting bool)

	mu    sync.Mutex
	talks []*talk
	// calls has the first call of each open connection.
	calls map[*wire]Call
}

var _ interface {
	hermit.Channel
	hermit.Editor
	hermit.Drafter
} = (*Server)(nil)

// Receive serves the socket until ctx is done. If store refuses a message, the
// sender is given the error.
func (s *Server) Receive(ctx context.Context, store func(hermit.Message) error) error {
	path := socketPath(s.Root)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) { // left by a crash
		return err
	}
	var listener *net.UnixListener
	err := withShortPath(path, func(short string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
		return err
	})
	if err != nil {
		return fmt.Errorf("listen on %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	defer os.Remove(path)
	defer listener.Close()
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	if s.OnReady != nil {
		s.OnReady()
	}

	var serving sync.WaitGroup
	defer serving.Wait()
	for ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if err == nil {
			serving.Go(func() { s.serve(ctx, conn, store) })
			continue
		}
		select { // out of descriptors, most likely, which passes
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return ctx.Err()
}

func (s *Server) serve(ctx context.Context, conn *net.UnixConn, store func(hermit.Message) error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	w := &wire{Conn: conn}
	var t *talk
	for line, err := range hermit.Lines(conn) {
		var f frame
		if err == nil {
			err = json.Unmarshal(line, &f)
		}
		if err != nil {
			_ = w.put(done("", fmt.Errorf("the request cannot be read: %w", err)))
			return
		}
		if t != nil && f.Ack {
			go t.sendChange() // not here, where it would keep messages from being heard
			continue
		}
		if t != nil {
			s.hear(t, f, store)
			continue
		}
		if f.Op == opPing {
			_ = w.put(done("", nil))
			return
		}
		call := Call{Op: f.Op, Agent: f.Agent, Caller: s.trace(conn)}
		for _, arg := range f.Args {
			call.Args = append(call.Args, string(arg))
		}
		defer s.track(w, call)()
		if err := s.permit(call); err != nil {
			_ = w.put(done("", err))
			return
		}
		if f.Op != OpSend && f.Op != OpChat {
			_ = w.put(done(s.operate(ctx, conn, call)))
			return
		}
		t = s.open(w, call, f)
		defer s.close(t)
	}
}

func (s *Server) track(w *wire, c Call) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == nil {
		s.calls = map[*wire]Call{}
	}
	s.calls[w] = c
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, w)
	}
}

// HangUp ends each open conversation and operation that match accepts. Its
// client fails with the text of why.
func (s *Server) HangUp(match func(Call) bool, why error) {
	s.mu.Lock()
	calls := maps.Clone(s.calls)
	s.mu.Unlock()
	var ending sync.WaitGroup
	defer ending.Wait()
	for w, call := range calls {
		if !match(call) {
			continue
		}
		ending.Go(func() {
			// The client may have stopped reading.
			defer time.AfterFunc(time.Second, func() { w.Close() }).Stop()
			_ = w.put(done("", why))
			w.Close()
		})
	}
}

func done(text string, err error) frame {
	if err != nil {
		return frame{Done: true, Error: err.Error()}
	}
	return frame{Done: true, Text: text}
}

func (s *Server) permit(c Call) error {
	if s.Permit == nil {
		return nil
	}
	return s.Permit(c)
}

func (s *Server) operate(ctx context.Context, conn net.Conn, c Call) (string, error) {
	op := s.Ops[c.Op]
	if op == nil {
		return "", fmt.Errorf("the running fleet does not offer %q", c.Op)
	}
	ctx, hungUp := context.WithCancelCause(ctx)
	defer hungUp(nil)
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		hungUp(errors.New("the caller hung up"))
	}()
	return op(ctx, c)
}

// trace finds the session, if any, that the process at the other end is part of.
func (s *Server) trace(conn *net.UnixConn) *hermit.Owner {
	pid, err := peerOf(conn)
	switch {
	case errors.Is(err, errNoPeers):
		return nil
	case err != nil: // as on macOS, once the caller has closed its end
		return &hermit.Owner{}
	case pid == 0: // outside the fleet's pid namespace, which no session can leave
		return nil
	}
	return s.Root.Caller(pid)
}

// errNoPeers means that this system never names the other end of a socket.
var errNoPeers = errors.New("the system names no peer")

func peerOf(conn *net.UnixConn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	errControl := raw.Control(func(fd uintptr) { pid, err = peerPID(fd) })
	return pid, errors.Join(errControl, err)
}
