package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

func cmdHelp(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	var lines []string
	for _, c := range b.commands() {
		lines = append(lines, "- /"+c.Name+": "+c.Help)
	}
	return join(strings.Join(lines, "\n"), "Anything else goes to the agent."), nil
}

func cmdStatus(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	state, err := b.agent().State()
	b.warn("read the agent's state", err)
	spent, _ := b.agent().Spending() // /usage names a broken count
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
		b.reopen(func() error { return b.agent().SetSession("") })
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

func (b *Bridge) model() string { return ReadModel(b.agent(), b.Model) }

// ReadModel returns the model that a Bridge whose Model is setting would use for
// the agent: the one chosen with /model, if there is one.
func ReadModel(a hermit.Agent, setting string) string {
	var c modelChoice
	if data, err := os.ReadFile(a.Private(modelFile)); err != nil || json.Unmarshal(data, &c) != nil || c.Setting != setting {
		return setting
	}
	return cmp.Or(c.Model, setting)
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
	if err := hermit.WriteFile(b.agent().Private(modelFile), data); err != nil {
		return "", err
	}
	b.mu.Lock()
	b.run.stale = true
	b.mu.Unlock()
	return "From the next turn the model is " + describe() + ".", nil
}

func cmdUsage(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	spent, err := b.agent().Spending()
	if state, _ := b.agent().State(); state.Session != spent.Session {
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
	return pauseReason, hermit.WriteFile(b.agent().Private(pauseFile), nil)
}

func cmdResume(_ context.Context, b *Bridge, _ hermit.Message, _ string) (string, error) {
	if err := os.Remove(b.agent().Private(pauseFile)); internal.IgnoreMissing(err) != nil {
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
