package hermit

import (
	"context"
	"io"
	"time"
)

// A Channel carries messages between people and agents. Further abilities are
// optional interfaces: Typer, Fetcher, Editor, Drafter, Forum, Menu, Introducer,
// Peeker.
type Channel interface {
	// Receive calls store for each message, in order, and acknowledges to the
	// service only what store accepted; the rest comes again, after a pause.
	// Only a command or a tap may be offered ahead of a message that was refused.
	// It rides out faults that can pass, and returns one that is for good, such
	// as [ErrBadToken]. When ctx is done it returns ctx's error.
	Receive(ctx context.Context, store func(Message) error) error

	// Send delivers a reply, files before text, in as many pieces as it takes.
	// It waits out the service's rate limits. Sent names the pieces that went
	// out, on error too; a later call passes over the first Reply.Skip of them.
	// Calls may overlap. Any error is retried, but for [ErrUndeliverable],
	// [ErrTooLarge], [ErrTopicGone] and [*MovedError].
	Send(ctx context.Context, r Reply) (Sent, error)
}

// A Chat is a place where messages are exchanged.
type Chat struct {
	// Channel tells a program's channels apart. Whoever routes between them
	// sets it; a Channel leaves it empty and ignores it.
	Channel string `json:"channel,omitempty"`
	ID      string `json:"id,omitempty"`
	// Topic is a thread in a forum, or empty.
	Topic string `json:"topic,omitempty"`
	// Machine names the machine that has the channel, if that is another. Like
	// Channel, it is the router's.
	Machine string `json:"machine,omitempty"`
}

// A Sender is who wrote a message.
type Sender struct {
	// ID is empty for a bot and for an anonymous sender. A person's direct
	// chat has the same ID as the person: where the service gives it another,
	// the Channel translates both ways. It must be one that no one else can take.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Agent is set if the message came from a process of this agent.
	Agent string `json:"agent,omitempty"`
	// Role is that of the process's session, if Agent is set.
	Role Role `json:"role,omitempty"`
	// Owner is set on a message from another machine, if this is the owner there.
	Owner bool `json:"owner,omitempty"`
}

// The limits, in bytes, that hold on every channel. A channel may have lower ones.
const (
	MaxText = 4 << 20    // the text of one message
	MaxFile = 2000 << 20 // a file of a reply
)

// A Message is something said to an agent. It is stored as JSON.
type Message struct {
	// ID is unique on its channel, and the same when the message comes again.
	ID   string    `json:"id"`
	Chat Chat      `json:"chat,omitzero"`
	From Sender    `json:"from,omitzero"`
	Time time.Time `json:"time,omitzero"`
	// Text is the text or caption. A command starts with "/name", less any
	// mention of the bot.
	Text  string       `json:"text,omitempty"`
	Files []Attachment `json:"files,omitempty"`

	// Group is set in a chat of several people, and Addressed if the message
	// there mentions the bot, replies to it or is a command that it may take.
	Group     bool `json:"group,omitempty"`
	Addressed bool `json:"addressed,omitempty"`

	// Quote is the text that the message replies to.
	Quote string `json:"quote,omitempty"`
	// QuoteOf is the whole of the bot's message, if Quote was picked out of one.
	QuoteOf string `json:"quote_of,omitempty"`
	// QuotedFrom names the author of what the message replies to, unless that
	// is the sender or the bot. QuotedFiles are its files.
	QuotedFrom  string       `json:"quoted_from,omitempty"`
	QuotedFiles []Attachment `json:"quoted_files,omitempty"`
	// ForwardedFrom names the author of a forwarded message.
	ForwardedFrom string `json:"forwarded_from,omitempty"`
	// Edited marks a new version of an earlier message, which may be no
	// different. It has its own ID, and EditOf is that of the first version.
	Edited bool   `json:"edited,omitempty"`
	EditOf string `json:"edit_of,omitempty"`

	// Album is shared by messages that were sent as one.
	Album string `json:"album,omitempty"`
	// Partial marks text that may be the first part of a paste that the
	// sender's client split.
	Partial bool `json:"partial,omitempty"`
	// Continued says that the sender's next message came with this one and
	// belongs to it, as a forward does to its comment.
	Continued bool `json:"continued,omitempty"`

	// Shared says that several people may write to the agent, so that it must
	// be told who this is. Whoever checks the sender sets it.
	Shared bool `json:"shared,omitempty"`
	// Hops counts the messages between agents that led to this one, itself
	// included, since a person or a schedule last had a say.
	Hops int `json:"hops,omitempty"`

	// Unattended says that the sender only waits for the answer, as a script
	// does. It is put no question, and its text answers none.
	Unattended bool `json:"unattended,omitempty"`

	// Queue says that the message waits for a turn of its own, and does not
	// steer the one that is running. Piped input has it.
	Queue bool `json:"queue,omitempty"`

	// Button is the Data of a button that was tapped. There is no text then.
	Button string `json:"button,omitempty"`
	// MovedTo is the new id of Chat. Such a message comes from the service,
	// and holds nothing else.
	MovedTo string `json:"moved_to,omitempty"`

	// Task is set on a scheduled prompt.
	Task *Task `json:"task,omitempty"`
}

