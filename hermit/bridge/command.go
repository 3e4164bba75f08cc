package bridge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// commandPatience is how long a command waits for the one before it.
	commandPatience = time.Second
	modelFile       = "model.json"
)

// A Command is something that a chat can ask of the program, not of the agent.
type Command struct {
	// Name is without the slash, in lower case, and Help is a line about it.
	Name, Help string
	// Run returns the answer, in Markdown. It is called at once, even while a
	// turn is running, and no further turn begins until it returns.
	Run func(ctx context.Context, b *Bridge, m hermit.Message, args string) (string, error)
}

func (b *Bridge) commands() []Command {
	table := []Command{
		{"help", "List the commands", cmdHelp},
		{"status", "Show what the agent is doing", cmdStatus},
		{"stop", "End the running turn", cmdStop},
		{"reset", "Start a new conversation", cmdReset},
		{"restart", "Reopen the agent on the same conversation", cmdRestart},
		{"compact", "Summarise the conversation to free context", nil}, // a turn
		{"model", "Show the model, or set it: /model NAME or /model default", cmdModel},
		{"usage", "Show tokens and cost", cmdUsage},
		{"pause", "Keep messages without running them", cmdPause},
		{"resume", "Go on after a pause, a usage limit or a lost login", cmdResume},
	}
	for _, c := range b.Commands {
		if i := slices.IndexFunc(table, named(c.Name)); i >= 0 {
			table[i] = c
		} else {
			table = append(table, c)
		}
	}
	return table
}

func named(name string) func(Command) bool { return func(c Command) bool { return c.Name == name } }

func (b *Bridge) replaced(name string) bool { return slices.ContainsFunc(b.Commands, named(name)) }

// Menu lists the commands, for a hermit.Menu.
func (b *Bridge) Menu() []hermit.MenuItem {
	var items []hermit.MenuItem
	for _, c := range b.commands() {
		items = append(items, hermit.MenuItem{Name: c.Name, Help: c.Help})
	}
	return items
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

// commandIn returns the command that m is, if it is one. It needs mu.
func (b *Bridge) commandIn(m hermit.Message) (name, args string) {
	name, args = parseCommand(m.Text)
	if name == "" || m.Task != nil || m.ForwardedFrom != "" || len(m.Files) > 0 {
		return "", ""
	}
	if name == "start" || slices.ContainsFunc(b.commands(), named(name)) {
		return name, args
	}
	// "/tmp is full" starts with a path, and a paste can be cut anywhere.
	if _, err := os.Lstat(m.Text[:1+len(name)]); err == nil && args != "" || b.isPart(m) {
		return "", ""
	}
	return name, args
}

// obey runs a stored command. It needs mu.
func (b *Bridge) obey(rec *record) {
	r, m := b.run, rec.Message
	name, args := parseCommand(m.Text)
	if rec.State == queued {
		rec.State = started
		_ = b.save(rec) // retried
	}
	ctx := r.ctx
	if (name == "stop" || name == "reset" || name == "restart") && !b.replaced(name) {
		// Not left to the command, which may have to wait for another.
		if r.turn != nil {
			r.turn.cancel(stopped(name))
		}
		ctx = context.WithValue(ctx, wasBusy{}, r.turn != nil || r.unprompted != nil)
	}
	if name == "resume" {
		for _, waiting := range b.records {
			waiting.told = "" // if it is held again, that is news
		}
	}
	previous, done := r.lastCommand, make(chan struct{})
	r.lastCommand = done
	r.gates++
	r.work.Go(func() {
		defer close(done)
		if previous != nil {
			internal.Sleep(ctx, commandPatience, previous)
		}
		text, err := b.execute(ctx, m, name, args)
		reply := rec.reply(hermit.Answer, cmp.Or(text, "Done."))
		if err != nil {
			reply = rec.reply(hermit.Failure, fmt.Sprintf("/%s failed: %v", name, err))
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.answer(rec, reply)
		r.gates--
		b.advance()
	})
}

// wasBusy keys whether a turn was running when a command came.
type wasBusy struct{}

func (b *Bridge) execute(ctx context.Context, m hermit.Message, name, args string) (string, error) {
	table := b.commands()
	if i := slices.IndexFunc(table, named(name)); i >= 0 && table[i].Run != nil {
		return table[i].Run(ctx, b, m, args)
	}
	help, err := cmdHelp(ctx, b, m, "")
	if name == "start" {
		return join("This is "+b.Agent.Name+". Send a message to begin.", help), err
	}
	return join("There is no command /"+name+".", help), err
}
