package telegram

import (
	"bufio"
	"bytes"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
)

// A style is how a stretch of text looks. Being flat, it can be cut anywhere,
// and cannot nest in a way that Telegram refuses.
type style struct {
	quote, bold, italic, strike, code, pre bool
	fenced                                 bool // pre, and written between fences
	link, language                         string
}

// A span is text in one style.
type span struct {
	text string
	style
}

const maxLink = 2000

// render turns Markdown into styled text. What Telegram has no form for, raw
// HTML included, stays as text.
func render(markdown string) []span {
	source := []byte(clean(markdown))
	r := renderer{source: source}
	r.blocks(newParser().Parse(text.NewReader(source)), style{}, "", "\n\n")
	if !slices.ContainsFunc(r.spans, func(s span) bool { return strings.ContainsFunc(s.text, visible) }) {
		r.spans = nil
		r.write(string(source), style{}) // all markup, such as a lone "#"
	}
	return r.spans
}

type renderer struct {
	source []byte
	spans  []span
}

func (r *renderer) write(text string, s style) {
	if text != "" {
		r.spans = append(r.spans, span{strings.ReplaceAll(text, "\t", " "), s})
	}
}

// blocks renders the children of parent with gap between them. The indent is
// that of the list item that they are in.
func (r *renderer) blocks(parent ast.Node, s style, indent, gap string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if block, ok := n.(*ast.TextBlock); ok && !block.HasChildren() {
			continue
		}
		switch n.(type) {
		case *ast.FencedCodeBlock, *ast.CodeBlock, *extast.Table, *ast.Blockquote:
			if n.PreviousSibling() != nil {
				r.write(gap, s) // these stand apart, and take no indent
			}
		default:
			if n.PreviousSibling() != nil {
				r.write(gap+indent, s)
			}
		}
		r.block(n, s, indent)
	}
}

func (r *renderer) block(n ast.Node, s style, indent string) {
	switch n := n.(type) {
	case *ast.Heading:
		s.bold = true
		r.inlines(n, s, indent)
	case *ast.ThematicBreak:
		r.write("──────────", s)
	case *ast.Blockquote:
		s.quote = true
		r.blocks(n, s, "", "\n\n")
	case *ast.List:
		r.list(n, s, indent)
	case *ast.FencedCodeBlock:
		language := string(n.Language(r.source))
		if len(language) <= 32 && strings.Trim(language, wordChars+"+#-.") == "" {
			s.language = language
		}
		// More than a language, as in "```go title=main.go", is shown.
		if n.Info != nil && string(n.Info.Value(r.source)) != s.language {
			r.write(string(n.Info.Value(r.source))+"\n", style{quote: s.quote})
		}
		s.pre = true
		s.fenced = true
		r.write(r.lines(n), s)
	case *ast.CodeBlock:
		s.pre = true
		r.write(r.lines(n), s)
	case *ast.HTMLBlock:
		r.write(r.lines(n), s)
		if n.HasClosure() {
			r.write("\n"+strings.TrimRight(string(n.ClosureLine.Value(r.source)), "\n"), s)
		}
	case *ast.LinkReferenceDefinition: // often a footnote that nothing links to
		r.write(strings.TrimSpace(fmt.Sprintf("[%s]: %s %s", n.Label, n.Destination, n.Title)), s)
	case *extast.Table:
		s.pre = true
		r.write(r.table(n), s)
	default:
		r.inlines(n, s, indent)
	}
}

func (r *renderer) lines(n ast.Node) string {
	return expandTabs(strings.TrimRight(string(n.Lines().Value(r.source)), "\n"))
}

func (r *renderer) list(list *ast.List, s style, indent string) {
	gap := "\n\n"
	if list.IsTight {
		gap = "\n"
	}
	inner := indent
	if len(inner) < 24 { // deeper would leave a phone no room
		inner += "   "
	}
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if item.PreviousSibling() != nil {
			r.write(gap+indent, s)
		}
		if list.IsOrdered() {
			r.write(fmt.Sprintf("%d%c ", number, list.Marker), s)
			number++
		} else {
			r.write("• ", s)
		}
		r.blocks(item, s, inner, gap)
	}
}

