package bridge

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestTextIsTextAndAnsweredInOrder(t *testing.T) {
	bubble(t, func(r *rig) {
		texts := []string{"- item", "--version", "review", "$(touch x)", "/etc/hosts is wrong", "/tmp is full", "/", " padded\n", "/日本語"}
		for _, text := range texts {
			r.send(text)
		}
		r.start()
		pass(time.Minute)
		r.is.Equal(r.prompts(), texts)
		r.is.Equal(len(r.ch.Deliveries()), len(texts))
		for i, d := range r.ch.Deliveries() {
			r.is.Equal(d.Text, "echo: "+texts[i])
		}
	})
}

func TestOnlyAllowedSendersAreHeard(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Allow = append(r.Allow, "", "-100")
		r.start()
		group := hermit.Chat{ID: "-100"}
		r.ch.Say("9", "stranger")
		r.ch.Say("9", "/status")
		r.ch.Deliver(hermit.Message{Chat: group, Group: true, Addressed: true, Text: "anonymous"})
		r.ch.Deliver(hermit.Message{Chat: group, Group: true, Addressed: true, From: hermit.Sender{ID: "9"}, Text: "member"})
		r.deliver(hermit.Message{Chat: group, Group: true, Text: "not for us"})
		r.answer(r.deliver(hermit.Message{Chat: group, Group: true, Addressed: true, Text: "for us"}))
		r.is.Equal(r.prompts(), []string{"for us"})
		r.is.Equal(len(r.ch.Deliveries()), 1)

		r.Allow = nil
		r.restart()
		r.send("no list")
		pass(time.Minute)
		r.is.Equal(len(r.ch.Deliveries()), 1)
	})
}

func TestSecondBridgeIsRefused(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk("one")
		second := &Bridge{Agent: r.Agent, Host: r.host, Channel: r.ch}
		r.is.True(errors.Is(second.Run(context.Background()), hermit.ErrLocked))
		r.is.Equal(r.state().Phase, hermit.Alive)
		r.stop()
		r.is.Equal(r.state().Phase, hermit.Down)
		r.is.Equal(r.host.Opened(), 0)
	})
}

func TestStatusFollowsTheTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		id := r.send(hang)
		pass(time.Second)
		s := r.state()
		r.is.Equal(s.Session, r.host.Calls()[0].Session) // known before the first turn ends
		r.is.Equal(s.Status.Activity, hermit.Running)
		r.is.True(s.Status.LastPrompt > 0 && s.Status.LastTool > 0 && s.Status.LastStop == 0)
		r.is.True(r.ch.IsTyping(hermit.Chat{ID: owner}))

		pass(30 * time.Minute)
		r.has(r.answer(id).Text, "timed out after 30m", "conversation is kept", "another message")
		r.is.True(!r.ch.IsTyping(hermit.Chat{ID: owner}))
		s = r.state()
		r.is.True(s.Status.Activity == hermit.Idle && s.Status.LastStop > 0 && s.Status.LastError != "")

		r.restart()
		r.talk("go on")
		r.is.Equal(r.host.Calls()[1].Spec.Resume, s.Session)
		r.is.Equal(r.state().Status.LastError, "")
	})
}

func TestStartingLeavesASleeperAsleep(t *testing.T) {
	bubble(t, func(r *rig) {
		r.is.NoErr(r.Agent.SetPaused(&hermit.Paused{Session: "scripted-1"}))
		r.is.NoErr(r.Agent.UpdateStatus(func(s *hermit.Status) { s.Activity = hermit.Asleep }))
		r.is.NoErr(r.Agent.WriteFile(firstRunFile, []byte("Say hello.")))
		r.host.OnOpen = func(hermit.Spec) error { return &hermit.HoldError{Reason: "No slot."} }
		r.start()
		pass(time.Minute)
		r.is.Equal(len(r.ch.Deliveries()), 0)
		r.send("wake up")
		pass(time.Minute)
		r.is.Equal(r.state().Status, hermit.Status{Session: "scripted-1", Activity: hermit.Asleep})
	})
}

func TestFailuresAreSentences(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk("first")
		session := r.state().Session
		for status, want := range map[int]string{500: "failed", 413: "/reset"} {
			d := r.talk(hermittest.Script(step{Status: status, Text: "the cause"}))
			r.is.Equal(d.Kind, hermit.Failure)
			r.has(d.Text, "the cause", want)
		}
		r.is.Equal(r.state().Session, session)
		r.has(r.talk(hermittest.Script(step{})).Text, "without an answer")
		r.has(r.talk("").Text, "nothing that the agent can read")
	})
}

