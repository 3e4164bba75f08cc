package hibernate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Store keeps the state of one agent. Each write is atomic. But for Lock, the
// methods mean what those of hermit.Agent do.
type Store interface {
	// Lock keeps out the transitions of other goroutines and processes. It must
	// not outlive its holder.
	Lock(ctx context.Context) (unlock func(), err error)
	// State returns what the other methods have written. Phase counts only for a
	// Machine with no Body, and Known may be left false.
	State() (hermit.State, error)
	SetSession(id string) error
	SetPaused(*hermit.Paused) error
	SetProcess(hermit.Process) error
	UpdateStatus(change func(*hermit.Status)) error
}

// Files returns the Store that an agent's state files make.
func Files(a hermit.Agent) Store { return files{a} }

type files struct{ hermit.Agent }

func (f files) Lock(ctx context.Context) (func(), error) {
	return lockFile(ctx, f.Private("transition.lock"))
}

func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}
