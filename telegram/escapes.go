package telegram

import (
	"html"
	"strings"
	"unicode"
)

// escapable is what a backslash escapes. CommonMark has all punctuation here,
// which spoils C:\Users\me\.ssh and every regular expression.
const escapable = "\\`*_[]<>~|&#"

// backslashes says how those of one word are read: all as escapes, or none.
type backslashes uint8

const (
	undecided backslashes = iota
	asEscapes
	asWritten
)

func (s *scanner) backslash() {
	w := s.currentWord()
	if w.backslash == undecided {
		w.backslash = s.readBackslashes(w)
	}
	if w.backslash == asEscapes {
		s.put(token{text: s.source[s.at+1 : s.at+2]}, 2)
	} else {
		s.take(1)
	}
}

// readBackslashes decides at the first backslash of w. They are escapes only if
// each of them escapes something, and w is no part of a Windows path.
func (s *scanner) readBackslashes(w *word) backslashes {
	head, rest := s.source[w.start:s.at], s.source[s.at:w.end]
	drive := endsInDrive(head)
	// The rest of C:\Program Files\_old, or a drive with no escaped backslash.
	if s.pathLine && letter(lastRune(head)) || s.pathLine && strings.HasSuffix(head, ")") ||
		drive && !strings.HasPrefix(rest, `\\`) && unicode.IsUpper(rune(head[len(head)-2])) {
		s.pathLine = true
		return asWritten
	}
	for i := s.at; i < w.end; i++ {
		if s.source[i] != '\\' {
			continue
		}
		if !s.escapes(i, w) {
			s.pathLine = s.pathLine || drive || strings.HasPrefix(rest, `\\`)
			return asWritten
		}
		i++
	}
	return asEscapes
}

// endsInDrive reports whether s ends in a lone letter and a colon.
func endsInDrive(s string) bool {
	name, colon := strings.CutSuffix(s, ":")
	r := lastRune(name)
	return colon && r < unicode.MaxASCII && unicode.IsLetter(r) && !alphabetic(lastRune(name[:len(name)-1]))
}

// escapes reports whether the backslash at i has something to escape.
func (s *scanner) escapes(i int, w *word) bool {
	head, rest := s.source[w.start:i], s.source[i+1:w.end]
	switch next := firstRune(rest); {
	case strings.HasPrefix(rest, "__") && letter(firstRune(rest[2:])), strings.HasPrefix(rest, `**\`):
		return false // src\__init__.py, src\**\*.cs
	case next == '$':
		return unicode.IsDigit(firstRune(rest[1:]))
	case next == '-', next == '+':
		return i == 0 || s.source[i-1] == '\n' // it would begin a list
	case rest == ".", rest == ")":
		number := strings.TrimLeft(head, "*")
		return number != "" && strings.Trim(number, digits) == ""
	default:
		return oneOf(next, escapable)
	}
}

// characterReference reads the "&amp;" or "&#38;" that begins s, or else its "&".
func characterReference(s string) (text string, n int) {
	const longest = 34
	name, _, ended := strings.Cut(s[1:min(len(s), longest)], ";")
	if !ended || strings.Trim(name, wordChars+"#") != "" {
		return "&", 1
	}
	n = len(name) + 2
	text = html.UnescapeString(s[:n])
	// A ";" is left if only a beginning was known, as in "&notes;".
	if text != ";" && strings.HasSuffix(text, ";") || text == "\uFFFD" || clean(text) != text {
		return "&", 1
	}
	return text, n
}
