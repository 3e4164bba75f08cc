package hermit

import (
	"context"
	"iter"
	"time"
)

// A Host runs conversations on one coding agent's CLI. Package session makes
// one from a driver. One written without it begins with [Spec.Resolve], starts
// its processes in [Spec.Group] with [ChildEnv], and enters each session in
// Spec.Agent's ledger with [Agent.Record]. The active session, the status and
// the usage are its caller's to write. hermittest.TestHost checks the contract.
type Host interface {
	// Open prepares a conversation. ctx bounds the call, not the session. A
	// Spec.Resume that no longer exists gives ErrSessionLost, here or from the
	// first turn. A [Feature] or a role that the host cannot honour gives
	// errors.ErrUnsupported.
	Open(ctx context.Context, spec Spec) (Session, error)
}

// A Session is one open conversation. Further abilities are optional interfaces,
// which session.As finds through wrappers: [Steerer], [Interrupter], [ModelSetter],
// [ModelLister], [CommandLister].
type Session interface {
	// Turn gives the agent a prompt and waits for its answer. Calls must not
	// overlap. Cancelling ctx ends the session's processes and keeps the
	// conversation: a later Turn continues it. On error the Result holds what
	// is known, such as the session id and the usage.
	//
	// Each turn fires EventTurnStart and EventTurnEnd, and EventSession as soon
	// as a new id is known. The error wraps context.Canceled after a cancel and
	// [ErrTimeout] after ctx's deadline. The others that a caller acts on are
	// [ErrSessionLost], [ErrSignedOut], [ErrAccountRefused], [ErrOverloaded],
	// [ErrUnreachable], [ErrContextFull], [ErrUnknownModel], [*LimitError] and
	// [*HoldError].
	Turn(ctx context.Context, p Prompt) (Result, error)

	// Close leaves no process of the session, and no event fires after it
	// returns. It may be repeated, and may interrupt a Turn. Later turns fail.
	Close() error
}

// A Steerer can add a person's words to the turn that is running.
type Steerer interface {
	// Steer gives p to the model at its next step, without cutting a tool short,
	// and returns nil once the model has it. The running Turn's result then
	// covers p too. After any error p was not taken and never will be:
	// [ErrTurnEnded] if the turn ended first or none was running, and
	// errors.ErrUnsupported if this session cannot be steered. It returns by the
	// end of the turn. ctx is only for the wait until p has been handed over.
	Steer(ctx context.Context, p Prompt) error
}

// An Interrupter can end a turn and keep the agent's background jobs.
type Interrupter interface {
	// Interrupt ends the running turn, prompted or not, and the command that it
	// waits on. That turn fails with [ErrInterrupted], and its Warnings say if
	// other jobs had to end too. With no turn it returns [ErrTurnEnded]. After
	// errors.ErrUnsupported, cancelling the turn is the only way to end it.
	Interrupt(ctx context.Context) error
}

// A ModelSetter can change the model and keep the agent's background jobs.
type ModelSetter interface {
	// SetModel replaces Spec.Model for later turns. It is called between turns.
	// After errors.ErrUnsupported, the session must be opened again instead.
	// After [ErrUnknownModel] it goes on with the model that it had.
	SetModel(ctx context.Context, model string) error
}

// A ModelLister knows which models the account can use. Its methods take no
// turn, store no conversation and end no job. They may be called during a turn.
type ModelLister interface {
	// Models returns the names that the CLI offers, in its order. Others may
	// work too.
	Models(ctx context.Context) ([]string, error)
	// CheckModel wraps [ErrUnknownModel] if a turn would fail for that name. Any
	// other error means that it cannot tell.
	CheckModel(ctx context.Context, name string) error
}

