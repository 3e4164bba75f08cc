package web

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarks is the most marks that a line may have for them to count. Goldmark
// needs time that grows with the square of those that are left open.
const maxMarks = 200

// A spanReader reads code, links and emphasis. Underscores and HTML are text, so
// that __init__.py and <name> keep every character.
type spanReader struct{ parser parser.Parser }

func newSpanReader() spanReader {
	return spanReader{parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1),
			util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(emphasis{}, 3),
		),
	)}
}

// read keeps the breaks between lines, which a model means.
func (s spanReader) read(lines ...string) (nodes []node) {
	for i, line := range lines {
		if i > 0 {
			nodes = append(nodes, node{Tag: "br"})
		}
		marks := 0
		for _, mark := range []string{"`", "[", "]", "*", "~~", `\`} {
			marks += strings.Count(line, mark)
		}
		if marks == 0 || marks > maxMarks {
			nodes = append(nodes, withBareLinks(line)...)
			continue
		}
		source := []byte(line)
		nodes = append(nodes, spansOf(s.parser.Parse(text.NewReader(source)), source)...)
	}
	return nodes
}

func spansOf(parent ast.Node, source []byte) (nodes []node) {
	var plain []byte // the parser hands text over in pieces
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		switch n := child.(type) {
		case *ast.Text:
			plain = append(plain, n.Segment.Value(source)...)
			if _, more := n.NextSibling().(*ast.Text); more {
				continue
			}
			if parent.Kind() == ast.KindCodeSpan {
				nodes = append(nodes, node{Text: string(plain)})
			} else {
				nodes = append(nodes, withBareLinks(unescapeMarks(string(plain)))...)
			}
			plain = nil
		case *ast.CodeSpan:
			nodes = append(nodes, node{Tag: "code", Children: spansOf(n, source)})
		case *ast.Emphasis:
			nodes = append(nodes, node{Tag: [...]string{"del", "em", "strong"}[n.Level], Children: spansOf(n, source)})
		case *ast.Link:
			nodes = append(nodes, linkTo(string(n.Destination), string(n.Title), spansOf(n, source))...)
		case *ast.Image:
			nodes = append(nodes, linkTo(string(n.Destination), string(n.Title), spansOf(n, source))...)
		default:
			nodes = append(nodes, spansOf(n, source)...)
		}
	}
	return nodes
}

// linkTo writes out a target that is not safe to follow, such as a path.
func linkTo(target, title string, label []node) []node {
	switch {
	case !safeTarget(target):
		label = append(label, node{Text: " (" + target + ")"})
	case len(label) == 0:
		label = []node{{Tag: "a", Href: target, Text: target}}
	default:
		label = []node{{Tag: "a", Href: target, Children: label}}
	}
	if title != "" {
		label = append(label, node{Text: ` "` + title + `"`})
	}
	return label
}

func safeTarget(target string) bool {
	u, err := url.Parse(target)
	return err == nil && (u.Scheme == "mailto" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
}

// withBareLinks makes a link of each web address in plain text.
func withBareLinks(plain string) (nodes []node) {
	done := 0
	for at := 0; ; {
		i := strings.Index(plain[at:], "http")
		if i < 0 {
			break
		}
		at += i
		address := plain[at:]
		if end := strings.IndexFunc(address, endsAddress); end >= 0 {
			address = address[:end]
		}
		next := at + len(address)
		punctuation := ".,:;!?'*"
		if !strings.Contains(address, "(") {
			punctuation += ")"
		}
		address = strings.TrimRight(address, punctuation)
		if safeTarget(address) {
			if at > done {
				nodes = append(nodes, node{Text: plain[done:at]})
			}
			nodes = append(nodes, node{Tag: "a", Href: address, Text: address})
			done = at + len(address)
		}
		at = next
	}
	if done < len(plain) {
		nodes = append(nodes, node{Text: plain[done:]})
	}
	return nodes
}

func endsAddress(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(`<>"`, r) || r > unicode.MaxASCII && unicode.IsPunct(r)
}

// unescapeMarks removes the backslashes before marks, and keeps those of a Windows
// path or a regular expression.
func unescapeMarks(plain string) string {
	var out strings.Builder
	for i := range len(plain) {
		if plain[i] != '\\' || i+1 == len(plain) || !strings.Contains("`*_[]<>~#", plain[i+1:i+2]) {
			out.WriteByte(plain[i])
		}
	}
	return out.String()
}

// emphasis reads stars and double tildes, and leaves 3*4*5 and src/**/*.go as
// they are. Its zero value stands for stars.
type emphasis struct{ tildes bool }

func (emphasis) Trigger() []byte { return []byte("*~") }

func (emphasis) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, segment := block.PeekLine()
	count := 1
	for count < len(line) && line[count] == line[0] {
		count++
	}
	if line[0] == '~' && count != 2 {
		return nil
	}
	after := ' '
	if count < len(line) {
		after, _ = utf8.DecodeRune(line[count:])
	}
	opens := !gluesMarks(before) && !unicode.IsSpace(after) && (count > 1 || unicode.IsLetter(after))
	closes := !gluesMarks(after) && !unicode.IsSpace(before) && before != '/'
	d := parser.NewDelimiter(opens, closes, count, line[0], emphasis{tildes: line[0] == '~'})
	d.Segment = segment.WithStop(segment.Start + count)
	block.Advance(count)
	pc.PushDelimiter(d)
	return d
}

// gluesMarks reports whether a mark beside r is part of a word, a sum or a path.
// Chinese and Japanese put no space around emphasis.
func gluesMarks(r rune) bool {
	return r == '/' || r < 0x2e80 && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func (emphasis) IsDelimiter(b byte) bool { return b == '*' || b == '~' }

func (emphasis) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char && (opener.Length == closer.Length || opener.Length == 3 || closer.Length == 3)
}

// OnMatch marks struck text as emphasis of level 0.
func (e emphasis) OnMatch(count int) ast.Node {
	if e.tildes {
		return ast.NewEmphasis(0)
	}
	return ast.NewEmphasis(count)
}
