package telegram

import (
	"regexp"
	"strings"
	"unicode"
)

// clean removes what Telegram refuses or garbles: invalid UTF-8, terminal
// colours, and control characters other than line feed and tab. Any other
// break becomes a line feed, so that no two words are joined.
func clean(s string) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\r\n", "\n")
	if strings.Contains(s, "\x1b") {
		s = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`).ReplaceAllString(s, "")
	}
	if strings.Contains(s, "\u030a") { // Telegram drops a combining ring
		s = strings.NewReplacer("a\u030a", "å", "A\u030a", "Å", "u\u030a", "ů", "U\u030a", "Ů").Replace(s)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r', r == '\v', r == '\f', r == '\u0085', r == '\u2028', r == '\u2029':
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
	for {
		before, after, found := strings.Cut(s, "\t")
		out.WriteString(before)
		if !found {
			break
		}
		column := columns(before[strings.LastIndexByte(before, '\n')+1:])
		out.WriteString("    "[column%4:])
		s = after
	}
	return out.String()
}

// visible is false for what leaves a message empty, in Telegram's eyes or in a
// reader's.
func visible(r rune) bool {
	if r <= unicode.MaxASCII {
		return !unicode.IsSpace(r)
	}
	const brailleBlank, objectMark = '\u2800', '\ufffc'
	if r == brailleBlank || r == objectMark {
		return false
	}
	return !unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Mn, unicode.Other_Default_Ignorable_Code_Point)
}
