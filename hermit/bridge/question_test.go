package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// asking makes the agent ask a question when the prompt is its kind, and
// answer with what it heard.
func (r *rig) asking() {
	r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
		q := hermit.Question{Text: "Which?", Options: []hermit.Option{{Label: "Red"}, {Label: "Green", Description: "like grass"}, {Label: "Blue"}}}
		q.Multiple, q.Permission = c.Prompt.Text == "many", c.Prompt.Text == "may I"
		if c.Prompt.Text == "no question" {
			return c.Play(ctx)
		}
		choice, err := c.Spec.Ask(ctx, q)
		return hermit.Result{Text: fmt.Sprint(choice.Options, " ", choice.Text, " ", err)}, nil
	}
	r.start()
}

func (r *rig) question() delivery {
	pass(0)
	asked := r.saying("Which?")
	return asked[len(asked)-1]
}

func (r *rig) tap(q delivery, button int) delivery {
	return r.answer(r.deliver(hermit.Message{Chat: q.Chat, Button: q.Buttons[button].Data}))
}

func TestButtons(t *testing.T) {
	bubble(t, func(r *rig) {
		r.asking()
		id := r.send("one")
		old := r.question()
		r.has(old.Text, "2. Green: like grass")
		r.is.Equal(r.state().Status.WaitingFor, "Which?")
		r.tap(old, 1)
		r.is.Equal(r.answer(id).Text, "[1]  <nil>")
		r.is.Equal(r.state().Status.WaitingFor, "")
		edit := r.question().Edits[0]
		r.is.True(edit.Text == "Which?\n\nAnswered: Green" && edit.Buttons == nil)

		id = r.send("many")
		q := r.question()
		r.has(r.tap(q, 3).Text, "at least one")
		for _, button := range []int{2, 1, 0, 1} {
			r.tap(q, button)
		}
		edits := r.question().Edits
		r.is.Equal(edits[len(edits)-1].Buttons[2].Label, "✓ Blue")
		r.tap(q, 3)
		r.is.Equal(r.answer(id).Text, "[0 2]  <nil>")

		id = r.send("one")
		r.question()
		r.send("2")
		r.is.Equal(r.answer(id).Text, "[] 2 <nil>")
	})
}

func TestOnlyAPersonsAnswerToThatQuestionCounts(t *testing.T) {
	bubble(t, func(r *rig) {
		r.asking()
		r.send("may I")
		old := r.question()
		r.talk("/stop")
		id := r.send("may I")
		q := r.question()

		r.has(r.tap(old, 0).Text, "closed")
		grant := q.Buttons[0].Data
		r.ch.Deliver(hermit.Message{Chat: q.Chat, From: hermit.Sender{ID: "stranger"}, Button: grant})
		r.ch.Deliver(hermit.Message{From: hermit.Sender{ID: "8"}, Button: grant}) // in another chat
		r.ch.Deliver(hermit.Message{From: hermit.Sender{ID: owner, Agent: "other"}, Button: grant})
		r.ch.Deliver(hermit.Message{From: hermit.Sender{ID: owner, Agent: "other"}, Text: "1"})
		task := r.deliver(hermit.Message{Text: "1", Task: &hermit.Task{Name: "t"}})
		r.deliver(hermit.Message{Button: grant[:len(grant)-1] + "-1"})
		r.has(r.talk("/status").Text, "waiting for an answer", "Queued: 2")

		pass(10 * time.Minute)
		r.has(r.answer(id).Text, "[] ", "no one answered within 10m")
		r.has(r.tap(q, 0).Text, "closed")
		r.is.Equal(r.question().To, "") // the other agent's turn asks in the home chat
		pass(10 * time.Minute)
		r.has(r.answer(task).Text, "scheduled run")
	})
}

func TestNumbersWhereThereAreNoButtons(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Channel = struct{ hermit.Channel }{r.ch}
		r.asking()
		for _, c := range [][3]string{
			{"one", " 3 ", "[2]  <nil>"}, {"one", "1 2", "[] 1 2 <nil>"}, {"one", "4", "[] 4 <nil>"},
			{"many", "3, 1", "[0 2]  <nil>"}, {"may I", "1", "[0]  <nil>"}, {"may I", "not yet", "[] not yet <nil>"},
		} {
			id := r.send(c[0])
			r.is.Equal(r.question().Buttons, nil)
			r.send(c[1])
			r.is.Equal(r.answer(id).Text, c[2])
		}
	})
}

