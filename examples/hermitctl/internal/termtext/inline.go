package termtext

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarkedLine is the longest line in which marks are looked for. Some runs of
// brackets and stars take time that grows with the square of it.
const maxMarkedLine = 4 << 10

// inlineParser knows code, links and stars. Underscores and HTML are text, so
// that __init__.py and <name> keep every character.
var inlineParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1),
			util.Prioritized(links{parser.NewLinkParser()}, 2),
			util.Prioritized(stars{}, 3),
		),
	)
})

// inline styles one line.
func inline(line string, style Style) styled {
	if len(line) > maxMarkedLine || !strings.ContainsAny(line, "`[*\\") {
		return paint(line, style)
	}
	indent := indentOf(line) // with which it would be no paragraph
	source := []byte(line[indent:])
	return join(paint(line[:indent], style), flatten(inlineParser().Parse(text.NewReader(source)), source, style))
}

func flatten(parent ast.Node, source []byte, style Style) (out styled) {
	var plain []byte // the parser hands a word over in pieces
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			plain = append(plain, n.Segment.Value(source)...)
			if _, more := n.NextSibling().(*ast.Text); more {
				continue
			}
			if style&code != 0 {
				out.add(paint(string(plain), style))
			} else {
				out.add(paint(unescape(string(plain)), style))
			}
			plain = nil
		case *ast.CodeSpan:
			out.add(flatten(n, source, style|code))
		case *ast.Emphasis:
			if n.Level == 2 {
				out.add(flatten(n, source, style|Bold))
			} else {
				out.add(flatten(n, source, style|italic))
			}
		case *ast.Link:
			out.add(withTarget(flatten(n, source, style), n.Destination, n.Title))
		case *ast.Image:
			out.add(withTarget(flatten(n, source, style), n.Destination, n.Title))
		default:
			out.add(flatten(n, source, style))
		}
	}
	return out
}

// withTarget shows where a link leads, since its label may say otherwise.
func withTarget(label styled, destination, title []byte) styled {
	target := strings.TrimSpace(string(destination) + " " + string(title))
	if target == string(label.text) {
		return label
	}
	return join(label, paint(" ("+target+")", Dim))
}

// unescape removes the backslashes that escape a mark, and keeps those of a
// Windows path or a regular expression.
func unescape(text string) string {
	var out strings.Builder
	for word := range strings.SplitAfterSeq(text, " ") {
		out.WriteString(unescapeWord(word))
	}
	return out.String()
}

func unescapeWord(word string) string {
	var out []byte
	for i := 0; i < len(word); i++ {
		if word[i] == '\\' {
			afterDrive := i > 1 && word[i-1] == ':' && !strings.HasPrefix(word[i:], `\\`)
			if afterDrive || i+1 == len(word) || !strings.Contains("\\`*_[]<>~&|#", word[i+1:i+2]) {
				return word
			}
			i++
		}
		out = append(out, word[i])
	}
	return string(out)
}

// inWord reports whether c is a letter or digit of a script that puts spaces
// around words, or else a slash.
func inWord(c rune) bool {
	unspaced := unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lm)
	return c == '/' || (unicode.IsLetter(c) || unicode.IsDigit(c)) && !unspaced
}

// links leaves handlers[i](x) as it is.
type links struct{ parser.InlineParser }

func (l links) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	if block.Peek() != ']' && (inWord(before) || before == ']' || before == ')') {
		return nil
	}
	return l.InlineParser.Parse(parent, block, pc)
}

func (l links) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	l.InlineParser.(parser.CloseBlocker).CloseBlock(parent, block, pc)
}

// stars is emphasis that leaves 3*4*5 and src/**/*.go as they are, and that works
// next to Chinese punctuation.
type stars struct{}

func (stars) Trigger() []byte { return []byte{'*'} }

func (s stars) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, segment := block.PeekLine()
	rest := strings.TrimLeft(string(line), "*")
	count := len(line) - len(rest)
	after, _ := utf8.DecodeRuneInString(rest + " ")
	extension := len(rest) > 1 && after == '.' && inWord(rune(rest[1]))

	opens := !inWord(before) && !unicode.IsSpace(after) && !strings.ContainsRune(`._-\)`, before)
	closes := !inWord(after) && !unicode.IsSpace(before) && before != '/' && !extension
	if count == 1 { // the most likely to be a glob, a pointer or a product
		opens = opens && unicode.IsLetter(after)
		closes = closes && !strings.ContainsRune(`(_-\`, before)
	}
	d := parser.NewDelimiter(opens, closes, count, '*', s)
	d.Segment = segment.WithStop(segment.Start + count)
	block.Advance(count)
	pc.PushDelimiter(d)
	return d
}

func (stars) IsDelimiter(b byte) bool { return b == '*' }

func (stars) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Length == closer.Length || opener.Length == 3 || closer.Length == 3
}

func (stars) OnMatch(count int) ast.Node { return ast.NewEmphasis(count) }
