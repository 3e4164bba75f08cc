package claude_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// gate is a command that notes its pid in NAME.pid and waits for the file NAME.
func gate(name string) string {
	return fmt.Sprintf("echo $$ >%[1]s.pid; until [ -e %[1]s ]; do sleep 0.05; done; echo passed %[1]s", name)
}

func background(command string) step {
	return tool("Bash", fmt.Sprintf(`{"command":%q,"run_in_background":true}`, command))
}

// atGate waits for a gate's command to begin.
func (r *rig) atGate(name string) hermit.Process {
	r.t.Helper()
	r.await(name, func() bool { return strings.HasSuffix(r.read(name+".pid"), "\n") })
	pid, _ := strconv.Atoi(strings.TrimSpace(r.read(name + ".pid")))
	p, err := hermit.FindProcess(pid)
	r.is.NoErr(err)
	return p
}

func (r *rig) awaitEvents(kind hermit.EventKind, n int) {
	r.t.Helper()
	r.await(fmt.Sprint(n, " of ", kind), func() bool { return len(r.seen(kind)) >= n })
}

func (r *rig) texts(kind hermit.EventKind) []string {
	var all []string
	for _, e := range r.seen(kind) {
		all = append(all, e.Text)
	}
	return all
}

// begin starts a turn, and returns a way to wait for it.
func (r *rig) begin(s hermit.Session, p hermit.Prompt) func() (hermit.Result, error) {
	wait := sync.OnceValues(func() (hermit.Result, error) { return r.try(s, p) })
	go func() { _, _ = wait() }()
	return wait
}

// steer sends a message, and returns a way to wait for the outcome. Nothing
// shows when the CLI has read it, so it allows a moment; a test holds either way.
func (r *rig) steer(s hermit.Session, text string) func() error {
	wait := sync.OnceValue(func() error { return s.(hermit.Steerer).Steer(r.t.Context(), hermit.Prompt{Text: text}) })
	go func() { _ = wait() }()
	time.Sleep(time.Second)
	return wait
}

func (r *rig) interrupt(s hermit.Session) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return s.(hermit.Interrupter).Interrupt(ctx)
}

func (r *rig) modelSaw(text string) bool {
	return slices.ContainsFunc(r.server.Requests(), func(q claudetest.Request) bool { return strings.Contains(q.Body, text) })
}

func script(steps ...step) hermit.Prompt { return hermit.Prompt{Text: hermittest.Script(steps...)} }

func awaiting(steps ...step) hermit.Prompt {
	return hermit.Prompt{Text: hermittest.Script(steps...), Await: true}
}

// previews follows the deltas as a chat would, and returns what shows just before each turn's end.
func (r *rig) previews() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []string
	var deltas []hermit.Event
	for _, e := range r.events {
		switch e.Kind {
		case hermit.EventDelta:
			deltas = append(deltas, e)
		case hermit.EventRetract:
			deltas = slices.DeleteFunc(deltas, func(d hermit.Event) bool { return d.ID == e.ID })
		case hermit.EventText:
			deltas = nil
		case hermit.EventTurnEnd:
			var text strings.Builder
			for _, d := range deltas {
				text.WriteString(d.Text)
			}
			all = append(all, text.String())
			deltas = nil
		}
	}
	return all
}

