package hermittest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// turnPatience bounds what should happen at once. It is not a speed target.
const turnPatience = 2 * time.Minute

// TestHost checks that a host keeps the contracts of [hermit.Host] and
// [hermit.Session]. newHost is called once for each of its parallel subtests,
// and returns a host whose model obeys a [Script] in the prompt. Sessions have
// full access, in a scratch folder, and their Shell steps need a POSIX shell.
//
// A stand-in model reads the script with [ParseScript] and [StepAt], and must
// obey Text, Recall, Shell, Hang, Status and Usage. The host must report
// Result.Usage, and as Result.Context the size of the turn's last request.
//
// A made-up bot token is put into the process's environment and into that of
// [Scratch], and must not reach the agent's commands.
//
// What is optional is checked only where a host shows that it has it. One that
// sets Event.Turn or fires EventText must deliver the Text of a Shell step.
// Deltas must add up to what was said. A session that is a [hermit.Steerer], a
// [hermit.Interrupter] or a [hermit.ModelSetter] must keep that contract or
// return errors.ErrUnsupported; its model obeys a script in a steer. So must a
// [hermit.ModelLister], whose model refuses [UnknownModel], and a
// [hermit.CommandLister].
//
// A [hermit.Checker] may refuse any feature, and any role but full access, if Open
// does the same. A fork, and the warning of an MCP server that cannot start, are
// checked. What the model makes of instructions and effort is not seen from here.
func TestHost(t *testing.T, newHost func(t *testing.T) hermit.Host) {
	for name, check := range map[string]func(*hostTrial){
		"Answers":                  (*hostTrial).answers,
		"TextIsText":               (*hostTrial).textIsText,
		"RunsTools":                (*hostTrial).runsTools,
		"ResumesAndCountsEachTurn": (*hostTrial).resumes,
		"TimesOut":                 (*hostTrial).timesOut,
		"CancelKeepsAFirstTurn":    (*hostTrial).cancelKeepsAFirstTurn,
		"CloseInterrupts":          (*hostTrial).closeInterrupts,
		"DetachedJobEndsWithClose": (*hostTrial).detachedJob,
		"LostSession":              (*hostTrial).lostSession,
		"TypesFailures":            (*hostTrial).typesFailures,
		"RefusesBadSpecs":          (*hostTrial).refusesBadSpecs,
		tokenCheck:                 (*hostTrial).keepsTheToken,
		"RecordsItsProcesses":      (*hostTrial).recordsProcesses,
		"CompactIsNoPrompt":        (*hostTrial).compactIsNoPrompt,
		"CancelWithACause":         (*hostTrial).cancelWithACause,
		"EachWordComesOnce":        (*hostTrial).eachWordComesOnce,
		"DeltasAddUp":              (*hostTrial).deltasAddUp,
		"SteersBetweenTools":       (*hostTrial).steers,
		"RefusedSteerNeverRuns":    (*hostTrial).refusedSteer,
		"InterruptKeepsJobs":       (*hostTrial).interrupts,
		"SetModelKeepsJobs":        (*hostTrial).setsModel,
		"KnowsItsCommands":         (*hostTrial).knowsCommands,
		"KnowsItsModels":           (*hostTrial).knowsModels,
		"CheckAgreesOnRoles":       (*hostTrial).checkAgreesOnRoles,
		"HonoursFeatures":          (*hostTrial).honoursFeatures,
		"Forks":                    (*hostTrial).forks,
		"StreamsOneTurn":           (*hostTrial).streams,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == tokenCheck {
				plantToken(t)
			}
			root, _ := Scratch(t)
			h := &hostTrial{T: t, host: newHost(t), agent: hermit.Agent{Root: hermit.Root(root), Name: "agent"}}
			h.must(os.Mkdir(h.agent.Dir(), 0o700))
			check(h)
		})
	}
}

type hostTrial struct {
	*testing.T
	host  hermit.Host
	agent hermit.Agent
	// stream is Spec.Stream.
	stream bool

	mu     sync.Mutex
	events []hermit.Event
}

func (h *hostTrial) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hostTrial) expect(ok bool, format string, args ...any) {
	h.Helper()
	if !ok {
		h.Fatalf(format, args...)
	}
}

func (h *hostTrial) spec(resume string) hermit.Spec {
	return hermit.Spec{
		Agent: &h.agent, Role: hermit.FullAccess, Resume: resume, Env: []string{"SUITE_WORD=from the spec"},
		Stream: h.stream,
		OnEvent: func(e hermit.Event) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.events = append(h.events, e)
		},
	}
}

