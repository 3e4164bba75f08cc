package bridge

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestTheDeskChecksAnAnswerAndTellsAChatThatCannotEdit(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Channel = struct{ hermit.Channel }{r.ch}
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "Which?", Options: []hermit.Option{{Label: "red"}, {Label: "blue"}}})
			r.is.Equal(choice.Options, []int{1})
			return hermit.Result{Text: "done"}, err
		}
		r.start()
		id := r.send("go")
		pass(time.Second)
		q, open := r.Desk().Question()
		r.is.True(open)
		for _, wrong := range []hermit.Choice{{}, {Text: " "}, {Options: []int{2}}, {Options: []int{-1}}, {Options: []int{0, 1}}, {Options: []int{0}, Text: "and"}} {
			err := r.Desk().Answer(q.ID, wrong)
			r.is.True(err != nil && !errors.Is(err, ErrSettled))
		}
		r.is.Equal(r.Desk().Answer("another", hermit.Choice{Options: []int{0}}), ErrSettled)
		r.is.NoErr(r.Desk().Answer(q.ID, hermit.Choice{Options: []int{1}}))
		r.is.Equal(r.Desk().Answer(q.ID, hermit.Choice{Options: []int{0}}), ErrSettled)
		r.is.Equal(r.answer(id).Text, "done")
		r.is.Equal(len(r.saying("settled elsewhere. Answered: blue")), 1)
	})
}

func TestAPauseAtTheDeskOutlastsARestart(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.is.NoErr(r.Desk().Pause())
		id := r.send("later")
		pass(time.Minute)
		r.restart()
		pass(time.Minute)
		r.is.Equal(len(r.host.Calls()), 0)
		r.is.Equal(r.Desk().Waiting()[0].Text, "later")
		r.is.Equal(r.talk("/resume").Text, "Work goes on.")
		r.is.Equal(r.answer(id).Text, "echo: later")
		r.restart()
		r.is.Equal(r.talk("now").Text, "echo: now")
	})
}

func TestAMessageThatWasSetAsideRunsAgainOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		var mended atomic.Bool
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			if mended.Load() {
				return c.Play(ctx)
			}
			<-ctx.Done()
			return hermit.Result{}, ctx.Err()
		}
		r.start()
		id := r.send("deploy")
		for range 2 {
			pass(time.Second)
			r.crash()
		}
		pass(time.Second)
		aside, err := r.Desk().SetAside()
		r.is.NoErr(err)
		r.is.Equal(aside[0].Messages[0].Text, "deploy")
		for _, wrong := range []string{"", ".", "..", "../queue"} {
			r.is.Equal(r.Desk().Drop(wrong), ErrSettled)
		}

		mended.Store(true)
		r.is.NoErr(r.Desk().Redo(aside[0].ID))
		r.is.Equal(r.Desk().Redo(aside[0].ID), ErrSettled)
		pass(time.Second)
		answers := r.saying("echo: ")
		r.is.Equal(len(answers), 1)
		r.is.Equal(answers[0].To, id)
		r.has(answers[0].Text, interruptedNote, "deploy")
	})
}

func TestAReplyThatWasSetAsideIsSentAgainWithItsFile(t *testing.T) {
	bubble(t, func(r *rig) {
		var mended atomic.Bool
		r.ch.OnSend = func(_ context.Context, reply hermit.Reply) error {
			if len(reply.Files) > 0 && !mended.Load() {
				return hermit.ErrUndeliverable
			}
			return nil
		}
		r.start()
		path := filepath.Join(r.Agent.Dir(), "report.txt")
		r.is.NoErr(os.WriteFile(path, []byte("figures"), 0o600))
		r.is.NoErr(r.Post(hermit.Reply{Text: "here", Files: []string{path}}))
		pass(time.Second)
		aside, _ := r.Desk().SetAside()
		mended.Store(true)
		r.is.NoErr(r.Desk().Redo(aside[0].ID))
		pass(time.Second)
		all := r.ch.Deliveries()
		last := all[len(all)-1]
		r.is.Equal(filepath.Base(last.Files[0]), "report.txt")
		r.is.Equal(string(last.Contents[0]), "figures")
		_, left, _ := r.backlog()
		r.is.Equal(left, 0)
	})
}

func TestThePageSteersAnotherChatsTurnAndGoesWithItThroughACrash(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Steer = true
		var crashed atomic.Bool
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			for !crashed.Load() && ctx.Err() == nil {
				c.TakeSteers()
				time.Sleep(time.Second)
			}
			return hermit.Result{Text: "done"}, ctx.Err()
		}
		r.start()
		r.send("paint it")
		pass(time.Second)
		r.is.NoErr(r.Store(hermit.Message{ID: "1", Chat: hermit.Chat{Channel: webChannel, ID: "asst"}, From: hermit.Sender{ID: "web:owner"}, Text: "in blue"}))
		pass(3 * time.Second)
		r.is.Equal(r.host.Calls()[0].Steers()[0].Text, "in blue")

		files := readTree(string(r.Agent.Root))
		r.stop()
		writeTree(t, string(r.Agent.Root), files)
		crashed.Store(true)
		r.ch = new(hermittest.Channel)
		r.Channel = r.ch
		r.restart()
		pass(time.Minute)
		r.is.Equal(len(r.prompts()), 2)
		r.has(r.prompts()[1], "paint it", "in blue")
	})
}
