package bridge

import (
	"regexp"
	"strings"
)

// withoutSilence takes out of a task's text the words that mean that there is
// nothing to say. One that a sentence needs is put plainly.
func withoutSilence(text, words string) string {
	for word := range strings.FieldsSeq(words) {
		if !strings.Contains(text, word) {
			continue
		}
		marked := "[*`\"]*" + `\b_*` + regexp.QuoteMeta(word) + `_*\b` + "[*`\"]*"
		text = regexp.MustCompile(`(?m)^[ \t]*`+marked+"(?:[ \t]*[.:,—–-][*` \t]*|[ \t]*$)").ReplaceAllString(text, "")
		text = regexp.MustCompile(`(?m)([.!?。])[ \t]*`+marked+"[.*` \t]*$").ReplaceAllString(text, "$1")
		text = regexp.MustCompile(marked).ReplaceAllString(text, "nothing to say")
		text = strings.TrimSpace(text)
	}
	return text
}