// seen returns the events so far that are of one of the kinds.
func (h *hostTrial) seen(kinds ...hermit.EventKind) []hermit.Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.events), func(e hermit.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

func (h *hostTrial) open(resume string) hermit.Session {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel() // which must not end the session
	s, err := h.host.Open(ctx, h.spec(resume))
	h.must(err)
	h.Cleanup(func() { h.must(s.Close()) })
	return s
}

func (h *hostTrial) try(ctx context.Context, s hermit.Session, text string, steps ...Step) (hermit.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel() // which must not end what the turn left running
	if len(steps) > 0 {
		text += " " + Script(steps...)
	}
	return s.Turn(ctx, hermit.Prompt{Text: text})
}

func (h *hostTrial) say(s hermit.Session, text string, steps ...Step) hermit.Result {
	h.Helper()
	r, err := h.try(h.Context(), s, text, steps...)
	h.must(err)
	return r
}

// remembers requires that the conversation is id, and has heard each text.
func (h *hostTrial) remembers(s hermit.Session, id string, texts ...string) {
	h.Helper()
	r := h.say(s, "recall", Step{Recall: true})
	h.expect(r.Session == id, "the session is %q, and was %q", r.Session, id)
	for _, text := range texts {
		h.expect(strings.Contains(r.Text, text), "the model was not given %q, only:\n%s", text, r.Text)
	}
}

// process waits for a Shell step to write a pid to a file of the workspace.
func (h *hostTrial) process(file string) hermit.Process {
	h.Helper()
	for deadline := time.Now().Add(turnPatience); ; time.Sleep(20 * time.Millisecond) {
		data, _ := h.agent.ReadFile(file)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil {
			p, err := hermit.FindProcess(pid)
			h.must(err)
			return p
		}
		h.expect(time.Now().Before(deadline), "the command never wrote %s", file)
	}
}

// start starts a turn, and returns a way to wait for it.
func (h *hostTrial) start(ctx context.Context, s hermit.Session, text string, steps ...Step) func() (hermit.Result, error) {
	wait := sync.OnceValues(func() (hermit.Result, error) { return h.try(ctx, s, text, steps...) })
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = wait()
	}()
	// Middleware may write a turn's record until Turn returns, and the agent's folder is about to go.
	h.Cleanup(func() {
		h.must(s.Close())
		select {
		case <-done:
		case <-time.After(turnPatience):
		}
	})
	return wait
}

// begin starts a turn whose command ignores SIGTERM and never ends, and returns
// that process and a way to wait for the turn.
func (h *hostTrial) begin(ctx context.Context, s hermit.Session, text string) (hermit.Process, func() (hermit.Result, error)) {
	h.Helper()
	wait := h.start(ctx, s, text, Step{Shell: `sh -c 'trap "" TERM; echo $$ > busy.pid; exec sleep 600'`})
	return h.process("busy.pid"), wait
}

func (h *hostTrial) answers() {
	const answer = "**héllo** 世界\n\n- item"
	r := h.say(h.open(""), "hi", Step{Text: answer})
	h.expect(r.Text == answer, "the answer is %q, want %q", r.Text, answer)
	h.expect(r.Session != "", "the result has no session id")

	ids := h.seen(hermit.EventSession)
	h.expect(len(ids) > 0 && ids[len(ids)-1].Session == r.Session, "session events %+v do not name %s", ids, r.Session)
	turn := h.seen(hermit.EventTurnStart, hermit.EventMessage, hermit.EventTurnEnd)
	h.expect(len(turn) == 2 && turn[0].Kind == hermit.EventTurnStart && turn[1].Kind == hermit.EventTurnEnd,
		"want a turn's start and end, got %+v", turn)
	h.expect(turn[1].Result.Text == answer && turn[1].Err == nil && !turn[1].Unprompted, "the turn ended with %+v", turn[1])

	ledger, err := h.agent.Ledger()
	h.must(err)
	h.expect(slices.ContainsFunc(ledger, func(e hermit.LedgerEntry) bool { return e.Session == r.Session }),
		"the ledger %+v lacks %s", ledger, r.Session)
}

