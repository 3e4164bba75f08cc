package internal

import (
	"bytes"
	"strings"
	"unicode"
)

// WithoutBOM drops the mark with which some editors begin a file.
func WithoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// OneLine joins the words of text, and drops what could drive a terminal.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }), " ")
}