func TestEveryWordArrivesOnce(t *testing.T) {
	const long = "The best flight is LH 1234, at noon."
	cases := []struct {
		steps  []step
		early  []string
		answer string
	}{
		{[]step{{Text: long, Shell: "true"}, {Text: "Saving.", Shell: "true"}, {Text: "Noted"}}, []string{long, "Saving."}, "Noted"},
		{[]step{{Text: long, Shell: "true"}, {Silent: true}}, []string{long}, ""},
		{[]step{{Text: "An unbro", Truncated: true}, {Text: "ken word"}}, nil, "An unbroken word"},
		{[]step{{Text: "ha", Truncated: true}, {Text: "ha"}}, nil, "haha"},
		{[]step{{Text: long, Drop: hermittest.MidText}}, nil, long},
		{[]step{{Text: long, Drop: hermittest.AfterText}}, nil, long},
		{[]step{{Text: long, Shell: "true", Drop: hermittest.AfterText}, {Text: "Noted"}}, []string{long}, "Noted"},
	}
	for _, stream := range []bool{false, true} {
		for _, retries := range []string{"0", "10"} { // with none, the CLI asks again without streaming
			t.Run(fmt.Sprint("stream ", stream, " retries ", retries), func(t *testing.T) {
				r := newRig(t)
				r.host.Env = append(r.host.Env, "CLAUDE_CODE_MAX_RETRIES="+retries)
				spec := r.spec()
				spec.Stream = stream
				s := r.open(spec)
				for i, c := range cases {
					before := len(r.texts(hermit.EventText))
					result, err := r.try(s, script(c.steps...))
					early := r.texts(hermit.EventText)[before:]
					if err != nil || result.Text != c.answer || !slices.Equal(early, c.early) {
						t.Errorf("case %d: got %q, then %q, %v", i, early, result.Text, err)
					}
					if shown := r.previews()[i]; stream && shown != c.answer && (retries != "0" || shown != "") {
						t.Errorf("case %d: the preview is %q", i, shown)
					}
				}
				r.is.Equal(len(r.seen(hermit.EventDelta)) > 0, stream)
			})
		}
	}
}

