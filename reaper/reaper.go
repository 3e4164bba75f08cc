// Package reaper moves the transcripts of dead sessions to the recycle bin.
//
// A [Reaper] needs only sessions and a way to ask which are protected. It
// plans, which changes nothing, and then applies the plan. [Fleet] supplies
// both from a fleet's files. [Bin] is of use by itself.
//
// A session of Claude Code is its transcript and its folder of sub-agents and tool
// results. One of Codex is its rollout, those of its sub-agents and their generated
// images; its rows in Codex's databases stay. The name of Claude's project folder
// never decides whose a session is, since a_b and a-b share one.
package reaper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit"
)

// DefaultAge is how long a session is kept after its last change.
const DefaultAge = 3 * 24 * time.Hour

// A Session is a stored conversation, and whose it is.
type Session struct {
	Agent string
	hermit.Transcript
}

// A Verdict is what was decided about a session.
type Verdict struct {
	Session
	// Reason says why the session stays, and is empty for one that goes.
	Reason string
	// Bytes is the size of the files of a session that goes.
	Bytes int64

	// seen holds what each of Paths was when Plan looked, or nil for one that
	// did not exist.
	seen []fs.FileInfo
}

// A Plan sorts sessions into those that go and those that stay.
type Plan struct{ Reap, Keep []Verdict }

// A Reaper decides which sessions are dead, and moves them to a bin.
type Reaper struct {
	// Age is how long a session is kept after its last change. The default is
	// DefaultAge.
	Age time.Duration
	// Protected returns the reason why a session must stay, or "". It is asked
	// before the age is looked at, and again just before the move. An error
	// keeps the session. By default only Transcript.InUse protects.
	Protected func(context.Context, Session) (reason string, err error)
	Bin       Bin
	// Log, if set, is told of each move.
	Log *slog.Logger
}

// Plan decides about each session, and changes nothing. The error lists those
// that stay because something could not be read; the Plan is good all the same.
func (r *Reaper) Plan(ctx context.Context, sessions []Session) (Plan, error) {
	if r.Age < 0 {
		return Plan{}, fmt.Errorf("the reaper's age of %s is negative", r.Age)
	}
	verdicts := make([]Verdict, len(sessions))
	for i, s := range sessions {
		verdicts[i].Session = s
	}
	return r.sweep(ctx, verdicts, func(v *Verdict) (string, error) {
		if time.Since(v.Modified) <= cmp.Or(r.Age, DefaultAge) {
			return "recent", nil
		}
		return v.measure()
	})
}

// Apply moves what a Plan from r.Plan has in Reap, and returns what came of it:
// Reap has what was moved, and Keep also what failed or has come to life since.
// One failure does not stop the rest, and the error lists them all.
func (r *Reaper) Apply(ctx context.Context, plan Plan) (Plan, error) {
	places := map[string]place{}
	done, err := r.sweep(ctx, plan.Reap, func(v *Verdict) (string, error) {
		if v.changed() {
			return "changed since the plan", nil
		}
		// The transcript goes last, so that the next sweep finds what is left.
		for i, path := range slices.Backward(v.Paths) {
			if v.seen[i] == nil {
				continue
			}
			if err := r.Bin.put(path, places); err != nil {
				return "", err
			}
			if r.Log != nil {
				r.Log.Info("moved to the recycle bin", "agent", v.Agent, "session", v.ID, "path", path)
			}
		}
		return "", nil
	})
	done.Keep = slices.Concat(plan.Keep, done.Keep)
	return done, err
}

// sweep gives each session that is not protected to step, which returns the
// reason why it stays, if any.
func (r *Reaper) sweep(ctx context.Context, verdicts []Verdict, step func(*Verdict) (string, error)) (Plan, error) {
	var plan Plan
	var all *multierror.Error
	said := map[string]bool{}
	for _, v := range verdicts {
		err := ctx.Err()
		if v.InUse {
			v.Reason = inUse
		} else if err == nil && r.Protected != nil {
			v.Reason, err = r.Protected(ctx, v.Session)
		}
		if err == nil && v.Reason == "" {
			v.Reason, err = step(&v)
		}
		if err != nil {
			if v.Reason = err.Error(); !said[v.Reason] { // a missing bin is one failure, not a thousand
				said[v.Reason], all = true, multierror.Append(all, err)
			}
		}
		if v.Reason == "" {
			plan.Reap = append(plan.Reap, v)
		} else {
			v.Bytes = 0
			plan.Keep = append(plan.Keep, v)
		}
	}
	return plan, all.ErrorOrNil()
}

const inUse, alreadyGone = "in use", "already gone"

// measure notes what the session's files are now, following no link.
func (v *Verdict) measure() (reason string, err error) {
	v.seen = make([]fs.FileInfo, len(v.Paths))
	for i, top := range v.Paths {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			if path == top {
				v.seen[i] = info
			}
			if info.Mode().IsRegular() {
				v.Bytes += info.Size()
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	switch {
	case len(v.seen) == 0 || v.seen[0] == nil:
		return alreadyGone, nil
	case v.seen[0].ModTime().After(v.Modified.Add(time.Second)):
		return "changed since it was listed", nil
	}
	return "", nil
}

// changed reports a session that was written to since the plan, or whose paths
// now lead to other files.
func (v *Verdict) changed() bool {
	if len(v.seen) != len(v.Paths) {
		return true
	}
	for i, then := range v.seen {
		if then == nil {
			continue
		}
		now, err := os.Lstat(v.Paths[i])
		if err != nil || !os.SameFile(then, now) || !now.ModTime().Equal(then.ModTime()) || now.Size() != then.Size() {
			return true
		}
	}
	return false
}
