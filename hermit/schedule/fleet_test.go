package schedule_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// The scheduler stores under its own lock, which the bridge that a fleet waits
// for needs to hand in a result.
func TestTasksFinishWhileTheirBridgeIsReplaced(t *testing.T) {
	is := is.New(t)
	home, _ := hermittest.Scratch(t)
	agent := hermit.Agent{Root: hermit.Root(home), Name: "a"}
	started := make(chan struct{})
	f := &fleet.Fleet{
		Config: fleet.Config{Root: agent.Root, DefaultHost: "fake"}, OnStart: func() { close(started) },
		Hosts: map[string]hermit.Host{"fake": &hermittest.Host{}},
	}
	s := &schedule.Scheduler{Root: agent.Root, Notify: f.Notify, Agents: func() []hermit.Agent { return []hermit.Agent{agent} }}
	f.Channels = map[string]hermit.Channel{"schedule": s}
	is.NoErr(os.Mkdir(agent.Dir(), 0o755))
	is.NoErr(hermit.WriteFile(f.Path("a"), nil))
	ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
	var running, tasks sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = f.Run(ctx) })
	<-started
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_ = hermit.WriteFile(f.Path("a"), fmt.Appendf(nil, "model = 'm%d'", i))
			_ = f.Reload()
			s.Reload()
			time.Sleep(50 * time.Millisecond)
		}
	})
	for _, name := range []string{"x", "y", "z"} {
		is.NoErr(agent.WriteFile("cron/"+name+".md", []byte(say(name))))
		tasks.Go(func() {
			for range 5 {
				if reply, err := s.RunNow(ctx, agent, name); err != nil || reply.Text != name {
					t.Errorf("%s: got %q, %v", name, reply.Text, err)
				}
			}
		})
	}
	tasks.Wait()
}

func TestMissedTasksTakeTurnsAndKeepNoPersonWaiting(t *testing.T) {
	for _, c := range []struct {
		settings       string
		maxAwake, want int
	}{{"", 0, 4}, {"", 2, 2}, {"[schedule]\nmax_runs = 1", 2, 1}, {"[schedule]\nmax_runs = 0", 0, 6}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			is := is.New(t)
			home, _ := hermittest.Scratch(t)
			ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
			var running sync.WaitGroup
			defer running.Wait()
			defer stop()
			until := func(happened func() bool) {
				for !happened() {
					is.NoErr(ctx.Err())
					time.Sleep(10 * time.Millisecond)
				}
			}

			var began atomic.Int32
			finish := make(chan struct{})
			host := &hermittest.Host{OnTurn: func(ctx context.Context, call hermittest.Call) (hermit.Result, error) {
				if call.Prompt.Scheduled {
					began.Add(1)
					select {
					case <-finish:
					case <-ctx.Done():
					}
				}
				return hermit.Result{Text: "done"}, nil
			}}
			setMaxAwake := func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
				w.MaxAwake = c.maxAwake
				return nil
			}
			started := make(chan struct{})
			f := &fleet.Fleet{
				Config: fleet.Config{Root: hermit.Root(home), DefaultHost: "fake"}, Hosts: map[string]hermit.Host{"fake": host},
				Parts: []fleet.Part{schedule.Part{}, fleet.PartFunc(setMaxAwake)}, OnStart: func() { close(started) },
			}
			is.NoErr(hermit.WriteFile(f.Path(""), []byte(c.settings)))
			var agents []hermit.Agent
			for i := range 6 {
				a := hermit.Agent{Root: f.Root, Name: fmt.Sprint("a", i)}
				task := "---\nat: 2020-01-01 08:00\ntz: UTC\nsession: " + []string{"fresh", "main"}[i%2] + "\n---\nwork"
				is.NoErr(hermit.WriteFile(filepath.Join(a.Dir(), "cron", "task.md"), []byte(task)))
				is.NoErr(hermit.WriteFile(f.Path(a.Name), nil))
				agents = append(agents, a)
			}
			running.Go(func() { _ = f.Run(ctx) })
			<-started

			until(func() bool { return int(began.Load()) >= c.want })
			var held []string
			until(func() bool {
				held = nil
				for _, a := range agents {
					if backlog, _ := bridge.ReadBacklog(a); backlog.Waiting > 0 {
						held = append(held, a.Name)
					}
				}
				return int(began.Load()) >= c.want && int(began.Load())+len(held) == len(agents)
			})
			is.Equal(int(began.Load()), c.want)
			for _, name := range held {
				reply, err := local.Client{Root: f.Root}.Send(ctx, name, "hello", nil)
				is.NoErr(err)
				is.Equal(reply.Text, "done")
			}
			is.Equal(int(began.Load()), c.want)
			close(finish)
			until(func() bool { return int(began.Load()) == len(agents) })
		})
	}
}
