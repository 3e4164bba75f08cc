package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

// clis says how to launch a worker's CLI, and reads its conversation.
type clis struct {
	hosts map[string]Host
	env   []string
	store store
}

func (c *Crew) clis() clis { return clis{c.Hosts, c.Env, c.store()} }

func (cl clis) check(s Spec) error {
	host := cl.hosts[s.Host]
	switch {
	case host.CLI == nil:
		return fmt.Errorf("unknown host %q: use %s", s.Host, strings.Join(slices.Sorted(maps.Keys(cl.hosts)), " or "))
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

// pursued reports whether r keeps going by Host.Pursuer.
func (cl clis) pursued(r record) bool { return r.GoalID != "" && cl.hosts[r.Host].Hooked == nil }

func (cl clis) pursuer(r record) hermit.Launch {
	argv := append(slices.Clone(cl.hosts[r.Host].Pursuer), r.Slug)
	return hermit.Launch{Argv: argv, Env: hermit.ChildEnv(cl.env, r.environment()...), Dir: r.Dir}
}

func (cl clis) launch(ctx context.Context, r record, s Spec) (d delivery, err error) {
	host := cl.hosts[r.Host]
	spec := r.spec()
	spec.Env = r.environment()
	d.prompt = s.Prompt
	d.pursued = cl.pursued(r)
	if valid := utf8.ValidString(s.Prompt); d.pursued || !valid {
		if err := hermit.WriteFile(cl.store.path(r.Slug, promptFile), []byte(s.Prompt)); err != nil {
			return d, err
		}
		if !valid {
			d.prompt = cl.store.pointer(r.Slug)
		}
	}
	var terminal hermit.Terminal = host.CLI
	if s.KeepGoing {
		terminal = host.Hooked
		if err := r.goal().Begin(); err != nil {
			return d, err
		}
	}
	if d.pursued {
		d.launch = cl.pursuer(r)
		return d, nil
	}
	if d.launch, err = terminal.Launch(ctx, spec, hermit.Prompt{Text: d.prompt}); err == nil && d.launch.Session == "" {
		d.earlier, err = host.CLI.Transcripts(ctx, r.Dir)
	}
	return d, err
}

func (cl clis) relaunch(ctx context.Context, r record, text string) (hermit.Launch, error) {
	host := cl.hosts[r.Host]
	spec := r.spec()
	spec.Env, spec.Resume = r.environment(), r.Session
	if cl.pursued(r) {
		return cl.pursuer(r), nil
	}
	var terminal hermit.Terminal = host.CLI
	if r.GoalID != "" {
		terminal = host.Hooked
	}
	if err := r.reopenGoal(); err != nil {
		return hermit.Launch{}, err
	}
	return terminal.Launch(ctx, spec, hermit.Prompt{Text: text})
}

// confirm waits for the prompt to show in a transcript, and records its session.
func (cl clis) confirm(ctx context.Context, r *record, d delivery, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; {
		alive, late := r.Process.Alive(), time.Now().After(deadline) // before the last look, not after
		if err := cl.store.claim(r, cl.showing(ctx, *r, d)); err != nil || r.Session != "" {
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
func (cl clis) showing(ctx context.Context, r record, d delivery) (sessions []string) {
	archive := cl.hosts[r.Host].CLI
	inspect := func(id string) hermit.Transcript {
		t, _ := archive.Inspect(ctx, r.Dir, id) // not written yet, or half
		return t
	}
	id := cmp.Or(d.launch.Session, cl.store.pursuedSession(r.Slug))
	if id == "" && d.pursued {
		return nil
	}
	if id != "" {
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

func (cl clis) follow(ctx context.Context, r record, n int) (hermit.Dialogue, error) {
	follower, ok := cl.hosts[r.Host].CLI.(hermit.Follower)
	if !ok {
		return hermit.Dialogue{}, fmt.Errorf("read a conversation on %s: %w", r.Host, errors.ErrUnsupported)
	}
	if r.Session == "" {
		return hermit.Dialogue{}, fmt.Errorf("%s has not taken its prompt", r.Slug)
	}
	spec := r.spec()
	spec.Env, spec.Resume = r.Env, r.Session
	return follower.Follow(ctx, spec, n)
}

// prompted reports whether r's transcript has a prompt from after a time.
func (cl clis) prompted(ctx context.Context, r record, after time.Time) bool {
	d, _ := cl.follow(ctx, r, recent)
	return slices.ContainsFunc(d.Entries, func(e hermit.DialogueEntry) bool {
		return e.Kind == hermit.DialoguePrompt && e.Time.After(after)
	})
}