func (h *hostTrial) textIsText() {
	s := h.open("")
	texts := []string{"--version", "review", "/clear", "!touch ran\n- item $(touch ran) `touch ran` \"'\\\n\tend"}
	id := ""
	for _, text := range texts {
		id = h.say(s, text).Session
	}
	h.remembers(s, id, texts...)
	_, err := h.agent.ReadFile("ran")
	h.expect(err != nil, "a prompt was run as a command")
}

func (h *hostTrial) runsTools() {
	r := h.say(h.open(""), "work", Step{Shell: `printf %s "$SUITE_WORD" > made.txt`}, Step{Text: "done"})
	h.expect(r.Text == "done", "the answer is %q, want done", r.Text)
	made, err := os.ReadFile(filepath.Join(h.agent.Dir(), "made.txt"))
	h.must(err)
	h.expect(string(made) == "from the spec", "the command saw %q of Spec.Env", made)
	tools := h.seen(hermit.EventTool)
	h.expect(len(tools) == 1 && tools[0].Tool != "" && strings.Contains(tools[0].Text, "made.txt"), "the tool events are %+v", tools)
}

func (h *hostTrial) resumes() {
	counted := func(s hermit.Session, n int64) hermit.Result {
		h.Helper()
		each := hermit.Usage{Input: 1000 * n, Cached: 100 * n, Output: 10 * n}
		r := h.say(s, fmt.Sprint("turn ", n), Step{Shell: "true", Usage: each}, Step{Text: "ok", Usage: each})
		r.Usage.Cost = 0
		h.expect(r.Usage == each.Add(each), "turn %d used %+v, want twice %+v", n, r.Usage, each)
		h.expect(each.Input <= r.Context && r.Context <= each.Input+each.Output, "the context is %d after a request of %+v", r.Context, each)
		return r
	}
	s := h.open("")
	id := counted(s, 1).Session
	counted(s, 2)
	h.must(s.Close())
	s = h.open(id)
	counted(s, 3)
	h.remembers(s, id, "turn 1", "turn 2", "turn 3")

	other := h.say(h.open(""), "recall", Step{Recall: true})
	h.expect(other.Session != id && !strings.Contains(other.Text, "turn 1"), "a new session continued the old one: %+v", other)
}

func (h *hostTrial) timesOut() {
	s := h.open("")
	id := h.say(s, "before").Session
	ctx, cancel := context.WithTimeout(h.Context(), time.Second)
	defer cancel()
	r, err := h.try(ctx, s, "wait", Step{Hang: true})
	h.expect(errors.Is(err, hermit.ErrTimeout), "got %v, want ErrTimeout", err)
	h.expect(r.Session == id, "the failed turn names session %q, want %q", r.Session, id)
	h.remembers(s, id, "before")
}

func (h *hostTrial) cancelKeepsAFirstTurn() {
	s := h.open("")
	ctx, cancel := context.WithCancel(h.Context())
	busy, wait := h.begin(ctx, s, "the first words")
	cancel()
	r, err := wait()
	h.expect(errors.Is(err, context.Canceled) && !errors.Is(err, hermit.ErrTimeout), "got %v, want context.Canceled", err)
	h.expect(!busy.Alive(), "the command outlived its cancelled turn")
	h.must(s.Close())
	h.remembers(h.open(r.Session), r.Session, "the first words")
}

func (h *hostTrial) cancelWithACause() {
	s := h.open("")
	ctx, cancel := context.WithCancelCause(h.Context())
	_, wait := h.begin(ctx, s, "work")
	cancel(errors.New("the user said stop"))
	_, err := wait()
	h.expect(errors.Is(err, context.Canceled), "a cancel with a cause gave %v, which does not wrap context.Canceled", err)
	_, err = h.try(ctx, s, "too late")
	h.expect(errors.Is(err, context.Canceled), "a turn cancelled ahead gave %v, which does not wrap context.Canceled", err)
}

func (h *hostTrial) keepsTheToken() {
	h.say(h.open(""), "look", Step{Shell: "env > env.txt"})
	env, err := h.agent.ReadFile("env.txt")
	h.must(err)
	h.expect(!strings.Contains(string(env), plantedToken), "a bot token reached the agent's command: use hermit.ChildEnv")
}

func (h *hostTrial) recordsProcesses() {
	busy, _ := h.begin(h.Context(), h.open(""), "work")
	owner, found := hermit.Trace(h.agent.Root.Groups(), busy.PID)
	h.expect(found, "the agent's command is not on record, so no sweep would end it after a crash: use Spec.Group")
	h.expect(owner == hermit.Owner{Agent: h.agent.Name, Role: hermit.FullAccess}, "the agent's command is on record for %+v", owner)
}

