package hermittest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// An altered host is the scripted one with some of its parts replaced.
type altered struct {
	spec      func(*hermit.Spec)
	event     func(e hermit.Event, emit func(hermit.Event))
	turn      func(context.Context, *alteredSession, hermit.Prompt) (hermit.Result, error)
	steer     func(context.Context, *alteredSession, hermit.Prompt) error
	interrupt func(context.Context, *alteredSession) error
	setModel  func(*alteredSession) error
	// check, if set, makes it a checking host.
	check func(hermit.Spec) error
	// refuses, if set, may fail an Open.
	refuses func(hermit.Spec) error
}

type checking struct{ altered }

func (c checking) Check(spec hermit.Spec) error { return c.check(spec) }

func (a altered) host() hermit.Host {
	if a.check != nil {
		return checking{a}
	}
	return a
}

// claims says that it honours every feature, and changes the spec.
func claims(change func(*hermit.Spec)) func(*testing.T) altered {
	return always(altered{check: scripted.Check, spec: change})
}

func refusesFeatures(spec hermit.Spec) error { return spec.Only() }

func refusesRoles(spec hermit.Spec) error {
	if spec.Role != hermit.FullAccess {
		return errors.ErrUnsupported
	}
	return nil
}

type liveSession interface {
	hermit.Session
	hermit.Steerer
	hermit.Interrupter
	hermit.ModelSetter
}

type alteredSession struct {
	altered
	inner liveSession
	dir   string
	// kept is text that a broken session saves for later.
	kept chan string
}

// scripted is shared, as a model service is, so that any session can be resumed.
var scripted hermittest.Host

func (a altered) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if a.refuses != nil {
		if err := a.refuses(spec); err != nil {
			return nil, err
		}
	}
	dir := spec.Agent.Dir()
	if a.spec != nil {
		a.spec(&spec)
	}
	if emit := spec.OnEvent; a.event != nil && emit != nil {
		spec.OnEvent = func(e hermit.Event) { a.event(e, emit) }
	}
	inner, err := scripted.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &alteredSession{a, inner.(liveSession), dir, make(chan string, 1)}, nil
}

func (s *alteredSession) Close() error { return s.inner.Close() }

func (s *alteredSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	if s.turn != nil {
		return s.turn(ctx, s, p)
	}
	return s.inner.Turn(ctx, p)
}

func (s *alteredSession) Steer(ctx context.Context, p hermit.Prompt) error {
	if s.steer != nil {
		return s.steer(ctx, s, p)
	}
	return s.inner.Steer(ctx, p)
}

func (s *alteredSession) Interrupt(ctx context.Context) error {
	if s.interrupt != nil {
		return s.interrupt(ctx, s)
	}
	return s.inner.Interrupt(ctx)
}

func (s *alteredSession) SetModel(ctx context.Context, model string) error {
	if s.setModel != nil {
		return s.setModel(s)
	}
	return s.inner.SetModel(ctx, model)
}

// kill ends the process whose pid a command of the suite has written to file.
func (s *alteredSession) kill(file string) {
	data, _ := os.ReadFile(filepath.Join(s.dir, file))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	watched, err := hermit.FindProcess(pid)
	if pid <= 0 || err != nil {
		return
	}
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Kill()
	}
	for watched.Alive() {
		time.Sleep(time.Millisecond)
	}
}

// repeats fires each event of a kind n times.
func repeats(kind hermit.EventKind, n int) altered {
	return altered{event: func(e hermit.Event, emit func(hermit.Event)) {
		if e.Kind != kind {
			emit(e)
			return
		}
		for range n {
			emit(e)
		}
	}}
}

// rewrites changes each prompt on its way in.
func rewrites(change func(hermit.Prompt) hermit.Prompt) altered {
	return altered{turn: func(ctx context.Context, s *alteredSession, p hermit.Prompt) (hermit.Result, error) {
		return s.inner.Turn(ctx, change(p))
	}}
}

// fails gives with as the error of each turn that failed with was.
func fails(was error, with func(context.Context) error) altered {
	return altered{turn: func(ctx context.Context, s *alteredSession, p hermit.Prompt) (hermit.Result, error) {
		r, err := s.inner.Turn(ctx, p)
		if errors.Is(err, was) {
			err = with(ctx)
		}
		return r, err
	}}
}

func leaks(env []string) altered {
	return altered{spec: func(s *hermit.Spec) { s.Env = append(env, s.Env...) }}
}

