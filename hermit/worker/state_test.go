package worker

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/matryer/is"
)

func TestWhatCountsAsAQuestion(t *testing.T) {
	for text, want := range map[string]bool{
		"Which database?":                               true,
		"I looked.\n\n**Shall I drop it?**\n":           true,
		"Which one?\n\n1. Postgres\n2. SQLite":          true,
		"どちらですか？":                                       true,
		"Why did it fail?\n\nThe pool leaked. Mended.":  false,
		"Mended:\n\n- the pool\n- the test of `a?.b()`": false,
		"": false,
	} {
		if asks(text) != want {
			t.Errorf("asks(%q) is %v", text, !want)
		}
	}
}

func TestAMessageIsTypedAsTextOrKeptWhole(t *testing.T) {
	is, random := is.New(t), rand.New(rand.NewPCG(1, 2))
	c := &Crew{Records: t.TempDir()}
	pieces := []string{"/", "!", " ", "\n", "\t", "\x1b[201~", "\xff", "exit", "é", "word"}
	for range 200 {
		text := ""
		for strings.TrimSpace(text) == "" || random.IntN(2) == 0 {
			text += pieces[random.IntN(len(pieces))]
		}
		typed, err := c.store().typeable("job", text)
		is.NoErr(err)
		word := strings.TrimSpace(typed)
		is.True(word[0] != '/' && word[0] != '!' && word != "exit")
		is.True(!strings.ContainsFunc(typed, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }))
		if _, rest, inFile := strings.Cut(typed, "in the file "); inFile {
			kept, err := os.ReadFile(strings.TrimSuffix(rest, ". Read all of it."))
			is.True(err == nil && string(kept) == text)
		} else {
			is.Equal(strings.TrimPrefix(typed, "Message: "), text)
		}
	}
}
