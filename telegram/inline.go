package telegram

import "strings"

// A token is a stretch of a paragraph: text, or markup that acts on later text.
type token struct {
	text string
	role role
	mark int     // for markStart and markEnd: an index of marks
	to   *target // for linkStart
}

type role uint8

const (
	plainText role = iota
	codeText
	markStart
	markEnd
	linkStart
	linkEnd
)

// A scanner reads the markup within one paragraph. It takes the place of
// goldmark's, which reads sums, globs and paths as markup, and needs quadratic
// time for much that is left open.
//
// It makes one pass. Whatever might be markup becomes a token of plain text, and
// changes its role only when its other half is found.
type scanner struct {
	source     string
	at         int
	tokens     []token
	references *references

	word      word
	pathLine  bool                 // a Windows path began earlier in this line
	openers   [len(marks)][]opener // emphasis that has not ended yet
	brackets  []bracket
	backticks map[int][]int // by length, where runs begin
}

func scanInline(source string, refs *references) []token {
	s := scanner{source: source, references: refs}
	for s.at < len(source) {
		rest := source[s.at:]
		switch rest[0] {
		case '\n':
			s.pathLine = false
			s.take(1)
		case '\\':
			s.backslash()
		case '&':
			text, n := characterReference(rest)
			s.put(token{text: text}, n)
		case '`':
			s.codeSpan()
		case '*', '_', '~':
			s.emphasis()
		case '[', '!':
			s.openBracket()
		case ']':
			s.closeBracket()
		case '<':
			s.autolink()
		default:
			s.take(lengthBefore(rest, "\n\\&`*_~[!]<"))
		}
	}
	return s.tokens
}

// put adds t in place of the next n bytes.
func (s *scanner) put(t token, n int) {
	s.tokens = append(s.tokens, t)
	s.at += n
}

// take adds the next n bytes as they are.
func (s *scanner) take(n int) {
	s.put(token{text: s.source[s.at : s.at+n]}, n)
}

// lengthBefore returns how many bytes of s come before any of stops.
func lengthBefore(s, stops string) int {
	if i := strings.IndexAny(s, stops); i >= 0 {
		return i
	}
	return len(s)
}

// runLength returns how often the first byte of s is repeated.
func runLength(s string) int {
	return len(s) - len(strings.TrimLeft(s, s[:1]))
}

func (s *scanner) codeSpan() {
	n := runLength(s.source[s.at:])
	end, closed := s.nextBackticks(n)
	if !closed {
		s.take(n)
		return
	}
	code := strings.ReplaceAll(s.source[s.at+n:end], "\n", " ")
	if code[0] == ' ' && code[len(code)-1] == ' ' && strings.Trim(code, " ") != "" {
		code = code[1 : len(code)-1]
	}
	s.put(token{text: code, role: codeText}, end+n-s.at)
}

// nextBackticks finds the next run of exactly n backticks after this one.
func (s *scanner) nextBackticks(n int) (at int, found bool) {
	if s.backticks == nil {
		s.backticks = map[int][]int{}
		for i := s.at; i < len(s.source); {
			run := runLength(s.source[i:])
			s.backticks[run] = append(s.backticks[run], i)
			i += run
			i += lengthBefore(s.source[i:], "`")
		}
	}
	runs := s.backticks[n]
	for len(runs) > 0 && runs[0] <= s.at {
		runs = runs[1:]
	}
	s.backticks[n] = runs
	if len(runs) == 0 {
		return 0, false
	}
	return runs[0], true
}

// A word is a stretch with no space or code in it.
type word struct {
	start, end int
	equation   bool // it holds a "="
	pattern    bool // a star in it was plainly no markup
	backslash  backslashes
}

// currentWord returns the word that the scanner has reached.
func (s *scanner) currentWord() *word {
	if s.at < s.word.end {
		return &s.word
	}
	const ends = " \t\n`"
	start := s.word.end + strings.LastIndexAny(s.source[s.word.end:s.at], ends) + 1
	end := s.at
	for end < len(s.source) && !oneOf(rune(s.source[end]), ends) {
		if strings.HasPrefix(s.source[end:], "\\`") || strings.HasPrefix(s.source[end:], `\\`) {
			end++
		}
		end++
	}
	s.word = word{start: start, end: end, equation: strings.Contains(s.source[start:end], "=")}
	return &s.word
}

func oneOf(r rune, set string) bool { return strings.ContainsRune(set, r) }
