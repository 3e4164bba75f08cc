package lineedit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/matryer/is"
	"github.com/rivo/uniseg"
)

const (
	up    = "\x1b[A"
	down  = "\x1b[B"
	left  = "\x1b[D"
	right = "\x1b[C"
)

// feed gives a new editor each read in turn. It returns what was entered, and
// then what is left, with ^ at the cursor.
func feed(reads ...string) (e *Editor, result string) {
	e = New(&History{})
	var d Decoder
	for _, read := range reads {
		for _, key := range d.Decode([]byte(read)) {
			if message, entered := e.Press(key); entered {
				result += message + "⏎"
			}
		}
	}
	return e, result + e.text[:e.pos] + "^" + e.text[e.pos:]
}

func TestKeys(t *testing.T) {
	lines := pasteStart + "one 1\r\n二三\rthree 3" + pasteEnd
	long := strings.Repeat("x", 5000) // x/term's own lines end at 4096
	for keys, want := range map[string]string{
		"a👩‍💻e\u0301\x7f\x7f":                  "a^",
		"🇯🇵🇫🇷" + left + "\x1b[3~":              "🇯🇵^",
		"ab\x01" + right + "\x04":              "a^",
		"one two\x1bb\x0b":                     "one ^",
		"one two\x1b[1;5D\x15":                 "^two",
		"ab\x14":                               "ba^",
		"a\x1b[15~\x1b[[A\x1bx\x1e\x1fb":       "ab^",
		lines:                                  "one 1\n二三\nthree 3^",
		lines + "\x17\x17\x17":                 "one 1\n二三\n^",
		lines + up + left + up:                 "on^e 1\n二三\nthree 3",
		lines + "\rx" + up + down:              "one 1\n二三\nthree 3⏎x^",
		"a\rb\rb\r\r" + up + up + up + "!":     "a⏎b⏎b⏎⏎a!^",
		long + "\x01y\r":                       "y" + long + "⏎^",
		pasteStart + "a\x03\x1b[Ab" + pasteEnd: "a[Ab^",
	} {
		_, got := feed(keys)
		is.New(t).Equal(got, want)
	}
	_, got := feed("a", "\x1b", "b", pasteStart+"lost end", CtrlC, "c")
	is.New(t).Equal(got, "abc^") // Esc swallows no key, and Ctrl-C ends a paste
}

func TestAnyKeysInAnyReadsGiveOneResultThatFits(t *testing.T) {
	keys := []string{
		"a", " ", "汉", "👩‍💻", "\u0301", "\t", "\r", "\x7f", "\x01", "\x05", "\x0b", "\x14", "\x15", "\x17", "\x1b[3~", "\x1b[1;5C", "\x1b[1;5D",
		up, down, left, right, pasteStart + "x\r文 y\r" + pasteEnd,
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var all string
		for range random.IntN(40) {
			all += keys[random.IntN(len(keys))]
		}
		var reads []string
		for rest := all; rest != ""; {
			n := min(len(rest), 1+random.IntN(5))
			reads, rest = append(reads, rest[:n]), rest[n:]
		}
		_, want := feed(all)
		e, got := feed(reads...)
		if got != want || !utf8.ValidString(got) {
			t.Fatalf("%q gives %q, and whole %q", reads, got, want)
		}
		width, height := 2+random.IntN(10), 1+random.IntN(4)
		v := e.View(width, height)
		before := strings.ReplaceAll(e.text[:e.pos], "\t", "    ")
		if len(v.Rows) > height || !strings.HasSuffix(before, v.Rows[v.Row][:v.Offset]) || uniseg.StringWidth(v.Rows[v.Row]) > width {
			t.Fatalf("%q in %d by %d: %+v", got, width, height, v)
		}
	}
}

func TestHistoryFile(t *testing.T) {
	is, path := is.New(t), filepath.Join(t.TempDir(), "history")
	is.NoErr(os.WriteFile(path, []byte("broken\n"), 0o600))
	h := OpenHistory(path)
	for i := range 2 * keptEntries {
		h.Add(fmt.Sprint("two\nlines ", i))
	}
	h.Add(" secret")
	h.Add(strings.Repeat("x", maxKeptEntry+1))
	is.Equal(h.At(1), " secret")

	for range 2 {
		h = OpenHistory(path)
		is.Equal(h.Len(), keptEntries)
		is.Equal(h.At(0), "two\nlines 999")
	}
	info, err := os.Stat(path)
	is.NoErr(err)
	is.Equal(info.Mode().Perm(), os.FileMode(0o600))
}

func FuzzKeys(f *testing.F) {
	f.Add([]byte("ab\x1b[D漢\x1b[200~one\rtwo\x1b[201~\x17\x1b[A\r"), uint8(10))
	f.Fuzz(func(t *testing.T, typed []byte, width uint8) {
		editor := New(OpenHistory(""))
		for _, key := range new(Decoder).Decode(typed) {
			editor.Press(key)
			is.New(t).True(len(editor.View(int(width)+2, 5).Rows) <= 5)
		}
	})
}
