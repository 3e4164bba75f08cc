package coord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

// An activeRun is a run that this process has: its record, its locks and its
// sessions. Whoever works on it holds mu, and lets go only to wait: see unlocked.
type activeRun struct {
	*Coordinator
	*checkpoint
	mu sync.Mutex
	// lock is nil until the run is kept on disk, which a plain answer never is.
	lock *flock.Flock
	// halt ends whatever is running.
	halt context.CancelFunc
}

func (a *activeRun) release() {
	if a.lock != nil {
		_ = a.lock.Close()
	}
}

// keep puts the run on disk from now on.
func (a *activeRun) keep(ctx context.Context) error {
	if a.lock == nil {
		if err := a.Root.Init(); err != nil {
			return err
		}
		lock, err := takeLock(ctx, filepath.Join(runDir(a.Root, a.ID), "lock"), time.Minute)
		if err != nil {
			return err
		}
		a.lock = lock
	}
	return a.save()
}

func (a *activeRun) save() error {
	if a.lock == nil {
		return nil
	}
	data, err := json.MarshalIndent(a.checkpoint, "", " ")
	if err != nil {
		return err
	}
	return hermit.WriteFile(filepath.Join(runDir(a.Root, a.ID), "run.json"), data)
}

func (a *activeRun) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	a.Run.Journal = append(a.Run.Journal, Entry{time.Now(), text})
	if a.Log != nil {
		a.Log.Info(text, "run", a.ID)
	}
}

// unlocked lets the other tasks go on while wait runs. wait must not touch the run.
func (a *activeRun) unlocked(wait func()) {
	a.mu.Unlock()
	defer a.mu.Lock()
	wait()
}

// spec puts a session's processes on record, for a sweep after a crash and so
// that a fleet's socket knows their role. The name is one that no agent can have.
func (a *activeRun) spec(role hermit.Role, dir string) hermit.Spec {
	return hermit.Spec{Agent: &hermit.Agent{Root: a.Root, Name: "hermit", Sandboxed: true}, Aside: true, Role: role, Dir: dir, Env: a.Env}
}

// converse opens a session for talk, which runs unlocked and within the time limit of a turn.
func (a *activeRun) converse(ctx context.Context, m Model, spec hermit.Spec, talk func(context.Context, hermit.Session) (hermit.Result, error)) (res hermit.Result, err error) {
	if err := ctx.Err(); err != nil {
		return res, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(a.Job.TurnTimeout, 30*time.Minute), hermit.ErrTimeout)
	defer cancel()
	spec.Model = m.Name
	host := a.metered(m.Host)
	asker := a.asker()
	a.unlocked(func() {
		var s hermit.Session
		if s, err = host.Open(ctx, spec); err == nil {
			res, err = talk(ctx, signedSession{s, asker})
			err = errors.Join(err, s.Close())
		}
	})
	a.Usage = a.Usage.Add(res.Usage)
	return res, a.holdIfOverBudget(err)
}
