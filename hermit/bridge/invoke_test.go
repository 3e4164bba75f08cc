package bridge

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func (r *rig) offering() {
	r.host.Commands = []hermit.Command{
		{Name: "code-review", Aliases: []string{"review"}, Builtin: true},
		{Name: "fast", Builtin: true, Refusal: "it changes settings"},
		{Name: "ship", Help: "Ship *it*\nnow"},
		{Name: "ops:Deploy"},
		{Name: "tmp"},
		{Name: "status", Help: "Not ours"},
		{Name: "new", Help: "Not ours"},
	}
	r.start()
}

func (r *rig) lastPrompt() hermit.Prompt {
	calls := r.host.Calls()
	return calls[len(calls)-1].Prompt
}

func TestTheCLIsCommandsRun(t *testing.T) {
	for text, want := range map[string][2]string{
		"/ship now":            {"ship", "now"},
		"/SHIP":                {"ship", ""},
		"/ship now\nand fully": {"ship", "now\nand fully"},
		"/queue /ship later":   {"ship", "later"},
		"/ops_deploy eu":       {"ops:Deploy", "eu"},
		"/ops:deploy eu":       {"ops:Deploy", "eu"},
		"/code_review":         {"code-review", ""},
		"/review 12":           {"code-review", "12"},
		"/tmp is a skill":      {"tmp", "is a skill"},
	} {
		t.Run(text, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.offering()
				for range 2 { // before the commands are known, and after
					r.is.Equal(r.talk(text).Kind, hermit.Answer)
					r.is.Equal(r.lastPrompt().Command, want[0])
					r.is.Equal(r.lastPrompt().Args, want[1])
					r.is.True(!strings.Contains(r.lastPrompt().Text, "/"))
				}
				r.is.Equal(len(r.host.Calls()), 2)
			})
		})
	}
}

func TestOnlyASendersOwnNewWordsRunACommand(t *testing.T) {
	bubble(t, func(r *rig) {
		r.offering()
		first := r.send("/ship")
		r.answer(first)
		isText := func(id string) {
			t.Helper()
			r.answer(id)
			r.is.Equal(r.lastPrompt().Command, "")
			r.has(r.lastPrompt().Text, "/ship now")
		}
		isText(r.deliver(hermit.Message{Text: "/ship now", ForwardedFrom: "Ines"}))
		isText(r.deliver(hermit.Message{Text: "/ship now", Task: &hermit.Task{Name: "daily"}}))
		isText(r.ch.Deliver(hermit.Message{Text: "/ship now", From: hermit.Sender{ID: owner, Agent: "other"}}))
		paste := r.deliver(hermit.Message{Text: "a log", Partial: true})
		r.send("/ship now")
		isText(paste)

		r.has(r.edit(first, "/ship now").Text, "runs no command")
		isText(r.deliver(hermit.Message{Edited: true, EditOf: first, Text: "/ship now\nand more"}))
		r.talk("/pause")
		waiting := r.send("/ship")
		r.has(r.edit(waiting, "/ship now\nand more").Text, "replaced")
		r.talk("/resume")
		isText(waiting)

		r.answer(r.deliver(hermit.Message{Text: "/ship this", Quote: "/review"}))
		r.has(r.lastPrompt().Text, "[In reply to]\n> /review")
		r.is.Equal(r.lastPrompt().Command, "ship")
	})
}

func TestACommandWaitsItsTurnAndOutlastsACrash(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Steer = true
		r.offering()
		r.send(hang)
		pass(time.Second)
		ids := []string{r.send("/ship one")}
		pass(time.Second)
		ids = append(ids, r.send("/ship two"))
		pass(time.Second)
		r.is.Equal(len(r.host.Calls()[0].Steers()), 0)
		r.crash()
		pass(time.Second)
		r.answer(r.deliver(hermit.Message{ID: "stop", Text: "/stop"}))
		r.has(r.answer(ids[0]).Text, "/ship one")
		r.has(r.answer(ids[1]).Text, "/ship two")
		r.is.Equal(r.lastPrompt().Command, "ship")
	})
}

