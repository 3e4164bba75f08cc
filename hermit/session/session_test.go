package session_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A driver runs the test's functions in a CLI's place.
type driver struct {
	dial  func(*session.Plan) error
	start func(*conn) error
	plans []*session.Plan
}

func (d *driver) Dial(_ context.Context, p *session.Plan, out *session.Output) (session.Conn, error) {
	d.plans = append(d.plans, p)
	if d.dial != nil {
		if err := d.dial(p); err != nil {
			return nil, err
		}
	}
	out.Emit(hermit.Event{Kind: hermit.EventSession, Session: "id"})
	return &conn{Output: out, plan: p, driver: d}, nil
}

type conn struct {
	*session.Output
	plan   *session.Plan
	driver *driver

	mu   sync.Mutex
	open bool
}

func (c *conn) Start(context.Context, hermit.Prompt) error { return c.driver.start(c) }

func (c *conn) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = true
	c.Emit(hermit.Event{Kind: hermit.EventTurnStart})
}

func (c *conn) end(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open {
		return false
	}
	c.open = false
	c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Err: err})
	return true
}

func (c *conn) Close(cause error) error {
	c.end(cause)
	return nil
}

func (c *conn) Interrupt(context.Context) error {
	if !c.end(hermit.ErrInterrupted) {
		return hermit.ErrTurnEnded
	}
	return nil
}

// SetModel is never answered.
func (c *conn) SetModel(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

// doing returns a driver whose turns do work and end.
func doing(work func(*conn)) *driver {
	return &driver{start: func(c *conn) error {
		c.begin()
		go func() {
			work(c)
			c.end(nil)
		}()
		return nil
	}}
}

func hanging() *driver {
	return &driver{start: func(c *conn) error {
		c.begin()
		return nil
	}}
}

func open(t *testing.T, h session.Host, spec hermit.Spec) hermit.Session {
	t.Helper()
	if spec.Agent == nil {
		spec.Dir = "."
	}
	s, err := h.Open(t.Context(), spec)
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// turn runs one turn, and returns its events too.
func turn(t *testing.T, d *driver, spec hermit.Spec) (hermit.Result, []hermit.Event, error) {
	t.Helper()
	var events []hermit.Event
	spec.OnEvent = func(e hermit.Event) { events = append(events, e) }
	result, err := open(t, session.Host{Driver: d}, spec).Turn(t.Context(), hermit.Prompt{})
	return result, events, err
}

func kinds(events []hermit.Event) []hermit.EventKind {
	var all []hermit.EventKind
	for _, e := range events {
		all = append(all, e.Kind)
	}
	return all
}

func newAgent(t *testing.T) *hermit.Agent {
	root, _ := hermittest.Scratch(t)
	a := &hermit.Agent{Root: hermit.Root(root), Name: "asst"}
	is.New(t).NoErr(os.Mkdir(a.Dir(), 0o700))
	return a
}

func TestEventsAreStampedAndTheSessionRecordedOnce(t *testing.T) {
	is := is.New(t)
	agent := newAgent(t)
	_, first, err := turn(t, doing(func(*conn) {}), hermit.Spec{Agent: agent})
	is.NoErr(err)
	_, second, err := turn(t, doing(func(*conn) {}), hermit.Spec{Agent: agent, Resume: "id"})
	is.NoErr(err)
	is.Equal(kinds(first), []hermit.EventKind{hermit.EventSession, hermit.EventTurnStart, hermit.EventTurnEnd})
	for _, e := range first {
		is.True(e.Agent == "asst" && e.Session == "id" && !e.Time.IsZero())
	}
	is.True(first[0].Turn == "" && first[1].Turn == first[2].Turn && first[1].Turn != second[1].Turn)
	ledger, err := agent.Ledger()
	is.NoErr(err)
	is.Equal(len(ledger), 1)
}

func TestPromptThatWasNeverReadIsSentOnceMore(t *testing.T) {
	for name, gone := range map[string]func(*conn) error{
		"from Start": func(*conn) error { return session.ErrGone },
		"as the end": func(c *conn) error {
			c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Err: session.ErrGone})
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			d := &driver{}
			d.start = func(c *conn) error {
				if len(d.plans) == 1 {
					return gone(c)
				}
				return doing(func(*conn) {}).start(c)
			}
			_, events, err := turn(t, d, hermit.Spec{})
			is.NoErr(err)
			is.Equal(d.plans[1].Resume, "id")
			is.Equal(kinds(events[2:]), []hermit.EventKind{hermit.EventTurnStart, hermit.EventTurnEnd})

			always := &driver{start: gone}
			_, _, err = turn(t, always, hermit.Spec{})
			is.True(errors.Is(err, session.ErrGone) && len(always.plans) == 2)
		})
	}
}

func TestWaysToStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		d := hanging()
		s := open(t, session.Host{Driver: d, Timeout: time.Minute}, hermit.Spec{})
		run := func(ctx context.Context) (time.Duration, error) {
			start := time.Now()
			result, err := s.Turn(ctx, hermit.Prompt{})
			is.Equal(result.Session, "id")
			return time.Since(start), err
		}
		took, err := run(t.Context())
		is.True(took == time.Minute && errors.Is(err, hermit.ErrTimeout) && !errors.Is(err, context.Canceled))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		took, err = run(ctx)
		is.True(took == time.Hour && errors.Is(err, hermit.ErrTimeout))

		reason := errors.New("the owner said stop")
		ctx, stop := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { stop(reason) })
		_, err = run(ctx)
		is.True(errors.Is(err, reason) && errors.Is(err, context.Canceled) && !errors.Is(err, hermit.ErrTimeout))

		time.AfterFunc(time.Second, func() { _ = s.Close() })
		took, err = run(t.Context())
		is.True(took == time.Second && errors.Is(err, context.Canceled))
		_, err = run(t.Context())
		is.True(err != nil && len(d.plans) == 4)
	})
}

func TestInterruptWaitsForATurnThatIsStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		d := hanging()
		d.dial = func(*session.Plan) error {
			time.Sleep(time.Minute)
			return nil
		}
		s := open(t, session.Host{Driver: d}, hermit.Spec{})
		is.Equal(s.(hermit.Interrupter).Interrupt(t.Context()), hermit.ErrTurnEnded)
		ended := make(chan error)
		go func() {
			_, err := s.Turn(t.Context(), hermit.Prompt{})
			ended <- err
		}()
		synctest.Wait()
		is.NoErr(s.(hermit.Interrupter).Interrupt(t.Context()))
		is.Equal(<-ended, hermit.ErrInterrupted)
		is.True(errors.Is(s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{}), errors.ErrUnsupported))
	})
}

func TestSetModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		d := doing(func(*conn) {})
		s := open(t, session.Host{Driver: d}, hermit.Spec{Model: "old"})
		is.NoErr(s.(hermit.ModelSetter).SetModel(t.Context(), "new"))
		_, err := s.Turn(t.Context(), hermit.Prompt{})
		is.NoErr(err)
		is.Equal(d.plans[0].Model, "new")

		set := make(chan error, 1)
		go func() { set <- s.(hermit.ModelSetter).SetModel(t.Context(), "newer") }()
		synctest.Wait()
		is.NoErr(s.Close())
		is.Equal(<-set, context.Canceled)
	})
}

func TestFailedDialLeavesNoProcess(t *testing.T) {
	is := is.New(t)
	cmd := exec.Command(hermittest.Program(t, "sleep"), "600")
	refused := errors.New("no handshake")
	var p *session.Process
	_, _, err := turn(t, &driver{dial: func(plan *session.Plan) (err error) {
		p, err = session.Start(plan.Processes, cmd, func([]byte, error) {})
		return errors.Join(refused, err)
	}}, hermit.Spec{})
	is.True(errors.Is(err, refused) && p != nil)
	select {
	case <-p.Done():
	case <-time.After(time.Minute):
		t.Fatal("the process lives on")
	}
}

