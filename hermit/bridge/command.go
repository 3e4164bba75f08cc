package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// commandPatience is how long a command waits for the one before it.
const commandPatience = time.Second

// The buttons that stand for a command start with its name. The rest is the key
// of a record, or the name of a model.
const (
	stopButton     = "interrupt:"
	withdrawButton = "withdraw:"
	modelButton    = "model:"
)

// A Command is something that a chat can ask of the program, not of the agent. A
// tap on a button whose Data is "/name args" is that command too.
type Command struct {
	// Name is without the slash, in lower case, and Help is a line about it.
	Name, Help string
	// Run returns the answer, in Markdown. It is called at once, even while a
	// turn is running, and no further turn begins until it returns.
	Run func(ctx context.Context, b *Bridge, m hermit.Message, args string) (string, error)
	// Reply replaces Run for an answer that has Buttons or Files, or is Quiet. The
	// files are copied when it has returned.
	Reply func(ctx context.Context, b *Bridge, m hermit.Message, args string) (hermit.Reply, error)
	// Claim, if set, is given the bot's message to which a person has replied in
	// text. Unless it returns "", the reply is this command, and the arguments are
	// what it returned and then that text. It must not block.
	Claim func(quoted string) (args string)
}

// An entry is a line of the table of commands.
type entry struct {
	name, help string
	run        func(*order) (string, error)
}

// An order is one use of a command.
type order struct {
	b    *Bridge
	ctx  context.Context
	m    hermit.Message
	args string
	// turn or own was running when it came.
	turn *turn
	own  *ownTurn
	// invokes says that it may be a command of the CLI.
	invokes bool

	// The command may set these. wordless drops the text of its answer.
	buttons         []hermit.Button
	files           []string
	quiet, wordless bool
	// then is called once the answer is on its way.
	then func()
}

func builtins(b *Bridge) []entry {
	pause := "Keep messages without running them"
	switch {
	case b.Gate == nil:
	case b.Gate.Machine != "":
		pause = "Pause this agent's machine: every agent on it keeps its messages without running them"
	default:
		pause = "Pause the whole fleet: every agent keeps its messages without running them"
	}
	return []entry{
		{"help", "List the commands", cmdHelp},
		{"status", "Show what the agent is doing", cmdStatus},
		{"interrupt", "End the running turn, and keep background jobs", cmdInterrupt},
		{"stop", "End the running turn and all background jobs", cmdStop},
		{"queue", "Show what waits, or /queue TEXT to run that after this turn", cmdQueue},
		{"withdraw", "Take back a waiting message: the last, /withdraw NUMBER or /withdraw all", cmdWithdraw},
		{"reset", "Start a new conversation", cmdReset},
		{"sessions", "List the earlier conversations, and go back to one", cmdSessions},
		{"restart", "Reopen the agent on the same conversation", cmdRestart},
		{"compact", "Summarise the conversation to free context; add words to say what to keep", nil}, // a turn
		{"model", "Choose the model, or set it with /model NAME or /model default", cmdModel},
		{"usage", "Show tokens and cost", cmdUsage},
		{"pause", pause, cmdPause},
		{"resume", "Go on after a pause, a usage limit, a lost login or a failed wake", cmdResume},
	}
}

func commandTable(b *Bridge) []entry {
	table := builtins(b)
	for _, c := range b.Commands {
		added := entry{name: c.Name, help: c.Help}
		if c.Run != nil || c.Reply != nil {
			added.run = c.run
		}
		if i := slices.IndexFunc(table, named(c.Name)); i >= 0 {
			table[i] = added
		} else {
			table = append(table, added)
		}
	}
	return table
}

func (c Command) run(o *order) (string, error) {
	if c.Reply == nil {
		return c.Run(o.ctx, o.b, o.m, o.args)
	}
	reply, err := c.Reply(o.ctx, o.b, o.m, o.args)
	o.buttons = reply.Buttons
	o.files = reply.Files
	o.quiet = reply.Quiet
	return reply.Text, err
}

func named(name string) func(entry) bool { return func(e entry) bool { return e.name == name } }

// replaced reports whether the program has its own command of that name.
func replaced(b *Bridge, name string) bool {
	return slices.ContainsFunc(b.Commands, func(c Command) bool { return c.Name == name })
}

// parseCommand splits "/name args". The name is empty if text is no command.
func parseCommand(text string) (name, args string) {
	name, ok := strings.CutPrefix(text, "/")
	if i := strings.IndexFunc(name, unicode.IsSpace); i >= 0 {
		name, args = name[:i], strings.TrimSpace(name[i:])
	}
	if !ok || name == "" || len(name) > 32 || strings.ContainsFunc(name, func(c rune) bool {
		return c > unicode.MaxASCII || c != '_' && c != '-' && !unicode.IsLetter(c) && !unicode.IsDigit(c)
	}) {
		return "", ""
	}
	return strings.ToLower(name), args
}

// commandOf is parseCommand for a message, which may be the tap of a button.
func commandOf(b *Bridge, m hermit.Message) (name, args string) {
	switch name, args, _ = strings.Cut(m.Button, ":"); name + ":" {
	case stopButton, withdrawButton, modelButton:
		return name, args
	}
	name, args = parseCommand(cmp.Or(m.Button, m.Text))
	if name == "" {
		return claimed(b, m)
	}
	if args == "" && m.From.Agent == "" && !replaced(b, name) {
		name = cmp.Or(synonyms()[name], name)
	}
	return name, args
}

