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
	"unicode"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

const eraseLine = "\r\x1b[K"

// Run sends each line of in to the agent and prints what comes back. It returns
// when ctx is done, or when in has ended and every line has its answer.
func Run(ctx context.Context, client local.Client, agent string, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	conv, err := client.Chat(ctx, agent)
	if err != nil {
		return err
	}
	defer conv.Close()

	lines, replies, broken := make(chan string), make(chan hermit.Reply), make(chan error, 1)
	go func() {
		defer close(lines)
		for reader, err := bufio.NewReader(in), error(nil); err == nil && ctx.Err() == nil; {
			var line string
			line, err = reader.ReadString('\n')
			offer(ctx, lines, strings.TrimRight(line, "\r\n"))
		}
	}()
	go func() {
		for {
			r, err := conv.Next()
			if err != nil {
				broken <- err
				return
			}
			offer(ctx, replies, r)
		}
	}()

	s := screen{conv: conv, out: out, agent: agent, unanswered: map[string]bool{}}
	if isTerminal(out) {
		fmt.Fprintf(out, "Talking to %s. /help lists the commands.\n", agent)
	}
	for input := lines; input != nil || len(s.unanswered) > 0; {
		select {
		case line, more := <-input:
			if !more {
				input = nil
			} else if err := s.say(line); err != nil {
				s.show(hermit.Reply{Kind: hermit.Failure, Text: err.Error()})
			}
		case r := <-replies:
			s.show(r)
		case err := <-broken:
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
	return nil
}

func offer[T string | hermit.Reply](ctx context.Context, to chan<- T, v T) {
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
	buttons    []hermit.Button // those shown last, which a number taps
	progress   bool            // the cursor is on a line of progress
}

func (s *screen) say(line string) error {
	s.progress = false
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

func (s *screen) show(r hermit.Reply) {
	if s.progress {
		fmt.Fprint(s.out, eraseLine)
	}
	terminal := isTerminal(s.out)
	if s.progress = r.Kind == hermit.Progress && terminal; s.progress {
		fmt.Fprintf(s.out, "%.70s", Inert(strings.Join(strings.Fields(r.Text), " ")))
	}
	if r.Kind == hermit.Progress {
		return
	}
	if s.buttons = r.Buttons; r.Kind != hermit.Notice {
		delete(s.unanswered, r.To)
	}
	if terminal {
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
	if isTerminal(out) {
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

func isTerminal(out io.Writer) bool {
	f, ok := out.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
