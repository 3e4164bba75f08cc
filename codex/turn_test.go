package codex_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

var (
	draw  = step{Tool: "image_gen.imagegen", Input: []byte(`{"prompt":"a crab"}`)}
	spawn = step{Tool: "collaboration.spawn_agent", Input: []byte(`{"task_name":"x","message":"help"}`)}
)

// hang starts a turn that never ends by itself, and returns a way to cancel it.
func (r *rig) hang(s hermit.Session, steps ...step) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := s.Turn(ctx, hermit.Prompt{Text: hermittest.Script(append(steps, step{Hang: true})...)})
		ended <- err
	}()
	return func() {
		cancel()
		r.True(errors.Is(<-ended, context.Canceled))
	}
}

func TestAFirstTurnCutAsItsIDAppearsIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancelCause(t.Context())
		s, err := r.host.Open(ctx, hermit.Spec{Agent: &r.agent, OnEvent: func(e hermit.Event) {
			if e.Kind == hermit.EventSession {
				cancel(hermit.ErrTimeout)
			}
		}})
		r.NoErr(err)
		first, err := s.Turn(ctx, hermit.Prompt{Text: "the first words " + hermittest.Script(step{Hang: true})})
		r.True(errors.Is(err, hermit.ErrTimeout))
		r.NoErr(s.Close())
		r.True(strings.Contains(r.play(r.open(hermit.Spec{Resume: first.Session}), step{Recall: true}).Text, "the first words"))
	})
}

func TestTheHostsOwnTimeoutEndsADetachedJob(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		hermittest.Program(t, "setsid")
		r.host.Timeout = time.Second
		s := r.open(hermit.Spec{Role: hermit.FullAccess})
		r.play(s, step{Shell: `setsid sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 & until [ -s pid ]; do sleep 0.05; done`})
		data, err := r.agent.ReadFile("pid")
		r.NoErr(err)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
		job, err := hermit.FindProcess(pid)
		r.NoErr(err)

		_, err = s.Turn(t.Context(), hermit.Prompt{Text: hermittest.Script(step{Hang: true})})
		r.True(errors.Is(err, hermit.ErrTimeout))
		r.True(!job.Alive())
	})
}

func TestAFailedTurnCountsAndSaysWhenTheLimitResets(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		began := time.Now()
		failed, err := r.try(s, step{Shell: "true", Usage: hermit.Usage{Input: 700, Output: 7}}, step{Status: 429})
		var limit *hermit.LimitError
		r.True(errors.As(err, &limit))
		r.True(limit.Reset.After(began.Add(time.Hour-time.Second)) && limit.Reset.Before(time.Now().Add(62*time.Minute)))
		r.Equal(failed.Usage, hermit.Usage{Input: 700, Output: 7})
		r.Equal(r.play(s).Usage, step{}.Tokens())
	})
}

func TestANetworkErrorKeepsTheID(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		id := r.play(s).Session
		r.model.Close()
		failed, err := r.try(s)
		r.True(err != nil && !errors.Is(err, hermit.ErrTimeout) && !errors.Is(err, hermit.ErrSessionLost))
		r.True(errors.Is(err, hermit.ErrUnreachable))
		r.Equal(failed.Session, id)
	})
}

func TestAChangedHomeIsNotALostSession(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		spec := hermit.Spec{Agent: &r.agent, Resume: r.once(hermit.Spec{}).Session}
		moved := &codex.Host{Env: r.host.Env, Home: filepath.Join(r.home, "elsewhere")}
		_, err := moved.Open(t.Context(), spec)
		r.True(err != nil && !errors.Is(err, hermit.ErrSessionLost))
		r.True(strings.Contains(err.Error(), "CODEX_HOME has changed"))

		r.NoErr(os.Rename(filepath.Join(r.home, ".codex"), moved.Home))
		s, err := moved.Open(t.Context(), spec) // the conversation came along
		r.NoErr(err)
		r.NoErr(s.Close())
	})
}

