// Package session makes a [hermit.Host] out of a [Driver], which only has to
// speak one CLI's protocol.
//
// What every host must do is done here: resolving the spec, the ledger, the
// agent's brief, one turn at a time, the time limit and cancelling, telling the
// answer from earlier text, grants of permission, and ending every process.
// Events leave the driver through one bounded queue, so that Spec.OnEvent runs
// under no lock of the driver's, and a turn returns only after its last event.
//
// [Stream] runs a turn of any session as a loop over its events.
// [Middleware] wraps a host, and [As] finds an ability through the wrappers. Give
// a wrapping host an Unwrap method too, or hermit.Check takes it to honour no feature.
package session

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Driver speaks one protocol. It may also be a [hermit.ModelLister] and a
// [hermit.CommandLister], whose methods are called at any time, and leave no
// process behind. Only a CommandLister is given a Prompt.Command.
type Driver interface {
	// Dial connects to the conversation p.Resume, or to a new one. It is called
	// for a session's first turn, and again after a cancel or [ErrGone]. ctx
	// bounds the call, not the connection. Its error, and that of Conn.Start,
	// becomes a hold where [CLI.HoldFor] gives one.
	Dial(ctx context.Context, p *Plan, out *Output) (Conn, error)
}

// A Conn is a driver's connection to one conversation. It may also be a
// [hermit.Steerer], a [hermit.Interrupter] and a [hermit.ModelSetter]. The
// first two are called while other methods run.
type Conn interface {
	// Start gives the CLI a prompt. If it returns nil, exactly one EventTurnEnd
	// that is not Unprompted follows, whatever becomes of the process. Start is
	// not called again before that.
	Start(ctx context.Context, p hermit.Prompt) error
	// Close ends the processes. Each open turn ends with cause as its error, and
	// nothing is emitted after Close returns. It never overlaps Start.
	Close(cause error) error
}

// ErrGone, from Start or as the error of a turn's end, says that the CLI had
// ended and never read the prompt. The prompt then goes to a new connection.
var ErrGone = errors.New("the CLI had ended before it read the prompt")

// A Plan is what a driver is to connect to.
type Plan struct {
	// Spec is resolved, and its Resume and Model are the current ones. Fork is set
	// only until an EventSession has named the new conversation. OnEvent is nil.
	// Ask, unless nil, may be called from any goroutine but one that reads the CLI's
	// output; it returns only the first or the second option of a permission request.
	hermit.Spec
	// Processes is the group for all that the driver starts. The session ends it
	// after each Conn.Close, and after a Dial that fails.
	Processes *hermit.Group

	brief func() error
}

// Brief brings the agent's instructions up to date. That is done before each
// Dial; a connection that starts the CLI again later calls it first.
func (p *Plan) Brief() error { return p.brief() }

// A Host is a [hermit.Host] on a Driver.
type Host struct {
	CLI
	Driver Driver
	// Features are those that Driver honours. Open refuses the others.
	Features []hermit.Feature
	// Servers, if set, are the MCP servers that Driver was given. A turn's Result
	// then warns of each that has failed.
	Servers *Servers
	// Timeout bounds a turn whose context has no deadline, less the time that it
	// waits for Spec.Ask. The default is no bound.
	Timeout time.Duration
	// Log gets what is no use to the caller of a turn. The default is silence.
	Log *slog.Logger
}

// Check implements [hermit.Checker].
func (h *Host) Check(spec hermit.Spec) error { return spec.Only(h.Features...) }

// Open checks spec and returns a session. The driver is dialled by the first turn.
func (h *Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := h.Check(spec); err != nil {
		return nil, err
	}
	spec, err := spec.Resolve()
	if err != nil {
		return nil, err
	}
	return newSession(*h, spec), nil
}
