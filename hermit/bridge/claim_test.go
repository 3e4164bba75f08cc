package bridge

import (
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestOnlyAPersonsTextReplyIsClaimed(t *testing.T) {
	claim := func(quoted string) string { return map[string]string{"notice": "7"}[quoted] }
	c := commands{b: &Bridge{Commands: []Command{{Name: "task", Claim: claim}}}}
	for name, tc := range map[string]struct {
		m    hermit.Message
		want string
	}{
		"a reply":          {hermit.Message{Text: "yes", Quote: "notice"}, "task"},
		"to a part":        {hermit.Message{Text: "yes", Quote: "not", QuoteOf: "notice"}, "task"},
		"a command":        {hermit.Message{Text: "/stop", Quote: "notice"}, "stop"},
		"to another text":  {hermit.Message{Text: "yes", Quote: "hello"}, ""},
		"to someone's own": {hermit.Message{Text: "yes", Quote: "notice", QuotedFrom: "Eve"}, ""},
		"a forward":        {hermit.Message{Text: "yes", Quote: "notice", ForwardedFrom: "Eve"}, ""},
		"an agent":         {hermit.Message{Text: "yes", Quote: "notice", From: hermit.Sender{Agent: "ada"}}, ""},
	} {
		t.Run(name, func(t *testing.T) { is.New(t).Equal(c.nameIn(tc.m), tc.want) })
	}
}
