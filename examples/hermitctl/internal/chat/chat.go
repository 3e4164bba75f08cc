package chat

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// ErrInterrupted means Ctrl-C at an empty prompt, which sends no signal.
var ErrInterrupted = errors.New("interrupted")

// A Chat is a conversation on a program's standard streams.
//
// If Out is a terminal, it shows Markdown, and text as that is written. If In is
// one, a message may steer the turn that is running. If both are, there is a
// prompt. Otherwise each line is a message.
type Chat struct {
	Client local.Client
	Agent  string
	In     io.Reader
	Out    io.Writer
	// Stderr, if set, is kept from cutting into the chat.
	Stderr *console.Stderr
	// Unattended says that a model writes In.
	Unattended bool
}

// An event is a reply, a new version of the draft, or the end of the connection.
type event struct {
	reply *hermit.Reply
	draft string
	err   error
}

// Run returns when ctx is done, or when In has ended and every message has its answer.
func (c Chat) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	events := make(chan event)
	out := interactive(c.Out)
	options := local.ChatOptions{Steer: terminal(c.In) != nil, Unattended: c.Unattended}
	if out != nil {
		options.OnDraft = func(text string) { offer(ctx, events, event{draft: text}) }
	}
	conv, err := c.Client.ChatWith(ctx, c.Agent, options)
	if err != nil {
		return err
	}
	defer conv.Close()
	go func() {
		for {
			r, err := conv.Next()
			offer(ctx, events, event{reply: &r, err: err})
			if err != nil {
				return
			}
		}
	}()

	talk := &exchange{conv: conv, unanswered: map[string]bool{}}
	if out == nil {
		err = c.runPlain(ctx, talk, events)
	} else {
		err = c.runWindow(ctx, talk, events, out)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runPlain is the chat for an output that cannot take text back.
func (c Chat) runPlain(ctx context.Context, talk *exchange, events <-chan event) error {
	for lines := readLines(ctx, c.In); lines != nil || talk.waiting(); {
		select {
		case <-ctx.Done():
			return nil
		case line, more := <-lines:
			if !more {
				lines = nil
			} else if err := talk.say(line); err != nil {
				Print(c.Out, hermit.Reply{Text: err.Error()})
			}
		case e := <-events:
			if e.err != nil {
				return e.err
			}
			if talk.hear(*e.reply) {
				Print(c.Out, *e.reply)
			}
		}
	}
	return nil
}

func readLines(ctx context.Context, in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for reader, err := bufio.NewReader(in), error(nil); err == nil && ctx.Err() == nil; {
			var line string
			line, err = reader.ReadString('\n')
			offer(ctx, lines, strings.TrimRight(line, "\r\n"))
		}
	}()
	return lines
}

func offer[T any](ctx context.Context, to chan<- T, v T) {
	select {
	case to <- v:
	case <-ctx.Done():
	}
}

// An exchange knows what each side of a conversation waits for.
type exchange struct {
	conv       *local.Conversation
	unanswered map[string]bool
	buttons    []hermit.Button // those of the open question, which a number taps
}

func (x *exchange) waiting() bool { return len(x.unanswered) > 0 }

func (x *exchange) say(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	buttons := x.buttons
	x.buttons = nil
	if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && n >= 1 && n <= len(buttons) {
		return x.conv.Tap(buttons[n-1])
	}
	id, err := x.conv.Say(text)
	if err == nil {
		x.unanswered[id] = true
	}
	return err
}

// hear takes note of a reply, and reports whether it has something to show for good.
func (x *exchange) hear(r hermit.Reply) bool {
	if r.Kind == hermit.Progress {
		return false
	}
	if r.Kind != hermit.Notice {
		delete(x.unanswered, r.To)
	}
	if r.Text == "" && len(r.Files) == 0 && len(r.Buttons) == 0 {
		return false
	}
	if len(r.Buttons) > 0 || !r.Quiet {
		x.buttons = r.Buttons
	}
	return true
}

// interactive returns stream if it is a terminal that can take text back.
func interactive(stream any) *os.File {
	if f := terminal(stream); f != nil && console.Interactive(f) {
		return f
	}
	return nil
}
