package telegram

import (
	"regexp"
	"strings"
	"unicode"
)

// clean removes what Telegram refuses or garbles: invalid UTF-8, terminal
// colours, and control characters other than line feed and tab.
func clean(s string) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\r\n", "\n")
	if strings.Contains(s, "\x1b") {
		s = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`).ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return -1
		}
		return r
	}, s)
}

// expandTabs keeps the indentation of code, where Telegram would show a tab as
// one space.
func expandTabs(s string) string {
	var out strings.Builder
	column := 0
	for _, r := range s {
		switch r {
		case '\t':
			out.WriteString("    "[column%4:])
			column = 0
		case '\n':
			out.WriteRune(r)
			column = 0
		default:
			out.WriteRune(r)
			column++
		}
	}
	return out.String()
}

// visible is false for what leaves a message empty, in Telegram's eyes or in a
// reader's.
func visible(r rune) bool {
	const brailleBlank, objectMark = '\u2800', '\ufffc'
	if r == brailleBlank || r == objectMark {
		return false
	}
	return !unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Mn, unicode.Other_Default_Ignorable_Code_Point)
}