// A Task says how a scheduled prompt runs. Its text is never a chat command.
type Task struct {
	Name string `json:"name"`
	// Aside runs it in a fresh session, not in the agent's conversation.
	Aside bool `json:"aside,omitempty"`
	// Timeout replaces the agent's time limit, unless zero.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Silence lists, with spaces between, the answers that mean that there is
	// nothing to say. What a run wrote before such an answer is not sent.
	Silence string `json:"silence,omitempty"`
}

// FileKind says what an Attachment is.
type FileKind string

// The kinds of Attachment.
const (
	Photo    FileKind = "photo"
	Document FileKind = "document"
	Voice    FileKind = "voice"
	Audio    FileKind = "audio"
	Video    FileKind = "video"
)

// An Attachment is a file that came with a message and is yet to be fetched.
type Attachment struct {
	Kind FileKind `json:"kind"`
	// Ref is what the channel's Fetch needs. It holds no secret.
	Ref string `json:"ref"`
	// Name is as the sender gave it, and not safe as a path.
	Name string `json:"name,omitempty"`
	MIME string `json:"mime,omitempty"`
	Size int64  `json:"size,omitempty"`
}

// ReplyKind says what a Reply is.
type ReplyKind string

// The kinds of Reply. An Answer or a Failure is the last word on its message.
const (
	Answer   ReplyKind = "answer"
	Failure  ReplyKind = "failure"
	Notice   ReplyKind = "notice"
	Progress ReplyKind = "progress" // may be dropped, and yields to the others
)

// A Reply is something said to a chat. It is stored as JSON.
type Reply struct {
	Chat Chat      `json:"chat,omitzero"`
	Kind ReplyKind `json:"kind"`
	// To is the ID of the message that this answers, or empty if unprompted.
	To string `json:"to,omitempty"`
	// Text is Markdown.
	Text string `json:"text,omitempty"`
	// Files are paths of files to send.
	Files []string `json:"files,omitempty"`
	// Buttons go under the last piece, one to a row.
	Buttons []Button `json:"buttons,omitempty"`
	// Quiet asks that the reader's device make no sound.
	Quiet bool `json:"quiet,omitempty"`
	// Skip is the number of pieces that an earlier Send delivered.
	Skip int `json:"skip,omitempty"`
}

// A Button comes back, when tapped, as a Message with its Data.
type Button struct {
	Label string `json:"label"`
	// Data is 1 to 64 bytes.
	Data string `json:"data"`
}

// Sent names the pieces that one call of Send delivered.
type Sent struct{ Pieces []string }

// A Typer can show that an answer is on its way.
type Typer interface {
	// Typing shows it until ctx is done, and returns then.
	Typing(ctx context.Context, chat Chat)
}

// A Fetcher can download what came with a message.
type Fetcher interface {
	// Fetch returns ErrTooLarge for a file over the service's limit, and
	// ErrUndeliverable for one that is gone. A [*HoldError] keeps the message
	// until the file can be had.
	Fetch(ctx context.Context, a Attachment, w io.Writer) error
}

// An Editor can change a piece that it has sent.
type Editor interface {
	// Edit replaces the piece's text and buttons with those of r.
	Edit(ctx context.Context, piece string, r Reply) error
	Delete(ctx context.Context, chat Chat, piece string) error
}

// A Drafter can show text while it is being written, in a way that leaves
// nothing in the chat.
type Drafter interface {
	// Draft shows r.Text, or as much of its end as fits, in place of the chat's
	// earlier draft. An empty text withdraws the draft, if one shows. The first
	// of r.Buttons stops the writing, and comes back as a tap like any other.
	//
	// A Send to the chat takes the draft away, and is never kept waiting by one.
	// A draft may also fade after 30 seconds. Calls for one chat do not overlap,
	// and may wait for the service's pace. The error wraps errors.ErrUnsupported
	// if that chat can have no drafts.
	Draft(ctx context.Context, r Reply) error
}

// A Forum can make topics in a group, and perhaps in a direct chat.
type Forum interface {
	// CreateTopic returns what Chat.Topic is in the new topic. The error wraps
	// ErrUndeliverable if that chat can have none, and its text is shown there.
	CreateTopic(ctx context.Context, group Chat, name string) (topic string, err error)
}

// A Menu can offer commands to the user.
type Menu interface {
	SetCommands(ctx context.Context, commands []MenuItem) error
}

// A MenuItem is a command, without its slash, and a line about it.
type MenuItem struct{ Name, Help string }

// An Introducer can tell people how to reach it.
type Introducer interface {
	// Link returns an address that opens a direct chat and sends "/start code".
	Link(ctx context.Context, code string) (string, error)
}

// A Peeker can look at its queue without taking anything from it.
type Peeker interface {
	// Pending reports whether a message waits. It acknowledges nothing and
	// changes no setting.
	Pending(ctx context.Context) (bool, error)
}
