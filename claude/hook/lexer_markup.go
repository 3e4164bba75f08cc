package hook

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// jsxToken reads an element, in whose text // and quotes mean nothing.
func jsxToken(l *lexer) bool {
	if l.peek(0) != '<' || l.operand || l.peek(-1) == '<' || !isLetter(l.peek(1)) && l.peek(1) != '>' {
		return false
	}
	name := l.word(1)
	after := l.rest()[1+len(name):]
	if hasAnyPrefix(after, ",", " extends ", " = ") || strings.HasPrefix(after, ">(") && !strings.Contains(after, "</"+name+">") {
		return false // a type parameter
	}
	for depth := 0; l.more(); {
		switch {
		case l.at("</"):
			l.past(">")
			depth--
		case l.at("<"):
			if jsxTag(l) {
				depth++
			}
		case l.at("{"):
			l.skip(1)
			l.code(true)
		default:
			l.skip(1)
		}
		if depth <= 0 {
			break
		}
	}
	l.operand = true
	return true
}

// jsxTag reads an opening tag, and reports whether children follow.
func jsxTag(l *lexer) bool {
	l.skip(1)
	for generics := 0; l.more(); {
		switch c := l.peek(0); {
		case l.at("/>"):
			l.skip(2)
			return false
		case l.comment():
		case c == '"' || c == '\'':
			l.skip(1)
			l.past(string(c))
		default:
			switch l.skip(1); c {
			case '{':
				l.code(true)
			case '<':
				generics++
			case '>':
				if generics--; generics < 0 {
					return true
				}
			}
		}
	}
	return false
}

// scanMarkup reads HTML and XML, with their scripts and styles.
func scanMarkup(l *lexer) {
	for l.until("<"); l.more(); l.until("<") {
		switch start, name := l.pos, strings.ToLower(l.word(1)); {
		case l.at("<!--"):
			l.blockComment("<!--", "-->")
		case l.at("<![CDATA["):
			l.past("]]>")
		case name == "":
			l.skip(1)
		default:
			end := "</" + l.word(1)
			for l.more() && !l.at(">") {
				c := l.peek(0)
				if l.skip(1); (c == '"' || c == '\'') && l.peek(-2) == '=' {
					l.past(string(c))
				}
			}
			tag := l.src[start:l.pos]
			l.skip(1)
			switch {
			case strings.HasSuffix(tag, "/"):
			case name == "script" && (!strings.Contains(tag, "text/") || strings.Contains(tag, "javascript")):
				l.embedded(grammarOf(".ts"), end)
			case name == "style" && strings.Contains(tag, "lang="):
				l.embedded(grammarOf(".scss"), end)
			case name == "style":
				l.embedded(grammarOf(".css"), end)
			case name == "textarea":
				l.until(end)
			}
		}
	}
}

func scanShell(l *lexer) {
	for _, variant := range []syntax.LangVariant{syntax.LangBash, syntax.LangZsh} {
		file, err := syntax.NewParser(syntax.KeepComments(true), syntax.Variant(variant)).Parse(strings.NewReader(l.src), "")
		if err != nil {
			continue
		}
		var starts []int
		for node := range syntax.Preorder(file) {
			if c, ok := node.(*syntax.Comment); ok {
				starts = append(starts, int(c.Hash.Offset()))
			}
		}
		slices.Sort(starts)
		for _, start := range starts {
			if start >= l.pos && start < len(l.src) && l.src[start] == '#' {
				l.pos = start
				l.lineComment("#")
			}
		}
		return
	}
	scanHashLines(l) // a script in the middle of being edited
}

// scanHashLines finds the lines that start with #.
func scanHashLines(l *lexer) {
	for ; l.more(); l.past("\n") {
		for l.more() && isSpace(l.peek(0)) {
			l.skip(1)
		}
		if l.at("#") {
			l.lineComment("#")
		}
	}
}

// scanYAML knows that a quote opens only a whole scalar, and that a block scalar is text.
func scanYAML(l *lexer) {
	for block := -1; l.more(); l.past("\n") { // block is the indentation of an open block scalar's key
		start := l.pos
		for l.peek(0) == ' ' {
			l.skip(1)
		}
		indent := l.pos - start
		if l.peek(0) == '\n' || block >= 0 && indent > block {
			continue
		}
		block = -1
		for due, key := true, indent; l.peek(0) != '\n'; {
			switch c := l.peek(0); {
			case c == '#' && isSpace(l.peek(-1)):
				l.lineComment("#")
			case due && (c == '"' || c == '\''):
				key = l.pos - start
				l.literal(quote{open: string(c), close: string(c), raw: c == '\'', long: true})
			case due && (c == '|' || c == '>'):
				block = indent
				l.skip(1)
			case isSpace(c):
				l.skip(1)
			default:
				if c == ':' && isSpace(l.peek(1)) {
					indent = key // in "- key: |" the key is further in than the line
				} else if due {
					key = l.pos - start
				}
				due = (c == ':' || c == '-' && due) && isSpace(l.peek(1)) || c == '[' || c == '{' || c == ','
				l.skip(1)
			}
		}
	}
}
