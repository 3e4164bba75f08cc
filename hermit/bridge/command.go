package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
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
			sleep(ctx, commandPatience, previous)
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

func cmdHelp(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	var lines []string
	for _, c := range b.commands() {
		lines = append(lines, "- /"+c.Name+": "+c.Help)
	}
	return join(strings.Join(lines, "\n"), "Anything else goes to the agent."), nil
}

func cmdStatus(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	state, err := b.Agent.State()
	b.warn("read the agent's state", err)
	spent, _ := b.Agent.Spending() // /usage names a broken count
	model := b.model()

	b.mu.Lock()
	defer b.mu.Unlock()
	doing := "idle"
	switch r := b.run; {
	case r.question != nil:
		doing = "waiting for an answer to its question"
	case r.turn != nil:
		doing = strings.TrimSpace("running for " + span(time.Since(r.turn.since)) + " " + r.turn.tool)
	case r.unprompted != nil:
		doing = "running a turn that it began by itself"
	case state.Paused != nil:
		doing = "hibernated"
	}
	waiting := 0
	for _, rec := range b.records {
		if rec.waits() {
			waiting++
		}
	}
	lines := []string{b.Agent.Name + " is " + doing}
	add := func(when bool, line string) {
		if when {
			lines = append(lines, "- "+line)
		}
	}
	add(true, fmt.Sprintf("Queued: %d", waiting))
	add(len(b.holds) > 0, "Held: "+b.holdReason())
	add(b.diskDown && b.diskBack.IsZero(), "The disk cannot be written")
	add(state.Session == "", "Session: none yet")
	add(state.Session != "", "Session: "+code(state.Session))
	add(model != "", "Model: "+code(model))
	add(spent.Session == state.Session && spent.Context > 0, fmt.Sprintf("Context: %d tokens", spent.Context))
	add(state.Status.Tasks > 0, fmt.Sprintf("Background tasks: %d", state.Status.Tasks))
	add(state.Status.LastError != "", "Last error: "+state.Status.LastError)
	return strings.Join(lines, "\n"), nil
}

// reopen waits for the turn that obey cancelled, closes the session, and calls
// then before another can open.
func (b *Bridge) reopen(then func() error) error {
	b.mu.Lock()
	r, t := b.run, b.run.turn
	b.mu.Unlock()
	if t != nil {
		<-t.done
	}
	r.seat <- struct{}{}
	defer func() { <-r.seat }()
	b.closeSession(r)
	return then()
}

func cmdStop(ctx context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	text := "Stopped. The conversation is kept."
	if busy, _ := ctx.Value(wasBusy{}).(bool); !busy {
		text = "No turn was running. Any background job of the agent has been stopped."
	}
	return text, b.reopen(func() error { return nil })
}

func cmdReset(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	return "The next message starts a new conversation. The agent's files and memory are kept.",
		b.reopen(func() error { return b.Agent.SetSession("") })
}

func cmdRestart(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	return "Restarted. The next message continues the same conversation.",
		b.reopen(func() error {
			b.Release(outageHold)
			return nil
		})
}

// A modelChoice lasts while the setting that it overrides stays the same.
type modelChoice struct {
	Model   string `json:"model"`
	Setting string `json:"setting"`
}

func (b *Bridge) model() string {
	var c modelChoice
	if data, err := os.ReadFile(b.Agent.Private(modelFile)); err != nil || json.Unmarshal(data, &c) != nil || c.Setting != b.Model {
		return b.Model
	}
	return cmp.Or(c.Model, b.Model)
}

func cmdModel(_ context.Context, b *Bridge, _ hermit.Message, name string) (string, error) {
	describe := func() string {
		if model := b.model(); model != "" {
			return code(model)
		}
		return "the CLI's default"
	}
	switch {
	case name == "":
		return "The model is " + describe() + ". Change it with /model NAME.", nil
	case name == "default":
		name = ""
	case name[0] == '-' || len(name) > 200 || strings.ContainsFunc(name, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsPrint(c) }):
		return "", errors.New("that is no model's name: give one word, as the CLI's --model takes it")
	}
	data, _ := json.Marshal(modelChoice{name, b.Model}) // strings cannot fail
	if err := hermit.WriteFile(b.Agent.Private(modelFile), data); err != nil {
		return "", err
	}
	b.mu.Lock()
	b.run.stale = true
	b.mu.Unlock()
	return "From the next turn the model is " + describe() + ".", nil
}

func cmdUsage(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	spent, err := b.Agent.Spending()
	if state, _ := b.Agent.State(); state.Session != spent.Session {
		spent.Conversation, spent.Context = hermit.Usage{}, 0
	}
	line := func(u hermit.Usage) string {
		text := fmt.Sprintf("%d tokens in (%d cached), %d out", u.Input, u.Cached, u.Output)
		if u.Cost > 0 {
			text += fmt.Sprintf(", $%.4f", u.Cost)
		}
		return text
	}
	return fmt.Sprintf("- Today: %s\n- This conversation: %s\n- Context: %d tokens", line(spent.Today), line(spent.Conversation), spent.Context), err
}

func cmdPause(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	b.Hold(pauseHold, pauseReason)
	return pauseReason, hermit.WriteFile(b.Agent.Private(pauseFile), nil)
}

func cmdResume(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	if err := os.Remove(b.Agent.Private(pauseFile)); ignoreMissing(err) != nil {
		return "", err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	paused, out := b.dropHold(pauseHold), b.dropHold(outageHold)
	switch {
	case len(b.holds) > 0:
		return "Still held. " + b.holdReason(), nil
	case paused || out:
		return "Resumed.", nil
	}
	return "Nothing was paused.", nil
}
