package hermit

import (
	"errors"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Failures of a turn that a caller acts on. Hosts wrap them with the cause.
var (
	ErrSessionLost = errors.New("the conversation no longer exists")
	ErrSignedOut   = errors.New("the CLI is not signed in")
	ErrContextFull = errors.New("the conversation is too long for the model")
	ErrTimeout     = errors.New("the turn ran out of time")
)

// Refusals by the model's provider that say nothing against the prompt.
var (
	// ErrAccountRefused means that no turn of this account will run until its
	// owner acts: its plan has ended, say, or new terms wait to be accepted.
	ErrAccountRefused = errors.New("the provider refuses this account")
	// ErrOverloaded means that the provider is busy, or was asked too often.
	ErrOverloaded = errors.New("the provider is too busy")
	// ErrUnreachable means that the network or the provider is down.
	ErrUnreachable = errors.New("the connection to the model's service failed")
)

// ErrUnknownModel means that the account has no model of that name.
var ErrUnknownModel = errors.New("there is no such model")

// Outcomes of [Steerer] and [Interrupter].
var (
	ErrTurnEnded   = errors.New("no turn is running")
	ErrInterrupted = errors.New("the turn was interrupted")
)

// A LimitError reports that the account has used up its allowance.
type LimitError struct {
	// Cause is what the CLI said.
	Cause string
	// Reset is when work can go on, or zero if the CLI did not say.
	Reset time.Time
}

func (e *LimitError) Error() string { return "usage limit reached: " + e.Cause }

// A HoldError from Open or Turn says that the turn did not begin, and is to be
// tried again unchanged, or with Begun that it is to go on later. It costs the
// message neither an attempt nor time.
type HoldError struct {
	// Reason is a sentence for the user.
	Reason string
	// Until is when to try again. Zero means: when Released is closed.
	Until time.Time
	// Released, if not nil, is closed when it is worth trying again.
	Released <-chan struct{}
	// Cause is the error behind it, if there is one.
	Cause error
	// Begun says that the turn was stopped midway. Its conversation has the prompt
	// and the work so far. It may also end a turn that the agent began by itself.
	Begun bool
	// Button, unless zero, is offered with Reason: a person's way to end the hold.
	Button Button
	// Announced says that the owner has been told, so that only a sender need be.
	Announced bool
	// Told, unless zero, is when the turn's chat was last given this reason. A message
	// that was already waiting then needs no further word.
	Told time.Time
}

func (e *HoldError) Error() string { return e.Reason }

func (e *HoldError) Unwrap() error { return e.Cause }

// Failures of a channel that a caller acts on. Any other is worth a retry.
var (
	// ErrUndeliverable means that no retry of this request will succeed.
	ErrUndeliverable = errors.New("refused for good")
	// ErrTopicGone means that the chat's topic was deleted.
	ErrTopicGone = errors.New("the topic no longer exists")
	// ErrBadToken means that the service does not accept the channel's token.
	ErrBadToken = errors.New("the bot token was refused")
	// ErrTooLarge means that a file or message is over a limit.
	ErrTooLarge = internal.ErrTooLarge
)

// A MovedError reports that a chat now has another id.
type MovedError struct{ To string }

func (e *MovedError) Error() string { return "the chat has moved to " + e.To }
