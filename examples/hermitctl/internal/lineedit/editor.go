// Package lineedit holds the message that a person is typing.
//
// Moving and deleting by words and lines, and walking the history, are the work
// of x/term, which the program links anyway. It draws nothing here: it would take
// every character for one column, and knows no message of several lines.
package lineedit

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
)

// The keys as x/term knows them, and two of our own that it passes to exchange.
const (
	keyHome      = "\x01"
	keyEnd       = "\x05"
	keyOlder     = "\x10"
	keyNewer     = "\x0e"
	keyWordLeft  = "\x1b[1;3D"
	keyWordRight = "\x1b[1;3C"
	keyEraseWord = "\x17"
	keyEraseLeft = "\x15"
	keyEraseRest = "\x0b"
	keyTranspose = "\x14"
	keyEnter     = "\r"
	keyLoad      = "\x1e"
	keySave      = "\x1f"
)

// near bounds, in bytes, how far from the cursor a key or a redraw looks.
const near = 8 << 10

// An Editor is a message and a cursor in it.
type Editor struct {
	text string
	pos  int

	engine *term.Terminal
	keys   bytes.Buffer
	// part is what the engine is working on, and partPos its cursor.
	part    string
	partPos int
}

// New returns an empty Editor, which adds what is entered to history.
func New(history term.History) *Editor {
	e := &Editor{}
	e.engine = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&e.keys, io.Discard}, "")
	e.engine.History = history
	e.engine.AutoCompleteCallback = e.exchange
	return e
}

// Text returns what is typed.
func (e *Editor) Text() string { return e.text }

// Clear drops what is typed.
func (e *Editor) Clear() {
	e.replace(0, len(e.text), "")
	e.run(keyEnter, 0, 0) // back to the end of the history
}

// Press applies a key. For Enter it returns the message, and begins a new one.
func (e *Editor) Press(key Key) (message string, entered bool) {
	start, end := e.lineAt(e.pos)
	switch key.Code {
	case "":
		e.replace(e.pos, e.pos, key.Text)
	case "\r", "\n":
		message = e.text
		e.run(keyEnter, 0, len(e.text))
		return message, true
	case "\x1b\r", "\x1b\n", "\x1b[13;2u", "\x1b[27;2;13~": // Enter with Alt or Shift
		e.replace(e.pos, e.pos, "\n")
	case "\x1b[D", "\x1bOD", "\x02":
		e.pos = e.left()
	case "\x1b[C", "\x1bOC", "\x06":
		e.pos = e.right()
	case "\x7f", "\b":
		e.replace(e.left(), e.pos, "")
	case "\x1b[3~", CtrlD:
		e.replace(e.pos, e.right(), "")
	case "\x1b[A", "\x1bOA":
		e.changeLine(start-1, keyOlder)
	case "\x1b[B", "\x1bOB":
		e.changeLine(end+1, keyNewer)
	case keyOlder, keyNewer:
		e.run(key.Code, 0, len(e.text))
	case keyHome, "\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~":
		e.run(keyHome, start, end)
	case keyEnd, "\x1b[F", "\x1bOF", "\x1b[4~", "\x1b[8~":
		e.run(keyEnd, start, end)
	case keyWordLeft, "\x1b[1;5D", "\x1bb":
		e.run(keyWordLeft, start, end)
	case keyWordRight, "\x1b[1;5C", "\x1bf":
		e.run(keyWordRight, start, end)
	case keyEraseWord, "\x1b\x7f":
		e.run(keyEraseWord, start, end)
	case keyEraseLeft, keyEraseRest, keyTranspose:
		e.run(key.Code, start, end)
	}
	return "", false
}

// run has the engine apply a key to one part of the text.
func (e *Editor) run(key string, from, to int) {
	e.part, e.partPos = e.text[from:to], e.pos-from
	e.keys.WriteString(keyLoad + key + keySave)
	for {
		if _, err := e.engine.ReadLine(); err != nil {
			break // the keys are used up
		}
	}
	e.replace(from, to, e.part)
	e.pos = from + e.partPos
}

// exchange is the only way to the engine's line before that is entered.
func (e *Editor) exchange(line string, pos int, key rune) (string, int, bool) {
	if string(key) == keySave {
		e.part, e.partPos = line, pos
	}
	return e.part, e.partPos, true
}

func (e *Editor) replace(from, to int, text string) {
	e.text = e.text[:from] + text + e.text[to:]
	e.pos = from + len(text)
}

func (e *Editor) lineAt(pos int) (start, end int) {
	rest, _, _ := strings.Cut(e.text[pos:], "\n")
	return strings.LastIndexByte(e.text[:pos], '\n') + 1, pos + len(rest)
}

// changeLine moves to the line at pos, or through the history if there is none.
func (e *Editor) changeLine(pos int, historyKey string) {
	if pos < 0 || pos > len(e.text) {
		e.run(historyKey, 0, len(e.text))
		return
	}
	start, _ := e.lineAt(e.pos)
	column := uniseg.StringWidth(e.text[start:min(e.pos, start+near)])
	start, end := e.lineAt(pos)
	e.pos = start
	if column > 0 {
		e.pos += len(termtext.Cut(e.text[start:e.runeStart(min(end, start+near))], column)[0])
	}
}

// right and left return the next place for the cursor. An emoji or an accented
// letter is one step, whatever it is made of.
func (e *Editor) right() int {
	character, _, _, _ := uniseg.FirstGraphemeClusterInString(e.text[e.pos:], -1)
	return e.pos + len(character)
}

func (e *Editor) left() int {
	var character string
	for rest, state := e.text[e.runeStart(e.pos-near):e.pos], -1; rest != ""; {
		character, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
	}
	return e.pos - len(character)
}

// runeStart returns the last place at or before pos where the text can be cut.
func (e *Editor) runeStart(pos int) int {
	pos = max(0, min(pos, len(e.text)))
	for pos > 0 && pos < len(e.text) && !utf8.RuneStart(e.text[pos]) {
		pos--
	}
	return pos
}

// A View is the rows of a message that are around the cursor.
type View struct {
	Rows []string
	// The cursor is before the byte Offset of Rows[Row].
	Row, Offset int
	// Scrolled says that the message begins above Rows.
	Scrolled bool
}

// View returns at most height rows of that width.
func (e *Editor) View(width, height int) View {
	from := e.runeStart((e.pos/near - 1) * near) // in steps, so that rows stay put
	before := termtext.Untab(e.text[from:e.pos])
	after := termtext.Untab(e.text[e.pos:e.runeStart(e.pos+near)])

	var v View
	at := 0
	for line := range strings.SplitSeq(before+after, "\n") {
		for _, row := range termtext.Cut(line, width) {
			if at <= len(before) {
				v.Row, v.Offset = len(v.Rows), len(before)-at
			}
			v.Rows = append(v.Rows, row)
			at += len(row)
		}
		at++
	}
	top := max(0, min(v.Row-height/2, len(v.Rows)-height))
	v.Rows = v.Rows[top:min(top+height, len(v.Rows))]
	v.Row -= top
	v.Scrolled = from > 0 || top > 0
	return v
}
