package termtext

import (
	"fmt"
	"strings"
)

const (
	columnGap = 2
	maxLabel  = 80 // bytes
)

func isTableRule(line string) bool {
	return strings.Trim(line, "|-: \t") == "" && strings.Contains(line, "|") && strings.Contains(line, "-")
}

// cellsOf splits a row at each bar that is neither escaped nor in code.
func cellsOf(line string, style Style) []styled {
	const escapedBar = "\x00" // Inert text has none
	pieces := strings.Split(strings.ReplaceAll(strings.TrimSpace(Untab(line)), `\|`, escapedBar), "`")
	for i := 1; i < len(pieces)-1; i += 2 {
		pieces[i] = strings.ReplaceAll(pieces[i], "|", escapedBar)
	}
	line = strings.Join(pieces, "`")
	line = strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|")
	var cells []styled
	for cell := range strings.SplitSeq(line, "|") {
		cells = append(cells, inline(strings.ReplaceAll(strings.TrimSpace(cell), escapedBar, "|"), style))
	}
	return cells
}

// tableRows aligns a table if it fits the window, and otherwise lists it.
func tableRows(lines []string, width int) []styled {
	table := [][]styled{cellsOf(lines[0], Bold)}
	for _, line := range lines[2:] {
		table = append(table, cellsOf(line, 0))
	}
	var widths []int
	for _, cells := range table {
		for i, cell := range cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cell.width())
		}
	}
	total := -columnGap
	for _, w := range widths {
		total += w + columnGap
	}
	if total > width {
		return records(table, width)
	}

	var rows []styled
	for n, cells := range table {
		var row styled
		for i, cell := range cells {
			row.add(cell)
			if i < len(cells)-1 {
				row.add(paint(strings.Repeat(" ", widths[i]-cell.width()+columnGap), 0))
			}
		}
		rows = append(rows, row)
		if n == 0 {
			rows = append(rows, paint(strings.Repeat("─", total), Dim))
		}
	}
	return rows
}

// records gives each cell a line, after its heading. Headings that are too long
// to repeat, or that no cell stands under, are listed once.
func records(table [][]styled, width int) []styled {
	headings := table[0]
	labels := make([]styled, len(headings))
	fullest := 0
	for _, cells := range table[1:] {
		fullest = max(fullest, len(cells))
	}
	var rows []styled
	for i, heading := range headings {
		switch {
		case len(heading.text) == 0:
		case i < fullest && len(heading.text) <= maxLabel:
			labels[i] = join(heading, paint(": ", 0))
		default:
			labels[i] = paint(fmt.Sprintf("(%d) ", i+1), Bold)
			rows = append(rows, join(labels[i], heading).wrap(styled{}, styled{}, width)...)
		}
	}
	for _, cells := range table[1:] {
		if len(rows) > 0 {
			rows = append(rows, styled{})
		}
		for i, cell := range cells {
			if i < len(labels) {
				cell = join(labels[i], cell)
			}
			rows = append(rows, cell.wrap(styled{}, paint("  ", 0), width)...)
		}
	}
	return rows
}