// A flaw is a way to break a host, with the check that must catch it and a part
// of what that says.
type flaw struct {
	check, complaint string
	host             func(*testing.T) altered
}

func always(a altered) func(*testing.T) altered { return func(*testing.T) altered { return a } }

var flaws = map[string]flaw{
	"leaks the process's token": {"KeepsTheBotToken", "use hermit.ChildEnv", func(*testing.T) altered { return leaks(os.Environ()) }},
	"leaks its own token": {"KeepsTheBotToken", "use hermit.ChildEnv", func(t *testing.T) altered {
		_, env := hermittest.Scratch(t)
		return leaks(env)
	}},
	"keeps no record": {"RecordsItsProcesses", "use Spec.Group", always(altered{spec: func(s *hermit.Spec) {
		s.Dir = s.Agent.Dir()
		s.Agent = nil
	}})},
	"records another role": {"RecordsItsProcesses", "on record for", always(altered{spec: func(s *hermit.Spec) { s.Role = hermit.Impl }})},
	"ignores Compact": {"CompactIsNoPrompt", "taken for a prompt", always(rewrites(func(p hermit.Prompt) hermit.Prompt {
		return hermit.Prompt{Text: p.Text}
	}))},
	"says /compact to the model": {"CompactIsNoPrompt", "taken for a prompt", always(rewrites(func(p hermit.Prompt) hermit.Prompt {
		if p.Compact {
			return hermit.Prompt{Text: "/compact"}
		}
		return p
	}))},
	"returns the bare cause": {"CancelWithACause", "does not wrap", always(fails(context.Canceled, context.Cause))},

	"opens what Check refuses":   {"HonoursFeatures", "disagree", always(altered{check: refusesFeatures})},
	"refuses what Check takes":   {"Forks", "disagree", always(altered{check: scripted.Check, refuses: refusesFeatures})},
	"refuses a role unannounced": {"CheckAgreesOnRoles", "disagree", always(altered{check: scripted.Check, refuses: refusesRoles})},
	"drops the servers":          {"HonoursFeatures", "no warning names", claims(func(s *hermit.Spec) { s.MCP = nil })},
	"drops the folders":          {"HonoursFeatures", "use Spec.Resolve", claims(func(s *hermit.Spec) { s.Folders = nil })},
	"resumes for a fork":         {"Forks", "no id of its own", claims(func(s *hermit.Spec) { s.Fork = false })},
	"starts afresh for a fork": {"Forks", "lacks the original's history", claims(func(s *hermit.Spec) {
		if s.Fork {
			s.Fork = false
			s.Resume = ""
		}
	})},
	"forks at each resume": {"Forks", "changed the original", claims(func(s *hermit.Spec) { s.Fork = s.Resume != "" })},
	"tells a turn's listener twice": {"StreamsOneTurn", "Prompt.OnEvent got", always(rewrites(func(p hermit.Prompt) hermit.Prompt {
		if tell := p.OnEvent; tell != nil {
			p.OnEvent = func(e hermit.Event) {
				tell(e)
				tell(e)
			}
		}
		return p
	}))},

	"loses text":      {"EachWordComesOnce", "text is lost", always(repeats(hermit.EventText, 0))},
	"repeats text":    {"EachWordComesOnce", "is repeated", always(repeats(hermit.EventText, 2))},
	"streams unasked": {"EachWordComesOnce", "without Spec.Stream", always(altered{spec: func(s *hermit.Spec) { s.Stream = true }})},
	"repeats deltas":  {"DeltasAddUp", "add up to", always(repeats(hermit.EventDelta, 2))},
	"never retracts":  {"DeltasAddUp", "add up to", always(repeats(hermit.EventRetract, 0))},

	"fires no EventSteer": {"SteersBetweenTools", "want EventSteer", always(repeats(hermit.EventSteer, 0))},
	"swallows a steer": {"SteersBetweenTools", "does not cover", always(altered{
		steer: func(context.Context, *alteredSession, hermit.Prompt) error { return nil },
	})},
	"cuts the tool for a steer": {"SteersBetweenTools", "cut the running tool", always(altered{
		steer: func(ctx context.Context, s *alteredSession, p hermit.Prompt) error {
			s.kill("busy.pid")
			return s.inner.Steer(ctx, p)
		},
	})},
	"takes a steer when idle": {"RefusedSteerNeverRuns", "with no turn", always(altered{
		steer: func(context.Context, *alteredSession, hermit.Prompt) error { return nil },
	})},
	"runs a refused steer later": {"RefusedSteerNeverRuns", "has the steer is true", always(altered{
		steer: func(ctx context.Context, s *alteredSession, p hermit.Prompt) error {
			if strings.Contains(p.Text, "tool") {
				s.kept <- p.Text
			}
			return s.inner.Steer(ctx, p)
		},
		turn: func(ctx context.Context, s *alteredSession, p hermit.Prompt) (hermit.Result, error) {
			if len(s.kept) > 0 {
				p.Text += <-s.kept
			}
			return s.inner.Turn(ctx, p)
		},
	})},

	"interrupts nothing gladly": {"InterruptKeepsJobs", "with no turn", always(altered{
		interrupt: func(context.Context, *alteredSession) error { return nil },
	})},
	"calls an interrupt a success": {"InterruptKeepsJobs", "want ErrInterrupted", always(fails(hermit.ErrInterrupted, context.Cause))},
	"ends jobs at an interrupt": {"InterruptKeepsJobs", "gave no warning", always(altered{
		interrupt: func(ctx context.Context, s *alteredSession) error {
			s.kill("job.pid")
			return s.inner.Interrupt(ctx)
		},
	})},
	"leaves the command at an interrupt": {"InterruptKeepsJobs", "outlived its interrupted", always(rewrites(func(p hermit.Prompt) hermit.Prompt {
		if steps, _ := hermittest.ParseScript(p.Text); strings.Contains(p.Text, "long work") {
			p.Text += hermittest.Script(hermittest.Step{Shell: "(while kill -0 $$; do sleep 0.1; done; sleep 1; " + steps[0].Shell + ") >/dev/null 2>&1 &"}, hermittest.Step{Hang: true})
		}
		return p
	}))},
	"ends jobs for a model": {"SetModelKeepsJobs", "ended a background job", always(altered{
		setModel: func(s *alteredSession) error {
			s.kill("job.pid")
			return nil
		},
	})},
}

