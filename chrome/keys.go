package chrome

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
)

// A keystroke is the event of a key going down.
type keystroke = input.DispatchKeyEventParams

// strokeOf returns the key that writes r, as on a US keyboard. It does without
// kb.Keys, which a program that links it builds at every start.
func strokeOf(r rune) keystroke {
	stroke := keystroke{Key: string(r), Text: string(r)}
	const plain, shifted = "0123456789;=,-./`[\\]'", ")!@#$%^&*(:+<_>?~{|}\""
	i := strings.IndexRune(plain, r)
	if j := strings.IndexRune(shifted, r); j >= 0 || r >= 'A' && r <= 'Z' {
		i, stroke.Modifiers = j, int64(kb.ModifierShift)
	}
	switch upper := unicode.ToUpper(r); {
	case r == ' ':
		stroke.Code, stroke.WindowsVirtualKeyCode = "Space", ' '
	case r <= unicode.MaxASCII && unicode.IsLetter(r):
		stroke.Code, stroke.WindowsVirtualKeyCode = "Key"+string(upper), int64(upper)
	case i >= 10:
		stroke.Code = strings.Fields("Semicolon Equal Comma Minus Period Slash Backquote BracketLeft Backslash BracketRight Quote")[i-10]
		stroke.WindowsVirtualKeyCode = []int64{186, 187, 188, 189, 190, 191, 192, 219, 220, 221, 222}[i-10]
	case i >= 0:
		stroke.Code, stroke.WindowsVirtualKeyCode = "Digit"+plain[i:i+1], int64(plain[i])
	}
	return stroke
}

// controlKey returns a key that has a name, whatever its case.
func controlKey(name string) (keystroke, bool) {
	codes := map[string]int64{
		"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46,
	}
	for n := range int64(12) {
		codes[fmt.Sprint("F", n+1)] = 112 + n
	}
	for key, code := range codes {
		if strings.EqualFold(key, name) {
			stroke := keystroke{Key: key, Code: key, WindowsVirtualKeyCode: code}
			if key == "Enter" {
				stroke.Text = "\r"
			}
			return stroke, true
		}
	}
	return keystroke{}, false
}

// parseKey reads a name such as Enter or Control+Shift+z.
func parseKey(name string) (keystroke, error) {
	var held kb.Modifier
	rest := name
	for {
		modifier, after, found := strings.Cut(rest, "+")
		bit := modifierNamed(modifier)
		if !found || bit == kb.ModifierNone {
			break
		}
		held |= bit
		rest = after
	}
	stroke, ok := keyNamed(rest, held)
	if !ok {
		return stroke, fmt.Errorf("%q is not a key: use a character, or a name such as Enter, Tab, Escape, ArrowDown or Control+a", name)
	}
	stroke.Modifiers |= int64(held)
	if held&^kb.ModifierShift != 0 {
		stroke.Text = ""
	}
	if runtime.GOOS == "darwin" && held == kb.ModifierMeta { // where the menu bar, not the page, has these
		if command := map[string]string{"a": "selectAll", "c": "copy", "x": "cut", "v": "paste", "z": "undo"}[stroke.Key]; command != "" {
			stroke.Commands = []string{command}
		}
	}
	return stroke, nil
}

func modifierNamed(name string) kb.Modifier {
	switch strings.ToLower(name) {
	case "control", "ctrl":
		return kb.ModifierCtrl
	case "shift":
		return kb.ModifierShift
	case "alt", "option":
		return kb.ModifierAlt
	case "meta", "cmd", "command":
		return kb.ModifierMeta
	}
	return kb.ModifierNone
}

func keyNamed(name string, held kb.Modifier) (keystroke, bool) {
	if r, size := utf8.DecodeRuneInString(name); size == len(name) && r != utf8.RuneError && unicode.IsPrint(r) {
		if held&kb.ModifierShift != 0 {
			r = unicode.ToUpper(r)
		} else if held != kb.ModifierNone {
			r = unicode.ToLower(r)
		}
		return strokeOf(r), true
	}
	switch name = strings.ToLower(name); name {
	case "space":
		return strokeOf(' '), true
	case "return":
		name = "enter"
	case "esc":
		name = "escape"
	case "up", "down", "left", "right":
		name = "arrow" + name
	}
	return controlKey(name)
}

// pressKeys sends all the strokes, and waits for the last.
func pressKeys(ctx context.Context, s session, strokes ...keystroke) error {
	_, err := sendKeys(s, strokes...).result(ctx)
	return delivered(err)
}

func sendKeys(s session, strokes ...keystroke) (last request[cdp.Empty]) {
	for _, stroke := range strokes {
		stroke.Type = kb.KeyDown
		if stroke.Text == "" {
			stroke.Type = kb.KeyRawDown
		}
		send(s, input.DispatchKeyEvent, stroke)
		stroke.Type, stroke.Text, stroke.Commands = kb.KeyUp, "", nil
		last = send(s, input.DispatchKeyEvent, stroke)
	}
	return last
}

// longestCode is the length up to which text is typed key by key.
const longestCode = 8

// typeText replaces the selection. A code goes key by key, since its boxes pass
// the focus on. Longer text goes at once, but for a last key for those who listen.
func typeText(ctx context.Context, s session, text string) error {
	if text == "" {
		backspace, _ := controlKey("Backspace")
		return pressKeys(ctx, s, backspace)
	}
	keys := len(text) - len(strings.TrimRightFunc(text, func(r rune) bool { return r >= ' ' && r <= '~' }))
	if len(text) > longestCode {
		keys = min(keys, 1)
	}
	if bulk := text[:len(text)-keys]; bulk != "" {
		if err := tell(ctx, s, input.InsertText, input.InsertTextParams{Text: bulk}); err != nil || keys == 0 {
			return err
		}
	}
	var strokes []keystroke
	for _, r := range text[len(text)-keys:] {
		strokes = append(strokes, strokeOf(r))
	}
	return pressKeys(ctx, s, strokes...)
}
