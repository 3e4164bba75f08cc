package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

type requestID struct{}

func TestTheContextNamesTheCallerAndHasTheTurnsValues(t *testing.T) {
	is := is.New(t)
	agent := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}
	is.NoErr(os.Mkdir(agent.Dir(), 0o755))
	seen := make(chan context.Context, 1)
	note := tool.New("note", "", func(ctx context.Context, _ struct{}) (string, error) {
		seen <- ctx
		return "", nil
	})
	var last hermit.Event
	s := open(t, tool.Offer(callingHost(), note), hermit.Spec{Agent: &agent, Role: hermit.Impl, OnEvent: func(e hermit.Event) { last = e }})
	for id := range 2 {
		result, err := s.Turn(context.WithValue(t.Context(), requestID{}, id), hermit.Prompt{Text: "note"})
		is.NoErr(err)
		ctx := receive(t, seen)
		is.Equal(ctx.Value(requestID{}), id)
		is.Equal(tool.CallerOf(ctx), tool.Caller{Agent: "asst", Session: result.Session, Turn: last.Turn, Role: hermit.Impl})
		is.True(last.Turn != "")
		is.Equal(result.Warnings, nil)
	}
}

func TestTheContextEndsWithTheTurn(t *testing.T) {
	for name, stop := range map[string]func(hermit.Session, context.CancelFunc) error{
		"cancel": func(_ hermit.Session, cancel context.CancelFunc) error { cancel(); return nil },
		"close":  func(s hermit.Session, _ context.CancelFunc) error { return s.Close() },
		"interrupt": func(s hermit.Session, _ context.CancelFunc) error {
			interrupter, _ := session.As[hermit.Interrupter](s)
			return interrupter.Interrupt(t.Context())
		},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			wait, running := waiter()
			s := open(t, tool.Offer(callingHost(), wait), hermit.Spec{})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				_, err := s.Turn(ctx, hermit.Prompt{Text: "wait"})
				ended <- err
			}()
			during := receive(t, running)
			is.NoErr(during.Err())
			is.NoErr(stop(s, cancel))
			receive(t, during.Done())
			is.True(receive(t, ended) != nil)
		})
	}
}

// stuckDriver has a CLI that makes one call and never ends its turn.
type stuckDriver struct {
	out *session.Output
}

func (d *stuckDriver) Dial(_ context.Context, p *session.Plan, out *session.Output) (session.Conn, error) {
	d.out = out
	go call(context.Background(), p.MCP[0], "wait", "")
	return d, nil
}

func (d *stuckDriver) Start(context.Context, hermit.Prompt) error {
	d.out.Emit(hermit.Event{Kind: hermit.EventSession, Session: "s"})
	d.out.Emit(hermit.Event{Kind: hermit.EventTurnStart})
	return nil
}

func (d *stuckDriver) Close(cause error) error {
	d.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Err: cause})
	return nil
}

func TestTheContextEndsAtTheHostsTimeLimit(t *testing.T) {
	is := is.New(t)
	wait, running := waiter()
	inner := &session.Host{Driver: &stuckDriver{}, Features: []hermit.Feature{hermit.FeatureMCP}, Timeout: time.Second}
	_, err := open(t, tool.Offer(inner, wait), hermit.Spec{Dir: t.TempDir()}).Turn(t.Context(), hermit.Prompt{Text: "hello"})
	is.True(errors.Is(err, hermit.ErrTimeout))
	is.True(errors.Is(context.Cause(receive(t, running)), hermit.ErrTimeout))
}

// afterTurn returns a session that has had a turn, and that turn's Call.
func afterTurn(t *testing.T, tools ...tool.Tool) (hermit.Session, hermittest.Call) {
	inner := &hermittest.Host{}
	s := open(t, tool.Offer(inner, tools...), hermit.Spec{})
	turn(t, s, hermit.Prompt{Text: "hello"})
	return s, inner.Calls()[0]
}

func TestACallInATurnThatTheAgentBegan(t *testing.T) {
	is := is.New(t)
	wait, running := waiter()
	_, c := afterTurn(t, wait)
	c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Turn: "own", Unprompted: true})
	told := make(chan string, 1)
	go func() { told <- call(t.Context(), c.Spec.MCP[0], "wait", "") }()
	ctx := receive(t, running)
	is.Equal(tool.CallerOf(ctx), tool.Caller{Session: c.Session, Turn: "own"})
	is.NoErr(ctx.Err())
	c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Turn: "own", Unprompted: true})
	receive(t, ctx.Done())
	is.Equal(context.Cause(ctx), hermit.ErrTurnEnded)
	is.True(strings.HasPrefix(receive(t, told), "failed: "))
}

func TestACallBetweenTurns(t *testing.T) {
	for name, stop := range map[string]func(s hermit.Session, hangUp func()){
		"close":   func(s hermit.Session, _ func()) { _ = s.Close() },
		"hang up": func(_ hermit.Session, hangUp func()) { hangUp() },
		"failed turn": func(s hermit.Session, _ func()) {
			_, _ = s.Turn(t.Context(), hermit.Prompt{Text: hermittest.Script(hermittest.Step{Status: 503})})
		},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			wait, running := waiter()
			s, c := afterTurn(t, wait)
			cli, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			go call(cli, c.Spec.MCP[0], "wait", "")
			ctx := receive(t, running)
			is.Equal(tool.CallerOf(ctx), tool.Caller{Session: c.Session})
			turn(t, s, hermit.Prompt{Text: "hello"})
			is.NoErr(ctx.Err()) // another turn's good end is not its own
			stop(s, hangUp)
			receive(t, ctx.Done())
		})
	}
}