// Each broken host is tried in a process of its own, since its test must fail.
func TestTheSuiteCatchesBrokenHosts(t *testing.T) {
	hermittest.Program(t, "setsid")
	if name := os.Getenv("BROKEN_HOST"); name != "" {
		hermittest.TestHost(t, func(t *testing.T) hermit.Host { return flaws[name].host(t).host() })
		return
	}
	t.Parallel()
	test := t.Name()
	for name, flaw := range flaws {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, env := hermittest.Scratch(t)
			cmd := exec.Command(os.Args[0], "-test.run=^"+test+"$/^"+flaw.check+"$")
			cmd.Env = append(env, "BROKEN_HOST="+name)
			out, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(out), flaw.complaint) {
				t.Errorf("want a failure that says %q, got %v:\n%s", flaw.complaint, err, out)
			}
		})
	}
}

// A firstRelease host has no optional ability, and knows only the first events.
type firstRelease struct{ hermit.Host }

func (h firstRelease) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	s, err := h.Host.Open(ctx, spec)
	return struct{ hermit.Session }{s}, err
}

func TestTheSuitePassesAHostOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "sh")
	hermittest.TestHost(t, func(*testing.T) hermit.Host {
		deaf := rewrites(func(p hermit.Prompt) hermit.Prompt {
			p.OnEvent = nil
			return p
		})
		return firstRelease{altered{turn: deaf.turn, event: func(e hermit.Event, emit func(hermit.Event)) {
			switch e.Kind {
			case hermit.EventSession, hermit.EventTurnStart, hermit.EventTool, hermit.EventTurnEnd:
				emit(hermit.Event{Kind: e.Kind, Session: e.Session, Tool: e.Tool, Text: e.Text, Result: e.Result, Err: e.Err})
			}
		}}}
	})
}

func TestTheSuitePassesAHostThatRefusesEachAbility(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "sh")
	hermittest.TestHost(t, func(*testing.T) hermit.Host {
		refuses := func(s hermit.Spec) error { return errors.Join(refusesFeatures(s), refusesRoles(s)) }
		return altered{
			check:     refuses,
			refuses:   refuses,
			steer:     func(context.Context, *alteredSession, hermit.Prompt) error { return errors.ErrUnsupported },
			interrupt: func(context.Context, *alteredSession) error { return errors.ErrUnsupported },
			setModel:  func(*alteredSession) error { return errors.ErrUnsupported },
		}.host()
	})
}
