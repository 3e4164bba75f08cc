package bridge

import (
	"slices"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
)

// standing has the warnings about the set-up that have been told and still hold,
// so that each new session does not repeat them. The conversation's session may
// be older than a task's, so each has its own list.
type standing struct{ main, aside []string }

// news returns the warnings of res that are yet to be told.
func (s *standing) news(res hermit.Result) []string {
	told := slices.Concat(s.main, s.aside)
	return slices.DeleteFunc(slices.Clone(res.Warnings), func(warning string) bool {
		return slices.ContainsFunc(told, func(old string) bool { return gist(old) == gist(warning) })
	})
}

func (s *standing) note(res hermit.Result, aside bool) {
	if aside {
		s.aside = res.Standing
	} else {
		s.main = res.Standing
	}
}

// gist drops the digits from a warning's cause, which may quote a time or a pid.
func gist(warning string) string {
	subject, cause, _ := strings.Cut(warning, ": ")
	return subject + strings.Join(strings.FieldsFunc(cause, unicode.IsDigit), "")
}