func (r *renderer) inlines(parent ast.Node, s style, indent string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		inner := s
		switch n := n.(type) {
		case *ast.Text:
			if n.IsRaw() {
				r.write(strings.ReplaceAll(string(n.Value(r.source)), "\n", " "), s)
			} else {
				r.write(unescape(n.Value(r.source)), s)
			}
			if n.SoftLineBreak() || n.HardLineBreak() { // in a chat, a line break is meant
				r.write("\n"+indent, s)
			}
		case *ast.RawHTML:
			r.write(string(n.Segments.Value(r.source)), s)
		case *ast.AutoLink:
			r.write(string(n.Label(r.source)), s) // clients link it themselves
		case *ast.Link:
			r.link(n, unescape(n.Destination), s, indent)
			continue
		case *ast.Image:
			r.link(n, unescape(n.Destination), s, indent)
			continue
		case *extast.TaskCheckBox:
			r.write(map[bool]string{false: "☐ ", true: "☑ "}[n.IsChecked], s)
		case *ast.CodeSpan:
			inner.code = true
		case *ast.Emphasis:
			inner.italic, inner.bold = s.italic || n.Level == 1, s.bold || n.Level == 2
		case *extast.Strikethrough:
			inner.strike = true
		}
		r.inlines(n, inner, indent)
	}
}

// link writes out any target that Telegram would silently drop, such as a path.
func (r *renderer) link(n ast.Node, target string, s style, indent string) {
	inner := s
	if !s.pre && s.link == "" && linkable(target) {
		inner.link = target
	}
	start := len(r.spans)
	r.inlines(n, inner, indent)
	switch label := join(r.spans[start:]); {
	case !strings.ContainsFunc(label, visible):
		r.write(target, inner)
	case inner.link != target && label != target && target != "":
		r.write(" ("+target+")", s)
	}
}

func linkable(target string) bool {
	u, err := url.Parse(target)
	return err == nil && len(target) <= maxLink && !strings.Contains(target, " ") &&
		(u.Scheme == "http" || u.Scheme == "https") && strings.Contains(strings.Trim(u.Hostname(), "."), ".")
}

// table lays a table out in columns, for a fixed-width font.
func (r *renderer) table(table *extast.Table) string {
	const maxPadding = 40 // one long cell must not widen every row
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			inner := renderer{source: r.source}
			inner.inlines(cell, style{pre: true}, "")
			cells = append(cells, strings.ReplaceAll(join(inner.spans), `\|`, "|")) // in code too
		}
		// A row has more cells than the header when one holds a shell pipe.
		cells = append(cells, make([]string, max(0, len(table.Alignments)-len(cells)))...)
		widths = append(widths, make([]int, max(0, len(cells)-len(widths)))...)
		for i, cell := range cells {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
		}
		rows = append(rows, cells)
	}
	rule := make([]string, len(rows[0]))
	for i := range rule {
		rule[i] = strings.Repeat("-", widths[i])
	}
	var lines []string
	for _, cells := range slices.Insert(rows, 1, rule) {
		for i, cell := range cells {
			if i < len(table.Alignments) && table.Alignments[i] == extast.AlignRight {
				cells[i] = fmt.Sprintf("%*s", widths[i], cell)
			} else {
				cells[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(cells, " | "), " "))
	}
	return strings.Join(lines, "\n")
}

// unescape resolves backslashes and character references in one pass, as only
// goldmark's HTML writer does.
func unescape(raw []byte) string {
	if !bytes.ContainsAny(raw, `\&`) {
		return string(raw)
	}
	var escaped strings.Builder
	w := bufio.NewWriterSize(&escaped, 64)
	goldhtml.DefaultWriter.Write(w, raw)
	_ = w.Flush()
	return clean(html.UnescapeString(escaped.String()))
}

func join(spans []span) string {
	var all strings.Builder
	for _, s := range spans {
		all.WriteString(s.text)
	}
	return all.String()
}
