package telegram

import (
	"html"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The limits of one message. The last three are approximate, and kept with room
// to spare.
const (
	maxText     = 4096  // Telegram counts code points; UTF-16 units are never fewer
	maxRaw      = 32000 // bytes, with markup
	maxEntities = 90    // past about 100, formatting is silently dropped
	maxTagBytes = 8000  // link addresses count towards about 9.5 kB
)

// A page is the text of one message, in two forms. The HTML may be empty.
type page struct{ html, plain string }

// plainPage is a short text in which nothing is markup.
func plainPage(text string) page {
	spans := guardFileNames([]span{{text: text}})
	if len(spans) == 1 {
		return page{plain: text}
	}
	return compose(glyphsOf(spans))
}

// A tag is an HTML element around some text.
type tag struct{ open, close string }

// A glyph is one character, with the tags around it, outermost first.
type glyph struct {
	r    rune
	look *look
}

func (g glyph) visible() bool { return visible(g.r) }

type look struct {
	style
	tags []tag
}

func (s style) look() *look {
	l := &look{style: s}
	add := func(on bool, open, close string) {
		if on {
			l.tags = append(l.tags, tag{open, close})
		}
	}
	add(s.quote, "<blockquote>", "</blockquote>")
	add(s.link != "", `<a href="`+html.EscapeString(s.link)+`">`, "</a>")
	add(s.bold, "<b>", "</b>")
	add(s.italic, "<i>", "</i>")
	add(s.strike, "<s>", "</s>")
	add(s.code && s.link == "", "<code>", "</code>") // code in a link would cancel the link
	add(s.pre && s.language == "", "<pre>", "</pre>")
	add(s.pre && s.language != "", `<pre><code class="language-`+s.language+`">`, "</code></pre>")
	return l
}

// change returns the tags to close and to open between two characters.
func change(from, to []tag) (closing, opening []tag) {
	n := 0
	for n < len(from) && n < len(to) && from[n] == to[n] {
		n++
	}
	return from[n:], to[n:]
}

func glyphsOf(spans []span) []glyph {
	count := 0
	for _, s := range spans {
		count += utf8.RuneCountInString(s.text)
	}
	glyphs := make([]glyph, 0, count)
	looks := map[style]*look{}
	for _, s := range spans {
		if looks[s.style] == nil {
			looks[s.style] = s.look()
		}
		l := looks[s.style]
		for _, r := range s.text {
			glyphs = append(glyphs, glyph{r, l})
		}
	}
	return glyphs
}

// split cuts styled text into messages, each valid alone. It drops nothing but
// white space at the cuts.
func split(spans []span) []page {
	glyphs := glyphsOf(spans)
	var pages []page
	for len(glyphs) > 0 {
		// Spaces at the start stay: they may be the indentation of code.
		if glyphs[0].r == '\n' {
			glyphs = glyphs[1:]
			continue
		}
		n := cut(glyphs, fit(glyphs))
		if slices.ContainsFunc(glyphs[:n], glyph.visible) {
			pages = append(pages, compose(glyphs[:n]))
		}
		glyphs = glyphs[n:]
	}
	return pages
}

// fit returns how many of the glyphs one message can hold: always at least one.
func fit(glyphs []glyph) int {
	var units, textBytes, entities, tagBytes int
	var open []tag
	for i, g := range glyphs {
		_, opening := change(open, g.look.tags)
		open = g.look.tags
		for _, t := range opening {
			entities++
			tagBytes += len(t.open) + len(t.close)
		}
		units += utf16.RuneLen(g.r)
		textBytes += len(escape(g.r))
		if i > 0 && (units > maxText || textBytes+tagBytes > maxRaw || entities > maxEntities || tagBytes > maxTagBytes) {
			return i
		}
	}
	return len(glyphs)
}

// cut returns the best place to end a message, in the second half of the first
// limit glyphs.
func cut(glyphs []glyph, limit int) int {
	if limit == len(glyphs) {
		return limit
	}
	whole := characterEnds(glyphs[:limit+1])
	best, bestRank := limit, 0
	for i := limit; i > max(limit/2, 1); i-- {
		const zeroWidthSpace = '\u200b' // between words in Thai and Khmer
		before := glyphs[i-1]
		rank := 1
		switch {
		case before.r == '\n' && glyphs[i-2].r == '\n' && !before.look.pre:
			rank = 5 // between blocks
		case before.r == '\n':
			rank = 4
		case !whole[i]:
			rank = 0
		case oneOf(before.r, "。！？") && !unicode.IsPunct(glyphs[i].r):
			rank = 3 // these have no space after them
		case oneOf(before.r, " \u3000，、；"), before.r == zeroWidthSpace:
			rank = 2
		}
		if rank > bestRank {
			best, bestRank = i, rank
		}
	}
	return best
}

func compose(glyphs []glyph) page {
	for unicode.IsSpace(glyphs[len(glyphs)-1].r) {
		glyphs = glyphs[:len(glyphs)-1]
	}
	var markup, plain, linked strings.Builder
	var open []tag
	turn := func(to []tag) {
		closing, opening := change(open, to)
		for _, t := range slices.Backward(closing) {
			markup.WriteString(t.close)
		}
		for _, t := range opening {
			markup.WriteString(t.open)
		}
		open = to
	}
	for i, g := range glyphs {
		turn(g.look.tags)
		markup.WriteString(escape(g.r))
		plain.WriteRune(g.r)
		linked.WriteRune(g.r)
		if link := g.look.link; link != "" && (i == len(glyphs)-1 || glyphs[i+1].look.link != link) {
			linked.WriteString(" (" + link + ")")
		}
	}
	turn(nil)
	// As plain text a link shows its address, if there is room.
	if utf16Len(linked.String()) <= maxText {
		return page{markup.String(), linked.String()}
	}
	return page{markup.String(), plain.String()}
}

func escape(r rune) string {
	switch r {
	case '<':
		return "&lt;"
	case '>':
		return "&gt;"
	case '&':
		return "&amp;"
	}
	return string(r)
}
