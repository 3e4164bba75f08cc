package hermit_test

import (
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAMessageKnowsItsSource(t *testing.T) {
	on := func(channel string) hermit.Message { return hermit.Message{Chat: hermit.Chat{Channel: channel}} }
	fromAgent := on("local")
	fromAgent.From.Agent = "ada"
	for want, m := range map[hermit.Source]hermit.Message{
		hermit.FromChat: on("bot"), hermit.FromTerminal: on("send-detached"), hermit.FromWeb: on("web"), hermit.FromOutside: on("api"),
		hermit.FromAgent: fromAgent, hermit.FromSchedule: {Task: &hermit.Task{Name: "nightly"}},
	} {
		is.New(t).Equal(m.Asker().Source, want)
	}
}
