package telegram

import (
	"slices"
	"strings"

	extast "github.com/yuin/goldmark/extension/ast"
)

const (
	// maxPadding keeps one long cell from widening every row.
	maxPadding = 40
	// paddingPerByte and freePadding bound the spaces that line a table up.
	paddingPerByte = 4
	freePadding    = 2 * maxText

	leftToRightMark = "\u200e"
)

// table lays a table out in columns, for a fixed-width font.
func (r *renderer) table(table *extast.Table) string {
	var rows [][]string
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			inner := renderer{source: r.source, references: r.references}
			inner.inlines(inner.text(cell), style{pre: true}, "")
			cells = append(cells, strings.ReplaceAll(join(inner.finish()), `\|`, "|")) // in code too
		}
		// A row may be longer than the header, when it holds a shell pipe.
		if len(cells) < len(table.Alignments) {
			cells = append(cells, "")
		}
		rows = append(rows, cells)
	}
	widths := columnWidths(rows)
	rule := make([]string, len(rows[0]))
	for i := range rule {
		rule[i] = strings.Repeat("-", max(widths[i], 1))
	}
	var lines []string
	for _, cells := range slices.Insert(rows, 1, rule) {
		lines = append(lines, tableLine(cells, widths, table.Alignments))
	}
	return strings.Join(lines, "\n")
}

// columnWidths are all 0 for a table that would be nearly all padding.
func columnWidths(rows [][]string) []int {
	var widths []int
	for _, cells := range rows {
		widths = append(widths, make([]int, max(0, len(cells)-len(widths)))...)
		for i, cell := range cells {
			widths[i] = max(widths[i], min(columns(cell), maxPadding))
		}
	}
	room := freePadding
	for _, cells := range rows {
		for i, cell := range cells {
			room += paddingPerByte*(len(cell)+1) - widths[i]
		}
	}
	if room < 0 {
		clear(widths)
	}
	return widths
}

func tableLine(cells []string, widths []int, alignments []extast.Alignment) string {
	start := ""
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(0, widths[i]-columns(cell)))
		// Unmarked, such a cell would change places with its neighbours.
		if strings.ContainsFunc(cell, rightToLeft) {
			start = leftToRightMark
			cell += leftToRightMark
		}
		if i < len(alignments) && alignments[i] == extast.AlignRight {
			cells[i] = padding + cell
		} else {
			cells[i] = cell + padding
		}
	}
	return start + strings.TrimRight(strings.Join(cells, " | "), " ")
}
