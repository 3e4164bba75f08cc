package telegram

import (
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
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

// render turns Markdown into styled text. What Telegram has no form for, raw
// HTML included, stays as text.
func render(markdown string) []span {
	source := []byte(clean(markdown))
	document := newParser().Parse(text.NewReader(source))
	r := renderer{source: source, references: findReferences(document, source)}
	r.blocks(document, style{}, "", "\n\n")
	if r.visibleWrites == 0 { // all markup, such as a lone "#"
		r = renderer{}
		r.write(string(source), style{})
	}
	return guardFileNames(r.finish())
}

func findReferences(document ast.Node, source []byte) *references {
	refs := &references{byName: map[string]target{}, budget: 4*len(source) + maxTagBytes}
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && (n.Kind() == ast.KindParagraph || n.Kind() == ast.KindTextBlock) {
			for _, line := range n.Lines().Sliced(0, n.Lines().Len()) {
				if !refs.define(string(line.Value(source))) {
					break // definitions come first
				}
			}
		}
		return ast.WalkContinue, nil
	})
	return refs
}

type renderer struct {
	source     []byte
	references *references

	spans         []span
	last          strings.Builder // the span that is still growing
	lastStyle     style
	visibleWrites int
}

func (r *renderer) write(text string, s style) {
	if text == "" {
		return
	}
	if s != r.lastStyle {
		r.finish()
		r.lastStyle = s
	}
	if strings.ContainsFunc(text, visible) {
		r.visibleWrites++
	}
	r.last.WriteString(strings.ReplaceAll(text, "\t", " "))
}

// finish ends the last span, and returns them all.
func (r *renderer) finish() []span {
	if r.last.Len() > 0 {
		r.spans = append(r.spans, span{r.last.String(), r.lastStyle})
		r.last.Reset()
	}
	return r.spans
}

// blocks renders the children of parent with gap between them. The indent is
// that of the list item that they are in.
func (r *renderer) blocks(parent ast.Node, s style, indent, gap string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch kind := n.Kind(); {
		case n.PreviousSibling() == nil:
		case kind == ast.KindFencedCodeBlock, kind == ast.KindCodeBlock, kind == extast.KindTable, kind == ast.KindBlockquote:
			r.write(gap, s) // these stand apart, and take no indent
		case kind == ast.KindList && n.PreviousSibling().Kind() == kind && !n.HasBlankPreviousLines():
			r.write("\n"+indent, s) // only the bullet has changed
		default:
			r.write(gap+indent, s)
		}
		r.block(n, s, indent)
	}
}

func (r *renderer) block(n ast.Node, s style, indent string) {
	switch n := n.(type) {
	case *ast.Heading:
		s.bold = true
		r.inlines(r.text(n), s, indent)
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
	case *extast.Table:
		s.pre = true
		r.write(r.table(n), s)
	default:
		text := r.text(n)
		if n.Parent().Kind() == ast.KindListItem && n.PreviousSibling() == nil {
			text = withCheckBox(text)
		}
		r.inlines(text, s, indent)
	}
}

// text returns the source of a paragraph, heading or cell. In a chat, a line
// break is meant.
func (r *renderer) text(n ast.Node) string {
	lines := make([]string, n.Lines().Len())
	for i := range lines {
		line := n.Lines().At(i)
		lines[i] = strings.Trim(string(line.Value(r.source)), " \t\n")
	}
	return strings.Join(lines, "\n")
}

// withCheckBox draws the "[ ]" or "[x]" that begins a list item.
func withCheckBox(item string) string {
	n := min(len(item), len("[x]"))
	label := strings.TrimLeft(item[n:], " \t")
	if !oneOf(firstRune(item[n:]), " \t\n") { // "[x](address)" is a link
		return item
	}
	switch item[:n] {
	case "[ ]":
		return "☐ " + label
	case "[x]", "[X]":
		return "☑ " + label
	}
	return item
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
	counted := allOnes(list)
	number := 0
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		number++
		if item.PreviousSibling() != nil {
			r.write(gap+indent, s)
		}
		switch {
		case counted:
			r.write(strconv.Itoa(number)+string(list.Marker)+" ", s)
		case list.IsOrdered(), isPlusList(list), isPlusList(list.PreviousSibling()), isPlusList(list.NextSibling()), !item.HasChildren():
			r.write(markerOf(item)+" ", s) // a year, a tied rank, a line of a diff
		default:
			r.write("• ", s)
		}
		r.blocks(item, s, inner, gap)
	}
}

// allOnes reports whether every item is numbered 1, which leaves the counting to us.
func allOnes(list *ast.List) bool {
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if marker := markerOf(item); marker != "1." && marker != "1)" {
			return false
		}
	}
	return true
}

func isPlusList(n ast.Node) bool {
	list, ok := n.(*ast.List)
	return ok && list.Marker == '+'
}

// An openLink is a link whose label is being written.
type openLink struct {
	*target
	outer         string // the address of a link around it
	visibleWrites int    // before its label
}

// inlines renders the text of one paragraph.
func (r *renderer) inlines(source string, base style, indent string) {
	var depth [len(marks)]int
	var links []openLink
	s := base
	for _, t := range scanInline(source, r.references) {
		switch t.role {
		case markStart:
			depth[t.mark]++
		case markEnd:
			depth[t.mark]--
		case linkStart:
			links = append(links, openLink{t.to, s.link, r.visibleWrites})
			if t.to.web && !s.pre && s.link == "" {
				s.link = t.to.address
			}
		case linkEnd:
			l := links[len(links)-1]
			links = links[:len(links)-1]
			r.endLink(l, s)
			s.link = l.outer
		}
		s.italic = depth[oneStar]+depth[oneUnderscore] > 0
		s.bold = base.bold || depth[twoStars]+depth[twoUnderscores] > 0
		s.strike = depth[twoTildes] > 0
		look := s
		look.code = t.role == codeText
		r.write(t.text, look)
		if t.text == "\n" {
			r.write(indent, s)
		}
	}
}

// endLink writes out what Telegram would not show of a link: its title, and a
// target such as a path. The label was written in style s.
func (r *renderer) endLink(l openLink, s style) {
	address := s
	address.code = !hasWebScheme(l.address) // or /tmp would be a command, and a.md a site
	switch {
	case r.visibleWrites == l.visibleWrites:
		r.write(l.address, address)
	case s.link != l.address && !l.repeats:
		r.write(" (", s)
		r.write(l.address, address)
		r.write(")", s)
	}
	if l.title != "" {
		s.link = l.outer
		r.write(` "`+l.title+`"`, s)
	}
}

func join(spans []span) string {
	var all strings.Builder
	for _, s := range spans {
		all.WriteString(s.text)
	}
	return all.String()
}
