package telegram

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// domainExtensions are the endings of file names that are also top-level domains.
// Those that far more often end a site's name, such as com, org and ai, are left out.
var domainExtensions = []string{
	"ac", "am", "app", "as", "build", "bz", "cab", "cc", "cf", "cl", "cr", "data", "do", "dot", "download", "fish", "gd", "gs",
	"in", "inc", "java", "la", "map", "md", "mk", "ml", "mm", "mo", "mobi", "mov", "ms", "new", "nu", "pf", "pl", "pm", "pro",
	"prof", "properties", "ps", "pt", "pub", "py", "re", "rs", "run", "save", "sb", "sc", "sh", "so", "st", "sv", "target",
	"tf", "work", "zip",
}

// guardFileNames sets as code the file names that Telegram would take for web
// addresses. It looks for none in code, and no character is added.
func guardFileNames(spans []span) []span {
	guarded := make([]span, 0, len(spans))
	for _, s := range spans {
		for !s.code && !s.pre && s.link == "" {
			start, end := nextFileName(s.text)
			if end == 0 {
				break
			}
			name := span{s.text[start:end], s.style}
			name.code = true
			guarded = append(guarded, span{s.text[:start], s.style}, name)
			s.text = s.text[end:]
		}
		guarded = append(guarded, s)
	}
	return guarded
}

// nextFileName finds the first such name in text, with its folders and line
// number. If there is none, end is 0.
func nextFileName(text string) (start, end int) {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		rest := text[i+size:]
		switch {
		case r == ':' && strings.HasPrefix(rest, "//") && !strings.HasSuffix(text[:i], "file"):
			size += lengthBefore(rest, " \n，。") // an address
			start = i + size
		case r == ':' && (endsInDrive(text[start:i+1]) && oneOf(firstRune(rest), `/\`) || strings.HasPrefix(rest, "//")):
		case r == '.' && i > start:
			if n := extensionLength(rest); n > 0 {
				if name := text[start:i]; !siteOrMailbox(name) {
					return start, i + 1 + n + lineNumberLength(rest[n:])
				}
				start = i + 1 + n
				size += n
			}
		case !letter(r) && !oneOf(r, `._-+~/\@*%$`):
			start = i + size
		case unspaced(r) && alphabetic(firstRune(rest)) && !strings.ContainsAny(text[max(start, i-64):i], `/\`):
			start = i + size // 请看main.py
		}
		i += size
	}
	return 0, 0
}

// extensionLength returns the length of the one of domainExtensions that begins
// s and ends a name, or 0.
func extensionLength(s string) int {
	rest := strings.TrimLeft(s, wordChars)
	extension := s[:len(s)-len(rest)]
	more := alphabetic(firstRune(rest)) || beginsExtension(rest)
	path := strings.HasPrefix(rest, "/") && !isFileName(rest[1:]) // docs.rs/serde, and not a.py/b.py
	if more || path || !slices.Contains(domainExtensions, strings.ToLower(extension)) {
		return 0
	}
	return len(extension)
}

// isFileName reports whether s begins with a bare name that has one of domainExtensions.
func isFileName(s string) bool {
	rest, dot := strings.CutPrefix(strings.TrimLeft(s, wordChars+"-"), ".")
	extension := rest[:len(rest)-len(strings.TrimLeft(rest, wordChars))]
	return dot && slices.Contains(domainExtensions, strings.ToLower(extension))
}

// siteOrMailbox reports whether name, which lacks its last part, is plainly no file's.
func siteOrMailbox(name string) bool {
	host, _, path := strings.Cut(name, "/")
	mailbox := !path && strings.LastIndex(name, "@") > 0
	site := path && !strings.HasPrefix(host, ".") && strings.Contains(host, ".") && unicode.IsLetter(lastRune(host)) // github.com/a/b.md
	return mailbox || site || strings.HasPrefix(name, "www.") || strings.HasSuffix(name, ".")
}

// lineNumberLength returns the length of the ":12" or ":12:5" that begins s.
func lineNumberLength(s string) int {
	rest := s
	for strings.HasPrefix(rest, ":") && oneOf(firstRune(rest[1:]), digits) {
		rest = strings.TrimLeft(rest[1:], digits)
	}
	return len(s) - len(rest)
}