func TestLostSessionGivesOneFreshStart(t *testing.T) {
	bubble(t, func(r *rig) {
		var always atomic.Bool
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			if always.Load() {
				return hermit.Result{}, hermit.ErrSessionLost
			}
			return c.Play(ctx)
		}
		r.start()
		r.talk("one")
		old := r.state().Session
		r.host.Lose(old)
		r.is.Equal(r.talk("two").Text, "echo: two")
		r.is.Equal(len(r.saying("no longer exists")), 1)
		r.is.True(r.state().Session != old)

		always.Store(true)
		r.is.Equal(r.talk("three").Kind, hermit.Failure)
		r.is.Equal(r.prompts(), []string{"one", "two", "three", "three"})
	})
}

func TestReviewerNeverResumes(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Role = hermit.Reviewer
		r.start()
		r.talk("one")
		r.is.Equal(r.talk("two").Text, "echo: two")
		r.is.True(r.host.Calls()[0].Session != r.host.Calls()[1].Session)
	})
}

func TestAllThatATurnSaysArrivesInOrder(t *testing.T) {
	bubble(t, func(r *rig) {
		picture := filepath.Join(r.t.TempDir(), "a.png")
		r.is.NoErr(os.WriteFile(picture, []byte("pixels"), 0o600))
		r.host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
			c.Emit(hermit.Event{Kind: hermit.EventMessage, Text: "meanwhile"})
			return hermit.Result{Text: "done", Images: []string{picture}, Warnings: []string{"A line was skipped."}}, nil
		}
		r.start()
		r.talk("draw")
		c := r.host.Calls()[0]
		c.Emit(hermit.Event{Kind: hermit.EventTasks, Tasks: 2})
		c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		r.is.Equal(r.state().Status.Activity, hermit.Running)
		c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true, Result: hermit.Result{Text: "build ended", Usage: hermit.Usage{Output: 5}}})
		pass(time.Second)

		var got []string
		for _, d := range r.ch.Deliveries() {
			got = append(got, string(d.Kind)+" "+d.To+" "+d.Text)
		}
		r.is.Equal(got, []string{"notice 1 meanwhile", "notice 1 A line was skipped.", "answer 1 done", "answer  build ended"})
		r.is.Equal(r.saying("done")[0].Contents, [][]byte{[]byte("pixels")})
		r.is.True(r.state().Status.Activity == hermit.Idle && r.state().Status.Tasks == 2)
		r.has(r.talk("/usage").Text, "5 out")
		r.talk("/stop")
		r.is.Equal(r.state().Status.Tasks, 0)
	})
}

func TestProgressAndQueuedNotice(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.deliver(hermit.Message{Chat: hermit.Chat{ID: "-1"}, Group: true, Addressed: true, Text: hang})
		r.send("second")
		third := r.send("third")
		pass(time.Minute)
		progress := r.saying("⏳")
		r.is.Equal(len(progress), 1)
		r.has(progress[0].Edits[0].Text, "18s", "Read")
		r.is.True(1+len(progress[0].Edits) <= 5) // a quarter of a group's minute
		r.is.Equal(len(r.saying("Queued")), 1)
		r.send("/stop")
		r.answer(third)
		pass(time.Second)
		r.is.True(r.saying("⏳")[0].Deleted)
	})
}

func TestContextNotices(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, size := range []int64{50e3, 120e3, 150e3, 450e3, 30e3, 101e3, 960e3} {
			r.talk(hermittest.Script(step{Text: "x", Usage: hermit.Usage{Input: size}}))
		}
		var marks []string
		for _, d := range r.saying("context has passed") {
			marks = append(marks, strings.Fields(d.Text)[4])
		}
		r.is.Equal(marks, []string{"100k", "400k", "100k", "950k"})
	})
}

func TestCompactIsAdvisedOnlyWhereItWorks(t *testing.T) {
	bubble(t, func(r *rig) {
		r.host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
			return hermit.Result{Context: int64(len(r.host.Calls())) * 150e3, NoCompact: c.Prompt.Text == "cannot"}, hermit.ErrContextFull
		}
		r.start()
		r.talk("cannot")
		r.is.Equal(len(r.saying("/reset")), 2) // the notice and the failure
		r.is.Equal(len(r.saying("/compact")), 0)
		r.talk("can")
		r.is.Equal(len(r.saying("/compact")), 2)
	})
}

