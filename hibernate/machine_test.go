package hibernate_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hibernate"
)

const (
	statusFile = ".claude/state/session-status.json"
	pausedFile = ".claude/state/paused.json"
)

func newAgent(t testing.TB, root hermit.Root, name string) hermit.Agent {
	t.Helper()
	a := hermit.Agent{Root: root, Name: name}
	is.New(t).NoErr(os.MkdirAll(a.Dir(), 0o755))
	return a
}

func stateOf(a hermit.Agent) hermit.State {
	s, _ := a.State()
	return s
}

// A fileBody runs for as long as a file holds its conversation, so that several
// processes can share it. A process that outlives the test stands in for its own.
type fileBody struct {
	agent   hermit.Agent
	process hermit.Process
	busy    func() bool
	broken  bool
}

func newFileBody(t testing.TB, a hermit.Agent, pid int) *fileBody {
	process, err := hermit.FindProcess(pid)
	is.New(t).NoErr(err)
	return &fileBody{agent: a, process: process}
}

func (b *fileBody) path() string { return filepath.Join(b.agent.Dir(), "body") }

func (b *fileBody) session() string {
	data, _ := os.ReadFile(b.path())
	return string(data)
}

func (b *fileBody) Find(context.Context, hermit.State) (hibernate.Instance, error) {
	in := hibernate.Instance{Process: b.process, Session: b.session(), Command: "cli --flag"}
	if in.Session == "" {
		return hibernate.Instance{}, nil
	}
	if b.busy != nil && b.busy() {
		in.Busy = "it is in a turn"
	}
	return in, nil
}

func (b *fileBody) Start(ctx context.Context, target hermit.Paused) (hibernate.Instance, error) {
	if b.broken {
		return hibernate.Instance{}, errors.New("it will not start")
	}
	if b.session() == "" {
		if target.Session == "" {
			target.Session = "a new conversation"
		}
		if err := os.WriteFile(b.path(), []byte(target.Session), 0o600); err != nil {
			return hibernate.Instance{}, err
		}
	}
	return b.Find(ctx, hermit.State{})
}

// Stop also makes agent.pid stale, as the end of a real process would.
func (b *fileBody) Stop(context.Context) error {
	if stateOf(b.agent).Phase == hermit.Alive {
		stale := b.process
		stale.Start--
		if err := b.agent.SetProcess(stale); err != nil {
			return err
		}
	}
	return os.RemoveAll(b.path())
}

// A model is one agent on real files, whose machine can crash before any step.
type model struct {
	hibernate.Store
	t     *testing.T
	agent hermit.Agent
	body  *fileBody
	// conversation is what must never be lost.
	conversation string
	// fuse is the number of steps until the crash. Negative is never.
	fuse    int
	browser bool
}

type crash struct{}

func (m *model) step() {
	if m.fuse--; m.fuse == -1 {
		panic(crash{})
	}
}

func (m *model) SetSession(id string) error {
	m.step()
	if m.fuse == 0 { // a crash inside: only the first of its files is written
		is.New(m.t).NoErr(hermit.WriteFile(m.agent.Private("session"), []byte(id)))
	}
	m.step()
	return m.Store.SetSession(id)
}
func (m *model) SetPaused(p *hermit.Paused) error  { m.step(); return m.Store.SetPaused(p) }
func (m *model) SetProcess(p hermit.Process) error { m.step(); return m.Store.SetProcess(p) }
func (m *model) UpdateStatus(change func(*hermit.Status)) error {
	m.step()
	return m.Store.UpdateStatus(change)
}

func (m *model) Find(ctx context.Context, s hermit.State) (hibernate.Instance, error) {
	return m.body.Find(ctx, s)
}

func (m *model) Start(ctx context.Context, target hermit.Paused) (hibernate.Instance, error) {
	m.step()
	m.browser = m.browser || !m.body.broken
	return m.body.Start(ctx, target)
}

func (m *model) Stop(ctx context.Context) error {
	m.step()
	err := m.body.Stop(ctx)
	is.New(m.t).Equal(stateOf(m.agent).Session, m.conversation) // on disk before the kill
	return err
}

func newModel(t *testing.T, sandboxed bool) *model {
	a := newAgent(t, hermit.Root(t.TempDir()), "asst")
	a.Sandboxed = sandboxed
	m := &model{Store: hibernate.Files(a), t: t, agent: a, body: newFileBody(t, a, os.Getpid()), conversation: "first"}
	is.New(t).NoErr(a.SetSession(m.conversation))
	return m
}

