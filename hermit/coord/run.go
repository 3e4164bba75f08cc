package coord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A State is how far a run or a task has come.
type State string

// The states of a run, and then of a task, which also ends Accepted.
const (
	Running     State = "running"
	Interrupted State = "interrupted" // its process ended; Resume goes on
	Held        State = "held"        // see Run.Hold
	Stopped     State = "stopped"     // by the user, for good
	Answered    State = "answered"    // see Run.Answer
	Accepted    State = "accepted"

	Waiting State = "waiting" // not begun
	Working State = "working" // its worker has the turn
	Written State = "written" // to be judged
)

// A Run is the record of one Job.
type Run struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Job has the plan once there is one.
	Job   Job      `json:"job"`
	Route Decision `json:"route"`
	// Floor is the model's reason why no smaller workflow would do.
	Floor  string      `json:"floor,omitempty"`
	Answer string      `json:"answer,omitempty"`
	Repos  []*Repo     `json:"repos"`
	Tasks  []*Progress `json:"tasks"`
	Advice []Advice    `json:"advice,omitempty"`
	// Questions are all that the workers left open, each after its task's id.
	Questions []string `json:"questions,omitempty"`
	// SetAside lists the clones whose work was given up. They are never removed.
	SetAside []string  `json:"set_aside,omitempty"`
	Hold     *Hold     `json:"hold,omitempty"`
	Started  time.Time `json:"started"`
	Journal  []Entry   `json:"journal"`
	// Usage is what all its models' turns have used, advisors included.
	Usage hermit.Usage `json:"usage"`
	// Origin is that of the Coordinator.
	Origin *hermit.Origin `json:"origin,omitempty"`
	// Driven, from Find and Runs, says that a process has the run. It may be
	// putting a hold's question on a terminal.
	Driven bool `json:"-"`
}

// Ended reports whether the run is over for good.
func (r *Run) Ended() bool { return r.State == Accepted || r.State == Answered || r.State == Stopped }

// Request returns the job's request or, with none, the first task's goal.
func (r *Run) Request() string {
	if blank(r.Job.Request) && len(r.Tasks) > 0 {
		return r.Tasks[0].Goal
	}
	return r.Job.Request
}

// An Entry is one step of a run.
type Entry struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// A Repo is one of the user's checkouts in a run.
type Repo struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Base is the commit that the work stands on, and Tip is Base with one
	// commit for each accepted task.
	Base string `json:"base"`
	Tip  string `json:"tip"`
	// Receipt is for the sum of the tasks, in a fresh clone.
	Receipt   *Receipt `json:"receipt,omitempty"`
	Delivered bool     `json:"delivered"`
}