func TestAHostThatFindsNoRoomKeepsTheMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		mended := time.Now().Add(time.Minute)
		r.host.OnTurn = func(context.Context, call) (hermit.Result, error) {
			if time.Now().Before(mended) {
				return hermit.Result{}, &os.PathError{Op: "write", Path: "ledger", Err: syscall.ENOSPC}
			}
			return hermit.Result{Text: "done"}, nil
		}
		r.start()
		r.is.Equal(r.talk("x").Text, "done")
		r.is.Equal(len(r.saying("disk cannot be written")), 1)
	})
}

func TestTasks(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk("hello")
		before := r.state()
		pass(time.Hour)
		task := func(name, text string, aside bool) string {
			return r.deliver(hermit.Message{Text: text, Task: &hermit.Task{Name: name, Aside: aside, Timeout: time.Minute}})
		}
		first := task("news", hang, true)
		r.has(r.answer(task("news", "again", true)).Text, "Skipped")
		pass(30 * time.Second)
		r.is.True(!r.ch.IsTyping(hermit.Chat{ID: owner}))
		r.has(r.answer(first).Text, "timed out after 1m")
		r.is.Equal(r.answer(task("news", "/reset", true)).Text, "echo: /reset")
		r.is.Equal(r.answer(task("quiet", hermittest.Script(step{}), true)).Text, "")
		r.is.Equal(r.state(), before)
		r.is.Equal(r.host.Opened(), 1)
		r.is.Equal(len(r.saying("⏳")), 0)
		for _, c := range r.host.Calls()[1:] {
			r.is.True(c.Spec.Aside && c.Spec.Resume == "" && c.Spec.Ask == nil && c.Prompt.Scheduled)
		}
		r.answer(task("main", "in the conversation", false))
		c := r.host.Calls()[4]
		r.is.True(c.Session == before.Session && c.Prompt.Scheduled)
	})
}

func TestWelcome(t *testing.T) {
	bubble(t, func(r *rig) {
		var known atomic.Bool
		r.Home = func() (hermit.Chat, bool) { return hermit.Chat{ID: "home"}, known.Load() }
		r.is.NoErr(r.Agent.WriteFile(firstRunFile, []byte("\ufeffSay hello.\r\n")))
		r.start()
		pass(time.Hour)
		r.is.Equal(len(r.prompts()), 0) // no chat yet

		known.Store(true)
		r.RetrySends()
		r.is.NoErr(r.Agent.SetPaused(&hermit.Paused{}))
		pass(time.Hour)
		r.is.Equal(len(r.prompts()), 0) // it fell asleep just before
		r.is.NoErr(r.Agent.SetPaused(nil))

		r.Hold("test", "")
		r.RetrySends()
		pass(time.Minute)
		r.send("me first")
		pass(0)
		r.Release("test")
		pass(time.Minute)
		r.is.Equal(r.prompts()[0], "me first")
		r.is.True(strings.HasSuffix(r.prompts()[1], "\nSay hello."))
		d := r.saying("Say hello.")[0]
		r.is.True(d.Chat.ID == "home" && d.To == "")

		r.is.NoErr(r.Agent.WriteFile(firstRunFile, []byte("Again.")))
		r.restart()
		pass(time.Hour)
		r.is.Equal(len(r.prompts()), 2)
	})
}

func TestDailyLog(t *testing.T) {
	bubble(t, func(r *rig) {
		day := "memory/" + time.Now().Format(time.DateOnly)
		parent := r.Agent
		r.is.NoErr(parent.WriteFile(day+".md", []byte("the parent's")))
		r.Agent.Name, r.Agent.Parent = "asst-doppel-2", "asst"
		r.is.NoErr(os.Mkdir(r.Agent.Dir(), 0o755))
		r.is.NoErr(os.Symlink("../asst/memory", filepath.Join(r.Agent.Dir(), "memory")))
		r.start()
		r.talk("two\nlines")
		r.talk(strings.Repeat("長", 5000))
		log, err := parent.ReadFile(day + "-doppel-2.md")
		r.is.NoErr(err)
		r.has(string(log), "user: two lines", "→ echo: two lines", "長…")
		r.is.True(len(log) < 1000)
	})
}