func TestABusyOrArchivedSessionSaysSo(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		id := r.play(s).Session
		stop := r.hang(s)
		r.eventually("the turn hangs", func() bool { return len(r.model.Requests()) == 2 })
		_, err := r.try(r.open(hermit.Spec{Resume: id}))
		var hold *hermit.HoldError
		r.True(errors.As(err, &hold))
		stop()

		archive := exec.Command("codex", "archive", id)
		archive.Env = r.host.Env
		r.NoErr(archive.Run())
		_, err = r.try(s)
		r.True(err != nil && strings.Contains(err.Error(), "codex unarchive "+id))
	})
}

func TestOnlyThisTurnsImagesAreReturned(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		first := r.play(s, draw, draw)
		r.Equal(len(first.Images), 2)
		r.Equal(len(r.play(r.open(hermit.Spec{}), draw).Images), 1) // another thread
		again := r.play(s, draw)
		r.Equal(len(again.Images), 1)
		r.Equal(filepath.Dir(again.Images[0]), filepath.Join(r.home, ".codex", "generated_images", first.Session))
	})
}

func TestAMidTurnMessageArrivesAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		tell := step{Tool: "send_message_to_user_async", Input: []byte(`{"message":"Heads up."}`)}
		stop := r.hang(s, tell)
		r.eventually("the message arrives", func() bool { return len(r.texts(hermit.EventMessage)) == 1 })
		stop()
		r.Equal(r.play(s, tell, step{Text: "Looking.", Shell: "true"}, step{Text: "Done."}).Text, "Done.")
		r.Equal(r.texts(hermit.EventMessage), []string{"Heads up.", "Heads up."})
		r.Equal(r.texts(hermit.EventTool), []string{"true"})
	})
}

func TestPromptImagesAndBadPrompts(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var picture bytes.Buffer
		r.NoErr(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
		plain, comma, junk := filepath.Join(r.home, "a b.png"), filepath.Join(r.home, "a,b.png"), filepath.Join(r.home, "junk.png")
		r.NoErr(errors.Join(hermit.WriteFile(plain, picture.Bytes()), hermit.WriteFile(comma, picture.Bytes()), hermit.WriteFile(junk, []byte("text"))))
		s := r.open(hermit.Spec{Model: "gpt-5.5"})
		for _, text := range []string{"look", ""} {
			_, err := s.Turn(t.Context(), hermit.Prompt{Text: text, Images: []string{plain, comma}})
			r.NoErr(err)
		}
		r.Equal(r.lastRequest().Images, 4)
		r.Equal(r.lastRequest().Model, "gpt-5.5")

		for cause, p := range map[string]hermit.Prompt{
			"is not a picture": {Images: []string{junk}},
			"gone.png":         {Images: []string{"gone.png"}},
			"empty":            {Text: " \n"},
			"put it in a file": {Text: strings.Repeat("é", 1<<20+1)},
		} {
			_, err := s.Turn(t.Context(), p)
			r.True(err != nil && strings.Contains(err.Error(), cause))
		}
		r.Equal(len(r.model.Requests()), 2)
	})
}

func TestTheAgentGetsItsPersonaAndNoBotToken(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.host.Env = append(r.host.Env, "TELEGRAM_BOT_TOKEN=made-up-token")
		r.NoErr(errors.Join(r.agent.WriteFile("AGENTS.md", []byte("@SOUL.md\n")), r.agent.WriteFile("SOUL.md", []byte("You are a crab."))))
		r.play(r.open(hermit.Spec{}), step{Shell: "env"})
		last := r.lastRequest()
		r.True(strings.Contains(last.System, "You are a crab."))
		r.True(strings.Contains(last.ToolResults[0], "PATH=") && !strings.Contains(last.Body, "made-up-token"))
	})
}

func TestAProgramThatFailsGivesItsCause(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.host.Bin = filepath.Join(r.home, "missing")
		_, err := r.host.Open(t.Context(), hermit.Spec{Agent: &r.agent})
		var hold *hermit.HoldError
		r.True(errors.As(err, &hold) && strings.Contains(hold.Reason, "npm install"))

		r.host.Bin = ""
		r.NoErr(hermit.WriteFile(filepath.Join(r.home, ".codex", "config.toml"), []byte("model = [")))
		failed, err := r.try(r.open(hermit.Spec{}))
		r.True(err != nil && strings.Contains(err.Error(), "config.toml"))
		r.Equal(failed.Session, "")
	})
}