func (h *hostTrial) compactIsNoPrompt() {
	s := h.open("")
	before := h.say(s, "before")
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	_, err := s.Turn(ctx, hermit.Prompt{Compact: true, Text: "not for the model"})
	if !errors.Is(err, errors.ErrUnsupported) {
		h.must(err)
		h.expect(!before.NoCompact, "the host says NoCompact, and took Compact")
	}
	heard := h.say(s, "recall", Step{Recall: true}).Text
	asPrompt := strings.Contains(heard, "not for the model") || slices.Contains(strings.Split(heard, "\n"), "/compact")
	h.expect(!asPrompt, "Compact was taken for a prompt:\n%s", heard)
}

func (h *hostTrial) closeInterrupts() {
	s := h.open("")
	busy, wait := h.begin(h.Context(), s, "work")
	h.must(s.Close())
	h.expect(!busy.Alive(), "the command outlived Close")
	all := []hermit.EventKind{hermit.EventSession, hermit.EventTurnStart, hermit.EventTool, hermit.EventMessage, hermit.EventTasks, hermit.EventTurnEnd,
		hermit.EventText, hermit.EventToolResult, hermit.EventUsage}
	before := len(h.seen(all...))
	_, err := wait()
	h.expect(err != nil, "a turn that Close cut succeeded")
	_, err = h.try(h.Context(), s, "more")
	h.expect(err != nil, "a closed session took a turn")
	h.expect(len(h.seen(all...)) == before, "events fired after Close: %+v", h.seen(all...)[before:])
}

// detach has a turn leave a job running, and returns that and the session's id.
func (h *hostTrial) detach(s hermit.Session) (hermit.Process, string) {
	h.Helper()
	Program(h, "setsid")
	r := h.say(s, "detach", Step{Shell: `setsid sh -c 'echo $$ > job.pid; exec sleep 600' </dev/null >/dev/null 2>&1 & until [ -s job.pid ]; do sleep 0.05; done`})
	return h.process("job.pid"), r.Session
}

func (h *hostTrial) detachedJob() {
	s := h.open("")
	job, _ := h.detach(s)
	h.say(s, "another turn")
	h.expect(job.Alive(), "a detached job did not survive a normal turn")
	h.must(s.Close())
	h.expect(!job.Alive(), "a detached job outlived Close")
}

func (h *hostTrial) lostSession() {
	for _, id := range []string{"01900000-0000-7000-8000-000000000000", "--not-an-id"} {
		s, err := h.host.Open(h.Context(), h.spec(id))
		if err == nil {
			_, err = h.try(h.Context(), s, "hi")
			h.must(s.Close())
		}
		h.expect(errors.Is(err, hermit.ErrSessionLost), "resuming %s: got %v, want ErrSessionLost", id, err)
	}
}

func (h *hostTrial) typesFailures() {
	s := h.open("")
	id := h.say(s, "before").Session
	failed := func(status int) error {
		h.Helper()
		r, err := h.try(h.Context(), s, "fail", Step{Status: status, Text: "the stated cause"})
		h.expect(err != nil && r.Text == "", "status %d gave the answer %q and the error %v", status, r.Text, err)
		h.expect(r.Session == id, "status %d left session %q, want %q", status, r.Session, id)
		return err
	}
	err := failed(400)
	h.expect(strings.Contains(err.Error(), "the stated cause"), "the error %q lacks its cause", err)
	err = failed(401)
	h.expect(errors.Is(err, hermit.ErrSignedOut), "got %v, want ErrSignedOut", err)
	err = failed(429)
	var limit *hermit.LimitError
	h.expect(errors.As(err, &limit), "got %v, want a LimitError", err)
	h.remembers(s, id, "before")
	err = failed(413)
	h.expect(errors.Is(err, hermit.ErrContextFull), "got %v, want ErrContextFull", err)
}

func (h *hostTrial) refusesBadSpecs() {
	id := h.say(h.open(""), "hi").Session
	for what, spec := range map[string]hermit.Spec{
		"an unknown role":    {Agent: &h.agent, Role: "admin"},
		"a resumed reviewer": {Agent: &h.agent, Role: hermit.Reviewer, Resume: id},
	} {
		if s, err := h.host.Open(h.Context(), spec); err == nil {
			h.Errorf("Open took %s", what)
			h.must(s.Close())
		}
	}
}