func TestTextAfterAStopHookJoinsTheAnswer(t *testing.T) {
	r := newRig(t)
	r.write(".claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"[ -e once ] || { touch once; echo more >&2; exit 2; }"}]}]}}`)
	r.is.Equal(r.run(r.open(r.spec()), step{Text: "First."}, step{Text: "Second."}).Text, "First.\n\nSecond.")
}

func TestOnlyTheAgentsOwnWordsAreText(t *testing.T) {
	r := newRig(t)
	spec := r.spec()
	spec.Stream = true
	s := r.open(spec)
	helper := hermittest.Script(step{Text: "helper's remark", Shell: "true"}, step{Text: "helper's report"})
	result := r.run(s, tool("Agent", `{"description":"help","prompt":"`+helper+`","run_in_background":false}`), step{Text: "done"})
	r.is.Equal(result.Text, "done")
	tools := r.seen(hermit.EventTool)
	r.is.True(len(tools) == 2 && !tools[0].Subagent && tools[1].Subagent)

	_, err := r.try(s, script(step{Status: 400, Text: "odd request"}))
	r.is.True(err != nil)
	r.is.Equal(strings.Join(r.texts(hermit.EventDelta), ""), "done")
	r.is.Equal(len(r.seen(hermit.EventText)), 0)
}

func TestToolsUsageAndLimits(t *testing.T) {
	r := newRig(t)
	r.host.Env = append(r.host.Env, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=made-up")
	spec := r.spec()
	spec.Stream = true
	command := "echo hello # " + strings.Repeat("long ", 2000) + "end"
	result := r.run(r.open(spec), step{Shell: command}, step{Shell: "echo oops; exit 3"})

	calls, results := r.seen(hermit.EventTool), r.seen(hermit.EventToolResult)
	r.is.True(len(calls) == 2 && len(results) == 2)
	r.is.True(strings.Contains(string(calls[0].Input), command))
	r.is.True(calls[0].ID != calls[1].ID && calls[0].ID == results[0].ID && calls[1].ID == results[1].ID)
	r.is.True(results[0].Text == "hello" && !results[0].Failed)
	r.is.True(strings.Contains(results[1].Text, "oops") && results[1].Failed)

	usage := r.seen(hermit.EventUsage)
	r.is.Equal(usage[0].Usage.Input, int64(100))
	r.is.True(result.Usage.Input == 300 && result.Usage.Output == 30)
	r.is.Equal(usage[len(usage)-1].Usage, result.Usage)

	limits := r.seen(hermit.EventLimits)[0].Limits
	r.is.True(len(limits) == 2 && limits[0].Reset.After(time.Now()))
	r.is.True(limits[0].Window == 5*time.Hour && limits[0].Used == 0.25)
	r.is.True(limits[1].Window == 7*24*time.Hour && limits[1].Used == 0.1)
}

func (r *rig) timers() int {
	all := r.seen(hermit.EventTasks)
	return all[len(all)-1].Timers
}

func TestTimersAreCounted(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	// On a half hour, the CLI moves the time that it was given.
	delay := time.Until(time.Now().Add(45*time.Minute).Truncate(30*time.Minute)) - 55*time.Second
	wakeup := tool("ScheduleWakeup", fmt.Sprintf(`{"delaySeconds":%.0f,"reason":"wait","prompt":"wake","noop":false}`, delay.Seconds()))
	deleteListed := func(prompt string) {
		r.run(s, tool("CronList", "{}"))
		for line := range strings.Lines(r.last().ToolResults[0]) {
			if strings.HasSuffix(strings.TrimSpace(line), prompt) {
				r.run(s, tool("CronDelete", `{"id":"`+strings.Fields(line)[0]+`"}`))
			}
		}
	}
	r.run(s, wakeup, wakeup, tool("CronCreate", `{"cron":"0 0 1 1 *","prompt":"yearly"}`), tool("CronCreate", `{"cron":"bad","prompt":"x"}`))
	r.is.Equal(r.timers(), 2)
	deleteListed("wake")
	r.is.Equal(r.timers(), 1)
	deleteListed("yearly")
	r.is.Equal(r.timers(), 0)
	r.run(s, wakeup, tool("ScheduleWakeup", `{"stop":true}`))
	r.is.Equal(r.timers(), 0)
	r.run(s, wakeup)
	r.is.Equal(r.timers(), 1)
	r.is.NoErr(s.Close())
	r.is.Equal(r.timers(), 0)
}

func TestFiredTimerIsGone(t *testing.T) {
	r := newRig(t)
	r.run(r.open(r.spec()), tool("CronCreate", `{"cron":"* * * * *","recurring":false,"prompt":"`+hermittest.Script(step{Text: "rang"})+`"}`))
	r.is.Equal(r.seen(hermit.EventTasks)[0].Timers, 1)
	r.awaitEvents(hermit.EventTurnEnd, 2)
	r.is.Equal(r.seen(hermit.EventTurnEnd)[1].Result.Text, "rang")
	r.is.Equal(r.seen(hermit.EventTurnStart)[1].Origin, r.seen(hermit.EventTurnStart)[0].Turn)
	r.is.Equal(r.timers(), 0)
}

func TestSteerInATool(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.is.Equal(s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{Text: "too early"}), hermit.ErrTurnEnded)
	turn := r.begin(s, script(step{Shell: gate("one")}, step{Shell: gate("two")}, step{Shell: "touch production"}))
	r.atGate("one")
	plain := r.steer(s, "/clear @nothing")
	r.is.Equal(len(r.seen(hermit.EventSteer)), 0)
	r.write("one", "")
	r.is.NoErr(plain())
	r.atGate("two") // with no script in the message, the old one goes on
	correction := "staging! " + hermittest.Script(step{Shell: "touch staging"}, step{Recall: true})
	scripted := r.steer(s, correction)
	r.write("two", "")
	r.is.NoErr(scripted())

	result, err := turn()
	r.is.NoErr(err)
	r.is.True(strings.HasSuffix(result.Text, "/clear @nothing\n"+correction))
	r.is.True(r.exists("staging") && !r.exists("production"))
	r.is.Equal(r.last().ToolResults[:2], []string{"passed one", "passed two"})
	r.is.Equal(r.texts(hermit.EventSteer), []string{"/clear @nothing", correction})
	r.is.Equal(len(r.seen(hermit.EventTurnStart)), 1)
	r.is.Equal(s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{Text: "too late"}), hermit.ErrTurnEnded)
	r.say(s, "next")
	r.is.True(!r.modelSaw("too early") && !r.modelSaw("too late"))
}

