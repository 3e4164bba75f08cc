package hook

import (
	"path"
	"strings"
)

// grammarOf chooses by a file's name. It is nil for a file that is not read,
// such as Markdown or JSON.
func grammarOf(file string) *grammar {
	double, single := quote{open: `"`, close: `"`}, quote{open: "'", close: "'"}
	long := func(mark, hole string, raw bool) quote {
		return quote{open: mark, close: mark, long: true, hole: hole, raw: raw}
	}
	likeC := func(token func(*lexer) bool, quotes ...quote) *grammar {
		return &grammar{
			line: []string{"//"}, block: [2]string{"/*", "*/"}, docs: []string{"///", "//!", "/**", "/*!"},
			token: token, quotes: append(quotes, double, single),
		}
	}
	hashed := func(token func(*lexer) bool, quotes ...quote) *grammar {
		return &grammar{line: []string{"#"}, token: token, quotes: append(quotes, double, single)}
	}

	var g *grammar
	name := strings.ToLower(path.Base(slashed(file)))
	if path.Ext(name) == "" {
		name = "." + name // Makefile
	}
	switch ext := path.Ext(name)[1:]; ext {
	case "go":
		g = likeC(nil, long("`", "", true))
		g.docs, g.documents = nil, documentsGo
	case "js", "jsx", "mjs", "cjs", "tsx", "ts", "mts", "cts":
		g = likeC(jsxToken, long("`", "${", false))
		if g.regexps = true; strings.HasSuffix(ext, "ts") { // there <T>x is a cast
			g.token = nil
		}
	case "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "m", "mm", "cu", "proto":
		g = likeC(cToken)
	case "java":
		g = likeC(nil, long(`"""`, "", false))
	case "cs":
		g = likeC(csharpToken, long(`"""`, "", true))
	case "kt", "kts", "scala":
		g = likeC(nil, long(`"""`, "${", true), quote{open: `"`, close: `"`, hole: "${"})
		g.nested = true
	case "dart":
		g = likeC(nil, long(`"""`, "${", false), long("'''", "${", false), quote{open: "r'", close: "'", raw: true},
			quote{open: `r"`, close: `"`, raw: true}, quote{open: `"`, close: `"`, hole: "${"}, quote{open: "'", close: "'", hole: "${"})
		g.nested = true
	case "swift":
		g = likeC(nil, long(`"""`, "", false), quote{open: `#"`, close: `"#`, raw: true}, quote{open: "#/", close: "/#", raw: true})
		g.nested = true
	case "rs":
		g = likeC(rustToken, long(`"`, "", false))
		g.nested = true
	case "php":
		g = likeC(phpToken, long(`"`, "", false), long("'", "", false))
		g.line = append(g.line, "#")
	case "css":
		g = likeC(cssToken)
		g.line = nil
	case "scss", "less":
		g = likeC(cssToken)
	case "py", "pyi", "bzl":
		g = hashed(nil, long(`"""`, "", false), long("'''", "", false))
	case "rb", "rake", "gemspec", "gemfile", "rakefile":
		g = hashed(rubyToken, long(`"`, "#{", false), long("'", "", false), long("`", "#{", false))
		g.regexps, g.documents = true, documentsRuby
	case "toml":
		g = hashed(nil, long(`"""`, "", false), long("'''", "", true), quote{open: "'", close: "'", raw: true})
	case "tf", "hcl":
		g = likeC(hclToken, quote{open: `"`, close: `"`, hole: "${"})
		g.line, g.docs = append(g.line, "#"), nil
	case "sql":
		g = likeC(nil, long("'", "", true), long("`", "", true))
		g.line, g.docs = []string{"--"}, []string{"/**", "/*!", "/*+"}
	case "lua":
		g = &grammar{line: []string{"--"}, quotes: []quote{double, single}, token: luaToken, docs: []string{"---"}}
	case "sh", "bash", "zsh":
		g = &grammar{scan: scanShell}
	case "yaml", "yml":
		g = &grammar{scan: scanYAML}
	case "dockerfile", "makefile", "mk":
		g = &grammar{scan: scanHashLines}
	case "html", "htm", "xml", "svg", "vue", "svelte":
		g = &grammar{scan: scanMarkup, docs: []string{"///", "/**", "/*!"}}
	}
	return g
}

