package telegram

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// A styledText is a text with the entities that format it. Its Markdown is for a
// model to read, so marks are added and nothing that was typed is escaped.
type styledText struct {
	units    []uint16
	entities []entity // an outer one before those within it
}

func newStyledText(text string, entities []entity) styledText {
	t := styledText{units: utf16.Encode([]rune(text))}
	for _, e := range entities {
		if e.Offset >= 0 && e.Length > 0 && e.Length <= len(t.units)-e.Offset {
			t.entities = append(t.entities, e)
		}
	}
	slices.SortStableFunc(t.entities, func(a, b entity) int {
		return cmp.Or(a.Offset-b.Offset, b.Length-a.Length, a.depth()-b.depth())
	})
	return t
}

func (e entity) end() int      { return e.Offset + e.Length }
func (e entity) isCode() bool  { return e.Type == "code" || e.Type == "pre" }
func (e entity) isQuote() bool { return e.Type == "blockquote" || e.Type == "expandable_blockquote" }

// depth orders the entities of one stretch, from the outside in.
func (e entity) depth() int {
	switch {
	case e.isQuote():
		return 0
	case e.Type == "text_link" || e.Type == "date_time":
		return 1
	case e.isCode():
		return 3
	}
	return 2
}

func (t styledText) slice(from, to int) string { return string(utf16.Decode(t.units[from:to])) }

func (t styledText) hasLink() bool {
	return slices.ContainsFunc(t.entities, func(e entity) bool { return e.Type == "url" || e.Type == "text_link" })
}

func (t styledText) markdown() string { return t.render(0, len(t.units), t.entities) }

// render returns a stretch as Markdown, given the entities that start in it.
func (t styledText) render(from, to int, entities []entity) string {
	var out strings.Builder
	owed := 0 // the line breaks that must part a block from what follows
	write := func(s string) {
		if s != "" {
			breaks := len(s) - len(strings.TrimLeft(s, "\n"))
			out.WriteString(strings.Repeat("\n", max(0, owed-breaks)) + s)
			owed = 0
		}
	}
	for len(entities) > 0 {
		e, end := entities[0], min(entities[0].end(), to)
		n := 1
		for n < len(entities) && entities[n].Offset < end {
			n++
		}
		write(t.slice(from, e.Offset))
		marked, breaks := t.mark(e, end, entities[1:n])
		if breaks > 0 && out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
			owed = max(owed, 1)
		}
		write(marked)
		from, entities, owed = end, entities[n:], breaks
	}
	write(t.slice(from, to))
	return out.String()
}

// mark renders one entity. If it makes a block, breaks must follow it.
func (t styledText) mark(e entity, end int, within []entity) (marked string, breaks int) {
	plain := t.slice(e.Offset, end)
	if e.Type == "pre" || e.Type == "code" && strings.Contains(plain, "\n") {
		return fenceCode(plain, e.Language), 1
	}
	if e.Type == "code" {
		return spanCode(plain), 0
	}
	inner := t.render(e.Offset, end, within)
	switch {
	case e.isQuote():
		return prefixLines(inner, "> ", "> "), 2 // after only one, the next line is still quoted
	case e.Type == "text_link" && e.URL != plain:
		return spellOut(inner, e.URL), 0
	case e.Type == "date_time":
		return spellOut(inner, moment(e.Time)), 0
	}
	return emphasize(e.Type, inner), 0
}

// command reports whether t is a command, and returns it as Markdown with no
// marks on its name, nor on an argument of one word. A name that is struck out,
// quoted or only the start of some code is being talked about, not given.
func (t styledText) command() (text string, ok bool) {
	plain := t.slice(0, len(t.units))
	name, _, args := cutCommand(plain)
	if name == "" {
		return "", false
	}
	nameEnd, oneWord := len(plain)-len(args), len(strings.Fields(args)) == 1
	bare := styledText{units: t.units}
	for _, e := range t.entities {
		onName := e.Offset < nameEnd
		wholeLine := e.Length == len(t.units) && !strings.Contains(plain, "\n")
		switch {
		case onName && (e.Type == "strikethrough" || e.isQuote() || e.isCode() && !wholeLine):
			return "", false
		case !onName && (!oneWord || e.Type == "text_link" || e.Type == "strikethrough"):
			bare.entities = append(bare.entities, e)
		}
	}
	return bare.markdown(), true
}

// emphasize puts the marks of a style around each line of text. Entities and
// rich texts name their styles alike.
func emphasize(style, text string) string {
	var before, after string
	switch style {
	case "bold":
		before = "**"
	case "italic":
		before = "*"
	case "strikethrough":
		before = "~~"
	case "spoiler":
		before = "||"
	case "underline":
		before, after = "<u>", "</u>"
	case "marked":
		before, after = "<mark>", "</mark>"
	case "subscript":
		before, after = "<sub>", "</sub>"
	case "superscript":
		before, after = "<sup>", "</sup>"
	default:
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		lead, words, trail := cutSpace(line)
		if words != "" {
			words = before + words + cmp.Or(after, before)
		}
		out.WriteString(lead + words + trail)
	}
	return out.String()
}

// cutSpace splits off the white space at both ends, which marks must not hold.
func cutSpace(s string) (lead, words, trail string) {
	rest := strings.TrimLeftFunc(s, unicode.IsSpace)
	words = strings.TrimRightFunc(rest, unicode.IsSpace)
	return s[:len(s)-len(rest)], words, rest[len(words):]
}

// spellOut adds what is hidden behind a text, such as the address of a link.
func spellOut(text, hidden string) string {
	lead, words, trail := cutSpace(text)
	if hidden == "" || hidden == words {
		return text
	}
	return lead + joinFilled([]string{words, "(" + hidden + ")"}, " ") + trail
}

func moment(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04 UTC") }

func spanCode(code string) string {
	lead, code, trail := cutSpace(code)
	if code == "" {
		return lead
	}
	ticks := ticksAround(code, 1)
	if code[0] == '`' || code[len(code)-1] == '`' {
		code = " " + code + " "
	}
	return lead + ticks + code + ticks + trail
}

func fenceCode(code, language string) string {
	ticks := ticksAround(code, 3)
	return ticks + language + "\n" + strings.TrimSuffix(code, "\n") + "\n" + ticks
}

// ticksAround returns at least n backticks, and more than code has in a row.
func ticksAround(code string, n int) string {
	run := 0
	for _, c := range []byte(code) {
		if run++; c != '`' {
			run = 0
		}
		n = max(n, run+1)
	}
	return strings.Repeat("`", n)
}

func prefixLines(text, first, others string) string {
	return first + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+others)
}
