package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wordText returns a word as the program would get it, with unknown for each expansion.
func wordText(word *syntax.Word) string {
	if copied := *word; syntax.SplitBraces(&copied) {
		word = &copied
	}
	var b strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(unquotedText(part.Value))
		case *syntax.SglQuoted:
			if part.Dollar && strings.Contains(part.Value, `\`) {
				b.WriteString(Unknown)
			} else {
				b.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			b.WriteString(quotedText(part.Parts, "$`\"\\"))
		default:
			b.WriteString(Unknown)
		}
	}
	return b.String()
}

// unquotedText removes backslashes, and takes a glob for unknown.
func unquotedText(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			b.WriteByte(text[i])
		case c == '*' || c == '?' || c == '[' && strings.Contains(text[i:], "]"):
			b.WriteString(Unknown)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// quotedText joins parts in which a backslash escapes only the bytes of special.
func quotedText(parts []syntax.WordPart, special string) string {
	var b strings.Builder
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			b.WriteString(Unknown)
			continue
		}
		for i, text := 0, lit.Value; i < len(text); i++ {
			if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
				i++
			}
			b.WriteByte(text[i])
		}
	}
	return b.String()
}

// stdinText returns what a statement reads: a here-document or here-string,
// nothing for a file (which is beyond us), and otherwise unknown.
func stdinText(stmt *syntax.Stmt) string {
	for _, r := range slices.Backward(stmt.Redirs) {
		switch {
		case r.N != nil && r.N.Value != "0":
		case r.Op == syntax.WordHdoc:
			return wordText(r.Word)
		case r.Hdoc != nil && (r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`)): // <<'EOF'
			return quotedText(r.Hdoc.Parts, "")
		case r.Hdoc != nil:
			return quotedText(r.Hdoc.Parts, "$`\\")
		case r.Op == syntax.RdrIn && wordText(r.Word) != Unknown:
			return ""
		}
	}
	return Unknown
}
