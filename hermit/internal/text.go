package internal

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// WelcomeNote starts the prompt of an agent's first run, which no person wrote.
const WelcomeNote = "[This is your first run. Follow FIRST_RUN.md, which is below. Your answer goes to the user as your welcome, and the file is removed for you.]"

// GoOnNote asks a conversation to finish the turn that a hold stopped.
const GoOnNote = "[Your work was paused from outside, not by the user, and may now go on. Continue where you left off. Your last tool call or background jobs may have been cut short: check before you repeat or rely on them.]"

// WithoutBOM drops the mark with which some editors begin a file.
func WithoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// OneLine joins the words of text, and drops what could drive a terminal.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }), " ")
}

// Either lists choices for a sentence: "a, b or c".
func Either(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// ContainsAny reports whether text has one of the words in it.
func ContainsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
