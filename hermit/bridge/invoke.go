package bridge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
)

// maxInvocation bounds the name of a CLI's command.
const maxInvocation = 200

// synonyms gives our command for those of the CLIs that do the same.
func synonyms() map[string]string {
	return map[string]string{"clear": "reset", "new": "reset", "cost": "usage"}
}

// reservedNames are those that never reach the CLI.
func reservedNames(b *Bridge) map[string]bool {
	names := map[string]bool{"start": true}
	for name := range synonyms() {
		names[name] = true
	}
	for _, c := range commandTable(b) {
		names[c.name] = true
	}
	return names
}

// splitInvocation is parseCommand for the CLI's commands, whose names may hold
// anything but a slash.
func splitInvocation(text string) (word, args string) {
	word, ok := strings.CutPrefix(text, "/")
	if i := strings.IndexFunc(word, unicode.IsSpace); i >= 0 {
		word, args = word[:i], strings.TrimSpace(word[i:])
	}
	if !ok || word == "" || len(word) > maxInvocation || strings.Contains(word, "/") {
		return "", ""
	}
	return word, args
}

// invocation splits the sender's own words, less any /queue before them.
func (rec *record) invocation() (word, args string) {
	text := rec.ownText()
	if rec.Deferred {
		_, text = parseCommand(text)
	}
	return splitInvocation(text)
}

// mayInvoke reports whether a new message could name a command of the CLI: its
// sender has just written it, and it starts with a name that is not ours.
func mayInvoke(b *Bridge, rec *record) bool {
	m := rec.Message
	if m.Task != nil || m.From.Agent != "" || m.ForwardedFrom != "" || m.Edited || m.Button != "" || len(m.Files) > 0 {
		return false
	}
	word, _ := rec.invocation()
	return word != "" && !reservedNames(b)[strings.ToLower(word)]
}

// invokesKnown reports whether rec names a command that the catalog can run.
func invokesKnown(b *Bridge, rec *record) bool {
	if !rec.Invokes {
		return false
	}
	word, _ := rec.invocation()
	o, found := findOffer(b, word)
	return found && o.Refusal == ""
}

// errQueued, from a command, says that it is the CLI's, and is to be a turn.
var errQueued = errors.New("the command is the CLI's")

// cmdUnknown deals with a name that is neither ours nor in the catalog.
func cmdUnknown(o *order, name string) (string, error) {
	b := o.b
	if ours := synonyms()[name]; ours != "" {
		return fmt.Sprintf("Nothing was done: /%s stands for /%s, and takes no words. Send it alone.", name, ours), nil
	}
	if !o.invokes {
		return noSuchCommand(b, name)
	}
	switch c, found, err := b.catalog.find(o.ctx, name); {
	case found && c.Refusal == "":
		return "", errQueued
	case found:
		return "", errors.New("it is not run from a chat, because " + c.Refusal)
	case err != nil:
		return "", fmt.Errorf("it is none of those in /help, and the agent's CLI could not be asked for its own: %w", err)
	}
	return noSuchCommand(b, name)
}

// noSuchCommand gives a reason for those that people know from a CLI's terminal.
func noSuchCommand(b *Bridge, name string) (string, error) {
	switch name {
	case "login", "logout":
		return "", errors.New("it is not run from a chat, because other agents may share the login. Sign in or out with the CLI on the machine; /resume then retries what was held")
	case "mcp":
		return "", errors.New("it is not run from a chat. An agent's MCP servers are in its settings, on the machine, and you are told here if one does not start")
	}
	return join("There is no command /"+name+".", help(b)), nil
}

// asTyped restores the slash of a command, for a CLI that stores it as $name.
func asTyped(all []offer, words string) string {
	first, _, _ := strings.Cut(words, " ")
	if slices.ContainsFunc(all, func(o offer) bool { return first == "$"+o.Name }) {
		return "/" + words[1:]
	}
	return words
}

// enqueue makes a turn of a command that has turned out to be the CLI's.
func (c *commands) enqueue(rec *record) {
	b := c.b
	rec.Kind = prompt
	rec.State = queued
	_ = b.store.save(rec) // retried
	b.queue.add(rec)
	b.intake.planQueuedNotice()
}

// invoke moves the command that the turn's message names, if it does, from p's
// text to its Command. What is left are the notes, quotes and forwards.
func (t *turn) invoke(p hermit.Prompt) hermit.Prompt {
	if !t.head.Invokes {
		return p
	}
	word, args := t.head.invocation()
	c, found, err := t.b.catalog.find(t.ctx, word)
	t.b.warn("list the CLI's commands", err)
	if !found || c.Refusal != "" { // a path, or a paste that happens to begin so
		return p
	}
	in := t.head.input
	p.Text = strings.Replace(p.Text, in.text, in.context, 1)
	p.Command = c.Name
	p.Args = args
	return p
}