// do runs a transition with a crash before its nth step, and checks what must hold.
func (m *model) do(transition string, n int) (crashed bool) {
	is, ctx := is.New(m.t), m.t.Context()
	machine := hibernate.Machine{Store: m, Body: m, OnSleep: func(context.Context) error {
		m.step()
		m.browser = false
		return nil
	}}
	ran, slept := m.body.session() != "", stateOf(m.agent).Paused != nil
	var err error
	func() {
		defer func() {
			if r := recover(); r != nil && r != (crash{}) {
				panic(r)
			} else {
				crashed = r != nil
			}
		}()
		switch m.fuse = n; transition {
		case "hibernate":
			_, err = machine.Hibernate(ctx)
		case "wake":
			_, err = machine.Wake(ctx)
		case "stop":
			_, err = machine.Stop(ctx)
		case "recover":
			err = machine.Recover(ctx)
		}
	}()

	s, runs := stateOf(m.agent), m.body.session() != ""
	if runs {
		is.Equal(m.body.session(), m.conversation)
	} else {
		is.Equal(s.Session, m.conversation)
	}
	if !runs && (transition == "hibernate" && ran || transition != "stop" && slept) {
		is.Equal(s.Phase, hermit.Hibernated) // or no message would wake it
	}
	if transition == "recover" {
		is.Equal(runs, ran)
	}
	if crashed || err != nil {
		is.True(crashed || m.body.broken)
		return crashed
	}
	_, noPID := m.agent.ReadFile("agent.pid")
	is.Equal(noPID == nil, s.Phase == hermit.Alive)
	is.Equal(s.Paused != nil, s.Phase == hermit.Hibernated)
	is.Equal(runs, s.Phase == hermit.Alive)
	if want, ok := map[string]hermit.Phase{"hibernate": hermit.Hibernated, "wake": hermit.Alive, "stop": hermit.Down}[transition]; ok {
		is.Equal(s.Phase, want)
	}
	if s.Phase == hermit.Hibernated {
		is.Equal(s.Status.Activity, hermit.Asleep)
		is.True(transition != "hibernate" || !m.browser)
	}
	return false
}

func TestACrashAtEachStepRecovers(t *testing.T) {
	for _, from := range []string{"hibernate", "wake", "stop"} {
		for _, cut := range []string{"hibernate", "wake", "stop"} {
			t.Run(cut+" after "+from, func(t *testing.T) {
				t.Parallel()
				for n, crashed := 0, true; crashed; n++ {
					for _, then := range []string{"recover", "hibernate", "wake"} {
						m := newModel(t, false)
						m.do("wake", -1)
						// The body has moved on, and no file knows yet.
						m.conversation = "cleared"
						is.New(t).NoErr(os.WriteFile(m.body.path(), []byte(m.conversation), 0o600))
						m.do(from, -1)
						crashed = m.do(cut, n)
						m.do(then, -1)
						m.do("wake", -1)
					}
				}
			})
		}
	}
}

func TestRandomHistoriesKeepTheConversation(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			is, random := is.New(t), rand.New(rand.NewPCG(seed, 3))
			m := newModel(t, seed%3 == 0)
			for i := range 40 {
				switch random.IntN(10) {
				case 0: // the machine loses power
					is.NoErr(m.body.Stop(t.Context()))
				case 1: // the agent begins another conversation, and its hook says so
					if m.body.session() != "" {
						m.conversation = strconv.Itoa(i)
						is.NoErr(os.WriteFile(m.body.path(), []byte(m.conversation), 0o600))
						is.NoErr(m.agent.SetSession(m.conversation))
					}
				case 2: // a file breaks
					name := []string{statusFile, pausedFile}[random.IntN(2)]
					if _, err := m.agent.ReadFile(name); err == nil {
						is.NoErr(m.agent.WriteFile(name, []byte(`{"session_id":`)))
					}
				default:
					m.body.broken = random.IntN(8) == 0
					m.do([]string{"hibernate", "hibernate", "wake", "wake", "stop", "recover"}[random.IntN(6)], random.IntN(10))
				}
			}
			m.body.broken = false
			m.do("wake", -1)
		})
	}
}

// countingBody keeps a log of its starts and stops that all processes share.
type countingBody struct{ *fileBody }

func (b countingBody) log(what string) error {
	f, err := os.OpenFile(b.path()+".log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(what)
	return errors.Join(err, f.Close())
}

func (b countingBody) Start(ctx context.Context, target hermit.Paused) (hibernate.Instance, error) {
	if err := b.log("+"); err != nil {
		return hibernate.Instance{}, err
	}
	return b.fileBody.Start(ctx, target)
}

func (b countingBody) Stop(ctx context.Context) error {
	if b.session() != "" {
		if err := b.log("-"); err != nil {
			return err
		}
	}
	return b.fileBody.Stop(ctx)
}

func TestTransitionsRaceFromTwoProcesses(t *testing.T) {
	const rootVar = "HIBERNATE_TEST_RACE_IN"
	is := is.New(t)
	race := func(root string, pid int) countingBody {
		a := newAgent(t, hermit.Root(root), "asst")
		body := countingBody{newFileBody(t, a, pid)}
		machine := hibernate.Machine{Store: hibernate.Files(a), Body: body}
		for range 60 {
			_, err := machine.Wake(t.Context())
			is.NoErr(err)
			_, err = machine.Hibernate(t.Context())
			is.NoErr(err)
		}
		return body
	}
	if root := os.Getenv(rootVar); root != "" {
		race(root, os.Getppid())
		return
	}
	t.Parallel()
	a := newAgent(t, hermit.Root(t.TempDir()), "asst")
	is.NoErr(a.SetSession("kept"))
	var racers []*exec.Cmd
	for range 2 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stderr = []string{rootVar + "=" + string(a.Root)}, os.Stderr
		is.NoErr(cmd.Start())
		racers = append(racers, cmd)
	}
	body := race(string(a.Root), os.Getpid())
	for _, cmd := range racers {
		is.NoErr(cmd.Wait())
	}
	log, err := os.ReadFile(body.path() + ".log")
	is.NoErr(err)
	is.True(len(log) >= 120)
	for i, c := range log {
		is.Equal(c, "+-"[i%2]) // never a second body
	}
	s := stateOf(a)
	is.True(s.Phase == hermit.Hibernated && s.Session == "kept")
}

