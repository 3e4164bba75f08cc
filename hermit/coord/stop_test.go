package coord

import (
	"context"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestStopEndsARunThatAnotherDrives(t *testing.T) {
	r := newRig(t, good("a"))
	working := make(chan struct{})
	r.host.OnTurn = func(ctx context.Context, _ hermittest.Call) (hermit.Result, error) {
		close(working)
		<-ctx.Done()
		return hermit.Result{Usage: hermit.Usage{Input: 7}}, ctx.Err()
	}
	stopped := make(chan error)
	go func() {
		<-working
		ids, _ := IDs(r.c.Root)
		_, err := (&Coordinator{Root: r.c.Root}).Stop(t.Context(), ids[0])
		stopped <- err
	}()
	run := r.start(Stopped)
	r.NoErr(<-stopped)
	r.Equal(run.Usage.Input, int64(7)) // a turn that was cut short counts too
	r.Equal(sh(t, r.repo, "git rev-list --count HEAD"), "1")
	_, err := r.c.Stop(t.Context(), run.ID)
	r.True(err != nil && strings.Contains(err.Error(), "stopped already"))
}

func TestOnlyTheUserStopsAHeldRunAndAnAnswerFitsOneHold(t *testing.T) {
	r := newRig(t, writes("a", "true", "Well."))
	run := r.start(Held)
	first := run.Hold.ID
	r.Equal(run.Hold.Answers, []string{"again", "restart", "stop"})
	r.resume(run, "again", Held)
	_, err := r.c.Resume(t.Context(), run.ID, Answer{Text: "restart", Hold: first})
	r.True(err != nil && strings.Contains(err.Error(), "moved on"))

	_, err = (&Coordinator{Root: r.c.Root, Delegated: true}).Stop(t.Context(), run.ID)
	r.True(err != nil && strings.Contains(err.Error(), "only the user"))
	run, err = r.c.Stop(t.Context(), run.ID)
	r.want(Stopped, run, err)
}

func TestARunCountsWhatEveryTurnUsed(t *testing.T) {
	r := newRig(t, good("a"), good("b"))
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		res, err := c.Play(ctx)
		res.Usage = hermit.Usage{Input: 100, Output: 20, Cost: 0.25}
		return res, err
	}
	stored, err := Find(r.c.Root, r.start(Accepted).ID)
	r.NoErr(err)
	r.Equal(stored.Usage, hermit.Usage{Input: 200, Output: 40, Cost: 0.5})
	r.True(strings.Contains(stored.Report(), "Used 240 tokens, $0.50."))
}

func TestOnABranchOnlyOwnedFilesHold(t *testing.T) {
	for meanwhile, want := range map[string]State{
		"echo x >README; echo y >notes":                             Accepted,
		"git checkout -qb other; echo x >README; git commit -qam x": Accepted,
		"echo mine >a": Held,
		"echo mine >a; git add a; git commit -qm x": Held,
	} {
		t.Run(meanwhile, func(t *testing.T) {
			r := newRig(t)
			r.job.Branch = "work"
			r.job.Plan = &Plan{Tasks: []Task{writes("a", "echo a >a; cd '"+r.repo+"'; "+meanwhile, done)}}
			if run := r.start(want); want == Held {
				r.tripped(run, Stale, "in a, which a task owns")
			} else {
				r.Equal(sh(t, r.repo, "git diff --name-only main work"), "a")
			}
		})
	}
}

func TestARunDeliversNoGoalMarker(t *testing.T) {
	task := writes("a", "echo a >a; mkdir .claude; echo done >.claude/goal-done", done)
	task.Own = []string{"**"}
	r := newRig(t, task)
	r.start(Accepted)
	r.Equal(sh(t, r.repo, "git diff --name-only HEAD~"), "a")
}
