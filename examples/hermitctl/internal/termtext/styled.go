// Package termtext lays out text and Markdown for a terminal. The only control
// sequences in what it returns are its own, which set the style.
package termtext

import (
	"iter"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// A Style is a set of ways to show text.
type Style uint8

// The styles.
const (
	Bold Style = 1 << iota
	Dim
	Red
	italic
	code
)

// Paint returns text, which must be Inert, in that style.
func (s Style) Paint(text string) string {
	var codes []string
	for i, number := range []string{"1", "2", "31", "3", "36"} {
		one := Style(1) << i
		colour := one == Red || one == code
		if s&one != 0 && (!colour || os.Getenv("NO_COLOR") == "") {
			codes = append(codes, number)
		}
	}
	if codes == nil || text == "" {
		return text
	}
	return "\x1b[" + strings.Join(codes, ";") + "m" + text + "\x1b[0m"
}

// Unpaint removes the styles from a row that this package made.
func Unpaint(row string) string {
	pieces := strings.Split(row, "\x1b[")
	for i := 1; i < len(pieces); i++ {
		_, pieces[i], _ = strings.Cut(pieces[i], "m")
	}
	return strings.Join(pieces, "")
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

// Cut splits a line with no tabs where a terminal of that width would. There is
// at least one row.
func Cut(line string, width int) []string {
	var rows []string
	start, used, state := 0, 0, -1
	for rest := line; rest != ""; {
		at := len(line) - len(rest)
		var cells int
		_, rest, cells, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if used > 0 && used+cells > width {
			rows = append(rows, line[start:at])
			start, used = at, 0
		}
		used += cells
	}
	return append(rows, line[start:])
}

// Untab puts spaces for tabs, whose width depends on where they stand.
func Untab(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// A styled is one line of text, with a style for each byte.
type styled struct {
	text   []byte
	styles []Style
}

func paint(text string, style Style) styled {
	return styled{[]byte(text), slices.Repeat([]Style{style}, len(text))}
}

func (s *styled) add(more styled) {
	s.text = append(s.text, more.text...)
	s.styles = append(s.styles, more.styles...)
}

func join(parts ...styled) (all styled) {
	for _, part := range parts {
		all.add(part)
	}
	return all
}

func (s styled) slice(from, to int) styled { return styled{s.text[from:to], s.styles[from:to]} }

func (s styled) width() int { return uniseg.StringWidth(string(s.text)) }

func (s styled) String() string {
	var out strings.Builder
	start := 0
	for i := 1; i <= len(s.text); i++ {
		if i == len(s.text) || s.styles[i] != s.styles[start] {
			out.WriteString(s.styles[start].Paint(string(s.text[start:i])))
			start = i
		}
	}
	return out.String()
}

// cut is Cut, keeping the styles.
func (s styled) cut(width int) []styled {
	var rows []styled
	at := 0
	for _, row := range Cut(string(s.text), width) {
		rows = append(rows, s.slice(at, at+len(row)))
		at += len(row)
	}
	return rows
}

// wrap breaks s between words, and puts first before the first row and next
// before the others. A word that is too long is left whole, so that a path or a
// link can still be copied.
func (s styled) wrap(first, next styled, width int) []styled {
	var rows []styled
	text := string(s.text)
	start, at, used := 0, 0, first.width()
	for word := range words(text) {
		trimmed := strings.TrimRight(word, " ")
		cells := uniseg.StringWidth(trimmed)
		if at > start && used+cells > width {
			end := start + len(strings.TrimRight(text[start:at], " "))
			rows = append(rows, join(first, s.slice(start, end)))
			first = next
			start, used = at, next.width()
		}
		used += cells + len(word) - len(trimmed)
		at += len(word)
	}
	return append(rows, join(first, s.slice(start, at)))
}

// words splits text after spaces, and where Unicode allows a new line next to a
// character that is not ASCII, as between Chinese ones.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, allowed, state := 0, 0, -1
		for end := 1; end < len(text); end++ {
			if allowed < end {
				var segment string
				segment, _, _, state = uniseg.FirstLineSegmentInString(text[allowed:], state)
				allowed += len(segment)
			}
			afterSpace := text[end-1] == ' ' && text[end] != ' '
			if afterSpace || end == allowed && max(text[end-1], text[end]) > unicode.MaxASCII {
				if !yield(text[start:end]) {
					return
				}
				start = end
			}
		}
		yield(text[start:])
	}
}
