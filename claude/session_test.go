package claude_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	hermittest.TestHost(t, func(t *testing.T) hermit.Host {
		_, _, env := claudetest.Start(t)
		return &claude.Host{Env: env}
	})
}

func TestTextStaysText(t *testing.T) {
	r := newRig(t)
	r.write("secret.txt", "the file's content")
	s := r.open(r.spec())
	first := r.say(s, "hello")
	for _, text := range []string{"/clear", " /compact", "\u00a0/clear", "see @secret.txt", "--version", "!echo hi", "exit", "$(date)\n\t- 助手 "} {
		r.is.Equal(r.say(s, text).Session, first.Session)
		r.is.Equal(r.last().Prompt, text)
	}
	r.is.True(!strings.Contains(r.last().Body, "the file's content"))
	live, err := r.host.Instances()
	r.is.NoErr(err)
	r.is.Equal(len(live), 1) // one process served them all
	r.is.Equal(len(r.seen(hermit.EventSession)), 1)
}

func TestUsageIsPerTurnAcrossResume(t *testing.T) {
	r := newRig(t)
	steps := []step{{Shell: "true"}, {Text: "done", Usage: hermit.Usage{Input: 5000, Cached: 4000, Output: 20}}}
	s := r.open(r.spec())
	first, second := r.run(s, steps...), r.run(s, steps...)
	r.is.NoErr(s.Close())
	third := r.run(r.open(r.resuming(first.Session)), steps...)

	r.is.True(first.Usage.Cost > 0)
	for _, result := range []hermit.Result{first, second, third} {
		r.is.True(math.Abs(result.Usage.Cost-first.Usage.Cost) < 1e-9)
		result.Usage.Cost = 0
		r.is.Equal(result.Usage, hermit.Usage{Input: 5100, Cached: 4000, Output: 30})
		r.is.Equal(result.Context/100, int64(50))
	}
	ledger, err := r.agent.Ledger()
	r.is.NoErr(err)
	r.is.Equal(len(ledger), 1)
}

func TestUnpromptedTurnIsNoAnswer(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	wait := func(file string) string { return "until [ -e " + file + " ]; do sleep 0.05; done" }
	r.run(s, tool("Bash", `{"command":"`+wait("end-task")+`","run_in_background":true}`), step{Text: "started"})
	r.is.Equal(r.seen(hermit.EventTasks)[0].Tasks, 1)

	r.server.Script(step{Shell: "touch in-turn; " + wait("end-turn")}, step{Text: "the task is done"})
	r.write("end-task", "")
	r.await("the unprompted turn", func() bool { return r.exists("in-turn") })
	time.AfterFunc(time.Second, func() { _ = os.WriteFile(r.path("end-turn"), nil, 0o600) })
	r.is.Equal(r.run(s, step{Text: "the answer"}).Text, "the answer")

	ends := r.seen(hermit.EventTurnEnd)
	r.is.Equal(len(ends), 3)
	r.is.True(ends[1].Unprompted && !ends[2].Unprompted)
	r.is.Equal(ends[1].Result.Text, "the task is done")
	r.is.Equal(r.seen(hermit.EventTasks)[1].Tasks, 0)
}

func TestFailuresNameTheirCause(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	id := r.say(s, "hello").Session
	fail := func(failure step) error {
		result, err := r.try(s, hermit.Prompt{Text: hermittest.Script(failure)})
		r.is.True(err != nil)
		r.is.Equal(result.Text, "")
		r.is.Equal(result.Session, id)
		return err
	}
	r.is.True(errors.Is(fail(step{Status: 401}), hermit.ErrSignedOut))
	r.is.True(errors.Is(fail(step{Status: 529}), hermit.ErrOverloaded))
	r.is.True(strings.Contains(fail(step{Status: 400, Text: "odd request"}).Error(), "odd request"))
	var limit *hermit.LimitError
	r.is.True(errors.As(fail(step{Status: 429}), &limit))
	r.is.True((time.Until(limit.Reset) - time.Hour).Abs() < 5*time.Minute)
	const spent = "You have reached your specified API usage limits. You will regain access on 2031-04-01 at 00:00 UTC."
	r.is.True(errors.As(fail(step{Status: 400, Text: spent}), &limit))
	r.is.True(limit.Reset.Equal(time.Date(2031, 4, 1, 0, 0, 0, 0, time.UTC)))
	r.is.True(errors.Is(fail(step{Status: 413}), hermit.ErrContextFull))

	r.server.Close()
	r.is.True(strings.Contains(strings.ToLower(fail(step{}).Error()), "connect"))
}

func TestRefusedKeyIsNotRetriedForMinutes(t *testing.T) {
	r := newRig(t)
	r.host.Env = append(r.host.Env, "CLAUDE_CODE_MAX_RETRIES=10")
	s := r.open(r.spec())
	_, err := r.try(s, hermit.Prompt{Text: hermittest.Script(step{Status: 401})})
	r.is.True(errors.Is(err, hermit.ErrSignedOut))
	r.is.True(len(r.server.Requests()) < 6)
	r.is.Equal(r.say(s, "again").Text, "ok")
}

