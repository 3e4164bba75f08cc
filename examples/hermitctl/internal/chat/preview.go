package chat

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

const (
	eraseBelow    = "\x1b[J"
	rowDown       = "\x1bD" // scrolls at the bottom, and keeps the column
	saveCursor    = "\x1b7"
	restoreCursor = "\x1b8"
	wrapOff       = "\x1b[?7l"
	wrapOn        = "\x1b[?7h"
)

// A preview is text on a terminal that will be taken back: a draft, or progress.
//
// It lies below the cursor. The terminal echoes what a person types without our
// knowing, so rows above the cursor cannot be counted, but all below it can be
// erased. It is cut to the window, since what has scrolled out is there for good.
type preview struct {
	terminal *os.File
	text     string
}

// show puts text in place of what shows. An empty text leaves nothing.
func (p *preview) show(text string) {
	if text == "" && p.text != "" {
		fmt.Fprint(p.terminal, erase())
	}
	p.text = text
	p.draw()
}

// draw fits the preview to the window and the cursor as they are now.
func (p *preview) draw() {
	if p.text == "" {
		return
	}
	columns, height, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || columns == 0 || height == 0 {
		columns, height = 80, 24
	}
	// The other rows are the last line said, the one being typed, and an empty
	// one into which that can wrap.
	rows := lastRows(p.text, columns, height-3)
	if len(rows) == 0 {
		fmt.Fprint(p.terminal, erase())
		return
	}
	room := len(rows) + 1
	// One write, so that no echo gets in between. With wrapping off, a character
	// that is wider than we think cannot add a row.
	fmt.Fprint(p.terminal, erase()+strings.Repeat(rowDown, room)+fmt.Sprintf("\x1b[%dA", room)+
		saveCursor+wrapOff+"\r\n\r\n"+strings.Join(rows, "\r\n")+wrapOn+restoreCursor)
}

// erase returns what erases all from the cursor on.
//
// After a character in the last column the cursor waits to wrap. A move ends
// that, and the next key would show in that character's place. In tmux and
// screen a space and a backspace wrap it first, and otherwise change nothing.
func erase() string {
	if name := os.Getenv("TERM"); strings.HasPrefix(name, "tmux") || strings.HasPrefix(name, "screen") {
		return " \b" + eraseBelow
	}
	return eraseBelow
}

// lastRows returns the last n rows that text fills in a window of that width.
func lastRows(text string, columns, n int) []string {
	var rows []string
	text = strings.TrimRight(text, "\n")
	for len(rows) < n && text != "" {
		start := strings.LastIndexByte(text, '\n') + 1
		rows = append(wrap(Inert(text[start:]), columns), rows...)
		text = text[:max(start-1, 0)]
	}
	return rows[max(0, len(rows)-max(n, 0)):]
}

// wrap cuts a line where a terminal would.
func wrap(line string, columns int) []string {
	var rows []string
	var row strings.Builder
	used := 0
	for _, r := range line {
		cells := cellWidth(r)
		if used+cells > columns {
			rows = append(rows, row.String())
			row.Reset()
			used = 0
		}
		if r == '\t' {
			cells = min(8-used%8, columns-used)
			row.WriteString(strings.Repeat(" ", cells))
		} else {
			row.WriteRune(r)
		}
		used += cells
	}
	return append(rows, row.String())
}

func cellWidth(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