// lateEvents has a CLI that is ahead of its events, as it is under a slow OnEvent.
type lateEvents struct{ spec hermit.Spec }

func (l *lateEvents) Check(hermit.Spec) error { return nil }
func (l *lateEvents) Close() error            { return nil }

func (l *lateEvents) Open(_ context.Context, spec hermit.Spec) (hermit.Session, error) {
	l.spec = spec
	return l, nil
}

func (l *lateEvents) Turn(ctx context.Context, _ hermit.Prompt) (hermit.Result, error) {
	time.AfterFunc(100*time.Millisecond, func() {
		l.spec.OnEvent(hermit.Event{Kind: hermit.EventTurnStart, Turn: "t"})
		l.spec.OnEvent(hermit.Event{Kind: hermit.EventSession, Turn: "t", Session: "s"})
	})
	return hermit.Result{Text: call(ctx, l.spec.MCP[0], "whoami", "")}, nil
}

func TestACallThatOutrunsItsTurnsEvents(t *testing.T) {
	is := is.New(t)
	var caller tool.Caller
	result := turn(t, open(t, tool.Offer(&lateEvents{}, whoami()), hermit.Spec{}), hermit.Prompt{})
	is.NoErr(json.Unmarshal([]byte(result.Text), &caller))
	is.Equal(caller, tool.Caller{Session: "s", Turn: "t"})
}

func TestOnlyTheSessionsOwnTokenIsTaken(t *testing.T) {
	is := is.New(t)
	get := returning(func() (string, error) { return "ran", nil })
	s, mine := afterTurn(t, get)
	_, other := afterTurn(t, get)
	server := mine.Spec.MCP[0]
	is.True(server.Trusted)
	is.True(strings.HasPrefix(server.URL, "http://127.0.0.1:"))
	is.Equal(call(t.Context(), server, "get", ""), "ran")
	for _, headers := range []map[string]string{nil, {"Authorization": "Bearer "}, other.Spec.MCP[0].Headers} {
		is.True(strings.Contains(call(t.Context(), hermit.MCPServer{URL: server.URL, Headers: headers}, "get", ""), "Unauthorized"))
	}
	is.NoErr(s.Close())
	is.True(strings.HasPrefix(call(t.Context(), server, "get", ""), "refused: "))
}

func TestCloseWaitsForTheFuncAndLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	is := is.New(t)
	running := make(chan struct{})
	tidied := false
	s, c := afterTurn(t, tool.New("slow", "", func(ctx context.Context, _ struct{}) (string, error) {
		close(running)
		<-ctx.Done()
		time.Sleep(50 * time.Millisecond)
		tidied = true
		return "", nil
	}))
	go call(t.Context(), c.Spec.MCP[0], "slow", "")
	receive(t, running)
	is.NoErr(s.Close())
	is.True(tidied)
	is.NoErr(s.Close())

	broken := errors.New("broken")
	_, err := tool.Offer(&hermittest.Host{OnOpen: func(hermit.Spec) error { return broken }}, whoami()).Open(t.Context(), hermit.Spec{})
	is.Equal(err, broken)
}

func TestAHostWithoutMCPIsRefused(t *testing.T) {
	is := is.New(t)
	host := tool.Offer(struct{ hermit.Host }{&hermittest.Host{}}, whoami())
	is.True(errors.Is(hermit.Check(host, hermit.Spec{}), errors.ErrUnsupported))
	_, err := host.Open(t.Context(), hermit.Spec{})
	is.True(errors.Is(err, errors.ErrUnsupported))
}

func TestOfferTwice(t *testing.T) {
	is := is.New(t)
	inner := &hermittest.Host{}
	own := append(make([]hermit.MCPServer, 0, 3), hermit.MCPServer{Name: "own", Command: []string{"own"}})
	host := tool.Offer(tool.Offer(inner, taking[order]("inner")), taking[order]("outer"))
	turn(t, open(t, host, hermit.Spec{MCP: own}), hermit.Prompt{Text: "hello"})
	servers := inner.Calls()[0].Spec.MCP
	is.Equal([]string{servers[0].Name, servers[1].Name, servers[2].Name}, []string{"own", "hermit", "hermit2"})
	is.Equal(call(t.Context(), servers[1], "outer", `{"id":1}`), `{"id":1}`)
	is.Equal(call(t.Context(), servers[2], "inner", `{"id":2}`), `{"id":2}`)
	is.Equal(own[:2][1].Name, "") // the caller's slice is not written to
}

func TestToolsThatTheCLINeverFetchedAreAWarning(t *testing.T) {
	is := is.New(t)
	s := open(t, tool.Offer(&hermittest.Host{}, whoami()), hermit.Spec{})
	want := []string{"The tools of the MCP server hermit are missing: the CLI did not ask for them."}
	is.Equal(turn(t, s, hermit.Prompt{Text: "hello"}).Warnings, want)
	second := turn(t, s, hermit.Prompt{Text: "hello"})
	is.Equal(second.Warnings, nil)
	is.Equal(second.Standing, want)
}
