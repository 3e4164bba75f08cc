package telegram

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// previewBytes is how much of the end of a text is rendered: enough to fill
	// a message in any script.
	previewBytes = 3 * maxText
	// headBytes and headGlyphs bound the first words, which a cut text keeps.
	headBytes  = 512
	headGlyphs = 40
	// longLine is the length past which a line is cut, and not passed over whole.
	longLine = 1024
)

// A preview lays out a growing text as one message. It remembers how far it has
// read, so that its work does not grow with the text.
type preview struct {
	skipped int    // bytes at the start that no longer show
	anchor  string // the last few of them, by which the text is known again
	midLine bool
	fence   string // the line that opened the code block in which they end, if any
}

// of returns the message for markdown, and false if nothing would show.
//
// A text that does not fit keeps its first words, since Telegram Desktop puts
// an answer in its draft's place only if both begin alike.
func (p *preview) of(markdown string) (page, bool) {
	p.skip(markdown)
	glyphs := glyphsOf(render(p.fence + markdown[p.skipped:]))
	if p.skipped > 0 || fit(glyphs) < len(glyphs) {
		head := firstWords(markdown)
		slices.Reverse(glyphs)
		start := len(glyphs) - max(0, fit(slices.Concat(head, glyphs))-len(head))
		slices.Reverse(glyphs)
		start += max(0, slices.Index(characterEnds(glyphs)[start:], true))
		glyphs = append(head, glyphs[start:]...)
	}
	if !slices.ContainsFunc(glyphs, glyph.visible) {
		return page{}, false
	}
	return compose(glyphs), true
}

func firstWords(markdown string) []glyph {
	start := strings.ToValidUTF8(markdown[:min(len(markdown), headBytes)], "")
	line, _, _ := strings.Cut(strings.TrimSpace(join(render(start))), "\n")
	glyphs := glyphsOf([]span{{text: line}})
	n := min(len(glyphs), headGlyphs)
	for whole := characterEnds(glyphs); n > 1 && !whole[n]; {
		n--
	}
	return glyphsOf(guardFileNames([]span{{text: string([]rune(line)[:n]) + " …\n\n"}}))
}

// skip passes over all but the end of text.
func (p *preview) skip(text string) {
	if p.skipped > len(text) || len(text) <= previewBytes || !strings.HasSuffix(text[:p.skipped], p.anchor) {
		*p = preview{} // it is another text
	}
	for len(text)-p.skipped > previewBytes {
		line := text[p.skipped : p.skipped+longLine]
		if end := strings.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
		}
		if !p.midLine {
			p.readFence(line)
		}
		p.midLine = !strings.HasSuffix(line, "\n")
		p.skipped += len(line)
		for range utf8.UTFMax - 1 {
			if !utf8.RuneStart(text[p.skipped]) {
				p.skipped++
			}
		}
	}
	p.anchor = strings.Clone(text[max(0, p.skipped-longLine):p.skipped])
}

// readFence follows line into or out of a code block.
func (p *preview) readFence(line string) {
	line = strings.TrimSpace(line)
	marks := fenceMarks(line)
	info := line[len(marks):]
	switch {
	case marks == "":
	case p.fence == "" && (marks[0] == '~' || !strings.Contains(info, "`")):
		p.fence = line + "\n"
	case p.fence != "" && info == "" && strings.HasPrefix(marks, fenceMarks(p.fence)):
		p.fence = ""
	}
}

// fenceMarks returns the three or more backticks or tildes that begin line.
func fenceMarks(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	return line[:runLength(line)]
}
