package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	askPrefix = "hermit.ask." // and the machine's name
	opHeader  = "Hermit-Op"
	// An answer may be larger than a NATS message, so it comes in numbered pieces.
	pieceHeader  = "Hermit-Piece"
	piecesHeader = "Hermit-Pieces"
	failedHeader = "Hermit-Failed"

	maxAnswer = 32 << 20
	// askTimeout applies to a context that has no deadline.
	askTimeout = 10 * time.Second
)

// ErrAway is wrapped by the errors that mean that a machine does not answer.
var ErrAway = errors.New("away")

// A handler answers one kind of question from other machines.
type handler func(ctx context.Context, from string, question []byte) (answer []byte, err error)

// handle has this machine answer op, each question in a goroutine of its own. An
// error reaches the asker as text. Call it before the link runs.
func handle[Q, A any](l *link, op string, do func(ctx context.Context, from string, question Q) (A, error)) {
	l.handlers[op] = func(ctx context.Context, from string, data []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(data, &question); err != nil {
			return nil, fmt.Errorf("cannot read the request %q: %w", op, err)
		}
		answer, err := do(ctx, from, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}
}

// ask puts a question to a machine, at most once: nothing is stored or tried again.
// It fails at once with ErrUnreachable or ErrAway if the server or the machine is
// known to be gone, and with ErrAway if ctx's deadline passes.
func ask[Q, A any](ctx context.Context, l *link, machine, op string, question Q) (answer A, err error) {
	c, err := l.current()
	if err != nil {
		return answer, err
	}
	return askOn[Q, A](ctx, c, machine, op, question)
}

func askOn[Q, A any](ctx context.Context, c *conn, machine, op string, question Q) (answer A, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, askTimeout)
		defer cancel()
	}
	data, err = c.request(ctx, machine, op, data)
	switch {
	case err == nil:
		err = json.Unmarshal(data, &answer)
	case errors.Is(err, nats.ErrNoResponders):
		err = fmt.Errorf("the machine %s is %w", machine, ErrAway)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the machine %s does not answer, and may be %w", machine, ErrAway)
	case c.nc.IsClosed():
		err = fmt.Errorf("%w (the connection to %s has ended)", ErrUnreachable, c.settings.URL)
	}
	return answer, err
}

func (c *conn) request(ctx context.Context, machine, op string, question []byte) ([]byte, error) {
	m := c.message(askPrefix+machine, question)
	m.Header.Set(opHeader, op)
	m.Reply = c.nc.NewInbox()
	replies, err := c.nc.SubscribeSync(m.Reply)
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }() // fails only if the connection has ended
	if err := c.nc.PublishMsg(m); err != nil {
		return nil, err
	}
	var answer []byte
	for n := 1; ; n++ {
		piece, err := replies.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := sender(piece.Header); err != nil {
			return nil, err
		}
		answer = append(answer, piece.Data...)
		switch {
		case piece.Header.Get(pieceHeader) != strconv.Itoa(n) || len(answer) > maxAnswer:
			return nil, fmt.Errorf("the answer of %s arrived damaged", machine)
		case piece.Header.Get(piecesHeader) != strconv.Itoa(n):
		case piece.Header.Get(failedHeader) != "":
			return nil, errors.New(string(answer))
		default:
			return answer, nil
		}
	}
}

// serve answers the questions that arrive on a subscription until ctx is done.
func (c *conn) serve(ctx context.Context, questions *nats.Subscription, handlers map[string]handler) error {
	var answering sync.WaitGroup
	defer answering.Wait()
	defer func() { // so that whoever asks next hears at once that no one is here
		_ = questions.Unsubscribe()
		_ = c.nc.FlushTimeout(time.Second)
	}()
	for {
		m, err := questions.NextMsgWithContext(ctx)
		if errors.Is(err, nats.ErrSlowConsumer) {
			continue // some were dropped, and their askers give up
		}
		if err != nil {
			return err
		}
		answering.Go(func() {
			answer, err := c.answer(ctx, m, handlers)
			c.reply(m.Reply, answer, err)
		})
	}
}

func (c *conn) answer(ctx context.Context, m *nats.Msg, handlers map[string]handler) ([]byte, error) {
	from, err := sender(m.Header)
	if err != nil {
		return nil, err
	}
	op := m.Header.Get(opHeader)
	do := handlers[op]
	if do == nil {
		return nil, fmt.Errorf("the machine %s does not serve %q", c.settings.Machine, op)
	}
	answer, err := do(ctx, from, m.Data)
	if len(answer) > maxAnswer {
		return nil, fmt.Errorf("the answer of %s is over %d MiB: ask for less", c.settings.Machine, maxAnswer>>20)
	}
	return answer, err
}

func (c *conn) reply(inbox string, answer []byte, failure error) {
	if failure != nil {
		answer = []byte(failure.Error())
	}
	size := int(c.nc.MaxPayload()) / 2 // the headers count too
	pieces := len(answer)/size + 1
	for i := range pieces {
		m := c.message(inbox, answer[i*size:min((i+1)*size, len(answer))])
		m.Header.Set(pieceHeader, strconv.Itoa(i+1))
		m.Header.Set(piecesHeader, strconv.Itoa(pieces))
		if failure != nil {
			m.Header.Set(failedHeader, "true")
		}
		if c.nc.PublishMsg(m) != nil {
			return // the asker gives up
		}
	}
}
