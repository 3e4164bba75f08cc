package web

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// A node is an element for the page to create or, without a Tag, plain text. The
// page never parses HTML, so nothing that a model writes can become markup.
type node struct {
	Tag      string `json:"tag,omitempty"`
	Text     string `json:"text,omitempty"`
	Children []node `json:"children,omitempty"`

	Href  string `json:"href,omitempty"`  // of an a
	Info  string `json:"info,omitempty"`  // of a pre: what follows the fence
	Value string `json:"value,omitempty"` // of an li: its number as written
	Align string `json:"align,omitempty"` // of a th or td
}

// maxNesting is how deep quotes, lists and their items nest. Each level is
// visited for every line. Deeper markers stay as text.
const maxNesting = 16

// markdown reads a model's text. Raw HTML stays text, and an image becomes a link.
func markdown(content string) []node {
	// Goldmark's package extension is not used: it compiles regexps at every start.
	blocks := parser.NewParser(parser.WithBlockParsers(
		util.Prioritized(shallow{parser.NewThematicBreakParser()}, 1),
		util.Prioritized(shallow{parser.NewListParser()}, 2),
		util.Prioritized(numbered{parser.NewListItemParser()}, 3),
		util.Prioritized(parser.NewCodeBlockParser(), 4),
		util.Prioritized(parser.NewATXHeadingParser(), 5),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 6),
		util.Prioritized(shallow{parser.NewBlockquoteParser()}, 7),
		util.Prioritized(parser.NewParagraphParser(), 8),
	))
	d := document{source: []byte(strings.ReplaceAll(content, "\r\n", "\n")), spans: newSpanReader()}
	return d.children(blocks.Parse(text.NewReader(d.source)))
}

// shallow opens no block past maxNesting, nor on a cron line or ">= 3".
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if parent.Kind() == ast.KindList { // there the list's parser only keeps its state
		return s.BlockParser.Open(parent, r, pc)
	}
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	line, _ := r.PeekLine()
	line = bytes.TrimSpace(line)
	if depth > maxNesting || bytes.HasPrefix(line, []byte("* * * *")) || bytes.HasPrefix(line, []byte(">=")) {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// numbered keeps the number of each list item, which may be a year or a tied rank.
type numbered struct{ parser.BlockParser }

func (n numbered) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := r.PeekLine()
	line = bytes.TrimSpace(line)
	item, state := n.BlockParser.Open(parent, r, pc)
	if item != nil {
		digits := len(line) - len(bytes.TrimLeft(line, "0123456789"))
		item.SetAttributeString("value", string(line[:digits]))
	}
	return item, state
}

// A document turns goldmark's blocks into nodes.
type document struct {
	source []byte
	spans  spanReader
}

func (d document) children(parent ast.Node) (nodes []node) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		nodes = append(nodes, d.block(n)...)
	}
	return nodes
}

func (d document) block(n ast.Node) []node {
	switch n := n.(type) {
	case *ast.Heading:
		// The page's own headings are h1 and h2.
		tag := [...]string{"h3", "h4", "h5", "h6"}[min(n.Level, 4)-1]
		return []node{{Tag: tag, Children: d.spans.read(d.lines(n)...)}}
	case *ast.ThematicBreak:
		return []node{{Tag: "hr"}}
	case *ast.Blockquote:
		return []node{{Tag: "blockquote", Children: d.children(n)}}
	case *ast.List:
		return []node{d.list(n)}
	case *ast.CodeBlock:
		return []node{d.code(n)}
	case *ast.FencedCodeBlock:
		pre := d.code(n)
		if n.Info != nil {
			pre.Info = string(n.Info.Value(d.source))
		}
		return []node{pre}
	}
	return d.paragraph(d.lines(n))
}

func (d document) code(n ast.Node) node {
	return node{Tag: "pre", Text: strings.TrimRight(string(n.Lines().Value(d.source)), "\n")}
}

func (d document) lines(n ast.Node) []string {
	lines := make([]string, n.Lines().Len())
	for i := range lines {
		line := n.Lines().At(i)
		lines[i] = strings.TrimSpace(string(line.Value(d.source)))
	}
	return lines
}

func (d document) list(list *ast.List) node {
	out := node{Tag: "ul"}
	if list.IsOrdered() {
		out.Tag = "ol"
	}
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		li := node{Tag: "li", Children: d.children(item)}
		value, _ := item.AttributeString("value")
		if value != "1" { // items that are all "1." are left for the browser to count
			li.Value, _ = value.(string)
		}
		out.Children = append(out.Children, li)
	}
	return out
}

// paragraph makes a table of the lines from the one above a rule such as "|--|--:|".
func (d document) paragraph(lines []string) (nodes []node) {
	for i := 1; i < len(lines); i++ {
		if strings.Trim(lines[i], "|-: \t") == "" && strings.Contains(lines[i], "|") && strings.Contains(lines[i], "-") {
			nodes = []node{d.table(lines[i-1], lines[i], lines[i+1:])}
			lines = lines[:i-1]
		}
	}
	if len(lines) == 0 {
		return nodes
	}
	return append([]node{{Tag: "p", Children: d.spans.read(lines...)}}, nodes...)
}

func (d document) table(head, rule string, body []string) node {
	rules := tableCells(rule)
	row := func(line, tag string) node {
		tr := node{Tag: "tr"}
		for i, content := range tableCells(line) {
			cell := node{Tag: tag, Children: d.spans.read(content)}
			if i < len(rules) && strings.HasSuffix(rules[i], ":") {
				cell.Align = "right"
				if strings.HasPrefix(rules[i], ":") {
					cell.Align = "center"
				}
			}
			tr.Children = append(tr.Children, cell)
		}
		return tr
	}
	table := node{Tag: "table", Children: []node{row(head, "th")}}
	for _, line := range body {
		table.Children = append(table.Children, row(line, "td"))
	}
	return table
}

// tableCells cuts a row at each bar that is neither escaped nor in code.
func tableCells(line string) (cells []string) {
	line = strings.TrimPrefix(line, "|")
	lastTick := strings.LastIndexByte(line, '`')
	start := 0
	inCode := false
	for i := range len(line) {
		switch {
		case line[i] == '`':
			inCode = !inCode && i < lastTick
		case line[i] == '|' && !inCode && (i == 0 || line[i-1] != '\\'):
			cells = append(cells, line[start:i])
			start = i + 1
		}
	}
	if start < len(line) {
		cells = append(cells, line[start:])
	}
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), `\|`, "|")
	}
	return cells
}
