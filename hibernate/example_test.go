package hibernate_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hibernate"
)

// row is a Store, as a row in your own database might be.
type row struct {
	mu    sync.Mutex
	state hermit.State
}

func (r *row) Lock(context.Context) (func(), error) { r.mu.Lock(); return r.mu.Unlock, nil }
func (r *row) State() (hermit.State, error)         { return r.state, nil }
func (r *row) SetPaused(p *hermit.Paused) error     { r.state.Paused = p; return nil }
func (r *row) SetProcess(p hermit.Process) error    { r.state.Process = p; return nil }

func (r *row) SetSession(id string) error {
	r.state.Session, r.state.Status.Session, r.state.Known = id, id, true
	return nil
}

func (r *row) UpdateStatus(change func(*hermit.Status)) error {
	change(&r.state.Status)
	return nil
}

// container is a Body, as a container that runs the CLI might be.
type container struct{ running hibernate.Instance }

func (c *container) Find(context.Context, hermit.State) (hibernate.Instance, error) {
	return c.running, nil
}

func (c *container) Start(_ context.Context, target hermit.Paused) (hibernate.Instance, error) {
	fmt.Println("start:", target.Command, "--resume", target.Session)
	c.running = hibernate.Instance{Process: hermit.Process{PID: 2}, Session: target.Session, Command: target.Command}
	return c.running, nil
}

func (c *container) Stop(context.Context) error {
	fmt.Println("stop")
	c.running = hibernate.Instance{}
	return nil
}

// The state machine needs no fleet and no files: only a store and a body.
func ExampleMachine() {
	ctx := context.Background()
	m := hibernate.Machine{
		Store: &row{},
		Body:  &container{hibernate.Instance{Process: hermit.Process{PID: 1}, Session: "s-42", Command: "claude --model opus"}},
	}
	fmt.Println(m.Hibernate(ctx))
	fmt.Println(m.Wake(ctx))
	fmt.Println(m.Wake(ctx))
	// Output:
	// stop
	// true <nil>
	// start: claude --model opus --resume s-42
	// true <nil>
	// false <nil>
}

// A Keeper makes any Host hibernate. The session stays usable throughout.
func ExampleKeeper() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	root, _ := os.MkdirTemp("", "fleet")
	defer os.RemoveAll(root)
	agent := hermit.Agent{Root: hermit.Root(root), Name: "asst"}
	_ = os.Mkdir(agent.Dir(), 0o755)

	keeper := &hibernate.Keeper{Idle: 48 * time.Hour}
	go func() { _ = keeper.Run(ctx) }()
	host := keeper.Middleware(agent)(&hermittest.Host{}) // or a claude.Host, or a codex.Host
	session, _ := host.Open(ctx, hermit.Spec{Agent: &agent})
	defer session.Close()

	before, _ := session.Turn(ctx, hermit.Prompt{Text: "hello"})
	fmt.Println(keeper.Hibernate(ctx, "asst")) // as Run would, two days on
	after, _ := session.Turn(ctx, hermit.Prompt{Text: "are you there?"})
	state, _ := agent.State()
	fmt.Println(state.Phase, after.Session == before.Session)
	// Output:
	// true <nil>
	// alive true
}
