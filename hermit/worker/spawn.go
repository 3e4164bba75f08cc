package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
)

const (
	defaultPaneSession = "workers"
	defaultTimeout     = 2 * time.Minute
	lookEvery          = 200 * time.Millisecond
)

// A Spec describes a worker to spawn.
type Spec struct {
	// Name is any text with a letter or digit in it; see Slug.
	Name string
	// Repo is a folder of the git repository. The default is the current one.
	Repo string
	// Prompt is the job. If it is not UTF-8, which no model takes, the agent is
	// told to read it from a file.
	Prompt string

	// Here makes the agent work in Repo itself, which then need be no repository.
	Here bool
	// Base is the commit at which the branch starts. The default is Repo's HEAD.
	Base string
	// Setup is a command for sh, run in the worker's folder before the agent
	// starts. What it leaves running lasts until Close. It writes to Output.
	Setup  string
	Output io.Writer

	// Host is a key of Crew.Hosts.
	Host string
	// Role, Model and Env are as in a hermit.Spec: the zero Role is restricted.
	Role  hermit.Role
	Model string
	Env   []string
	// KeepGoing gives the session a Goal, with Max as its Max.
	KeepGoing bool
	Max       int

	// Origin, if set, says whom a fleet is to tell when the worker comes to rest.
	Origin *hermit.Origin

	// Multiplexer is a name for Crew.Multiplexer. The default is "tmux".
	Multiplexer string
	// PaneSession is the session that gets the window. The default is "workers".
	PaneSession string
	// StartTimeout is how long the CLI has to take the prompt. The default is 2
	// minutes.
	StartTimeout time.Duration
}

// Spawn starts a worker, and returns once the CLI's transcript shows the prompt.
// If it fails, or ctx ends, it removes the processes, window, worktree and
// branch that it made, and the error holds what the pane showed.
func (c *Crew) Spawn(ctx context.Context, s Spec) (Worker, error) {
	if err := c.clis().check(s); err != nil {
		return Worker{}, err
	}
	if reason := c.overBudget(Worker{Origin: s.Origin}); reason != "" {
		return Worker{}, &hermit.HoldError{Reason: "no worker was started. " + reason, Cause: budget.ErrUsedUp}
	}
	slug, held, err := c.store().hold(s.Name)
	if err != nil {
		return Worker{}, err
	}
	defer held.Close()
	if old, err := c.store().read(slug); err == nil {
		return Worker{}, fmt.Errorf("a worker named %s exists, in %s: close it, or choose another name", slug, old.Dir)
	} else if !errors.Is(err, ErrNoWorker) {
		return Worker{}, err
	}
	r := record{Worker: Worker{
		Slug: slug, Host: s.Host, Role: s.Role, Model: s.Model, Started: time.Now(),
		Multiplexer: cmp.Or(s.Multiplexer, "tmux"), PaneSession: cmp.Or(s.PaneSession, defaultPaneSession),
		Request: fmt.Sprintf("%.1000s", strings.ToValidUTF8(s.Prompt, "")), Origin: s.Origin,
	}, Env: s.Env}
	if name := c.Hosts[s.Host].HomeVar; name != "" && hermit.Getenv(c.Env, name) != "" {
		r.Env = append([]string{name + "=" + hermit.Getenv(c.Env, name)}, s.Env...)
	}
	if r.Dir, err = folder(s.Repo); err != nil {
		return Worker{}, err
	}
	if s.KeepGoing {
		r.GoalID, r.GoalMax = rand.Text(), s.Max
	}
	if !s.Here {
		if err := c.store().alone(func() error { return c.repos().planWorktree(ctx, &r, s.Base) }); err != nil {
			return Worker{}, err
		}
	}
	if err := c.start(ctx, &r, s); err != nil {
		ctx := context.WithoutCancel(ctx)
		left := c.stop(ctx, r)
		if left == nil {
			left = c.remove(ctx, r)
		}
		if left != nil {
			err = fmt.Errorf("%w\nClose %s by force, as cleaning up failed too: %w", err, slug, left)
		}
		return Worker{}, err
	}
	return r.Worker, nil
}

// folder returns the path by which git and the CLIs will know dir.
func folder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	return filepath.EvalSymlinks(dir)
}

// start records each thing before or as it is made, so that Close can finish
// what a killed Spawn left.
func (c *Crew) start(ctx context.Context, r *record, s Spec) error {
	if err := errors.Join(os.RemoveAll(c.store().path(r.Slug)), c.store().save(*r)); err != nil {
		return err
	}
	// Git and the multiplexer are let finish: cut short, neither says what it made.
	whole := context.WithoutCancel(ctx)
	if r.Branch != "" {
		if err := c.store().alone(func() error {
			_, err := c.repos().git(whole, r.Repo, "worktree", "add", "--quiet", "--no-track", "-b", r.Branch, r.Dir, r.Base)
			return err
		}); err != nil {
			return err
		}
		if err := c.repos().freezeMarkers(whole, r.Dir); err != nil {
			return err
		}
	}
	if s.Setup != "" {
		cmd := c.repos().command(whole, r.Dir, "sh", "-c", s.Setup)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, s.Env...), s.Output, s.Output
		if err := c.store().group(r.Slug).Run(ctx, cmd); err != nil {
			return fmt.Errorf("the setup command failed: %w", err)
		}
	}
	d, err := c.clis().launch(ctx, *r, s)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := c.open(whole, r, d.launch); err != nil {
		return err
	}
	if err := c.clis().confirm(ctx, r, d, cmp.Or(s.StartTimeout, defaultTimeout)); err != nil {
		return fmt.Errorf("%w\n%s", err, c.windows().screen(whole, *r))
	}
	return c.store().adopt(*r)
}

// open runs l in a new window, and records that as r's.
func (c *Crew) open(ctx context.Context, r *record, l hermit.Launch) error {
	p, err := c.windows().multiplexer(r.Multiplexer).Open(ctx, r.PaneSession, r.Slug, l)
	if err != nil {
		return err
	}
	r.Pane = p.ID
	if r.Process, err = hermit.FindProcess(p.PID); err != nil {
		r.Process.PID = p.PID // it has ended already; the pid still tells our pane from a later one
	}
	if err := c.store().save(*r); err != nil {
		return err
	}
	return c.watch(r.Slug)
}

// A delivery is a prompt on its way to a transcript.
type delivery struct {
	launch hermit.Launch
	prompt string
	// pursued says that Pursue will name the session.
	pursued bool
	// earlier holds the sessions that the folder had before.
	earlier []hermit.Transcript
}