func TestNoKey(t *testing.T) {
	r := newRig(t)
	r.host.Env = append(r.host.Env, "ANTHROPIC_API_KEY=")
	_, err := r.try(r.open(r.spec()), hermit.Prompt{Text: "hello"})
	r.is.True(errors.Is(err, hermit.ErrSignedOut))
}

func TestSubscriptionLimitHasItsReset(t *testing.T) {
	r := newRig(t)
	r.host.Env = append(r.host.Env, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=made-up")
	_, err := r.try(r.open(r.spec()), hermit.Prompt{Text: hermittest.Script(step{Status: 429})})
	var limit *hermit.LimitError
	r.is.True(errors.As(err, &limit))
	r.is.True(strings.Contains(limit.Cause, "5-hour limit"))
	r.is.True((time.Until(limit.Reset) - time.Hour).Abs() < 5*time.Minute)
}

func TestDeathBetweenTurnsIsResumed(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	first := r.run(s, tool("Bash", `{"command":"echo $$ >pid; sleep 600","run_in_background":true}`))
	r.await("the task", func() bool { return strings.HasSuffix(r.read("pid"), "\n") })
	pid, _ := strconv.Atoi(strings.TrimSpace(r.read("pid")))
	task, err := hermit.FindProcess(pid)
	r.is.NoErr(err)
	r.await("the transcript", func() bool {
		stored, _ := r.host.Inspect(t.Context(), r.agent.Dir(), first.Session)
		return stored.Context > 0
	})
	live, err := r.host.Instances()
	r.is.NoErr(err)
	cli, err := os.FindProcess(live[0].Process.PID)
	r.is.NoErr(err)
	r.is.NoErr(cli.Kill())

	r.is.Equal(r.say(s, "still there?").Session, first.Session)
	r.is.True(strings.HasPrefix(r.last().Prompts[0], "SCRIPT"))
	r.is.True(!task.Alive())
	r.is.Equal(r.seen(hermit.EventTasks)[1].Tasks, 0)

	// A turn that is cancelled before it begins ends the process too.
	live, err = r.host.Instances()
	r.is.NoErr(err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.Turn(ctx, hermit.Prompt{Text: "never sent"})
	r.is.True(errors.Is(err, context.Canceled) && !live[0].Process.Alive())
}

func TestImagesAndCompaction(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	_, err := r.try(s, hermit.Prompt{Compact: true})
	r.is.True(err != nil && strings.Contains(err.Error(), "No messages"))

	var picture bytes.Buffer
	r.is.NoErr(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	_, err = r.try(s, hermit.Prompt{Text: "what is it?", Images: []string{r.write("photo.jpg", picture.String())}})
	r.is.NoErr(err)
	r.is.Equal(r.last().Images, 1)
	r.is.Equal(strings.TrimSpace(r.last().Prompt), "what is it?")
	_, err = r.try(s, hermit.Prompt{Images: []string{r.write("notes.png", "words")}})
	r.is.True(err != nil && strings.Contains(err.Error(), "notes.png"))

	r.run(s, step{Usage: hermit.Usage{Input: 90_000, Output: 1}})
	compacted, err := r.try(s, hermit.Prompt{Compact: true})
	r.is.NoErr(err)
	r.is.True(0 < compacted.Context && compacted.Context < 90_000)
	r.say(s, "and now?")
	r.is.True(strings.Contains(r.last().Body, "A scripted summary."))
}

func TestChangedConfigDirIsNoFreshStart(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	id := r.say(s, "hello").Session
	r.is.NoErr(s.Close())

	r.host.Home = filepath.Join(r.home, "other")
	_, err := r.host.Open(t.Context(), r.resuming(id))
	r.is.True(err != nil && !errors.Is(err, hermit.ErrSessionLost))
	r.is.True(strings.Contains(err.Error(), "CLAUDE_CONFIG_DIR"))

	r.is.NoErr(os.Rename(filepath.Join(r.home, ".claude"), r.host.Home)) // moved along, it resumes
	r.say(r.open(r.resuming(id)), "again")
	r.is.Equal(r.last().Prompts, []string{"hello", "again"})
}

func TestCloneLoadsLinkedPersona(t *testing.T) {
	r := newRig(t)
	hermittest.Program(t, "git")
	r.write("../parent/CLAUDE.md", "@SOUL.md\n")
	r.write("../parent/SOUL.md", "the parent's soul")
	r.shell("ln -s ../parent/CLAUDE.md ../parent/SOUL.md .; git init -q ..")
	r.say(r.open(r.spec()), "hello")
	r.is.True(strings.Contains(r.last().Body, "the parent's soul"))
}

func TestSkippedSettingsAreReported(t *testing.T) {
	r := newRig(t)
	r.write(".claude/settings.json", `{"cleanupPeriodDays":"many"}`)
	s := r.open(r.spec())
	r.is.True(strings.Contains(strings.Join(r.say(s, "one").Warnings, ""), "settings.json"))
	r.is.Equal(len(r.say(s, "two").Warnings), 0)
}

func TestQuestions(t *testing.T) {
	r := newRig(t)
	const options = `"options":[{"label":"A","description":"a"},{"label":"B","description":"b"},{"label":"C","description":"c"}]`
	questions := tool("AskUserQuestion", `{"questions":[
		{"question":"One?","header":"1","multiSelect":false,`+options+`},
		{"question":"Many?","header":"2","multiSelect":true,`+options+`},
		{"question":"Typed?","header":"3","multiSelect":false,`+options+`}]}`)
	asked := make(chan hermit.Question, 9)
	spec := r.spec()
	spec.Ask = func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
		asked <- q
		switch {
		case len(asked) > 4:
			return hermit.Choice{}, errors.New("no answer in time")
		case q.Multiple:
			return hermit.Choice{Options: []int{0, 2}}, nil
		case q.Text == "Typed?":
			return hermit.Choice{Text: "my own words"}, nil
		}
		return hermit.Choice{Options: []int{1}}, nil
	}
	r.run(r.open(spec), questions, questions)
	told := r.last().ToolResults
	for _, answer := range []string{`"One?"="B"`, `"Many?"="A, C"`, `"Typed?"="my own words"`} {
		r.is.True(strings.Contains(told[0], answer))
	}
	r.is.True(strings.Contains(told[1], "no answer in time") && strings.Contains(told[1], `"One?":"B"`))
	r.is.Equal((<-asked).Options[1], hermit.Option{Label: "B", Description: "b"})
}

func TestPermissions(t *testing.T) {
	r := newRig(t)
	spec := r.spec()
	spec.Role = hermit.Restricted
	unasked := r.run(r.open(spec), step{Shell: "touch unasked"}, tool("AskUserQuestion", "{}"))
	r.is.True(!r.exists("unasked"))
	r.is.True(strings.Contains(strings.Join(unasked.Warnings, ""), "Bash"))

	waiting, released := make(chan struct{}), make(chan struct{})
	spec.Ask = func(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
		switch {
		case q.Permission && strings.Contains(q.Text, "touch granted"):
			return hermit.Choice{Options: []int{0}}, nil
		case strings.Contains(q.Text, "touch ignored"):
			close(waiting)
			<-ctx.Done()
			close(released)
		}
		return hermit.Choice{Text: "yes, Allow"}, nil
	}
	s := r.open(spec)
	r.run(s, step{Shell: "touch granted"}, step{Shell: "touch worded"})
	r.is.True(r.exists("granted") && !r.exists("worded"))
	r.is.True(strings.Contains(r.last().ToolResults[1], "yes, Allow"))

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-waiting; cancel() }()
	_, err := s.Turn(ctx, hermit.Prompt{Text: hermittest.Script(step{Shell: "touch ignored"})})
	r.is.True(errors.Is(err, context.Canceled))
	<-released
}

// fakeTurn reads a prompt and opens its turn as the CLI does.
const fakeTurn = `until read -r line && [ "${line#*'"uuid"'}" != "$line" ]; do :; done; id=${line#*'"uuid":"'}; id=${id%%'"'*}
state() { echo '{"type":"command_lifecycle","command_uuid":"'$id'","state":"'$1'"}'; }
huge() { printf '{"type":"%s","result":"' $1; head -c 70000000 /dev/zero; echo '"}'; }
state started; echo '{"type":"system","subtype":"init","session_id":"s"}'
`

func TestHugeLine(t *testing.T) {
	r := fakeRig(t, fakeTurn+`huge user; echo '{"type":"result","result":"fine"}'; state completed
`+fakeTurn+"huge result; state completed; cat")
	s := r.open(r.spec())
	result := r.say(s, "one")
	r.is.Equal(result.Text, "fine")
	r.is.True(slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.Contains(w, "70 MB") }))
	_, err := r.try(s, hermit.Prompt{Text: "two"})
	r.is.True(errors.Is(err, hermit.ErrTooLarge))
}

func TestExitsAreExplained(t *testing.T) {
	for script, want := range map[string]string{
		"echo '--dangerously-skip-permissions cannot be used with root/sudo privileges for security reasons' >&2; exit 1": "ordinary user",
		fakeTurn + "echo 'out of memory' >&2; exit 3": "(exit status 3): out of memory",
		"echo not JSON": "without an answer",
	} {
		r := fakeRig(t, script)
		_, err := r.try(r.open(r.spec()), hermit.Prompt{Text: "hello"})
		r.is.True(err != nil && strings.Contains(err.Error(), want))
		r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 1)
	}
}
