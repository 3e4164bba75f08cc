package chat

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
)

const (
	beginFrame = "\x1b[?2026h" // a terminal that knows these shows nothing in between
	endFrame   = "\x1b[?2026l"
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
	clearAll   = "\x1b[H\x1b[2J"
	// eraseBelow steps off the first column, where tmux would save the screen
	// to its history if that is also the first row.
	eraseBelow = "\r\x1b[K \x1b[J\r"
)

// A frame is the rows at the end of the output that will be taken back. They fit
// the window, since what has scrolled out is there for good.
type frame struct {
	rows []string
	// The cursor is in rows[row], after the text left.
	row  int
	left string
}

// A screen is a terminal with output that stays, and a frame below it.
type screen struct {
	out   *os.File
	shown frame
	// columns is the width for which shown was made.
	columns int
}

func (s *screen) size() (columns, rows int) {
	columns, rows, err := term.GetSize(int(s.out.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return 80, 24
	}
	return columns, rows
}

// draw adds lines to the output, and puts next in place of the frame.
func (s *screen) draw(lines string, next frame) {
	columns, _ := s.size()
	var out strings.Builder
	out.WriteString(beginFrame + up(s.rowsAboveCursor(columns)) + eraseBelow)
	out.WriteString(strings.ReplaceAll(lines, "\n", "\r\n"))
	// Terminals disagree on the width of some characters. With wrapping off that
	// cannot add a row, and writing left again finds the column with no counting.
	out.WriteString(wrapOff + strings.Join(next.rows, "\r\n"))
	out.WriteString(up(len(next.rows)-1-next.row) + "\r" + next.left + wrapOn + endFrame)
	fmt.Fprint(s.out, out.String())
	s.shown, s.columns = next, columns
}

// rowsAboveCursor allows for the rows that a window has wrapped as it narrowed.
func (s *screen) rowsAboveCursor(columns int) int {
	if columns >= s.columns {
		return s.shown.row
	}
	n := len(termtext.Cut(termtext.Unpaint(s.shown.left), columns)) - 1
	for _, row := range s.shown.rows[:s.shown.row] {
		n += len(termtext.Cut(termtext.Unpaint(row), columns))
	}
	return n
}

func (s *screen) clear() {
	fmt.Fprint(s.out, clearAll)
	s.shown = frame{}
}

func up(rows int) string {
	if rows <= 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA", rows)
}
