package telegram

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// newParser reads CommonMark with tables, strikethrough and task lists. It does
// without goldmark's package extension, whose regexps are compiled at every
// start of a program that links it, and which drops text: the cells of a row
// that is longer than the header, and the tildes of "5~10 or 20~30".
func newParser() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...),
		parser.WithInlineParsers(util.Prioritized(checkBoxes{}, 0), util.Prioritized(tildes{}, 1000)),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		parser.WithParagraphTransformers(util.Prioritized(tables{}, 1000)),
	)
}

// tildes parses ~~strikethrough~~.
type tildes struct{}

func (tildes) Trigger() []byte                           { return []byte("~") }
func (tildes) IsDelimiter(c byte) bool                   { return c == '~' }
func (tildes) CanOpenCloser(a, b *parser.Delimiter) bool { return a.Char == b.Char }
func (tildes) OnMatch(int) ast.Node                      { return extast.NewStrikethrough() }

func (t tildes) Parse(_ ast.Node, r text.Reader, pc parser.Context) ast.Node {
	rest, at := r.PeekLine()
	previous := r.PrecendingCharacter()
	if previous == '~' || len(rest)-len(bytes.TrimLeft(rest, "~")) != 2 {
		return nil
	}
	pair := parser.ScanDelimiter(rest, previous, 2, t)
	pair.Segment = at.WithStop(at.Start + 2)
	pc.PushDelimiter(pair)
	r.Advance(2)
	return pair
}

// checkBoxes parses the "[ ]" or "[x]" that begins a list item.
type checkBoxes struct{}

func (checkBoxes) Trigger() []byte { return []byte("[") }

func (checkBoxes) Parse(block ast.Node, r text.Reader, _ parser.Context) ast.Node {
	_, inItem := block.Parent().(*ast.ListItem)
	rest, _ := r.PeekLine()
	box, after, _ := bytes.Cut(rest, []byte("]"))
	label := bytes.TrimLeft(after, " \t")
	apart := len(label) < len(after) || util.IsBlank(after) // "[x](address)" is a link
	if !inItem || block.PreviousSibling() != nil || block.HasChildren() || len(box) != 2 || len(rest) < 3 || !apart || !strings.Contains(" xX", string(box[1:])) {
		return nil
	}
	r.Advance(len(rest) - len(label))
	return extast.NewTaskCheckBox(box[1] != ' ')
}

// tables makes a table of the end of a paragraph, from the line above a rule
// such as "|--|--:|".
type tables struct{}

func (tables) Transform(p *ast.Paragraph, r text.Reader, _ parser.Context) {
	source, lines := r.Source(), p.Lines().Sliced(0, p.Lines().Len())
	for head := range len(lines) - 1 {
		table := extast.NewTable()
		if table.Alignments = rule(source, lines[head+1]); table.Alignments == nil {
			continue
		}
		if len(cells(source, lines[head])) > len(table.Alignments) {
			return
		}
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
func rule(source []byte, line text.Segment) (columns []extast.Alignment) {
	value := line.Value(source)
	if indent, _ := util.IndentWidth(value, 0); indent > 3 || len(bytes.Trim(value, "-")) == 0 {
		return nil
	}
	for _, cell := range cells(source, line) {
		dashes, left := bytes.CutPrefix(cell.Value(source), []byte(":"))
		dashes, right := bytes.CutSuffix(dashes, []byte(":"))
		switch {
		case len(dashes) == 0 || len(bytes.Trim(dashes, "-")) > 0:
			return nil
		case right && !left:
			columns = append(columns, extast.AlignRight)
		default:
			columns = append(columns, extast.AlignNone)
		}
	}
	return columns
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
