package lineedit

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit"
)

const (
	escape     = 0x1b
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// A Key is a key that was pressed, or else text that was typed or pasted.
type Key struct {
	// Code is what the terminal sent for a key that is not text.
	Code string
	Text string
	// TooLong stands for a paste of more than a message can hold.
	TooLong bool
}

// The codes of the keys that an Editor leaves to its caller.
const (
	CtrlC = "\x03"
	CtrlD = "\x04"
	CtrlL = "\x0c"
	CtrlZ = "\x1a"
)

// A Decoder finds the keys in what a terminal sends. The zero value is ready.
type Decoder struct {
	pending []byte
	pasting bool
	tooLong bool
}

// Decode returns the keys that more completes.
func (d *Decoder) Decode(more []byte) []Key {
	switch {
	case d.pasting && string(more) == CtrlC: // the end of the paste never came
		*d = Decoder{}
	case string(d.pending) == "\x1b" && !d.pasting && !continuesEscape(more):
		d.pending = nil // it was the Esc key
	}
	searched := max(0, len(d.pending)-len(pasteEnd))
	d.pending = append(d.pending, more...)

	var keys []Key
	for ; len(d.pending) > 0; searched = 0 {
		if d.pasting {
			key, done := d.paste(searched)
			if !done {
				break
			}
			keys = append(keys, key)
			continue
		}
		n := keyLength(d.pending)
		if n == 0 {
			break
		}
		token := string(d.pending[:n])
		d.pending = d.pending[n:]
		switch {
		case token == pasteStart:
			d.pasting = true
		case isControl(token[0]):
			keys = append(keys, Key{Code: token})
		default:
			keys = append(keys, Key{Text: termtext.Inert(token)})
		}
	}
	return keys
}

func continuesEscape(b []byte) bool {
	return len(b) > 0 && b[0] == '[' || len(b) > 1 && b[0] == 'O'
}

// paste takes a paste from pending if its end is there, past searched.
func (d *Decoder) paste(searched int) (key Key, done bool) {
	end := bytes.Index(d.pending[searched:], []byte(pasteEnd))
	if end < 0 {
		if len(d.pending) > hermit.MaxText+len(pasteEnd) {
			d.tooLong = true
			d.pending = bytes.Clone(d.pending[len(d.pending)-len(pasteEnd):])
		}
		return Key{}, false
	}
	end += searched
	key.TooLong = d.tooLong || end > hermit.MaxText
	if !key.TooLong {
		key.Text = termtext.Inert(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(d.pending[:end])))
	}
	*d = Decoder{pending: d.pending[end+len(pasteEnd):]}
	return key, true
}

func isControl(b byte) bool { return b < ' ' && b != '\t' || b == 0x7f }

// keyLength measures the first key or run of text in b, or is 0 if that is not whole yet.
func keyLength(b []byte) int {
	if b[0] == escape {
		return escapeLength(b)
	}
	if isControl(b[0]) {
		return 1
	}
	n := 0
	for n < len(b) && !isControl(b[n]) && utf8.FullRune(b[n:]) {
		_, size := utf8.DecodeRune(b[n:])
		n += size
	}
	return n
}

func escapeLength(b []byte) int {
	switch {
	case len(b) == 1:
		return 0
	case b[1] == escape || b[1] >= utf8.RuneSelf:
		return 1
	case b[1] != '[' && b[1] != 'O':
		return 2 // a key with Alt
	}
	for i := 2; i < len(b); i++ {
		switch c := b[i]; {
		case c == '[' && i == 2: // a function key on Linux's console
		case '@' <= c && c <= '~':
			return i + 1
		case c < ' ' || c > '~':
			return i // it broke off
		}
	}
	return 0
}
