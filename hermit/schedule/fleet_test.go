package schedule_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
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