func permission(tool, scope string) hermit.Question {
	return hermit.Question{Permission: true, Options: make([]hermit.Option, 2), Tool: tool, Scope: scope}
}

func TestQuestionFollowsItsTextAndCostsNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var order []string
		d := doing(func(c *conn) {
			c.Say(session.Text{Text: "May I?"})
			_, _ = c.plan.Ask(t.Context(), permission("sh", "ls"))
		})
		s := open(t, session.Host{Driver: d, Timeout: time.Minute}, hermit.Spec{
			OnEvent: func(e hermit.Event) {
				if e.Kind == hermit.EventText {
					time.Sleep(time.Second)
					order = append(order, e.Text)
				}
			},
			Ask: func(context.Context, hermit.Question) (hermit.Choice, error) {
				order = append(order, "asked")
				time.Sleep(time.Hour)
				return hermit.Choice{}, nil
			},
		})
		_, err := s.Turn(t.Context(), hermit.Prompt{})
		is.NoErr(err)
		is.Equal(order, []string{"May I?", "asked"})
	})
}

func TestGrants(t *testing.T) {
	is := is.New(t)
	agent := newAgent(t)
	// try answers each question with the third option. It returns how many options
	// the person saw, and what the driver was told.
	try := func(spec hermit.Spec, questions ...hermit.Question) (offered, told []int) {
		spec.Agent = agent
		spec.Ask = func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
			offered = append(offered, len(q.Options))
			return hermit.Choice{Options: []int{2}}, nil
		}
		_, _, err := turn(t, doing(func(c *conn) {
			for _, q := range questions {
				choice, _ := c.plan.Ask(t.Context(), q)
				told = append(told, choice.Options...)
			}
		}), spec)
		is.NoErr(err)
		return offered, told
	}
	ls := permission("sh", "ls")
	offered, told := try(hermit.Spec{Grants: true}, ls, ls, permission("other", "ls"), permission("sh", "ls -l"), permission("sh", ""))
	is.Equal(offered, []int{3, 3, 3, 2})
	is.Equal(told, []int{0, 0, 0, 0, 1})

	offered, told = try(hermit.Spec{Grants: true, Resume: "id"}, ls)
	is.True(offered == nil && slices.Equal(told, []int{0}))
	offered, _ = try(hermit.Spec{Grants: true, Aside: true}, ls)
	is.Equal(offered, []int{3})
	offered, told = try(hermit.Spec{Resume: "id"}, ls)
	is.True(slices.Equal(offered, []int{2}) && slices.Equal(told, []int{1}))

	for range 2 {
		agent.Project = t.TempDir()
		offered, _ = try(hermit.Spec{Grants: true, Resume: "id"}, ls, ls)
		is.Equal(offered, []int{3}) // once in each project
	}
}

func TestAProjectsLedgerHasOnlyWhatTheAgentBegan(t *testing.T) {
	is := is.New(t)
	agent := newAgent(t)
	agent.Project = t.TempDir()
	spec, err := hermit.Spec{Agent: agent, Resume: "the user's"}.Resolve()
	is.NoErr(err)
	for _, id := range []string{"the user's", "begun"} {
		is.NoErr(session.CLI{Name: "cli"}.Record(spec, id))
	}
	ledger, err := agent.Ledger()
	is.NoErr(err)
	is.True(len(ledger) == 1 && ledger[0].Session == "begun" && ledger[0].Project == spec.Dir)
}

type wrapper struct{ hermit.Session }

func (w wrapper) Unwrap() hermit.Session { return w.Session }

func TestAs(t *testing.T) {
	is := is.New(t)
	s := open(t, session.Host{Driver: hanging()}, hermit.Spec{})
	found, ok := session.As[hermit.Steerer](wrapper{wrapper{s}})
	is.True(ok && found == s.(hermit.Steerer))
	_, ok = session.As[hermit.Steerer](wrapper{})
	is.True(!ok)
	_, ok = session.As[hermit.Steerer](struct{ hermit.Session }{s})
	is.True(!ok)
}