func TestSteerAfterTheLastTool(t *testing.T) {
	r := newRig(t)
	// The hook keeps the run open after its final text.
	r.write(".claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"`+gate("stop")+`"}]}]}}`)
	s := r.open(r.spec())
	turn := r.begin(s, script(step{Text: "first answer"}))
	r.atGate("stop")
	steered := r.steer(s, hermittest.Script(step{Shell: gate("more")}, step{Text: "second answer"}))
	r.write("stop", "")
	r.is.NoErr(steered())
	r.atGate("more")
	r.awaitEvents(hermit.EventText, 1) // the first answer does not wait for the second
	r.write("more", "")

	result, err := turn()
	r.is.NoErr(err)
	r.is.Equal(r.texts(hermit.EventText), []string{"first answer"})
	r.is.Equal(result.Text, "second answer")
	r.is.Equal(result.Usage.Input, int64(300))
	r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 1)
}

func TestSteerBehindAQuestion(t *testing.T) {
	r := newRig(t)
	asked, answer := make(chan struct{}), make(chan struct{})
	spec := r.spec()
	spec.Role = hermit.Restricted
	spec.Ask = func(context.Context, hermit.Question) (hermit.Choice, error) {
		close(asked)
		<-answer
		return hermit.Choice{Options: []int{0}}, nil
	}
	s := r.open(spec)
	turn := r.begin(s, script(step{Text: "May I?", Shell: "touch made"}))
	<-asked
	r.is.Equal(r.texts(hermit.EventText), []string{"May I?"})
	steered := r.steer(s, hermittest.Script(step{Text: "corrected"}))
	close(answer)
	r.is.NoErr(steered())
	result, err := turn()
	r.is.NoErr(err)
	r.is.True(result.Text == "corrected" && r.exists("made"))
}

// Whenever a steer or an interrupt comes, the model sees the steer only if it was taken.
func TestSteerAndInterruptAtAnyMoment(t *testing.T) {
	r := newRig(t)
	random := rand.New(rand.NewPCG(5, 6))
	pause := func() { time.Sleep(time.Duration(random.IntN(1<<random.IntN(9))) * time.Millisecond) }
	s := r.open(r.spec())
	taken := map[string]bool{}
	const rounds = 40
	for i := range rounds {
		word := fmt.Sprintf("<steer %d>", i)
		turn := r.begin(s, script(step{Shell: "true"}, step{Text: "the answer", Pace: 5 * time.Millisecond}))
		pause()
		steered := make(chan error, 1)
		go func() { steered <- s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{Text: word}) }()
		var want error
		if i%2 == 1 {
			pause()
			if err := r.interrupt(s); err == nil {
				want = hermit.ErrInterrupted
			} else {
				r.is.Equal(err, hermit.ErrTurnEnded)
			}
		}
		_, err := turn()
		r.is.Equal(err, want)
		err = <-steered
		r.is.True(err == nil || errors.Is(err, hermit.ErrTurnEnded))
		taken[word] = err == nil
	}
	heard := r.run(s, step{Recall: true}).Text
	for word, want := range taken {
		if strings.Contains(heard, word) != want {
			t.Errorf("%s: taken is %v, but not for the model", word, want)
		}
	}
	r.is.Equal(len(r.seen(hermit.EventTurnEnd)), rounds+1)
}

func TestCancelWithdrawsASteer(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	turn := r.begin(s, script(step{Shell: gate("never")}))
	r.atGate("never")
	steered := r.steer(s, "withdrawn words")
	r.is.NoErr(s.Close())
	r.is.Equal(steered(), hermit.ErrTurnEnded)
	result, _ := turn()
	r.say(r.open(r.resuming(result.Session)), "next")
	r.is.True(!r.modelSaw("withdrawn words"))
}