// A Prompt is what one turn is asked to do.
type Prompt struct {
	// Text reaches the model as text, whatever it starts with.
	Text string
	// Images are paths of pictures for the model to see.
	Images []string
	// Command, if set, runs the skill or command that a [CommandLister] names so,
	// with Args. Text and Images, which may be empty, go before it. One that is
	// not listed or has a Refusal gives errors.ErrUnsupported, as any does in a
	// steer or a launch. Set it only for a session that is a CommandLister.
	Command, Args string
	// Compact asks, in place of Text, that the conversation be summarised. A
	// host that cannot do so returns errors.ErrUnsupported.
	Compact bool
	// Focus, with Compact, says what the summary should keep.
	Focus string
	// Await makes the turn last until the sub-agents that it started in the
	// background have ended and the agent has had its say on them. It waits for
	// no other job, such as a server.
	Await bool
	// Scheduled marks a turn that no person asked for just now. It does not
	// keep an agent from hibernating.
	Scheduled bool
	// Asker says who asks, for middleware.
	Asker Asker
	// Said, if set, is the end of Text that is the asker's own, after what the caller
	// put before it. Attached are the paths of the files that came with it, which
	// Text names. Hosts ignore both.
	Said     string
	Attached []string
	// OnEvent, if set, gets the events of this turn alone, each after Spec.OnEvent
	// and under the same rules, and none after Turn returns. It gets deltas without
	// Spec.Stream too, unless a turn that had no OnEvent started the CLI. A steer
	// and a launch ignore it, as may a host written without package session.
	OnEvent func(Event) `json:"-"`
}

// A Result is the outcome of one turn.
type Result struct {
	// Session is the id with which to resume the conversation.
	Session string
	// Text is the answer, in Markdown: what the model wrote after its last tool
	// call, with every part that it continued. It may be empty. Earlier text
	// comes as [EventText].
	Text string
	// Images are paths of the pictures that the turn generated.
	Images []string
	// Usage is what this turn alone used.
	Usage Usage
	// Model is the one that answered, as the CLI names it, or empty if it does not.
	Model string
	// ByModel splits Usage among the models that ran, sub-agents' too. If it is
	// empty, all of Usage is Model's.
	ByModel []ModelUsage
	// Context is the size of the conversation in tokens, or 0 if unknown.
	Context int64
	// NoCompact says that this host refuses Prompt.Compact, so that no one is
	// advised to try it.
	NoCompact bool
	// Warnings are sentences for the user about a turn that went on.
	Warnings []string
	// Standing are this and earlier turns' Warnings about the set-up, such as a
	// broken MCP server. The next session will give them again, unless it is mended.
	Standing []string
}

// A Terminal starts a CLI's own interface, for panes, workers and attaching.
type Terminal interface {
	// Launch prepares trust and settings so that no dialog shows, and returns
	// the command to run on a terminal. p may be empty.
	Launch(ctx context.Context, spec Spec, p Prompt) (Launch, error)
}

// A Launch is a command for a terminal.
type Launch struct {
	// Argv is the program and its arguments.
	Argv []string
	// Env is the whole environment, or if nil the process's. Dir is the working
	// directory.
	Env []string
	Dir string
	// Session is the id that the session will have, if that is known ahead.
	Session string
}

// An Archive reads the conversations that a CLI has stored.
type Archive interface {
	// Transcripts lists the sessions whose own record says that they began in
	// dir. Context and the prompts are not filled in.
	Transcripts(ctx context.Context, dir string) ([]Transcript, error)

	// Inspect describes one session, wherever it began; dir is where to look
	// first. Its cost does not grow with the transcript. It returns
	// ErrSessionLost if there is none.
	Inspect(ctx context.Context, dir, id string) (Transcript, error)
}

// A History is an Archive that can read a whole conversation.
type History interface {
	// Messages yields the steps of a session, oldest first, with prompts and the
	// model's words in full. dir is where to look first. Its memory does not grow
	// with the transcript. An error, such as ErrSessionLost, comes last.
	Messages(ctx context.Context, dir, id string) iter.Seq2[DialogueEntry, error]
}

// An Occupancy is an Archive that can tell whether a live process has a session
// open, without the reading that Inspect does.
type Occupancy interface {
	InUse(ctx context.Context, id string) (bool, error)
}

// A Locator is an Archive that can name the folder which it reads.
type Locator interface {
	// Location is the [LedgerEntry.Home] of the sessions that it can find.
	Location() (string, error)
}

// A Relocator is an Archive whose folder depends on the environment.
type Relocator interface {
	// Relocate returns the archive of the sessions that have env as Spec.Env.
	Relocate(env []string) Archive
}

// A Transcript is a stored conversation.
type Transcript struct {
	ID string
	// Dir is the working directory that the transcript records.
	Dir string
	// Paths are the files and folders that make it up, the transcript first.
	// None is reached through a link inside the CLI's store.
	Paths    []string
	Modified time.Time
	// InUse reports that a live process has the session open.
	InUse bool
	// Context is the size of the conversation in tokens.
	Context    int64
	LastPrompt string
	// FirstPrompt is the message with which it began.
	FirstPrompt string
}
