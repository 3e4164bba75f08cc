package telegram

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// marks are the kinds of emphasis. A run of three is a double and a single.
var marks = [...]string{"*", "**", "_", "__", "~~"}

const (
	oneStar = iota
	twoStars
	oneUnderscore
	twoUnderscores
	twoTildes
)

// A markRun is a run of "*", "_" or "~", with what stands around it.
type markRun struct {
	char          byte
	start, end    int
	before, after rune
	head, rest    string // the text on either side
}

// An opener is a mark that may begin emphasis.
type opener struct {
	token  int
	end    int
	before rune
	after  rune
}

// emphasis reads a run of marks. A star too many does no harm and a star too few
// changes a sum or a glob, so whatever is in doubt stays text.
func (s *scanner) emphasis() {
	rest := s.source[s.at:]
	before := lastRune(s.source[:s.at])
	if n := dunderLength(rest); n > 0 && !letter(before) {
		s.take(n)
		return
	}
	n := runLength(rest)
	run := markRun{char: rest[0], start: s.at, end: s.at + n, before: before, after: firstRune(rest[n:]), head: s.source[:s.at], rest: rest[n:]}
	kinds := marksOf(rest[:n])
	if kinds == nil || s.multiplies(run) {
		s.take(n)
		return
	}
	for _, mark := range kinds {
		s.endEmphasis(mark, run)
	}
	if s.at > run.start {
		s.take(run.end - s.at) // half of a run of three may be left
		return
	}
	opens := run.opens()
	if run.char == '*' && oneOf(run.after, `/\`) && len(s.openers[twoStars]) > 0 {
		opens = false // **all of **/src**
	}
	if run.char == '*' && !opens {
		s.currentWord().pattern = true
	}
	for _, mark := range kinds {
		if opens {
			s.openers[mark] = append(s.openers[mark], opener{len(s.tokens), run.end, run.before, run.after})
		}
		s.put(token{text: marks[mark]}, len(marks[mark]))
	}
}

// multiplies reports whether run is a star of a product such as 长*宽*高, which
// would pass for italics where words need no spaces.
func (s *scanner) multiplies(run markRun) bool {
	if run.char != '*' || run.end-run.start != 1 || !letter(run.before) || !letter(run.after) {
		return false
	}
	left, starLeft := strings.CutSuffix(run.head[:run.start-utf8.RuneLen(run.before)], "*")
	right, starRight := strings.CutPrefix(run.rest[utf8.RuneLen(run.after):], "*")
	return s.currentWord().equation || starLeft && letter(lastRune(left)) || starRight && letter(firstRune(right))
}

func marksOf(run string) []int {
	switch run {
	case "*":
		return []int{oneStar}
	case "**":
		return []int{twoStars}
	case "***":
		return []int{oneStar, twoStars}
	case "_":
		return []int{oneUnderscore}
	case "__":
		return []int{twoUnderscores}
	case "___":
		return []int{oneUnderscore, twoUnderscores}
	case "~~":
		return []int{twoTildes}
	}
	return nil
}

// dunderLength returns the length of the __init__ or __FILE__ that begins s, or 0.
func dunderLength(s string) int {
	rest, ok := strings.CutPrefix(s, "__")
	if !ok || !letter(firstRune(rest)) {
		return 0
	}
	name, _, ok := strings.Cut(rest, "__")
	if !ok || strings.Trim(name, wordChars) != "" || unicode.IsUpper(firstRune(name)) && name != strings.ToUpper(name) {
		return 0
	}
	return len(name) + 4
}

// endEmphasis pairs run with the last opener of that mark, if the two belong together.
func (s *scanner) endEmphasis(mark int, run markRun) {
	open := s.openers[mark]
	if len(open) == 0 {
		return
	}
	o := open[len(open)-1]
	w := s.currentWord()
	if !run.closes(o, mark, w) {
		if o.end > w.start && run.endsPattern(o) {
			s.openers[mark] = open[:len(open)-1]
		}
		return
	}
	s.tokens[o.token] = token{role: markStart, mark: mark}
	s.put(token{role: markEnd, mark: mark}, len(marks[mark]))
	s.openers[mark] = open[:len(open)-1]
	if s.at == run.end {
		s.dropOpenersAfter(o.end)
	}
}

// dropOpenersAfter leaves as text what was opened after at, and is still open.
func (s *scanner) dropOpenersAfter(at int) {
	for mark, open := range s.openers {
		for len(open) > 0 && open[len(open)-1].end > at {
			open = open[:len(open)-1]
		}
		s.openers[mark] = open
	}
}

func (r markRun) opens() bool {
	switch {
	case unicode.IsSpace(r.after), oneOf(r.after, ",;)]}"), r.quoted():
		return false
	case r.char == '_', r.end-r.start != 2:
		return r.opensSingle()
	case oneOf(r.before, `/\`):
		return letter(r.after) || oneOf(r.after, "`[") // **a**/**b**, and not src/**/x
	case alphabetic(r.before), oneOf(r.before, ")]"):
		return r.after > unicode.MaxASCII && !alphabetic(r.after) // not x**2
	}
	return true
}

func (r markRun) opensSingle() bool {
	switch {
	case oneOf(r.after, `./\:=-+?|_`): // *.go, *_test.go
		return false
	case r.char == '*' && r.before == '(' && strings.HasPrefix(strings.TrimLeft(r.rest, wordChars+"."), ")"): // (*T).Close
		return false
	case r.before == '*':
		return strings.HasSuffix(r.head, "**")
	case letter(r.before):
		return r.char == '*' && r.inUnspacedText()
	}
	return unicode.IsSpace(r.before) || r.before > unicode.MaxASCII || oneOf(r.before, `([{"'_~>`)
}

// closes reports whether the run, which is in w, ends what o began.
func (r markRun) closes(o opener, mark int, w *word) bool {
	oneWord := o.end > w.start
	if mark == twoStars || mark == twoTildes {
		glob := oneOf(o.after, `/\`) && (oneOf(r.before, `/\`) || oneOf(r.after, `/\`) && !letter(r.before)) // **/vendor/**
		return !glob && r.closesDouble(oneWord)
	}
	glob := oneWord && r.endsPattern(o) || w.pattern && r.before == '.' // *.test.*
	return !glob && r.closesSingle()
}

// endsPattern reports whether o and the run are parts of one name or glob, such as
// _a_.txt, *a*/b or "*a*".
func (r markRun) endsPattern(o opener) bool {
	return beginsExtension(r.rest) || oneOf(r.after, `/\`) || oneOf(o.before, `"'`) && r.after == o.before
}

func (r markRun) closesDouble(oneWord bool) bool {
	switch {
	case unicode.IsSpace(r.before), oneOf(r.before, "([{"), r.quoted():
		return false
	case oneOf(r.before, `/\`) && (oneOf(r.after, `/\`) || beginsExtension(r.rest) || unicode.IsSpace(lastRune(r.head[:r.start-1]))):
		return false
	case !alphabetic(r.after), r.before > unicode.MaxASCII && !alphabetic(r.before):
		return true
	}
	return !unicode.IsDigit(r.after) && (oneOf(r.before, ":.!?`") || oneWord && letter(r.before)) // **Note:**text, **API**s
}

func (r markRun) closesSingle() bool {
	switch {
	case unicode.IsSpace(r.before), oneOf(r.before, `/\([{=-`), r.quoted():
		return false
	case oneOf(r.after, `/\(`), beginsExtension(r.rest), r.after == '_' && letter(firstRune(r.rest[1:])):
		return false
	case letter(r.after):
		return r.char == '*' && r.inUnspacedText()
	}
	return true
}

// quoted reports whether the run is all that stands between two quotes.
func (r markRun) quoted() bool { return r.before == r.after && oneOf(r.before, `"'`) }

// inUnspacedText reports whether the run may stand at the edge of a word though
// no space shows it.
func (r markRun) inUnspacedText() bool {
	return (unspaced(r.before) || unspaced(r.after)) && !unicode.IsDigit(r.after)
}

func beginsExtension(s string) bool {
	return strings.HasPrefix(s, ".") && alphabetic(firstRune(s[1:]))
}
