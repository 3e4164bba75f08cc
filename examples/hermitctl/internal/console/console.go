// Package console shares the standard error between messages, a line of
// progress and the terminal chat, so that none of them cuts into another.
package console

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

const (
	showAfter = time.Second // a quick command shows nothing
	eraseLine = "\r\x1b[K"
	wrapOff   = "\x1b[?7l"
	wrapOn    = "\x1b[?7h"
)

// Interactive reports whether f is a terminal that can take text back.
func Interactive(f *os.File) bool {
	return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Stderr writes to os.Stderr. The zero value is ready to use.
type Stderr struct {
	mu      sync.Mutex
	doing   string
	shown   bool // the line of progress is on the terminal
	midLine bool // a message has yet to end its line

	held   []byte
	onHeld chan struct{} // nil unless messages are being held
}

// Write takes away the line of progress, which comes back below the message.
func (s *Stderr) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onHeld != nil {
		s.held = append(s.held, p...)
		select {
		case s.onHeld <- struct{}{}:
		default:
		}
		return len(p), nil
	}
	s.erase()
	if len(p) > 0 {
		s.midLine = p[len(p)-1] != '\n'
	}
	return os.Stderr.Write(p)
}

// Hold keeps messages back until Release, for a caller that has the screen and
// will show them itself. The channel tells it when to Take them.
func (s *Stderr) Hold() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onHeld = make(chan struct{}, 1)
	return s.onHeld
}

// Take returns the messages that are held, once.
func (s *Stderr) Take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := string(s.held)
	s.held = nil
	return text
}

// Release ends Hold, and writes what was not taken.
func (s *Stderr) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = os.Stderr.Write(s.held)
	s.held, s.onHeld = nil, nil
}

// Progress shows on a terminal what the command is doing and for how long,
// until stop is called. Call that before writing to the standard output.
func (s *Stderr) Progress(doing string) (stop func()) {
	if !Interactive(os.Stderr) {
		return func() {}
	}
	s.Step(doing)
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		began := time.Now()
		for wait := showAfter; ; wait = 125 * time.Millisecond {
			select {
			case <-done:
				return
			case <-time.After(wait):
				s.draw(time.Since(began))
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
	})
}

// Step changes what Progress says. With no terminal it writes a line, for
// whoever follows the log.
func (s *Stderr) Step(doing string) {
	if !Interactive(os.Stderr) {
		fmt.Fprintln(s, doing)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doing = doing
}

func (s *Stderr) draw(spent time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine || InBackground(os.Stderr) {
		return
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	frame := frames[int(spent.Seconds()*8)%len(frames)]
	// The time comes first, since a narrow window cuts the end.
	fmt.Fprintf(os.Stderr, "%s%s%c %v  %s%s\r", eraseLine, wrapOff, frame, spent.Truncate(time.Second), printable(s.doing), wrapOn)
	s.shown = true
}

func (s *Stderr) erase() {
	if s.shown {
		fmt.Fprint(os.Stderr, eraseLine)
		s.shown = false
	}
}

func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
