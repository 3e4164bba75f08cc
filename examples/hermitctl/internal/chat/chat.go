// Package chat is the terminal's side of a conversation with an agent.
package chat

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// An event is a reply, or else a new version of the draft.
type event struct {
	reply *hermit.Reply
	draft string
}

// Run sends each line of in to the agent and prints what comes back. It returns
// when ctx is done, or when in has ended and every line has its answer.
//
// If out is a terminal, it shows text as that is written. If in is one, a line
// may steer the turn that is running.
func Run(ctx context.Context, client local.Client, agent string, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := screen{out: out, agent: agent, unanswered: map[string]bool{}}
	defer s.preview.show("")
	events := make(chan event)
	var options local.ChatOptions
	if f, ok := in.(*os.File); ok {
		options.Steer = terminal(f) != nil
	}
	s.preview.terminal = terminal(out)
	if s.preview.terminal != nil {
		options.OnDraft = func(text string) { offer(ctx, events, event{draft: text}) }
	}
	conv, err := client.ChatWith(ctx, agent, options)
	if err != nil {
		return err
	}
	defer conv.Close()
	s.conv = conv

	lines := make(chan string)
	go func() {
		defer close(lines)
		for reader, err := bufio.NewReader(in), error(nil); err == nil && ctx.Err() == nil; {
			var line string
			line, err = reader.ReadString('\n')
			offer(ctx, lines, strings.TrimRight(line, "\r\n"))
		}
	}()
	broken := make(chan error, 1)
	go func() {
		for {
			r, err := conv.Next()
			if err != nil {
				broken <- err
				return
			}
			offer(ctx, events, event{reply: &r})
		}
	}()

	var redraw <-chan time.Time // typing moves the cursor, and windows are resized
	if s.preview.terminal != nil {
		fmt.Fprintf(out, "Talking to %s. /help lists the commands.\n", agent)
		redraw = time.Tick(time.Second)
	}
	for input := lines; input != nil || len(s.unanswered) > 0; {
		select {
		case line, more := <-input:
			s.preview.draw()
			if !more {
				input = nil
			} else if err := s.say(line); err != nil {
				s.show(hermit.Reply{Kind: hermit.Failure, Text: err.Error()})
			}
		case e := <-events:
			if e.reply != nil {
				s.show(*e.reply)
			} else {
				s.draft(e.draft)
			}
		case <-redraw:
			s.preview.draw()
		case err := <-broken:
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
	return nil
}

func offer[T string | event](ctx context.Context, to chan<- T, v T) {
	select {
	case to <- v:
	case <-ctx.Done():
	}
}

// A screen is the state of one terminal chat.
type screen struct {
	conv       *local.Conversation
	out        io.Writer
	agent      string
	unanswered map[string]bool
	buttons    []hermit.Button // those of the open question, which a number taps
	preview    preview
}

func (s *screen) say(line string) error {
	if strings.TrimSpace(line) == "" {
		return nil
	}
	buttons := s.buttons
	s.buttons = nil
	if n, err := strconv.Atoi(strings.TrimSpace(line)); err == nil && n >= 1 && n <= len(buttons) {
		return s.conv.Tap(buttons[n-1])
	}
	id, err := s.conv.Say(line)
	if err == nil {
		s.unanswered[id] = true
	}
	return err
}

func (s *screen) draft(text string) {
	if text != "" {
		text = s.agent + "> " + text
	}
	s.preview.show(text)
}

func (s *screen) show(r hermit.Reply) {
	onTerminal := s.preview.terminal != nil
	if r.Kind == hermit.Progress {
		if onTerminal {
			s.preview.show(fmt.Sprintf("%.70s", strings.Join(strings.Fields(r.Text), " ")))
		}
		return
	}
	s.preview.show("")
	if r.Kind != hermit.Notice {
		delete(s.unanswered, r.To)
	}
	if r.Text == "" && len(r.Files) == 0 && len(r.Buttons) == 0 {
		return
	}
	if len(r.Buttons) > 0 || !r.Quiet {
		s.buttons = r.Buttons
	}
	if onTerminal {
		fmt.Fprintf(s.out, "\x1b[1m%s>\x1b[0m ", s.agent)
	}
	Print(s.out, r)
}

// Print writes a reply with its files and numbered buttons. To a terminal it
// writes no control characters, so that a model's words cannot drive it.
func Print(out io.Writer, r hermit.Reply) {
	var lines []string
	for _, path := range r.Files {
		lines = append(lines, "File: "+path)
	}
	if r.Text != "" {
		lines = append(lines, strings.TrimSuffix(r.Text, "\n"))
	}
	for i, b := range r.Buttons {
		lines = append(lines, fmt.Sprintf("  [%d] %s", i+1, b.Label))
	}
	text := strings.Join(lines, "\n")
	if terminal(out) != nil {
		text = Inert(text)
	}
	fmt.Fprintln(out, text)
}

// Inert drops the control characters with which text could drive a terminal.
func Inert(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c
	}, text)
}

// terminal returns out if it is a terminal, and otherwise nil.
func terminal(out io.Writer) *os.File {
	if _, ok := out.(*console.Stderr); ok {
		out = os.Stderr
	}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}