func TestOursWinAndTheSessionStaysOurs(t *testing.T) {
	bubble(t, func(r *rig) {
		r.offering()
		for _, name := range []string{"/clear", "/new"} {
			r.talk("hello")
			r.has(r.talk(name+" plan for the garden").Text, "Nothing was done")
			r.is.True(r.state().Session != "")
			r.has(r.talk(name).Text, "new conversation")
			r.is.Equal(r.state().Session, "")
		}
		r.has(r.talk("/status").Text, "asst is idle")
		r.has(r.talk("/cost").Text, "Today")
		refused := r.talk("/fast on")
		r.is.Equal(refused.Kind, hermit.Failure)
		r.has(refused.Text, "because it changes settings")
		r.is.Equal(len(r.host.Calls()), 2)
	})
}

func TestHelpAndTheMenuFollowTheCLI(t *testing.T) {
	bubble(t, func(r *rig) {
		inMenu := func(name string) bool {
			return slices.ContainsFunc(r.ch.Commands(), func(c hermit.MenuItem) bool { return c.Name == name })
		}
		opened := 0
		var broken error
		r.host.OnOpen = func(hermit.Spec) error {
			opened++
			time.Sleep(5 * time.Second)
			return broken
		}
		r.offering()
		pass(time.Hour)
		r.is.Equal(opened, 0)

		began := time.Now()
		r.is.True(!strings.Contains(r.talk("/help").Text, "/ship"))
		r.is.Equal(time.Since(began), time.Duration(0))
		pass(time.Minute)
		r.is.Equal(len(r.saying("/ship")), 1) // it follows
		r.is.True(inMenu("ops_deploy") && !inMenu("fast") && !inMenu("new"))

		r.restart()
		help := r.talk("/help").Text
		r.has(help, `- /ship: Ship \*it\* now`, "From its CLI: /code_review")
		r.is.True(!strings.Contains(help, "Not ours"))
		pass(time.Minute)
		r.is.Equal(len(r.saying("/ship")), 2)

		r.host.Commands = []hermit.Command{{Name: "later"}}
		r.has(r.talk("/ship").Text, "no command /ship")
		pass(time.Minute)
		r.is.True(inMenu("later") && !inMenu("ship"))

		r.host.Commands = []hermit.Command{{Name: "latest"}}
		pass(2 * time.Hour)
		r.talk("hello")
		pass(0)
		r.is.True(inMenu("latest"))

		r.talk("/stop")
		broken = errors.New("it is not installed")
		r.has(r.talk("/other").Text, "could not be asked", "not installed")
	})
}

func TestEveryCommandHasItsOwnNameThatAMenuTakes(t *testing.T) {
	is, b := is.New(t), newRig(t).Bridge
	b.wire()
	random := rand.New(rand.NewPCG(15, 1))
	pieces := []string{"a", "A", "-", "_", ":", "2", "help", "字", strings.Repeat("long", 9)}
	valid := regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	for range 10 {
		var commands []hermit.Command
		for range 130 {
			var name string
			for range 1 + random.IntN(4) {
				name += pieces[random.IntN(len(pieces))]
			}
			commands = append(commands, hermit.Command{Name: name, Builtin: random.IntN(4) == 0})
		}
		_, err := b.catalog.write(commands)
		is.NoErr(err)
		is.True(len(b.Menu()) <= 100)
		taken := reservedNames(b)
		for _, o := range offers(b) {
			if !valid.MatchString(o.chatName) || taken[o.chatName] {
				t.Fatalf("%q is given the name %q", o.Name, o.chatName)
			}
			taken[o.chatName] = true
		}
		for _, o := range offers(b)[:10] {
			found, _ := findOffer(b, o.chatName)
			is.Equal(found.Name, o.Name)
		}
	}
}

func TestATerminalsOwnCommandsGetAReason(t *testing.T) {
	bubble(t, func(r *rig) {
		r.offering()
		r.has(r.talk("/login").Text, "with the CLI on the machine")
		r.has(r.talk("/logout").Text, "with the CLI on the machine")
		r.has(r.talk("/mcp").Text, "in its settings")
		r.has(r.talk("/resume 1").Text, "/sessions")
		r.is.Equal(len(r.host.Calls()), 0)
	})
}

func TestSessionsShowsASkillWithItsSlash(t *testing.T) {
	bubble(t, func(r *rig) {
		r.host.Commands = []hermit.Command{{Name: "ship"}}
		r.archiving()
		r.talk("$ship now") // as Codex stores it
		r.talk("/ship")
		r.talk("/reset")
		r.talk("$HOME is full")
		r.has(r.talk("/sessions").Text, "/ship now", "$HOME is full")
	})
}