func TestInterruptKeepsJobs(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.is.Equal(r.interrupt(s), hermit.ErrTurnEnded)
	report := hermittest.Script(step{Shell: gate("unprompted")})
	turn := r.begin(s, script(
		background(gate("server")),
		claudetest.Subagent(step{Shell: gate("helper")}, step{Text: report}),
		step{Text: "Working.", Shell: gate("front")}))
	server, helper, front := r.atGate("server"), r.atGate("helper"), r.atGate("front")
	steered := r.steer(s, "withdrawn words")
	r.is.NoErr(r.interrupt(s))
	_, err := turn()
	r.is.Equal(err, hermit.ErrInterrupted)
	r.is.Equal(steered(), hermit.ErrTurnEnded)
	r.await("the command's end", func() bool { return !front.Alive() })
	r.is.Equal(r.say(s, "next").Text, "ok")
	r.is.True(server.Alive() && helper.Alive() && !r.modelSaw("withdrawn words"))

	r.write("helper", "")
	front = r.atGate("unprompted")
	r.is.NoErr(r.interrupt(s))
	r.awaitEvents(hermit.EventTurnEnd, 3)
	end := r.seen(hermit.EventTurnEnd)[2]
	r.is.True(end.Unprompted && errors.Is(end.Err, hermit.ErrInterrupted))
	r.await("the command's end", func() bool { return !front.Alive() })
	r.is.True(server.Alive())
}

func TestInterruptKeepsTheNewsOfAJob(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	report := hermittest.Script(step{Shell: gate("unprompted")})
	turn := r.begin(s, script(claudetest.Subagent(step{Shell: gate("helper")}, step{Text: report}), step{Shell: gate("front")}))
	r.atGate("front")
	r.write("helper", "")
	r.awaitEvents(hermit.EventTasks, 2)
	steered := r.steer(s, "withdrawn words")
	r.is.NoErr(r.interrupt(s))
	_, err := turn()
	r.is.Equal(err, hermit.ErrInterrupted)
	r.is.Equal(steered(), hermit.ErrTurnEnded)
	r.atGate("unprompted")

	// A prompt that waits behind that turn ends with it.
	turn = r.begin(s, hermit.Prompt{Text: "withdrawn prompt"})
	steered = r.steer(s, "withdrawn words")
	r.is.NoErr(r.interrupt(s))
	_, err = turn()
	r.is.Equal(err, hermit.ErrInterrupted)
	r.is.Equal(steered(), hermit.ErrTurnEnded)
	r.say(s, "next")
	r.is.True(!r.modelSaw("withdrawn words") && !r.modelSaw("withdrawn prompt"))
}

func TestInterruptAtTheStart(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	for range 6 { // the first finds the process starting
		turn := r.begin(s, script(step{Hang: true}))
		for errors.Is(r.interrupt(s), hermit.ErrTurnEnded) { // until Turn has been called
			runtime.Gosched()
		}
		_, err := turn()
		r.is.Equal(err, hermit.ErrInterrupted)
		r.is.Equal(r.say(s, "next").Text, "ok")
	}
	r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 12)
}

func TestInterruptClosesAQuestion(t *testing.T) {
	r := newRig(t)
	asked, withdrawn := make(chan struct{}), make(chan struct{})
	spec := r.spec()
	spec.Role = hermit.Restricted
	spec.Ask = func(ctx context.Context, _ hermit.Question) (hermit.Choice, error) {
		close(asked)
		<-ctx.Done()
		close(withdrawn)
		return hermit.Choice{Options: []int{0}}, nil
	}
	s := r.open(spec)
	turn := r.begin(s, script(step{Shell: "touch made"}))
	<-asked
	r.is.NoErr(r.interrupt(s))
	_, err := turn()
	r.is.Equal(err, hermit.ErrInterrupted)
	<-withdrawn
	r.is.True(!r.exists("made"))
}

