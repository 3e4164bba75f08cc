package session_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/session"
)

// patch applies a unified diff, and checks every line and number in it.
func patch(is *is.I, before, diff string) string {
	old := slices.Collect(strings.Lines(before))
	lines := slices.Collect(strings.Lines(diff + "\n"))[2:]
	var made []string
	at, oldLeft, newLeft := 0, 0, 0
	for i, line := range lines {
		text := line[1:]
		if i+1 < len(lines) && lines[i+1][0] == '\\' {
			text = strings.TrimSuffix(text, "\n")
		}
		if line[0] == '@' {
			is.True(oldLeft == 0 && newLeft == 0)
			var from, to int
			_, err := fmt.Sscanf(line, "@@ -%d,%d +%d,%d @@", &from, &oldLeft, &to, &newLeft)
			is.NoErr(err)
			made = append(made, old[at:max(0, from-1)]...)
			at = max(0, from-1)
			is.Equal(len(made), max(0, to-1))
		}
		if line[0] == ' ' || line[0] == '-' {
			is.Equal(old[at], text)
			at++
			oldLeft--
		}
		if line[0] == ' ' || line[0] == '+' {
			made = append(made, text)
			newLeft--
		}
	}
	is.True(oldLeft == 0 && newLeft == 0)
	return strings.Join(append(made, old[at:]...), "")
}

func TestDiffApplies(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(7, 8))
	for range 5000 {
		kinds := 1 + random.IntN(100)
		line := func() string { return fmt.Sprintln(random.IntN(kinds)) }
		var a []string
		for range random.IntN(50) {
			a = append(a, line())
		}
		b := slices.Clone(a)
		for range random.IntN(6) {
			at := random.IntN(len(b) + 1)
			b = slices.Replace(b, at, min(len(b), at+random.IntN(4)), []string{line(), line()}[:random.IntN(3)]...)
		}
		text := func(lines []string) string { return strings.TrimSuffix(strings.Join(lines, ""), "\n"[:random.IntN(2)]) }
		before, after := text(a), text(b)
		is.Equal(patch(is, before, session.Diff("a", "b", before, after)), after)
	}
}

func numbered(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintln("line", i)
	}
	return lines
}

func TestDiffOfAMovedBlockIsShort(t *testing.T) {
	lines := numbered(1000)
	for _, at := range []int{2, 998} {
		moved := slices.Concat(lines[at:], lines[:at])
		diff := session.Diff("a", "b", strings.Join(lines, ""), strings.Join(moved, ""))
		is.New(t).True(strings.Count(diff, "\n") < 20)
	}
}

func BenchmarkDiff(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		lines := numbered(n)
		before := strings.Join(lines, "")
		rand.New(rand.NewPCG(9, 10)).Shuffle(n, func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		after := strings.Join(lines, "")
		b.Run(fmt.Sprint(n, " shuffled lines"), func(b *testing.B) {
			for b.Loop() {
				session.Diff("a", "b", before, after)
			}
		})
	}
}