func TestQuestionOfAClosedTerminalGoesHome(t *testing.T) {
	bubble(t, func(r *rig) {
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			if reply.Chat.Channel == localChannel || reply.Chat.ID == "8" {
				return hermit.ErrUndeliverable
			}
			return nil
		}
		r.asking()
		id := r.deliver(hermit.Message{Chat: hermit.Chat{Channel: localChannel, ID: "asst"}, Text: "one"})
		q := r.question()
		r.is.Equal(q.Chat.ID, owner)
		r.tap(q, 0)
		r.is.Equal(r.answer(id).Text, "[0]  <nil>")

		began := time.Now()
		r.ch.Say("8", "one") // whom the question cannot reach
		r.talk("no question")
		r.is.Equal(time.Since(began), time.Duration(0))
	})
}

// permitting makes the agent ask whether it may run its prompt as a command.
func (r *rig) permitting() {
	r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
		choice, err := c.Spec.Ask(ctx, hermit.Question{
			Text: "Allow mcp__kit__run?\n\n" + c.Prompt.Text, Permission: true, Options: []hermit.Option{{Label: "Allow"}, {Label: "Deny"}},
			Tool: "run", Scope: c.Prompt.Text, Syntax: "sh",
		})
		return hermit.Result{Text: fmt.Sprint(choice.Options, err)}, nil
	}
	r.start()
}

func (r *rig) permission() delivery {
	pass(0)
	asked := slices.DeleteFunc(r.ch.Deliveries(), func(d delivery) bool { return len(d.Buttons) == 0 })
	return asked[len(asked)-1]
}

func TestAGrantLastsUntilReset(t *testing.T) {
	bubble(t, func(r *rig) {
		r.permitting()
		id := r.send("make")
		q := r.permission()
		r.is.Equal(q.Text, "Allow mcp\\_\\_kit\\_\\_run?\n\n```sh\nmake\n```\n\nTap one. Typed words refuse, and are passed on.")
		r.is.Equal([]string{q.Buttons[0].Label, q.Buttons[1].Label, q.Buttons[2].Label}, []string{"Allow", "Deny", "Allow for this conversation"})
		r.tap(q, 2)
		r.is.Equal(r.answer(id).Text, "[0] <nil>")
		r.restart()
		r.is.Equal(r.talk("make").Text, "[0] <nil>")
		for _, text := range []string{"make install", "/reset", "make"} {
			id := r.send(text)
			if text != "/reset" {
				r.tap(r.permission(), 1)
				r.is.Equal(r.answer(id).Text, "[1] <nil>")
			}
		}
	})
}

func TestALongRequestCanBeReadToItsEnd(t *testing.T) {
	bubble(t, func(r *rig) {
		r.permitting()
		long := strings.Repeat("step ```\n", 1000) + "the end"
		id := r.send(long)
		r.tap(r.permission(), 0)
		r.answer(id)
		pass(0)
		r.has(r.kept()[0], "````sh\n"+long)
		r.has(r.kept()[1], "above", "Answered: Allow")

		huge := strings.Repeat(long, 10)
		r.send(huge)
		r.permission()
		r.is.Equal(string(r.saying("The file has all")[0].Contents[0]), huge)
	})
}

func TestAQuestionStopsTheTurnsClock(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Timeout = time.Minute
		r.AskTimeout = time.Hour
		r.permitting()
		id := r.send("make")
		pass(59 * time.Minute)
		r.tap(r.permission(), 0)
		r.is.Equal(r.answer(id).Text, "[0] <nil>")
	})
}

func TestWordsRefuseAPermissionOnlyIfMeantForIt(t *testing.T) {
	bubble(t, func(r *rig) {
		r.asking()
		id := r.send("may I")
		q := r.question()
		theirs := r.ch.Deliver(hermit.Message{Chat: q.Chat, From: hermit.Sender{ID: "8"}, Text: "no question"})
		r.has(r.talk("yes").Text, "as a refusal")
		r.is.Equal(r.answer(id).Text, "[] yes <nil>")
		r.has(r.question().Edits[0].Text, "Refused, with the words: yes")
		r.is.Equal(r.answer(theirs).Text, "echo: no question")
	})
}
