package telegramtest

import (
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An Entity is a formatted stretch of a message that a bot sent.
type Entity struct {
	// Tag is the HTML tag, such as "b", "a" or "pre".
	Tag  string
	Text string
	// Value is the address of a link, or the language of code.
	Value string
}

// parseText checks a text or caption of at most limit code points, and returns
// it as people see it.
func parseText(raw, mode string, limit int) (string, []Entity, *refusal) {
	if !utf8.ValidString(raw) {
		return "", nil, badRequest("strings must be encoded in UTF-8")
	}
	if len(raw) > 32768 {
		return "", nil, badRequest("text is too long")
	}
	text := raw
	var entities []Entity
	switch strings.ToLower(mode) {
	case "":
	case "html":
		var err error
		if text, entities, err = parseHTML(raw); err != nil {
			return "", nil, badRequest("can't parse entities: %v", err)
		}
	default:
		return "", nil, badRequest("unsupported parse_mode")
	}
	text = strings.TrimSpace(strings.Map(dropControl, text))
	if strings.TrimFunc(text, invisible) == "" {
		return "", nil, nil
	}
	if utf8.RuneCountInString(text) > limit {
		return "", nil, badRequest("message is too long")
	}
	entities = entities[:min(len(entities), 100)] // the rest vanish, with no error
	size := 0
	for _, e := range entities {
		size += len(e.Value)
	}
	if size > 9500 {
		return "", nil, badRequest("ENTITIES_TOO_LONG")
	}
	return text, entities, nil
}

func dropControl(r rune) rune {
	switch {
	case r == '\r', r >= 0x2028 && r <= 0x202e, r == 0x30a, r == 0x333, r == 0x33f:
		return -1
	case r < ' ' && r != '\n':
		return ' '
	}
	return r
}

func invisible(r rune) bool {
	return unicode.IsSpace(r) || r >= 0x200b && r <= 0x200f || r >= 0xe0000 && r <= 0xe007f ||
		r == 0x180e || r == 0x2800 || r == 0xfeff || r == 0xfffc
}

func parseHTML(raw string) (string, []Entity, error) {
	type open struct {
		Entity
		start int
	}
	var (
		text     strings.Builder
		stack    []open
		entities []Entity
	)
	for i := 0; i < len(raw); {
		if raw[i] != '<' {
			s, n := character(raw[i:])
			text.WriteString(s)
			i += n
			continue
		}
		tag, _, closed := strings.Cut(raw[i+1:], ">")
		if !closed {
			return "", nil, fmt.Errorf("unclosed start tag at byte offset %d", i)
		}
		if name, isEnd := strings.CutPrefix(tag, "/"); isEnd {
			if len(stack) == 0 || !strings.EqualFold(stack[len(stack)-1].Tag, strings.TrimSpace(name)) {
				return "", nil, fmt.Errorf("unmatched end tag at byte offset %d", i)
			}
			top := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			top.Text = text.String()[top.start:]
			switch {
			case top.Tag == "code" && len(stack) > 0 && stack[len(stack)-1].Tag == "pre":
				stack[len(stack)-1].Value = top.Value
			case top.Text != "" && (top.Tag != "a" || validLink(top.Value)):
				entities = append(entities, top.Entity)
			}
		} else {
			e, ok := startTag(tag)
			if !ok {
				return "", nil, fmt.Errorf("unsupported start tag %q at byte offset %d", e.Tag, i)
			}
			stack = append(stack, open{e, text.Len()})
		}
		i += len(tag) + 2
	}
	if len(stack) > 0 {
		return "", nil, fmt.Errorf("can't find end tag corresponding to start tag %q", stack[len(stack)-1].Tag)
	}
	return text.String(), entities, nil
}

// character reads one byte, or one of the few references that Telegram knows.
func character(s string) (string, int) {
	if s[0] == '&' {
		name, _, ended := strings.Cut(s[1:min(len(s), 11)], ";")
		digits, numeric := strings.CutPrefix(name, "#")
		if numeric {
			_, err := strconv.ParseUint(strings.TrimPrefix(digits, "x"), 16, 32)
			numeric = err == nil
		}
		if ended && (numeric || slices.Contains([]string{"lt", "gt", "amp", "quot"}, name)) {
			return html.UnescapeString(s[:len(name)+2]), len(name) + 2
		}
	}
	return s[:1], 1
}

func startTag(tag string) (Entity, bool) {
	name, rest, _ := strings.Cut(tag, " ")
	e := Entity{Tag: strings.ToLower(name)}
	attrs := map[string]string{}
	for rest = strings.TrimSpace(rest); rest != ""; rest = strings.TrimSpace(rest) {
		key, value, after, ok := cutAttribute(rest)
		if !ok {
			return e, false
		}
		attrs[key], rest = html.UnescapeString(value), after
	}
	switch e.Tag {
	case "a":
		e.Value = attrs["href"]
	case "code":
		e.Value = strings.TrimPrefix(attrs["class"], "language-")
	case "span":
		return e, attrs["class"] == "tg-spoiler"
	case "b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "pre", "blockquote", "tg-spoiler", "tg-emoji", "tg-time":
	default:
		return e, false
	}
	return e, true
}

// cutAttribute reads a name, with its value if it has one, from the start of s.
func cutAttribute(s string) (name, value, rest string, ok bool) {
	const nameChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"
	rest = strings.TrimLeft(s, nameChars)
	name = s[:len(s)-len(rest)]
	s, hasValue := strings.CutPrefix(rest, "=")
	switch {
	case !hasValue || name == "":
		return name, "", rest, name != ""
	case strings.HasPrefix(s, `"`), strings.HasPrefix(s, "'"):
		value, rest, ok = strings.Cut(s[1:], s[:1])
		return name, value, rest, ok
	}
	rest = strings.TrimLeft(s, nameChars)
	return name, s[:len(s)-len(rest)], rest, true
}

func validLink(href string) bool {
	u, err := url.Parse(href)
	return err == nil && (u.Scheme == "tg" || (u.Scheme == "http" || u.Scheme == "https") && strings.Contains(u.Hostname(), "."))
}
