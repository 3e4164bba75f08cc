package bridge

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// join makes paragraphs of the texts that are not empty.
func join(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return s == "" }), "\n\n")
}

// sentences makes one paragraph of the texts that are not empty.
func sentences(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return s == "" }), " ")
}

// counted writes "1 timer" or "2 timers".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// sentence gives an error a capital and a full stop.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	if strings.HasPrefix(text, "the ") || strings.HasPrefix(text, "usage ") || strings.HasPrefix(text, "stopped ") {
		text = strings.ToUpper(text[:1]) + text[1:] // any other word may be a name
	}
	if last, _ := utf8.DecodeLastRuneInString(text); !strings.ContainsRune(".!?", last) {
		text += "."
	}
	return text
}

// code makes one line of text a Markdown code span, in which nothing is markup.
func code(text string) string {
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	return fence(text) + " " + text + " " + fence(text)
}

// block is code for several lines.
func block(syntax, text string) string {
	marks := fence(text)
	return marks + syntax + "\n" + text + "\n" + marks
}

// plain escapes a line, so that nothing in it is markup.
func plain(line string) string {
	var out strings.Builder
	for _, c := range line {
		if strings.ContainsRune("\\`*_[]<>~|&#", c) {
			out.WriteByte('\\')
		}
		out.WriteRune(c)
	}
	return out.String()
}

func fence(text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", longest+1)
}

// prefix returns at most n bytes of text, ending with a whole character.
func prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return prefix(text, n) + "…"
}

// span writes a duration as people do: 30m, not 30m0s.
func span(d time.Duration) string {
	if d >= time.Second {
		d = d.Round(time.Second)
	} else {
		d = d.Round(time.Millisecond)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
