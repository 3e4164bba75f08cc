package coord

import (
	"regexp"
	"strings"
)

// redact takes out of text the values of env's secret variables, and whatever
// has a well-known shape of secret.
func redact(text string, env []string) string {
	const (
		gone = "[redacted]"
		name = `(?i:secret|token|passw(?:or)?d|credentials?|(?:api|access|private)[_-]?key|_key\b)`
	)
	named := regexp.MustCompile(name)
	for _, pair := range env {
		if key, value, _ := strings.Cut(pair, "="); len(value) >= 8 && named.MatchString(key) {
			text = strings.ReplaceAll(text, value, gone)
		}
	}
	for _, shape := range []string{
		`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)`,
		`()\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza)[\w-]{16,}`,
		`()\d{5,}:[\w-]{30,}`,
		`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+`,
		`(://[^\s/:@]+:)[^\s/@]+(@)`,
		`((?i:bearer) )[\w.~+/=-]{16,}`,
		`(` + name + `\w*\\?["']?\s*(?::=|[:=])\s*\\?["'])[^"'\n]{6,}`,
		// Unquoted, only to the end of a line: in the middle it is more likely code.
		`(?m)(` + name + `\w*(?:=|: +))[\w./+=@!#%-]{8,}(\r?)$`,
	} {
		text = regexp.MustCompile(shape).ReplaceAllString(text, "${1}"+gone+"${2}")
	}
	return text
}
