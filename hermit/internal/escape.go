package internal

import "strings"

// EscapeMarkdown keeps text from being read as inline markup.
func EscapeMarkdown(text string) string {
	var out strings.Builder
	for _, c := range text {
		if strings.ContainsRune("\\`*_[]<>~&|", c) {
			out.WriteByte('\\')
		}
		out.WriteRune(c)
	}
	return out.String()
}