// Progress is a task as far as it has come.
type Progress struct {
	Task
	State State `json:"state"`
	// Dir is the task's clone, which is removed once the run is delivered.
	Dir  string `json:"dir,omitempty"`
	Base string `json:"base,omitempty"`
	// Session is the worker's conversation.
	Session string   `json:"session,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
	// Commit is the accepted change, on Base.
	Commit string `json:"commit,omitempty"`
}

// A checkpoint is a run with all that is needed to go on with it.
type checkpoint struct {
	Run
	// Drafted says that a model wrote the plan.
	Drafted bool `json:"drafted,omitempty"`
	// Claimed says that no other run may write what this one owns.
	Claimed bool `json:"claimed,omitempty"`
	// Cleared lists the gates that an advisor or the user has opened, and
	// Pending is the one that the user's yes would open.
	Cleared []string `json:"cleared,omitempty"`
	Pending string   `json:"pending,omitempty"`
	// Order lists the accepted tasks, as they were accepted.
	Order []string         `json:"order,omitempty"`
	Seen  map[string]*seen `json:"seen"`
	Desks map[string]*desk `json:"desks"`
}

// seen is one of the user's checkouts as the run last agreed to it.
type seen struct {
	Pins   pins    `json:"pins"`
	Head   string  `json:"head"`
	Branch string  `json:"branch"`
	Hash   string  `json:"hash"`
	Dirt   listing `json:"dirt"`
}

// A desk is what the coordinator keeps about one worker.
type desk struct {
	Pins pins `json:"pins"`
	// Next is what to tell the worker, beyond its task.
	Next   string `json:"next,omitempty"`
	Report report `json:"report"`
	// Overstep is an act of the worker's that needs the user's authority.
	Overstep string `json:"overstep,omitempty"`
	Failures int    `json:"failures,omitempty"`
}

func runDir(root hermit.Root, id string) string { return root.Private("runs", id) }

// workDir is outside .hermit, which no sandboxed agent may write.
func workDir(root hermit.Root, id string) string { return filepath.Join(string(root), ".tasks", id) }

func load(root hermit.Root, id string) (*checkpoint, error) {
	path := filepath.Join(runDir(root, id), "run.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var c checkpoint
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &c, nil
}

// live reports whether a process is driving the run.
func live(root hermit.Root, id string) bool {
	l := flock.New(filepath.Join(runDir(root, id), "lock"), flock.SetFlag(os.O_RDONLY)) // a sandbox may allow no more
	defer l.Close()
	free, err := l.TryRLock()
	return err == nil && !free
}

// takeLock waits a moment, since live takes the lock to test it.
func takeLock(ctx context.Context, path string, wait time.Duration) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	l := flock.New(path)
	_, err := l.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = hermit.ErrLocked
	}
	return l, err
}

// observe is load for a process that does not hold the run's lock.
func observe(root hermit.Root, id string) (*checkpoint, error) {
	// Asked first as well, so that a run which ends just now is not taken for a crashed one.
	wasLive := live(root, id)
	c, err := load(root, id)
	if err != nil {
		return nil, err
	}
	if c.Driven = wasLive || !c.Ended() && live(root, id); c.State == Running && !c.Driven {
		c.State = Interrupted
	}
	return c, nil
}

// Find reads one run.
func Find(root hermit.Root, id string) (*Run, error) {
	if _, err := os.Stat(filepath.Join(runDir(root, id), "run.json")); errors.Is(err, fs.ErrNotExist) || !filepath.IsLocal(id) {
		return nil, fmt.Errorf("there is no run %q in %s", id, root)
	}
	c, err := observe(root, id)
	if err != nil {
		return nil, err
	}
	return &c.Run, nil
}

// IDs lists the runs under a root, without reading them.
func IDs(root hermit.Root) (ids []string, err error) {
	entries, err := os.ReadDir(root.Private("runs"))
	for _, e := range entries {
		if e.IsDir() {
			ids = append(ids, e.Name())
		}
	}
	return ids, internal.IgnoreMissing(err)
}

func checkpoints(root hermit.Root) (all []*checkpoint, err error) {
	ids, err := IDs(root)
	for _, id := range ids {
		if c, bad := observe(root, id); bad == nil {
			all = append(all, c)
		} else if !errors.Is(bad, fs.ErrNotExist) {
			err = errors.Join(err, bad)
		}
	}
	slices.SortFunc(all, func(a, b *checkpoint) int { return a.Started.Compare(b.Started) })
	return all, err
}

// Runs lists the runs under a root, oldest first. It goes on past one that
// cannot be read, and reports it in the error.
func Runs(root hermit.Root) ([]*Run, error) {
	all, err := checkpoints(root)
	runs := []*Run{}
	for _, c := range all {
		runs = append(runs, &c.Run)
	}
	return runs, err
}

func (r *Run) task(id string) *Progress {
	if i := slices.IndexFunc(r.Tasks, func(t *Progress) bool { return t.ID == id }); i >= 0 {
		return r.Tasks[i]
	}
	return nil
}

func (r *Run) repo(name string) *Repo {
	return r.Repos[slices.IndexFunc(r.Repos, func(p *Repo) bool { return p.Name == name })]
}

func (r *Run) repoNames() (names []string) {
	for _, p := range r.Repos {
		names = append(names, p.Name)
	}
	return names
}
