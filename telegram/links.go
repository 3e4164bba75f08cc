package telegram

import (
	"html"
	"net/url"
	"strings"
	"unicode"
)

const (
	// maxLink bounds an address as HTML has it, so that a few fit in one message.
	maxLink = 2000
	// maxLabel bounds the name of a reference.
	maxLabel = 200
	// maxParentheses is how deep they nest in an address. It also bounds how
	// often a stretch is read in search of an address's end.
	maxParentheses = 8
)

// A target is where a link or an image leads.
type target struct {
	address, title string
	web            bool // Telegram takes it as a link
	repeats        bool // the label says the same
}

// A bracket is a "[" or "![" that may begin a link or an image.
type bracket struct {
	token      int
	start, end int
}

func (b bracket) image() bool { return b.end-b.start == 2 }

func (s *scanner) openBracket() {
	n := 1
	if strings.HasPrefix(s.source[s.at:], "![") {
		n = 2
	} else if s.source[s.at] == '!' {
		s.take(1)
		return
	}
	s.brackets = append(s.brackets, bracket{len(s.tokens), s.at, s.at + n})
	s.take(n)
}

func (s *scanner) closeBracket() {
	if len(s.brackets) == 0 {
		s.take(1)
		return
	}
	b := s.brackets[len(s.brackets)-1]
	s.brackets = s.brackets[:len(s.brackets)-1]
	label, rest := s.source[b.end:s.at], s.source[s.at+1:]
	previous := lastRune(s.source[:b.start])
	index := !b.image() && (alphabetic(previous) || oneOf(previous, ")]")) // handlers[i](x), m[i][1]

	if to, n := readTarget(rest); n > 0 {
		to.repeats = len(label) <= len(to.address)+8 && strings.Trim(label, "`*") == to.address
		if to.web || !index && (to.repeats || isPath(to.address)) {
			s.endLink(b, to, 1+n)
			return
		}
	}
	if name, n := readLabel(rest); n > 0 && !index {
		if name == "" {
			name = label
		}
		if to, ok := s.references.use(name); ok {
			s.endLink(b, to, 1+n)
			return
		}
	}
	s.take(1)
	if b.image() || strings.HasPrefix(rest, ":") {
		return
	}
	if to, ok := s.references.use(label); ok { // "[1]" keeps its brackets
		s.tokens[b.token].role = linkStart
		s.tokens[b.token].to = &to
		s.put(token{role: linkEnd}, 0)
	}
}

// isPath tells the target of a link from the second half of [a-z](x|y).
func isPath(s string) bool {
	return strings.ContainsAny(s, `./\:#`) || len(s) > 2 && strings.Trim(s, wordChars+"-") == ""
}

// endLink makes a link from b to here, where n bytes of markup end it.
func (s *scanner) endLink(b bracket, to target, n int) {
	s.tokens[b.token] = token{role: linkStart, to: &to}
	s.put(token{role: linkEnd}, n)
	s.dropOpenersAfter(b.end)
}

// readLabel reads the "[name]" that begins s. If there is none, n is 0.
func readLabel(s string) (name string, n int) {
	rest, ok := strings.CutPrefix(s, "[")
	if !ok {
		return "", 0
	}
	n = lengthBefore(rest, "[]")
	if !strings.HasPrefix(rest[n:], "]") {
		return "", 0
	}
	return rest[:n], n + 2
}

// readTarget reads the `(address "title")` that begins s. If there is none, n is 0.
func readTarget(s string) (to target, n int) {
	rest, ok := strings.CutPrefix(s, "(")
	if !ok {
		return target{}, 0
	}
	address, rest := cutAddress(strings.TrimLeft(rest, " "))
	title, rest := cutTitle(strings.TrimLeft(rest, " "))
	rest, ok = strings.CutPrefix(strings.TrimLeft(rest, " "), ")")
	if !ok || address == "" {
		return target{}, 0
	}
	to = targetOf(address)
	to.title = title
	return to, len(s) - len(rest)
}

func cutAddress(s string) (address, rest string) {
	if inner, ok := strings.CutPrefix(s, "<"); ok {
		n := lengthBefore(inner, "<>\n")
		if !strings.HasPrefix(inner[n:], ">") {
			return "", s
		}
		return inner[:n], inner[n+1:]
	}
	depth := 0
	for i := 0; i < len(s) && depth <= maxParentheses; i++ {
		switch c := s[i]; {
		case c == '\\' && oneOf(firstRune(s[i+1:]), "()"):
			i++
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')', c <= ' ':
			return s[:i], s[i:]
		}
	}
	if depth > 0 {
		return "", s
	}
	return s, ""
}

func cutTitle(s string) (title, rest string) {
	if !oneOf(firstRune(s), `"'`) {
		return "", s
	}
	title, rest, ok := strings.Cut(s[1:], s[:1])
	if !ok {
		return "", s
	}
	return title, rest
}

// targetOf resolves the escapes in a web address. Any other stays as written.
func targetOf(written string) target {
	if !hasWebScheme(written) {
		return target{address: written}
	}
	var address strings.Builder
	for rest := written; rest != ""; {
		text, n := rest[:1], 1
		if text == "&" {
			text, n = characterReference(rest)
		} else if text == `\` && oneOf(firstRune(rest[1:]), escapable+"()") {
			text, n = rest[1:2], 2
		}
		address.WriteString(text)
		rest = rest[n:]
	}
	if !linkable(address.String()) {
		return target{address: written}
	}
	return target{address: address.String(), web: true}
}

func hasWebScheme(s string) bool {
	scheme, _, ok := strings.Cut(s[:min(len(s), len("https://"))], "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// linkable is false for an address that Telegram would silently drop.
func linkable(address string) bool {
	u, err := url.Parse(address)
	return err == nil && len(html.EscapeString(address)) <= maxLink && !strings.ContainsFunc(address, unicode.IsSpace) &&
		strings.Contains(strings.Trim(u.Hostname(), "."), ".")
}

// autolink takes the brackets off <https://example.com>, which clients link
// themselves. Any other "<" is text.
func (s *scanner) autolink() {
	rest := s.source[s.at+1:]
	n := lengthBefore(rest, "<> \t\n")
	if hasWebScheme(rest) && strings.HasPrefix(rest[n:], ">") {
		s.put(token{text: rest[:n]}, n+2)
	} else {
		s.take(1)
	}
}

// references are the web addresses that lines such as "[1]: https://…" define.
// Those lines stay in the text, so a reference that is not resolved loses nothing.
type references struct {
	byName map[string]target
	// budget is how many more bytes of addresses may be handed out, or a short
	// text could repeat a long address thousands of times.
	budget int
}

func referenceKey(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(name), " "))
}

// define notes the definition that line holds, and reports whether there is one.
func (r *references) define(line string) bool {
	name, n := readLabel(line)
	rest, ok := strings.CutPrefix(line[n:], ":")
	if !ok || len(name) > maxLabel {
		return false
	}
	address, _ := cutAddress(strings.TrimSpace(rest))
	key := referenceKey(name)
	if to := targetOf(address); to.web && key != "" && !r.byName[key].web {
		r.byName[key] = to
	}
	return true
}

func (r *references) use(name string) (target, bool) {
	if len(r.byName) == 0 || len(name) > maxLabel {
		return target{}, false
	}
	to, ok := r.byName[referenceKey(name)]
	if !ok || len(to.address) > r.budget {
		return target{}, false
	}
	r.budget -= len(to.address)
	return to, true
}