func TestSetModelKeepsJobs(t *testing.T) {
	for name, host := range map[string]claude.Host{
		"the CLI's default": {},
		"a flag's":          {Args: []string{"--model", "sonnet"}},
		"the settings'":     {Args: []string{"--settings", `{"env":{"ANTHROPIC_MODEL":"sonnet"}}`}},
		"the environment's": {Env: []string{"ANTHROPIC_MODEL=sonnet"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.host.Args = host.Args
			r.host.Env = append(r.host.Env, host.Env...)
			r.say(r.open(r.spec()), "hello")
			usual := r.last().Model

			spec := r.spec()
			spec.Model = "haiku"
			s := r.open(spec)
			r.run(s, background(gate("server")))
			server := r.atGate("server")
			r.is.True(strings.Contains(r.last().Model, "haiku"))
			for model, want := range map[string]string{"": usual, "claude-opus-4-5": "claude-opus-4-5"} {
				r.is.NoErr(s.(hermit.ModelSetter).SetModel(t.Context(), model))
				r.say(s, "next")
				r.is.Equal(r.last().Model, want)
			}
			r.is.True(server.Alive())
			r.is.True(!r.exists(r.home + "/.claude/settings.json"))
		})
	}
}

func TestCompactWithFocus(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.say(s, "hello")
	result, err := r.try(s, hermit.Prompt{Compact: true, Focus: "the flight number"})
	r.is.NoErr(err)
	r.is.Equal(result.Text, "")
	r.say(s, "and now?")
	r.is.True(strings.Contains(r.last().Body, "Kept: the flight number"))
}

func TestAwaitGivesTheOutcome(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.run(s, claudetest.Subagent(step{Shell: gate("earlier")})) // of another turn, so not waited for
	reporting := func(name, outcome string) step {
		return claudetest.Subagent(step{Shell: gate(name)}, step{Text: hermittest.Script(step{Text: outcome})})
	}
	r.atGate("earlier")
	turn := r.begin(s, awaiting(background(gate("server")), reporting("a", "A is in."), reporting("b", "The outcome."), step{Text: "A promise."}))
	r.awaitEvents(hermit.EventText, 1)
	r.write("a", "")
	r.awaitEvents(hermit.EventText, 2)
	r.write("b", "")

	result, err := turn()
	r.is.NoErr(err)
	r.is.Equal(r.texts(hermit.EventText), []string{"A promise.", "A is in."})
	r.is.Equal(result.Text, "The outcome.")
	ends := r.seen(hermit.EventTurnEnd)
	r.is.Equal(len(ends), 2)
	r.is.Equal(ends[0].Result.Usage.Input+result.Usage.Input, int64(100*len(r.server.Requests())))
}

func TestAwaitQuickSubagents(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	quick := claudetest.Subagent(step{Text: hermittest.Script(step{Text: "The outcome."})})
	for _, steps := range [][]step{
		{quick, {Shell: "sleep 1"}, {Text: "A promise."}},           // the news is likely folded in
		{quick, {Text: "A promise.", Pace: 300 * time.Millisecond}}, // or comes in the final text
		{quick, {Text: "A promise."}},
	} {
		result, err := r.try(s, awaiting(steps...))
		r.is.NoErr(err)
		r.is.Equal(result.Text, "The outcome.")
	}
	r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 3)
}

func TestAwaitCanBeEnded(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	turn := r.begin(s, awaiting(claudetest.Subagent(step{Shell: gate("a")}), step{Text: "A promise."}))
	helper := r.atGate("a")
	r.awaitEvents(hermit.EventText, 1)
	r.is.NoErr(r.steer(s, hermittest.Script(step{Text: "Still waiting."}))())
	r.awaitEvents(hermit.EventText, 2)
	r.is.NoErr(r.interrupt(s))
	_, err := turn()
	r.is.True(errors.Is(err, hermit.ErrInterrupted) && helper.Alive())

	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		r.awaitEvents(hermit.EventText, 3)
		cancel(hermit.ErrTimeout)
	}()
	result, err := s.Turn(ctx, awaiting(claudetest.Subagent(step{Shell: gate("b")}), step{Text: "Another."}))
	r.is.True(errors.Is(err, hermit.ErrTimeout) && !helper.Alive())
	r.is.True(result.Usage.Input >= 200)
}
