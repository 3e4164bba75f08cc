package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/local"
)

const (
	// detachedChannel is both the operation and the Chat.Channel of its messages.
	detachedChannel = "send-detached"
	maxSenderName   = 40
	maxGist         = 80
)

// detachedOp stores a message that no one waits for. It takes the text, and then
// perhaps a name for the sender.
func (o operations) detachedOp() local.Op {
	f := o.fleet
	store := f.hops.count(f.trusted(detachedChannel))
	return func(_ context.Context, c local.Call) (string, error) {
		if len(c.Args) == 0 || strings.TrimSpace(c.Args[0]) == "" {
			return "", errors.New("the message is empty")
		}
		m, err := detachedMessage(c)
		if err != nil {
			return "", err
		}
		if err := store(m); err != nil {
			return "", err
		}
		if to, remote := f.neighbours().find(c.Agent); remote {
			if err := f.wiring.Elsewhere.Reach(to.Machine); err != nil {
				return "The message is stored, and waits: " + err.Error() + ".", nil
			}
			return "", nil // its machine knows its home
		}
		if _, err := f.member(c.Agent); err != nil && f.neighbours().holds(c.Agent) {
			return "The message is stored, and waits a day for a machine to have " + c.Agent + ".", nil
		}
		if _, known := f.Home(c.Agent); !known {
			return c.Agent + " has no home chat yet, so the answer is kept until it has one.", nil
		}
		return "", nil
	}
}

// detachedMessage puts a label before the text, which so is never a command.
func detachedMessage(c local.Call) (hermit.Message, error) {
	m := hermit.Message{ID: rand.Text(), Time: time.Now(), From: hermit.Sender{ID: localChannel}, Unattended: true, Queue: true}
	sender := "a script"
	switch {
	case c.Caller != nil: // it cannot choose its name
		m.From.Agent = cmp.Or(c.Caller.Agent, "("+cmp.Or(string(c.Caller.Role), "restricted")+")")
		m.From.Role = c.Caller.Role
		sender = "the agent " + m.From.Agent
	case len(c.Args) > 1 && c.Args[1] != "":
		if err := checkSenderName(c.Args[1]); err != nil {
			return m, err
		}
		sender = "the script " + c.Args[1]
	}
	m.Text = fmt.Sprintf("[From %s, not from the user. Your answer goes to the user, who has not read this.]\n\n%s", sender, c.Args[0])
	if len(m.Text) > hermit.MaxText {
		return m, fmt.Errorf("the message is %w: put the text in a file, and name that", hermit.ErrTooLarge)
	}
	// The label travels in the chat, which every reply has, also after a restart.
	m.Chat = hermit.Chat{ID: c.Agent, Topic: "📨 From " + sender + ": `" + gist(c.Args[0]) + "`"}
	return m, nil
}

func checkSenderName(name string) error {
	odd := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(" -./", c)
	}
	if len(name) > maxSenderName || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%q cannot name the sender: use up to %d letters, digits, spaces and -./", name, maxSenderName)
	}
	return nil
}

// gist returns the first words of text, fit for a code span.
func gist(text string) string {
	line := []rune(strings.ReplaceAll(internal.OneLine(text), "`", "'"))
	if len(line) > maxGist {
		return string(line[:maxGist]) + "…"
	}
	return string(line)
}

// detachedReplies passes the replies to detached messages on to the home chat,
// each under its label.
type detachedReplies struct{ fleet *Fleet }

func (detachedReplies) Receive(ctx context.Context, _ func(hermit.Message) error) error {
	<-ctx.Done()
	return ctx.Err()
}

func (d detachedReplies) Send(_ context.Context, r hermit.Reply) (hermit.Sent, error) {
	if r.Skip > 0 || r.Kind == hermit.Progress || r.Text == "" && len(r.Files) == 0 {
		return hermit.Sent{}, nil
	}
	labelled := hermit.Reply{Kind: r.Kind, Text: r.Chat.Topic + "\n\n" + r.Text, Files: r.Files, Quiet: r.Quiet}
	if err := d.fleet.Notify(r.Chat.ID, labelled); err != nil {
		return hermit.Sent{}, err
	}
	return hermit.Sent{Pieces: []string{r.To}}, nil
}
