package telegram

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// A richNode is any part of a rich message: a block, an item, a cell, a caption
// or a stretch of text. They share their fields' names, so that of a type newer
// than this code all is read but the styling.
type richNode struct {
	literal string     // if it came as a string
	parts   []richNode // if it came as an array
	richFields
}

type richFields struct {
	Type    string    `json:"type"`
	Text    *richNode `json:"text"`
	Summary *richNode `json:"summary"`
	Caption *richNode `json:"caption"`
	Credit  *richNode `json:"credit"`
	Button  *richNode `json:"button"`

	Blocks  []richNode   `json:"blocks"`
	Items   []richNode   `json:"items"`
	Buttons []richNode   `json:"buttons"`
	Cells   [][]richNode `json:"cells"`

	Size        int    `json:"size"`
	Language    string `json:"language"`
	Label       string `json:"label"`
	HasCheckbox bool   `json:"has_checkbox"`
	Checked     bool   `json:"is_checked"`
	Colspan     int    `json:"colspan"`
	Rowspan     int    `json:"rowspan"`

	Expression string    `json:"expression"`
	Emoji      string    `json:"alternative_text"`
	URL        string    `json:"url"`
	Email      string    `json:"email_address"`
	Phone      string    `json:"phone_number"`
	Time       int64     `json:"unix_time"`
	Username   string    `json:"username"`
	User       peer      `json:"user"`
	Location   *location `json:"location"`
	media
}

// UnmarshalJSON never fails, since that would cost the rest of the update.
func (n *richNode) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		_ = json.Unmarshal(data, &n.literal)
	case '[':
		_ = json.Unmarshal(data, &n.parts)
	default:
		_ = json.Unmarshal(data, &n.richFields)
	}
	return nil
}

// walkRich visits nodes and all within them, in the order of reading.
func walkRich(nodes []richNode, visit func(*richNode)) {
	for i := range nodes {
		nodes[i].walk(visit)
	}
}

func (n *richNode) walk(visit func(*richNode)) {
	if n == nil {
		return
	}
	visit(n)
	n.Summary.walk(visit)
	n.Text.walk(visit)
	for _, nodes := range append([][]richNode{n.parts, n.Blocks, n.Items}, n.Cells...) {
		walkRich(nodes, visit)
	}
	n.Caption.walk(visit)
	n.Credit.walk(visit)
}

func richMarkdown(blocks []richNode) string {
	var all []string
	for i := range blocks {
		all = append(all, blocks[i].block())
	}
	return joinFilled(all, "\n\n")
}

func (n *richNode) block() string {
	if n == nil {
		return ""
	}
	text := n.inline()
	switch n.Type {
	case "anchor":
		return ""
	case "divider":
		return "---"
	case "heading":
		text = strings.Repeat("#", min(max(n.Size, 1), 6)) + " " + text
	case "pre":
		text = fenceCode(n.plain(), n.Language)
	case "mathematical_expression":
		text = "$$" + n.Expression + "$$"
	}
	parts := []string{emphasize("bold", n.Summary.inline()), text, richMarkdown(n.Blocks), n.list(), n.table()}
	for _, f := range n.files() {
		parts = append(parts, note(string(f.Kind), f.Name))
	}
	if n.Location != nil {
		parts = append(parts, note("location", n.Location.String()))
	}
	for i := range n.Buttons {
		parts = append(parts, n.Buttons[i].asButton())
	}
	parts = append(parts, n.Caption.block())
	if credit := n.Credit.inline(); credit != "" {
		parts = append(parts, "— "+credit)
	}
	all := joinFilled(parts, "\n\n")
	switch {
	case strings.HasSuffix(n.Type, "quote"):
		return prefixLines(all, "> ", "> ")
	case all == "" && n.Type != "" && n.Text == nil:
		return note(n.Type, unreadable)
	}
	return all
}

func (n *richNode) list() string {
	var lines []string
	for _, item := range n.Items {
		marker := item.Label + " "
		if strings.Trim(item.Label, "•◦▪-*") == "" {
			marker = "- "
		}
		indent := strings.Repeat(" ", min(len(marker), 8))
		switch {
		case item.Checked:
			marker += "[x] "
		case item.HasCheckbox:
			marker += "[ ] "
		}
		item.Type = "" // an item's is the style of its number
		lines = append(lines, prefixLines(item.block(), marker, indent))
	}
	return strings.Join(lines, "\n")
}

// table leaves an empty cell wherever a merged one reaches, so that the others
// stay in their columns.
func (n *richNode) table() string {
	const maxColumns = 64
	var rows [][]string
	var takenUntil [maxColumns]int // by column: the first row that no merged cell covers
	for r, cells := range n.Cells {
		var row []string
		for i := range cells {
			cell := &cells[i]
			for len(row) < maxColumns && takenUntil[len(row)] > r {
				row = append(row, "")
			}
			for c := len(row); c < maxColumns && c-len(row) < max(cell.Colspan, 1); c++ {
				takenUntil[c] = r + max(cell.Rowspan, 1)
			}
			text := strings.ReplaceAll(cell.inline(), "|", `\|`)
			row = append(row, strings.ReplaceAll(text, "\n", "<br>"))
		}
		rows = append(rows, row)
	}
	if rows == nil {
		return ""
	}
	width := len(slices.MaxFunc(rows, func(a, b []string) int { return len(a) - len(b) }))
	rows[0] = append(rows[0], make([]string, width-len(rows[0]))...)
	var lines []string
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, width)) {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return strings.Join(lines, "\n")
}

func (n *richNode) inline() string {
	if n == nil {
		return ""
	}
	switch {
	case n.Type == "code":
		return spanCode(n.plain())
	case n.Expression != "":
		return "$" + n.Expression + "$"
	case n.Button != nil:
		return n.Button.asButton()
	}
	var out strings.Builder
	out.WriteString(n.literal + n.Emoji + n.Text.inline())
	for i := range n.parts {
		out.WriteString(n.parts[i].inline())
	}
	hidden := cmp.Or(n.URL, n.Email, n.Phone)
	if n.Time != 0 {
		hidden = moment(n.Time)
	}
	return spellOut(emphasize(n.Type, out.String()), hidden)
}

// plain returns the text with no marks, as code needs it.
func (n *richNode) plain() string {
	var out strings.Builder
	n.Text.walk(func(part *richNode) { out.WriteString(part.literal + part.Emoji + part.Expression) })
	return out.String()
}

func (n *richNode) asButton() string { return note("button", n.inline()) }
