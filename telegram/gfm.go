package telegram

import (
	"bytes"
	"slices"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxNesting is how deep quotes, lists and list items nest. Each level is visited
// for every line. Deeper markers stay as text.
const maxNesting = 16

// newParser reads the blocks of CommonMark, and tables; a scanner reads what is in
// them. It does without goldmark's package extension, whose regexps are compiled
// at every start of a program that links it, and which drops the cells of a row
// that is longer than the header.
func newParser() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(unless{parser.NewSetextHeadingParser(), shortUnderline}, 100),
			util.Prioritized(unless{parser.NewThematicBreakParser(), cronLine}, 200),
			util.Prioritized(unless{parser.NewListParser(), noList}, 300),
			util.Prioritized(listItems{parser.NewListItemParser()}, 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(quotes{unless{parser.NewBlockquoteParser(), noQuote}}, 800),
			util.Prioritized(parser.NewHTMLBlockParser(), 900),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithParagraphTransformers(util.Prioritized(tables{}, 1000)),
	)
}

// unless opens no block on a line that isText.
type unless struct {
	parser.BlockParser
	isText func(parent ast.Node, line []byte) bool
}

func (u unless) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if u.isText(parent, restOfLine(r)) {
		return nil, parser.NoChildren
	}
	return u.BlockParser.Open(parent, r, pc)
}

func restOfLine(r text.Reader) []byte {
	line, _ := r.PeekLine()
	return bytes.TrimSpace(line)
}

func shortUnderline(_ ast.Node, line []byte) bool { return len(line) < 3 }

func cronLine(_ ast.Node, line []byte) bool {
	return bytes.HasPrefix(line, []byte("* * * *")) || bytes.HasPrefix(line, []byte("* */"))
}

func noList(parent ast.Node, line []byte) bool {
	// Within a list the parser must run, though it opens nothing: it keeps state.
	return parent.Kind() != ast.KindList && (tooDeep(parent) || bytes.HasPrefix(line, []byte("* * ")) || cronLine(parent, line))
}

// noQuote is true of ">= 3", ">5%" and Python's ">>> x".
func noQuote(parent ast.Node, line []byte) bool {
	comparison := len(line) > 1 && oneOf(rune(line[1]), digits+"=$&/")
	return comparison || tooDeep(parent) || parent.Kind() != ast.KindBlockquote && bytes.HasPrefix(line, []byte(">>>"))
}

func tooDeep(n ast.Node) bool {
	depth := 0
	for ; n.Parent() != nil; n = n.Parent() {
		depth++
	}
	return depth >= maxNesting
}

// quotes also goes on with no quote on such a line.
type quotes struct{ unless }

func (q quotes) Continue(n ast.Node, r text.Reader, pc parser.Context) parser.State {
	if q.isText(n.Parent(), restOfLine(r)) {
		return parser.Close
	}
	return q.unless.Continue(n, r, pc)
}

// listItems keeps the bullet or number of each item, for markerOf.
type listItems struct{ parser.BlockParser }

const markerAttribute = "marker"

func (l listItems) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line := restOfLine(r)
	item, state := l.BlockParser.Open(parent, r, pc)
	if item != nil {
		n := len(line) - len(bytes.TrimLeft(line, digits)) + 1
		item.SetAttributeString(markerAttribute, string(line[:n]))
	}
	return item, state
}

func markerOf(item ast.Node) string {
	value, _ := item.AttributeString(markerAttribute)
	marker, _ := value.(string)
	return marker
}

// tables makes a table of the end of a paragraph, from the line above a rule
// such as "|--|--:|".
type tables struct{}

func (tables) Transform(p *ast.Paragraph, r text.Reader, _ parser.Context) {
	source, lines := r.Source(), p.Lines().Sliced(0, p.Lines().Len())
	for head := range len(lines) - 1 {
		alignments := rule(source, lines[head+1])
		if alignments == nil {
			continue
		}
		if len(cells(source, lines[head])) > len(alignments) {
			return
		}
		table := extast.NewTable()
		table.Alignments = alignments
		for _, line := range slices.Concat(lines[head:head+1], lines[head+2:]) {
			row := extast.NewTableRow(nil)
			for _, content := range cells(source, line) {
				cell := extast.NewTableCell()
				cell.Lines().Append(content)
				row.AppendChild(row, cell)
			}
			table.AppendChild(table, row)
		}
		parent := p.Parent()
		parent.InsertAfter(parent, p, table)
		if p.Lines().SetSliced(0, head); head == 0 {
			parent.RemoveChild(parent, p)
		} else {
			p.Lines().Set(head-1, lines[head-1].TrimRightSpace(source))
		}
		return
	}
}

// rule returns the alignment of each column, or nil if line is no table's rule.
// Only the right one is told apart.
func rule(source []byte, line text.Segment) (alignments []extast.Alignment) {
	value := line.Value(source)
	if indent, _ := util.IndentWidth(value, 0); indent > 3 || !bytes.Contains(value, []byte("|")) {
		return nil
	}
	for _, cell := range cells(source, line) {
		dashes, left := bytes.CutPrefix(cell.Value(source), []byte(":"))
		dashes, right := bytes.CutSuffix(dashes, []byte(":"))
		switch {
		case len(dashes) == 0 || len(bytes.Trim(dashes, "-")) > 0:
			return nil
		case right && !left:
			alignments = append(alignments, extast.AlignRight)
		default:
			alignments = append(alignments, extast.AlignNone)
		}
	}
	return alignments
}

// cells cuts a row at each "|" that has no backslash before it. The two at its
// ends may be left out.
func cells(source []byte, line text.Segment) (all []text.Segment) {
	trim := func(start, stop int) text.Segment {
		s := text.NewSegment(start, stop)
		s = s.TrimLeftSpace(source)
		return s.TrimRightSpace(source)
	}
	line = trim(line.Start, line.Stop)
	from := line.Start
	for i := from; i < line.Stop; i++ {
		if source[i] != '|' || i > line.Start && source[i-1] == '\\' {
			continue
		}
		if i > line.Start {
			all = append(all, trim(from, i))
		}
		from = i + 1
	}
	if from < line.Stop {
		all = append(all, trim(from, line.Stop))
	}
	return all
}
