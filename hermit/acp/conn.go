package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	// maxMessage is the size of a line at which the SDK hangs up.
	maxMessage = 10<<20 - 1
	// cancelPatience is how long the program gets to end a turn that is interrupted.
	cancelPatience = 20 * time.Second
)

// A conn is one run of the program, with one conversation open.
type conn struct {
	*driver
	launch  *launch
	dialect dialect
	out     *session.Output

	process *session.Process
	rpc     *sdk.Connection
	// life ends, with the reason, when we end the program.
	life context.Context
	end  context.CancelCauseFunc
	// spoke says that the program has printed something of the protocol.
	spoke atomic.Bool

	id          sdk.SessionId
	takesImages bool
	// model is the one that the conversation was opened with, if that is known.
	model string
	// cost is what the conversation has cost so far, or nil if that is unknown.
	cost atomic.Pointer[float64]
	// turn is the last to have started.
	turn atomic.Pointer[turn]
}

// run starts the program.
func (c *conn) run() (err error) {
	cmd := exec.Command(c.launch.argv[0], c.launch.argv[1:]...)
	cmd.Dir = c.launch.plan.Dir
	cmd.Env = c.launch.env
	c.life, c.end = context.WithCancelCause(context.Background())
	fromAgent, toSDK := io.Pipe()
	c.process, err = session.Start(c.launch.plan.Processes, cmd, func(line []byte, err error) { c.read(line, err, toSDK) })
	if err != nil {
		c.end(err)
		return err
	}
	c.rpc = sdk.NewConnection(c.answer, sender{c.process}, fromAgent)
	c.rpc.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole messages, and each close
	go func() {
		select {
		case <-c.process.Done():
		case <-c.life.Done():
		}
		_ = toSDK.Close() // it cannot fail
	}()
	return nil
}

// A sender passes the SDK's messages, which it writes one at a time, to a process.
type sender struct{ process *session.Process }

func (s sender) Write(message []byte) (int, error) {
	s.process.Send(bytes.TrimSpace(message))
	return len(message), nil
}

// read handles notifications itself and leaves the rest to the SDK, which would
// hang up once 1024 of them waited. A long history or a slow Spec.OnEvent thus
// only holds the program back.
func (c *conn) read(line []byte, err error, toSDK io.Writer) {
	var message struct {
		ID     json.RawMessage
		Method string
		Params json.RawMessage
	}
	switch {
	case errors.Is(err, hermit.ErrTooLarge) && c.turn.Load() == nil: // it is history
		return
	case err != nil: // the program may be waiting for a reply to it
		c.end(fmt.Errorf("read from %s: %w", c.cli.Title, err))
		return
	case json.Unmarshal(line, &message) != nil:
		return
	}
	switch {
	case message.Method == sdk.ClientMethodSessionUpdate:
		c.update(message.Params)
	case message.ID == nil && message.Method != "$/cancel_request":
	case len(line) >= maxMessage:
		c.end(fmt.Errorf("%s sent a message of %d MB: %w", c.cli.Title, len(line)/1e6, hermit.ErrTooLarge))
	default:
		c.spoke.Store(true)
		_, _ = toSDK.Write(append(line, '\n')) // it fails only after the end
	}
}

// update drops what comes outside a turn, which is how history is replayed.
func (c *conn) update(params json.RawMessage) {
	var n sdk.SessionNotification
	if err := json.Unmarshal(params, &n); err != nil {
		c.log.Debug("an update was not understood", "error", err)
		return
	}
	t := c.turn.Load()
	if t != nil && n.SessionId != c.id {
		return
	}
	if total, ok := dollars(n.Update.UsageUpdate); ok {
		c.cost.Store(&total)
	}
	if t != nil {
		t.update(n.Update)
	}
}

