package chrome

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

// errDetached means that a tab or a frame went away before it answered.
var errDetached = errors.New("the tab or frame was closed")

var errLost = errors.New("the connection to Chrome was lost")

// A conn carries the sessions of a tab and its frames over chromedp's transport.
// A chromedp context cannot: it hangs on a tab that shows a dialog, and copies
// the document at every attach.
//
// One goroutine uses it at a time, and hears events while it waits.
type conn struct {
	socket *remote.Conn
	close  context.CancelFunc
	inbox  chan *cdproto.Message // closed when the connection is lost
	lastID int64
	// replies has those that no one has collected yet.
	replies map[int64]*cdproto.Message
	onEvent func(*cdproto.Message)
	// blocked says why a session will not answer, if that is known.
	blocked func(target.SessionID) error
}

// dial connects to a browser. The connection outlives ctx.
func dial(ctx context.Context, url string) (*conn, error) {
	socket, err := remote.DialContext(ctx, url)
	if err != nil {
		return nil, err
	}
	open, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &conn{socket: socket, inbox: make(chan *cdproto.Message, 256), replies: map[int64]*cdproto.Message{}}
	c.close = func() {
		cancel()
		_ = socket.Close()
	}
	go func() {
		defer close(c.inbox)
		for {
			m := new(cdproto.Message)
			if socket.Read(open, m) != nil {
				return
			}
			select {
			case c.inbox <- m:
			case <-open.Done():
				return
			}
		}
	}()
	return c, nil
}

// until handles messages until done is true, or until limit if that is not nil.
func (c *conn) until(ctx context.Context, limit <-chan time.Time, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-limit:
			return nil
		case m, ok := <-c.inbox:
			switch {
			case !ok:
				return errLost
			case m.ID != 0:
				c.replies[m.ID] = m
			default:
				c.onEvent(m)
			}
		}
	}
	return nil
}

// pause handles messages for a while.
func (c *conn) pause(ctx context.Context, d time.Duration) error {
	return c.until(ctx, time.After(d), func() bool { return false })
}

// A session is a tab, a frame in a process of its own or, with no id, the browser.
type session struct {
	conn *conn
	id   target.SessionID
}

// A request is a command that has been sent, and whose result is an R.
type request[R any] struct {
	session
	number int64
	err    error
}

// send does not wait for the result. A session runs commands in their order.
func send[P, R any](s session, command cdp.Command[P, R], params P) request[R] {
	s.conn.lastID++
	r := request[R]{session: s, number: s.conn.lastID}
	m := &cdproto.Message{ID: r.number, SessionID: s.id, Method: cdproto.MethodType(command.Method)}
	m.Params, r.err = jsonv2.Marshal(params, chromedp.DefaultMarshalOptions)
	if r.err == nil {
		r.err = s.conn.socket.Write(context.Background(), m)
	}
	return r
}

func (r request[R]) result(ctx context.Context) (result R, err error) {
	if r.err != nil {
		return result, r.err
	}
	c := r.conn
	err = c.until(ctx, nil, func() bool { return c.replies[r.number] != nil || c.blocked(r.id) != nil })
	reply := c.replies[r.number]
	delete(c.replies, r.number)
	switch {
	case err != nil:
		return result, err
	case reply == nil:
		return result, c.blocked(r.id)
	case reply.Error != nil:
		return result, reply.Error
	}
	if err := jsonv2.Unmarshal(reply.Result, &result, chromedp.DefaultUnmarshalOptions); err != nil {
		return result, fmt.Errorf("read Chrome's answer: %w", err)
	}
	return result, nil
}

func ask[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) (R, error) {
	return send(s, command, params).result(ctx)
}

// tell is ask for a command whose result does not matter.
func tell[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) error {
	_, err := ask(ctx, s, command, params)
	return err
}

// on calls handle if m is that event.
func on[E any](m *cdproto.Message, event cdp.Event[E], handle func(E)) {
	if string(m.Method) != event.Method {
		return
	}
	var e E
	if jsonv2.Unmarshal(m.Params, &e, chromedp.DefaultUnmarshalOptions) == nil {
		handle(e)
	}
}

// refused reports whether Chrome turned a command down, as it does when the
// document or node that it names has gone.
func refused(err error) bool {
	var protocol *cdproto.Error
	return errors.As(err, &protocol) || errors.Is(err, errDetached)
}