// claimed returns the command that takes m as a reply to its own message, if any.
func claimed(b *Bridge, m hermit.Message) (name, args string) {
	text := strings.TrimSpace(m.Text)
	if text == "" || m.Quote == "" || m.QuotedFrom != "" || m.Button != "" || m.From.Agent != "" {
		return "", ""
	}
	for _, c := range b.Commands {
		if c.Claim == nil {
			continue
		}
		if args := c.Claim(cmp.Or(m.QuoteOf, m.Quote)); args != "" {
			return c.Name, args + " " + text
		}
	}
	return "", ""
}

// breaksOff reports whether m is a command, although it may be the next part of
// the paste last. That takes a command alone, and a pause unless it is a brake.
func breaksOff(last, m hermit.Message) bool {
	name, args := parseCommand(m.Text)
	alone := name != "" && (args == "" || name == "withdraw" && len(args) <= len("all"))
	return alone && (name == "stop" || name == "interrupt" || m.Time.Sub(last.Time) > partGap)
}

// commands runs them in the order that they came, and beside the running turn.
type commands struct {
	b *Bridge

	mu sync.Mutex
	// last is closed when the latest command has ended.
	last chan struct{}
}

// nameIn returns the command that m is, or "".
func (c *commands) nameIn(m hermit.Message) string {
	name, args := commandOf(c.b, m)
	if name == "" || m.Task != nil || m.ForwardedFrom != "" || len(m.Files) > 0 || m.Button != "" && m.From.Agent != "" {
		return ""
	}
	firstLine, _, several := strings.Cut(strings.TrimSpace(m.Text), "\n")
	_, firstArgs := parseCommand(firstLine)
	switch {
	case m.Button != "" || replaced(c.b, name) || name == "queue" || name == "compact": // these take any text
		return name
	case m.Partial:
		return ""
	case name == "stop" || name == "interrupt":
		return name
	case name == "start" || slices.ContainsFunc(builtins(c.b), named(name)):
		if several && firstArgs != "" { // a paste that happens to begin so
			return ""
		}
		return name
	case m.From.Agent != "":
		return ""
	}
	// "/tmp is full" starts with a path.
	if _, err := os.Lstat(m.Text[:1+len(name)]); err == nil && args != "" || several {
		return ""
	}
	return name
}

// defers reports whether m is "/queue" with something for the agent.
func (c *commands) defers(m hermit.Message) bool {
	name, args := parseCommand(m.Text)
	return name == "queue" && !replaced(c.b, name) && (args != "" || len(m.Files) > 0) && m.Task == nil && m.ForwardedFrom == ""
}

// obey runs a command that is stored as started. No turn begins until it ends.
func (c *commands) obey(r run, rec *record) {
	b := c.b
	m := rec.Message
	m.Text = rec.ownText()
	name, args := commandOf(b, m)
	b.report(Act{Kind: Obeyed, Asker: m.Asker(), Text: sentences("/"+name, args)})
	reopen := b.queue.shut()
	o := &order{b: b, ctx: r.work.ctx, m: m, args: args, turn: b.queue.current(), invokes: rec.Invokes}
	_, o.own = b.conversation.listeners()
	if (name == "stop" || name == "reset" || name == "restart") && !replaced(b, name) {
		o.cutTurn(name) // not left to the command, which may have to wait for another
	}
	done := make(chan struct{})
	c.mu.Lock()
	previous := c.last
	c.last = done
	c.mu.Unlock()

	r.work.start(func() {
		defer close(done)
		if previous != nil {
			internal.Sleep(o.ctx, commandPatience, previous)
		}
		text, err := o.execute(name)
		if errors.Is(err, errQueued) {
			c.enqueue(rec)
			reopen()
			b.advance()
			return
		}
		reply := rec.reply(hermit.Answer, cmp.Or(text, "Done."))
		reply.Quiet = o.quiet
		if err == nil {
			reply.Files, err = b.store.keepFiles(rec.key, o.files)
		}
		if err != nil {
			reply = rec.reply(hermit.Failure, fmt.Sprintf("/%s failed: %v", name, err))
		} else if o.wordless {
			reply.Text = ""
		}
		reply.Buttons = o.buttons
		b.outbox.answer(rec, reply)
		if o.then != nil {
			o.then()
		}
		reopen()
		b.advance()
	})
}

// cutTurn cancels the turn that was running, in the name of a command.
func (o *order) cutTurn(name string) {
	if o.turn != nil {
		o.turn.hushed.Store(o.turn.m.Chat == o.m.Chat)
		o.turn.cancel(stopped(name))
	}
}

func (o *order) execute(name string) (string, error) {
	table := commandTable(o.b)
	if o.m.Button != "" && o.m.Button[0] != '/' {
		table = builtins(o.b)
	}
	if i := slices.IndexFunc(table, named(name)); i >= 0 && table[i].run != nil {
		return table[i].run(o)
	}
	if name == "start" {
		return join("This is "+o.b.Agent.Name+". Send a message to begin.", help(o.b)), nil
	}
	return cmdUnknown(o, name)
}