func newMachine(t *testing.T) (*hibernate.Machine, hermit.Agent, *fileBody) {
	a := newAgent(t, hermit.Root(t.TempDir()), "asst")
	body := newFileBody(t, a, os.Getpid())
	m := &hibernate.Machine{Store: hibernate.Files(a), Body: body}
	_, err := m.Wake(t.Context())
	is.New(t).NoErr(err)
	return m, a, body
}

func TestRepeatingChangesNothing(t *testing.T) {
	is := is.New(t)
	m, a, _ := newMachine(t)
	for _, transition := range []func(context.Context) (bool, error){m.Hibernate, m.Wake, m.Stop} {
		before := stateOf(a)
		m.DryRun = true
		would, err := transition(t.Context())
		is.True(err == nil && would)
		is.Equal(stateOf(a), before)

		m.DryRun = false
		changed, err := transition(t.Context())
		is.True(err == nil && changed)
		after := stateOf(a)
		if after.Paused != nil {
			is.Equal(*after.Paused, hermit.Paused{Session: "a new conversation", Since: after.Status.PausedAt, PID: os.Getpid(), Command: "cli --flag"})
		}
		changed, err = transition(t.Context())
		is.True(err == nil && !changed)
		is.Equal(stateOf(a), after)
	}
}

func TestWorkThatBeginsAtTheLastMomentIsNotInterrupted(t *testing.T) {
	is := is.New(t)
	m, a, body := newMachine(t)
	body.busy = func() bool { return stateOf(a).Paused != nil }
	_, err := m.Hibernate(t.Context())
	is.True(errors.Is(err, hibernate.ErrBusy))
	is.True(body.session() != "" && stateOf(a).Paused == nil)
}

func TestAFailingOnSleepDoesNotKeepTheAgentAwake(t *testing.T) {
	is := is.New(t)
	m, a, _ := newMachine(t)
	stuck := errors.New("the browser will not end")
	m.OnSleep = func(context.Context) error { return stuck }
	changed, err := m.Hibernate(t.Context())
	is.True(changed && errors.Is(err, stuck))
	is.Equal(stateOf(a).Phase, hermit.Hibernated)
}

// resetting is a Store in which a reset comes just before the wake target is written.
type resetting struct{ hibernate.Store }

func (r resetting) SetPaused(p *hermit.Paused) error {
	return errors.Join(r.SetSession(""), r.Store.SetPaused(p))
}

func TestAResetDuringHibernationIsKept(t *testing.T) {
	is := is.New(t)
	a := newAgent(t, hermit.Root(t.TempDir()), "asst")
	is.NoErr(a.SetSession("old"))
	_, err := (&hibernate.Machine{Store: resetting{hibernate.Files(a)}}).Hibernate(t.Context())
	is.NoErr(err)
	s := stateOf(a)
	is.True(s.Phase == hermit.Hibernated && s.Session == "")
}

func TestAnUnknownConversationIsNotReplaced(t *testing.T) {
	is := is.New(t)
	a := newAgent(t, hermit.Root(t.TempDir()), "asst")
	const torn = `{"session_id": "a person could still read this`
	is.NoErr(a.WriteFile(pausedFile, []byte(torn)))
	m := hibernate.Machine{Store: hibernate.Files(a), Body: newFileBody(t, a, os.Getpid())}
	for _, transition := range []func(context.Context) (bool, error){m.Hibernate, m.Wake} {
		_, err := transition(t.Context())
		is.True(err != nil)
		data, _ := a.ReadFile(pausedFile)
		is.Equal(string(data), torn)
	}
}

func TestWithNoBody(t *testing.T) {
	is := is.New(t)
	served, a, _ := newMachine(t)
	m := hibernate.Machine{Store: hibernate.Files(a)}
	_, err := m.Hibernate(t.Context())
	is.True(err != nil) // another process answers for it

	_, err = served.Hibernate(t.Context())
	is.NoErr(err)
	changed, err := m.Wake(t.Context())
	is.True(err == nil && changed)
	s := stateOf(a)
	is.True(s.Phase == hermit.Down && s.Session == "a new conversation")
}
