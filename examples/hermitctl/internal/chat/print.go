package chat

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit"
)

// Print writes a reply with its files and numbered buttons. To a terminal it
// writes no control characters, so that a model's words cannot drive it.
func Print(out io.Writer, r hermit.Reply) {
	lines := fileLines(r)
	if r.Text != "" {
		lines = append(lines, strings.TrimSuffix(r.Text, "\n"))
	}
	text := strings.Join(append(lines, buttonLines(r)...), "\n")
	if terminal(out) != nil {
		text = Inert(text)
	}
	fmt.Fprintln(out, text)
}

func fileLines(r hermit.Reply) (lines []string) {
	for _, path := range r.Files {
		lines = append(lines, "File: "+path)
	}
	return lines
}

func buttonLines(r hermit.Reply) (lines []string) {
	for i, b := range r.Buttons {
		lines = append(lines, fmt.Sprintf("  [%d] %s", i+1, b.Label))
	}
	return lines
}

// Inert drops the control characters with which text could drive a terminal.
func Inert(text string) string { return termtext.Inert(text) }

// terminal returns stream if it is a terminal, and otherwise nil.
func terminal(stream any) *os.File {
	if _, ok := stream.(*console.Stderr); ok {
		stream = os.Stderr
	}
	if f, ok := stream.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}
