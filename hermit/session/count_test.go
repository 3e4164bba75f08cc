package session_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func TestTheStepsOfACountAddUpToIt(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	var total, steps session.Count
	for range 500 {
		model := string(rune('a' + random.IntN(4)))
		next := total.Plus(session.Count{model: {Input: random.Int64N(9), Output: random.Int64N(9), Cost: float64(random.IntN(9)) / 8}})
		is.Equal(total.Since(next).Total(), hermit.Usage{})
		steps = steps.Plus(next.Since(total))
		total = next
	}
	is.Equal(steps, total)
	is.Equal(len(total.Event("a").ByModel), 4)
}

// However a transcript grows, each whole line is read once.
func FuzzReadOn(f *testing.F) {
	f.Add([]byte("one\n\ntwo\n"+strings.Repeat("x", 9000)+"\ntorn"), uint16(5))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		var got []byte
		keep := func(line []byte) { got = append(got, line...) }
		offset := session.ReadOn(bytes.NewReader(data[:min(int(cut), len(data))]), 0, keep)
		offset = session.ReadOn(bytes.NewReader(data), offset, keep)
		whole := data[:bytes.LastIndexByte(data, '\n')+1]
		is.New(t).True(bytes.Equal(got, whole) && offset == int64(len(whole)))
	})
}