// Start implements session.Conn.
func (c *conn) Start(_ context.Context, p hermit.Prompt) error {
	if p.Compact {
		return fmt.Errorf("%s cannot be asked to compact a conversation: %w", c.cli.Title, errors.ErrUnsupported)
	}
	select {
	case <-c.process.Exited():
		return session.ErrGone
	case <-c.life.Done():
		return session.ErrGone
	default:
	}
	blocks, warnings, err := c.blocks(p)
	if err != nil {
		return err
	}
	c.launch.preamble = ""
	t := newTurn(c.life, c.out, c.dialect)
	t.meter = meter{model: c.model, before: c.cost.Load()}
	if last := c.turn.Load(); last != nil {
		t.meter.model = last.meter.model
	}
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnStart})
	c.turn.Store(t)
	go c.prompt(t, blocks, hermit.Result{NoCompact: true, Warnings: warnings})
	return nil
}

// prompt runs a turn to its end.
func (c *conn) prompt(t *turn, blocks []sdk.ContentBlock, result hermit.Result) {
	t.helpers.Go(func() { c.dialect.watch(t.ctx, c, t) })
	reply, err := c.exchange(t, blocks)
	stopped := t.stop()
	if err != nil {
		err = c.failure(err)
	} else {
		err = t.judge(reply.StopReason, &result)
	}
	err = c.dialect.settle(c.life, t, &result, err)
	if stopped != nil && (err != nil || reply.StopReason != sdk.StopReasonEndTurn || t.cutShort()) {
		err = stopped
	}
	if errors.Is(err, hermit.ErrInterrupted) && t.cutCommand && !c.preset.endsCommands {
		c.end(errStuck)
	}
	if errors.Is(context.Cause(c.life), errStuck) {
		err = errors.Join(err, c.launch.plan.Processes.Kill())
		result.Warnings = append(result.Warnings, "To be sure that its work stopped, "+c.cli.Title+" was ended, with any background jobs.")
	}
	t.finish(result, err)
}

// exchange sends a prompt and returns the last reply. The protocol's refusal has no
// room for words, so those follow as a further prompt.
func (c *conn) exchange(t *turn, blocks []sdk.ContentBlock) (sdk.PromptResponse, error) {
	for {
		reply, err := sdk.SendRequest[sdk.PromptResponse](c.rpc, c.life, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: c.id, Prompt: blocks})
		t.unlessOver(func() { t.meter.noteReply(reply) })
		if err != nil || reply.StopReason == sdk.StopReasonCancelled {
			return reply, err
		}
		words := t.takeObjections()
		if words == "" {
			return reply, nil
		}
		blocks, _, err = c.blocks(hermit.Prompt{Text: words})
		if err != nil {
			return reply, err
		}
	}
}

var errStuck = errors.New("the program may not have stopped")

// Interrupt implements hermit.Interrupter.
func (c *conn) Interrupt(ctx context.Context) error {
	t := c.turn.Load()
	if t == nil || t.isOver() {
		return hermit.ErrTurnEnded
	}
	c.cancel(t, hermit.ErrInterrupted)
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cancel asks the program to end a turn, which then fails with cause.
func (c *conn) cancel(t *turn, cause error) {
	t.cancelling.Do(func() {
		t.cancel(cause)
		ask := func() {
			t.unlessOver(func() {
				_ = c.rpc.SendNotification(c.life, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.id}) // the turn reports a lost connection
			})
		}
		go func() {
			t.unlessOver(func() { t.cutCommand = t.runsCommand() })
			ask()
			for patience := time.After(cancelPatience); ; {
				select {
				case <-t.over:
					return
				case <-time.After(time.Second): // one that comes before the work has begun is lost
					ask()
				case <-patience:
					c.end(errStuck)
					return
				}
			}
		}()
	})
}

// Close implements session.Conn.
func (c *conn) Close(cause error) error {
	c.end(cause)
	err := c.launch.plan.Processes.Kill()
	if t := c.turn.Load(); t != nil {
		<-t.done
	}
	return cmp.Or(err, c.launch.remove())
}
