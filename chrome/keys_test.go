package chrome

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/matryer/is"
)

// chromedp's table is generated from Chromium's source.
func TestKeysAreChromiums(t *testing.T) {
	is := is.New(t)
	runes := []rune(kb.Backspace + kb.Tab + kb.Enter + kb.Escape + kb.PageUp + kb.PageDown + kb.End + kb.Home +
		kb.ArrowLeft + kb.ArrowUp + kb.ArrowRight + kb.ArrowDown + kb.Insert + kb.Delete + kb.F1 + kb.F12)
	for r := ' '; r <= '~'; r++ {
		runes = append(runes, r)
	}
	for _, r := range runes {
		want := kb.Keys[r]
		got, err := parseKey(want.Key)
		is.NoErr(err)
		if got.Key != want.Key || got.Code != want.Code || got.WindowsVirtualKeyCode != want.Windows || (got.Modifiers != 0) != want.Shift {
			t.Errorf("got %+v, want %+v", got, *want)
		}
	}
}
