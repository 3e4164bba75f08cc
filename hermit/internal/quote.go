package internal

import "strings"

var requote = strings.NewReplacer("\r\n", "\n> ", "\n", "\n> ", "\r", "\n> ", "\v", "\n> ", "\f", "\n> ", "\u0085", "\n> ", "\u2028", "\n> ", "\u2029", "\n> ")

// Quote sets text apart in a prompt. Whatever a model may read as a new line
// stays inside the quote.
func Quote(text string) string { return "> " + requote.Replace(text) }
