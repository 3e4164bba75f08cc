package hook

import "strings"

// A comment is the range of one comment in a source, delimiters included.
type comment struct {
	start, end  int
	open, close string
}

// A quote is one kind of string literal.
type quote struct {
	open, close string
	raw         bool   // a backslash escapes nothing
	long        bool   // it may span lines
	hole        string // opens code, up to the matching brace
}

// A grammar is as much of a language as it takes to tell comments from the rest.
type grammar struct {
	line   []string
	block  [2]string
	nested bool
	quotes []quote // the longer opening first
	// regexps says that a slash where an operand is due opens a literal.
	regexps bool
	// token, if set, consumes what is peculiar to the language, and reports whether it did.
	token func(*lexer) bool
	// scan, if set, replaces all of the above.
	scan func(*lexer)
	// docs are the openings of doc comments, and documents reports whether a
	// comment right above the line at an offset is one.
	docs      []string
	documents func(src string, offset int) bool
}

// A lexer finds the comments of a source. It takes any bytes: an unclosed
// literal ends with its line or with the source.
type lexer struct {
	*grammar
	src      string
	pos      int
	operand  bool     // the last token ended an operand
	heredocs []string // the labels of those that begin on the next line
	comments []comment
}

func (g *grammar) comments(src string) []comment {
	l := &lexer{grammar: g, src: src}
	if g.scan != nil {
		g.scan(l)
	} else {
		l.code(false)
	}
	return l.comments
}

func (l *lexer) rest() string     { return l.src[l.pos:] }
func (l *lexer) at(s string) bool { return strings.HasPrefix(l.rest(), s) }
func (l *lexer) more() bool       { return l.pos < len(l.src) }
func (l *lexer) skip(n int)       { l.pos = min(l.pos+n, len(l.src)) }

// peek returns the byte n from here, and a newline beyond either end.
func (l *lexer) peek(n int) byte {
	if i := l.pos + n; i >= 0 && i < len(l.src) {
		return l.src[i]
	}
	return '\n'
}

// until moves to the next s, or to the end.
func (l *lexer) until(s string) {
	before, _, _ := strings.Cut(l.rest(), s)
	l.pos += len(before)
}

func (l *lexer) past(s string) {
	l.until(s)
	l.skip(len(s))
}

// word returns the identifier that starts n bytes from here.
func (l *lexer) word(n int) string {
	end := n
	for isWord(l.peek(end)) {
		end++
	}
	if end == n {
		return ""
	}
	return l.rest()[n:end]
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' || c == '$' || c >= 0x80 }
func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// code reads to the end, or in a hole past the brace that closes it.
func (l *lexer) code(hole bool) {
	var conditions []bool // for each open parenthesis, whether a statement follows it
	var last string
	l.operand = false
	for depth := 0; l.more(); {
		c := l.peek(0)
		switch {
		case c == '\n':
			l.skip(1)
			l.skipHeredocs()
		case isSpace(c):
			l.skip(1)
		case l.token != nil && l.token(l), l.comment():
		case l.quoted(), c == '/' && l.regexps && !l.operand && l.regexp():
			l.operand = true
		case isWord(c):
			last = l.word(0)
			l.operand = l.peek(-1) == '.' || !precedesOperand(last)
			l.skip(len(last))
		case l.at("++") || l.at("--") || c == '!' && l.operand && l.peek(1) != '=' && !isSpace(l.peek(-1)):
			l.skip(1) // postfix or prefix, it changes nothing
			if c != '!' {
				l.skip(1)
			}
		default:
			l.skip(1)
			l.operand = c == ')' || c == ']'
			switch c {
			case '(':
				conditions = append(conditions, last == "if" || last == "while" || last == "for")
			case ')':
				if n := len(conditions) - 1; n >= 0 {
					l.operand, conditions = !conditions[n], conditions[:n]
				}
			case '{':
				depth++
			case '}':
				if depth--; hole && depth < 0 {
					return
				}
			}
			last = ""
		}
	}
}

func precedesOperand(word string) bool {
	switch word {
	case "return", "typeof", "instanceof", "in", "of", "case", "do", "else", "void", "delete", "throw", "new", "yield", "await", "default",
		"if", "elsif", "unless", "when", "while", "until", "and", "or", "not", "then":
		return true
	}
	return false
}

func (l *lexer) comment() bool {
	if open := l.block[0]; open != "" && l.at(open) {
		l.blockComment(open, l.block[1])
		return true
	}
	for _, open := range l.line {
		if l.at(open) {
			l.lineComment(open)
			return true
		}
	}
	return false
}

func (l *lexer) lineComment(open string) {
	start := l.pos
	l.until("\n")
	l.comments = append(l.comments, comment{start, l.pos, open, ""})
}

func (l *lexer) blockComment(open, close string) {
	start := l.pos
	l.skip(len(open))
	for depth := 1; depth > 0 && l.more(); {
		switch {
		case l.at(close):
			depth--
			l.skip(len(close))
		case l.nested && l.at(open):
			depth++
			l.skip(len(open))
		default:
			l.skip(1)
		}
	}
	l.comments = append(l.comments, comment{start, l.pos, open, close})
}

func (l *lexer) quoted() bool {
	for _, q := range l.quotes {
		if l.at(q.open) {
			l.literal(q)
			return true
		}
	}
	return false
}

func (l *lexer) literal(q quote) {
	l.skip(len(q.open))
	for l.more() && (q.long || l.peek(0) != '\n') {
		switch {
		case !q.raw && l.peek(0) == '\\':
			l.skip(2)
		case l.at(q.close):
			l.skip(len(q.close))
			l.operand = true
			return
		case q.hole != "" && l.at(q.hole):
			l.skip(len(q.hole))
			l.code(true)
		default:
			l.skip(1)
		}
	}
}

// regexp consumes a literal between slashes, if it closes on this line.
func (l *lexer) regexp() bool {
	class := false
	for i := 1; l.peek(i) != '\n'; i++ {
		switch c := l.peek(i); {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			class = c == '['
		case c == '/' && !class:
			l.skip(i + 1)
			return true
		}
	}
	return false
}

// heredoc notes a label, bare or quoted, that starts n bytes from here.
func (l *lexer) heredoc(n int) bool {
	quotes := 0
	if c := l.peek(n); c == '"' || c == '\'' {
		n, quotes = n+1, 1
	}
	label := l.word(n)
	if label == "" || isDigit(label[0]) {
		return false
	}
	l.heredocs, l.operand = append(l.heredocs, label), true
	l.skip(n + len(label) + quotes)
	return true
}

func (l *lexer) skipHeredocs() {
	for _, label := range l.heredocs {
		for l.more() {
			for l.peek(0) == ' ' || l.peek(0) == '\t' {
				l.skip(1)
			}
			if l.word(0) == label {
				break
			}
			l.past("\n")
		}
	}
	l.heredocs = nil
}

// embedded reads another language, up to end.
func (l *lexer) embedded(g *grammar, end string) {
	start := l.pos
	l.until(end)
	for _, c := range g.comments(l.src[start:l.pos]) {
		l.comments = append(l.comments, comment{start + c.start, start + c.end, c.open, c.close})
	}
}