// cToken reads C++'s R"x(...)x", and a number with separators such as 1'000.
func cToken(l *lexer) bool {
	switch word := l.word(0); {
	case word != "" && isDigit(word[0]):
		for l.skip(len(word)); l.peek(0) == '\'' && l.word(1) != ""; {
			l.skip(1 + len(l.word(1)))
		}
		return true
	case (word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R") && l.peek(len(word)) == '"':
		l.skip(len(word) + 1)
		mark, _, _ := strings.Cut(l.rest(), "(")
		l.past(")" + mark + `"`)
		return true
	}
	return false
}

// csharpToken reads @"...", in which only "" escapes.
func csharpToken(l *lexer) bool {
	if !l.at(`@"`) && !l.at(`@$"`) {
		return false
	}
	for l.until(`"`); l.at(`"`); l.past(`"`) {
		l.skip(1)
	}
	return true
}

// rustToken reads r#"..."#, and tells a lifetime from a character.
func rustToken(l *lexer) bool {
	if l.peek(0) == '\'' {
		name := l.word(1)
		if name == "" || l.peek(1+len(name)) == '\'' {
			return false
		}
		l.skip(1 + len(name))
		return true
	}
	prefix := l.word(0)
	if prefix != "r" && prefix != "br" && prefix != "cr" {
		return false
	}
	n := len(prefix)
	for l.peek(n) == '#' {
		n++
	}
	if l.peek(n) != '"' {
		return false
	}
	end := `"` + l.rest()[len(prefix):n]
	l.skip(n + 1)
	l.past(end)
	return true
}

func phpToken(l *lexer) bool {
	switch {
	case l.at("?>"), l.pos == 0 && strings.Contains(l.src, "<?"):
		l.embedded(grammarOf(".html"), "<?")
		l.skip(2)
	case l.at("#["): // an attribute
		l.skip(2)
	default:
		return l.at("<<<") && l.heredoc(3)
	}
	return true
}

// cssToken reads url(//host/path), which needs no quotes.
func cssToken(l *lexer) bool {
	if !l.at("url(") || l.peek(4) == '"' || l.peek(4) == '\'' {
		return false
	}
	l.past(")")
	return true
}

func hclToken(l *lexer) bool { return l.at("<<-") && l.heredoc(3) || l.at("<<") && l.heredoc(2) }

// luaToken reads [==[...]==], as a string or after -- as a comment.
func luaToken(l *lexer) bool {
	start := 0
	if l.at("--") {
		start = 2
	}
	n := start + 1
	for l.peek(n) == '=' {
		n++
	}
	if l.peek(start) != '[' || l.peek(n) != '[' {
		return false
	}
	if end := "]" + l.rest()[start+1:n] + "]"; start == 0 {
		l.past(end)
	} else {
		l.blockComment(l.rest()[:n+1], end)
	}
	return true
}

func rubyToken(l *lexer) bool {
	c, next := l.peek(0), l.peek(1)
	// After a method's name, a space before and none after make an argument: split /,/
	due := !l.operand || isSpace(l.peek(-1)) && !isSpace(next) && next != '='
	switch {
	case l.peek(-1) == '\n' && l.at("=begin"):
		l.blockComment("=begin", "\n=end")
	case l.peek(-1) == '\n' && l.word(0) == "__END__":
		l.pos = len(l.src)
	case c == '$' && !isWord(next), c == '?' && !l.operand && strings.IndexByte(`#'"/`, next) >= 0: // $' and ?#
		l.skip(2)
		l.operand = true
	case l.at("<<~") || l.at("<<-"):
		return l.heredoc(3)
	case l.at("<<"):
		return due && 'A' <= l.peek(2) && l.peek(2) <= 'Z' && l.heredoc(2)
	case c == '/' && due && l.regexp():
		l.operand = true
	case c == '%' && due:
		return percentLiteral(l)
	default:
		return false
	}
	return true
}

// percentLiteral reads Ruby's %w[...], %r{...} and the like.
func percentLiteral(l *lexer) bool {
	n := 1
	if strings.IndexByte("qQwWiIrsx", l.peek(1)) >= 0 {
		n = 2
	}
	const opens, closes = "([{<|!/", ")]}>|!/"
	kind := strings.IndexByte(opens, l.peek(n))
	if kind < 0 {
		return false
	}
	l.skip(n + 1)
	for depth := 1; depth > 0 && l.more(); l.skip(1) {
		switch l.peek(0) {
		case '\\':
			l.skip(1)
		case closes[kind]:
			depth--
		case opens[kind]:
			depth++
		}
	}
	l.operand = true
	return true
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return true
		}
	}
	return false
}

// documentsGo reports whether the line at offset is a declaration, or a field
// or constant within one at the top level.
func documentsGo(src string, offset int) bool {
	if hasAnyPrefix(src[offset:], "package ", "import ", "func ", "type ", "var ", "const ") {
		return true
	}
	for rest := src[:offset]; rest != ""; {
		i := strings.LastIndexByte(rest, '\n')
		if line := rest[i+1:]; line != "" && !isSpace(line[0]) && line[0] != '/' {
			return hasAnyPrefix(line, "type ", "const (", "var (") && strings.ContainsAny(line[len(line)-1:], "({")
		}
		rest = rest[:max(i, 0)]
	}
	return false
}

func documentsRuby(src string, offset int) bool {
	return hasAnyPrefix(strings.TrimLeft(src[offset:], " \t"), "def ", "class ", "module ")
}
