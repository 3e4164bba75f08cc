package session

import (
	"fmt"
	"slices"
	"strings"
)

// diffContext is how many unchanged lines stand on each side of a change.
const diffContext = 3

// A change replaces the old lines from a to aEnd with the new from b to bEnd.
type change struct{ a, aEnd, b, bEnd int }

// Diff shows how the text before, of the file from, becomes after, of the file to,
// as a unified diff for a permission request. It takes linear time, and so is
// not always the shortest diff.
func Diff(from, to, before, after string) string {
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", from, to)
	for rest := changes(a, b); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].a-rest[n-1].aEnd <= 2*diffContext {
			n++
		}
		writeHunk(&out, a, b, rest[:n])
		rest = rest[n:]
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func writeHunk(out *strings.Builder, a, b []string, hunk []change) {
	write := func(mark string, lines []string) {
		for _, line := range lines {
			out.WriteString(mark + line)
			if !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	span := func(from, to int) string { return fmt.Sprintf("%d,%d", min(from+1, to), to-from) }
	first, last := hunk[0], hunk[len(hunk)-1]
	lead := min(diffContext, first.a)
	trail := min(diffContext, len(a)-last.aEnd)
	fmt.Fprintf(out, "@@ -%s +%s @@\n", span(first.a-lead, last.aEnd+trail), span(first.b-lead, last.bEnd+trail))
	at := first.a - lead
	for _, c := range hunk {
		write(" ", a[at:c.a])
		write("-", a[c.a:c.aEnd])
		write("+", b[c.b:c.bEnd])
		at = c.aEnd
	}
	write(" ", a[at:at+trail])
}

// changes walks both texts together. Where they differ, it skips to the nearer
// of the next lines that occur exactly once in each.
func changes(a, b []string) []change {
	fromA := anchors(a, b)
	fromB := anchors(b, a)
	var all []change
	for i, j := 0, 0; ; {
		for i < len(a) && j < len(b) && a[i] == b[j] {
			i++
			j++
		}
		if i == len(a) && j == len(b) {
			return all
		}
		fromA = ahead(fromA, i, j)
		fromB = ahead(fromB, j, i)
		c := change{a: i, aEnd: fromA[0].here, b: j, bEnd: fromA[0].there}
		if other := fromB[0]; other.here+other.there < c.aEnd+c.bEnd {
			c.aEnd, c.bEnd = other.there, other.here
		}
		i, j = c.aEnd, c.bEnd
		for c.aEnd > c.a && c.bEnd > c.b && a[c.aEnd-1] == b[c.bEnd-1] {
			c.aEnd--
			c.bEnd--
		}
		all = append(all, c)
	}
}

// An anchor is the place of one line in two texts.
type anchor struct{ here, there int }

// anchors lists the lines that occur once in each text, in the first one's
// order, and lastly the texts' ends.
func anchors(here, there []string) []anchor {
	places := func(lines []string) map[string]int {
		at := make(map[string]int, len(lines))
		for i, line := range lines {
			if _, repeated := at[line]; repeated {
				i = -1
			}
			at[line] = i
		}
		return at
	}
	inHere, inThere := places(here), places(there)
	var all []anchor
	for i, line := range here {
		if j, found := inThere[line]; found && j >= 0 && inHere[line] >= 0 {
			all = append(all, anchor{i, j})
		}
	}
	return append(all, anchor{len(here), len(there)})
}

// ahead drops the first anchors, up to one that has been passed in neither text.
func ahead(all []anchor, here, there int) []anchor {
	for all[0].here < here || all[0].there < there {
		all = all[1:]
	}
	return all
}
