package termtext

import (
	"slices"
	"strings"
)

// A Reply is Markdown with the name of who said it.
type Reply struct {
	// Lead goes before the text, in LeadStyle.
	Lead      string
	LeadStyle Style
	Markdown  string
}

// Render lays r out for a window. Code and words that are wider than that are
// left for the terminal to wrap, so that they can be copied whole.
func (r Reply) Render(width int) string {
	var rows []string
	for _, b := range r.blocks(Inert(r.Markdown)) {
		for _, row := range b.rows(width) {
			rows = append(rows, row.String())
		}
	}
	return strings.Join(rows, "\n")
}

// Tail returns the last n rows of r, none wider than the window.
func (r Reply) Tail(width, n int) []string {
	var rows []styled
	for _, b := range slices.Backward(r.blocks(Untab(Inert(r.Markdown)))) {
		if len(rows) >= n {
			break
		}
		var more []styled
		for _, row := range b.rows(width) {
			more = append(more, row.cut(width)...)
		}
		rows = append(more, rows...)
	}
	var tail []string
	for _, row := range rows[max(0, len(rows)-n):] {
		tail = append(tail, row.String())
	}
	return tail
}

type blockKind int

const (
	proseBlock blockKind = iota
	codeBlock
	tableBlock
)

// A block is one line, or a table. Going by lines keeps the writer's own
// numbering and indentation, and takes the same time however deep lists nest.
type block struct {
	kind  blockKind
	lines []string
	lead  styled
}

func (r Reply) blocks(text string) []block {
	blocks := split(strings.Split(strings.Trim(text, "\n"), "\n"))
	if len(blocks) == 0 || !blocks[0].isParagraph() {
		if r.Lead == "" {
			return blocks
		}
		blocks = slices.Insert(blocks, 0, block{lines: []string{""}})
	}
	blocks[0].lead = paint(Inert(r.Lead), r.LeadStyle)
	return blocks
}

func split(lines []string) []block {
	var blocks []block
	inList := false // where indentation nests, and is not code
	for i := 0; i < len(lines); i++ {
		fence, info := fenceOf(lines[i])
		indented := indentOf(lines[i]) >= 4
		if margin := marginOf(lines[i]); !indented && lines[i] != "" {
			inList = margin != ""
		}
		switch {
		case indented && !inList && (len(blocks) == 0 || lines[i-1] == "" || blocks[len(blocks)-1].kind == codeBlock):
			blocks = append(blocks, block{kind: codeBlock, lines: lines[i : i+1]})
		case fence != "":
			if strings.Contains(info, " ") { // more than a language
				blocks = append(blocks, block{kind: codeBlock, lines: []string{info}})
			}
			depth := indentOf(lines[i])
			for i++; i < len(lines) && !closesFence(lines[i], fence, depth); i++ {
				blocks = append(blocks, block{kind: codeBlock, lines: lines[i : i+1]})
			}
		case i+1 < len(lines) && strings.Contains(lines[i], "|") && isTableRule(lines[i+1]):
			end := i + 2
			for end < len(lines) && strings.Contains(lines[end], "|") {
				end++
			}
			blocks = append(blocks, block{kind: tableBlock, lines: lines[i:end]})
			i = end - 1
		default:
			blocks = append(blocks, block{lines: lines[i : i+1]})
		}
	}
	return blocks
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// fenceOf returns the backticks or tildes with which line fences code, if it does.
func fenceOf(line string) (fence, info string) {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	info = strings.TrimLeft(line, line[:1])
	if strings.Contains(info, line[:1]) {
		return "", ""
	}
	return line[:len(line)-len(info)], strings.TrimSpace(info)
}

func closesFence(line, opening string, depth int) bool {
	fence, info := fenceOf(line)
	return strings.HasPrefix(fence, opening) && info == "" && indentOf(line) < depth+4
}

func (b block) isParagraph() bool {
	line := b.lines[0]
	return b.kind == proseBlock && marginOf(line) == "" && headingOf(line) == "" && !isRule(line)
}

func (b block) rows(width int) []styled {
	switch b.kind {
	case codeBlock:
		return []styled{paint(b.lines[0], code)}
	case tableBlock:
		return tableRows(b.lines, width)
	}
	line := strings.TrimRight(Untab(b.lines[0]), " ")
	if isRule(line) {
		return []styled{paint(strings.Repeat("─", min(width, 40)), Dim)}
	}
	if title := headingOf(line); title != "" {
		return inline(title, Bold).wrap(styled{}, styled{}, width)
	}
	margin := marginOf(line)
	first, next := b.lead, styled{}
	for _, c := range margin {
		if c == '>' {
			first.add(paint("│", Dim))
			next.add(paint("│", Dim))
		} else {
			first.add(paint(string(c), 0))
			next.add(paint(" ", 0))
		}
	}
	if len(margin) > width/2 {
		next = styled{}
	}
	return inline(line[len(margin):], 0).wrap(first, next, width)
}

// marginOf returns the indentation, quote marks and list marker that begin line.
func marginOf(line string) string {
	rest := strings.TrimLeft(line, " ")
	for rest == ">" || strings.HasPrefix(rest, "> ") {
		rest = strings.TrimLeft(rest[1:], " ")
	}
	marker, after, found := strings.Cut(rest, " ")
	ending := strings.TrimLeft(marker, "0123456789")
	numbered := ending != marker && (ending == "." || ending == ")")
	if found && (numbered || marker == "-" || marker == "*" || marker == "+") {
		rest = after
	}
	return line[:len(line)-len(rest)]
}

// headingOf returns the title, if line is a heading.
func headingOf(line string) string {
	marks, title, _ := strings.Cut(line, " ")
	if marks == "" || !strings.HasPrefix("######", marks) {
		return ""
	}
	return strings.TrimSpace(title)
}

func isRule(line string) bool { return len(line) >= 3 && strings.Trim(line, "-") == "" }
