package bridge

import (
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestWaitingMessagesAreListedAndWithdrawn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.has(r.talk("/queue").Text, "Nothing of yours")
		r.begin(hang)
		first := r.send("/queue a *starred* one")
		r.send("second")
		r.send("third")
		r.send("fourth")
		script := r.deliver(hermit.Message{Chat: hermit.Chat{ID: "script"}, Unattended: true, Text: "from a script"})
		theirs := r.ch.Say("8", "private")

		list := r.talk("/queue")
		r.has(list.Text, `1. a \*starred\* one`, "5. from a script", "From other chats: 1 message")
		r.is.True(!strings.Contains(list.Text, "private"))
		inGroup := r.answer(r.deliver(hermit.Message{Chat: hermit.Chat{ID: "-1"}, Group: true, Addressed: true, Text: "/withdraw all"}))
		r.has(inGroup.Text, "Nothing of yours")

		r.has(r.talk("/withdraw").Text, "from a script")
		r.is.Equal(r.answer(script).Kind, hermit.Failure)
		r.has(r.tap(list, 0).Text, "starred")
		r.answer(first)
		r.has(r.tap(list, 0).Text, "no longer waiting")
		r.has(r.talk("/withdraw 9").Text, "from 1 to 3")
		r.has(r.talk("/withdraw 2").Text, "third")

		r.talk("/stop")
		r.answer(theirs)
		r.restart()
		r.talk("last")
		r.is.Equal(r.prompts(), []string{hang, "second", "fourth", "private", "last"})
	})
}

func TestAMessageIsListedAndWithdrawnWhole(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk("/pause")
		for range 3 {
			r.deliver(hermit.Message{Album: "a", Files: r.file(hermit.Document, "a.txt", nil)})
		}
		r.deliver(hermit.Message{Text: "translate", Continued: true})
		r.deliver(hermit.Message{Text: "this", ForwardedFrom: "Ines"})
		r.deliver(hermit.Message{Text: "a long text", Partial: true})
		r.deliver(hermit.Message{Text: "and its end", Partial: true})
		pass(3 * time.Second)
		r.has(r.talk("/withdraw 3").Text, "a long text")
		r.has(r.talk("/queue").Text, "1. a file\n2. translate\n\n")
		r.has(r.talk("/withdraw all").Text, "2 messages")

		r.deliver(hermit.Message{Text: "its forward never came", Continued: true})
		r.talk("/resume")
		pass(time.Minute)
		r.is.Equal(r.prompts(), []string{"its forward never came"})
	})
}
