package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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
	if err := c.check(s); err != nil {
		return Worker{}, err
	}
	if reason := c.overBudget(Worker{Origin: s.Origin}); reason != "" {
		return Worker{}, &hermit.HoldError{Reason: "no worker was started. " + reason, Cause: budget.ErrUsedUp}
	}
	slug, held, err := c.hold(s.Name)
	if err != nil {
		return Worker{}, err
	}
	defer held.Close()
	if old, err := c.read(slug); err == nil {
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
		if err := c.alone(func() error { return c.planWorktree(ctx, &r, s.Base) }); err != nil {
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

func (c *Crew) check(s Spec) error {
	host := c.Hosts[s.Host]
	switch {
	case host.CLI == nil:
		return fmt.Errorf("unknown host %q: use %s", s.Host, strings.Join(slices.Sorted(maps.Keys(c.Hosts)), " or "))
	case strings.TrimSpace(s.Prompt) == "":
		return errors.New("the prompt is empty")
	case s.Here && s.Base != "":
		return errors.New("a worker in the folder itself gets no branch, so it can have no base")
	case s.KeepGoing && host.Hooked == nil && len(host.Pursuer) == 0:
		return fmt.Errorf("the host %s has no way to keep going: set its Hooked or Pursuer", s.Host)
	case s.KeepGoing && (s.Role == hermit.Reviewer || s.Role == hermit.Restricted):
		return fmt.Errorf("a worker that keeps going must write %s, and this role cannot: use %s", DoneFile, hermit.Impl)
	}
	return s.Role.Check()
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
	if err := errors.Join(os.RemoveAll(c.path(r.Slug)), c.save(*r)); err != nil {
		return err
	}
	// Git and the multiplexer are let finish: cut short, neither says what it made.
	whole := context.WithoutCancel(ctx)
	if r.Branch != "" {
		if err := c.alone(func() error {
			_, err := c.git(whole, r.Repo, "worktree", "add", "--quiet", "--no-track", "-b", r.Branch, r.Dir, r.Base)
			return err
		}); err != nil {
			return err
		}
		if err := c.freezeMarkers(whole, r.Dir); err != nil {
			return err
		}
	}
	if s.Setup != "" {
		cmd := c.command(whole, r.Dir, "sh", "-c", s.Setup)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, s.Env...), s.Output, s.Output
		if err := c.group(r.Slug).Run(ctx, cmd); err != nil {
			return fmt.Errorf("the setup command failed: %w", err)
		}
	}
	d, err := c.launch(ctx, *r, s)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := c.open(whole, r, d.launch); err != nil {
		return err
	}
	if err := c.confirm(ctx, r, d, cmp.Or(s.StartTimeout, defaultTimeout)); err != nil {
		return fmt.Errorf("%w\n%s", err, c.screen(whole, *r))
	}
	return c.adopt(*r)
}

// open runs l in a new window, and records that as r's.
func (c *Crew) open(ctx context.Context, r *record, l hermit.Launch) error {
	p, err := c.multiplexer(r.Multiplexer).Open(ctx, r.PaneSession, r.Slug, l)
	if err != nil {
		return err
	}
	r.Pane = p.ID
	if r.Process, err = hermit.FindProcess(p.PID); err != nil {
		r.Process.PID = p.PID // it has ended already; the pid still tells our pane from a later one
	}
	if err := c.save(*r); err != nil {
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

func (c *Crew) launch(ctx context.Context, r record, s Spec) (d delivery, err error) {
	host, spec := c.Hosts[r.Host], r.spec()
	spec.Env = r.environment()
	d.prompt, d.pursued = s.Prompt, c.pursued(r)
	if valid := utf8.ValidString(s.Prompt); d.pursued || !valid {
		if err := hermit.WriteFile(c.path(r.Slug, promptFile), []byte(s.Prompt)); err != nil {
			return d, err
		}
		if !valid {
			d.prompt = c.pointer(r.Slug)
		}
	}
	var terminal hermit.Terminal = host.CLI
	if s.KeepGoing {
		if terminal, err = host.Hooked, r.goal().Begin(); err != nil {
			return d, err
		}
	}
	if d.pursued {
		d.launch = c.pursuer(r)
		return d, nil
	}
	if d.launch, err = terminal.Launch(ctx, spec, hermit.Prompt{Text: d.prompt}); err == nil && d.launch.Session == "" {
		d.earlier, err = host.CLI.Transcripts(ctx, r.Dir)
	}
	return d, err
}

// pointer stands in for a prompt that a CLI cannot take.
func (c *Crew) pointer(slug string) string {
	return "Your job is described in the file " + c.absolute(slug, promptFile) + ". Read all of it, then do it."
}

// confirm waits for the prompt to show in a transcript, and records its session.
func (c *Crew) confirm(ctx context.Context, r *record, d delivery, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; {
		alive, late := r.Process.Alive(), time.Now().After(deadline) // before the last look, not after
		if err := c.claim(r, c.showing(ctx, *r, d)); err != nil || r.Session != "" {
			return err
		}
		if !alive {
			return fmt.Errorf("%s ended before it took the prompt", r.Host)
		}
		if late {
			return fmt.Errorf("%s has not taken the prompt after %v", r.Host, timeout)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lookEvery):
		}
	}
}

// showing returns the sessions that may be r's and have been given its prompt.
func (c *Crew) showing(ctx context.Context, r record, d delivery) (sessions []string) {
	archive := c.Hosts[r.Host].CLI
	inspect := func(id string) hermit.Transcript {
		t, _ := archive.Inspect(ctx, r.Dir, id) // not written yet, or half
		return t
	}
	if id := cmp.Or(d.launch.Session, c.pursuedSession(r.Slug)); id == "" && d.pursued {
		return nil
	} else if id != "" {
		// The session is new and ours, so any later prompt came after this one. So
		// did a reply, which is the sign if the prompt looks like a note of the CLI's.
		if t := inspect(id); t.LastPrompt != "" || t.Context > 0 {
			return []string{id}
		}
		return nil
	}
	found, _ := archive.Transcripts(ctx, r.Dir)
	for _, t := range found {
		if slices.ContainsFunc(d.earlier, func(old hermit.Transcript) bool { return old.ID == t.ID }) {
			continue
		}
		// An argument may be the host's own pointer to a very long prompt.
		shown := strings.TrimSpace(inspect(t.ID).LastPrompt)
		if shown != "" && (shown == strings.TrimSpace(d.prompt) || slices.Contains(d.launch.Argv, shown)) {
			sessions = append(sessions, t.ID)
		}
	}
	return sessions
}

// claim gives r the first of sessions that is no other worker's: two in one
// folder may have been given the same prompt.
func (c *Crew) claim(r *record, sessions []string) error {
	if len(sessions) == 0 {
		return nil
	}
	return c.alone(func() error {
		others, _ := c.readAll()
		for _, id := range sessions {
			if !slices.ContainsFunc(others, func(other record) bool { return other.Session == id }) {
				r.Session = id
				return c.save(*r)
			}
		}
		return nil
	})
}

// adopt puts r's process in its group. That reads the process's environment,
// which in the first moment is still the multiplexer's.
func (c *Crew) adopt(r record) error {
	if err := c.group(r.Slug).Adopt(r.Process); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (c *Crew) screen(ctx context.Context, r record) string {
	text, err := c.multiplexer(r.Multiplexer).Screen(ctx, r.Pane)
	if err != nil {
		return "The screen could not be read: " + err.Error()
	}
	if text == "" {
		return "The screen was blank."
	}
	shown := slices.Compact(strings.Split(plain(text), "\n")) // a run of blank lines says nothing
	return "The screen showed:\n  " + strings.Join(shown, "\n  ")
}
