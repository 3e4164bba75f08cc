package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// Pursue is what the pane of a worker runs when it keeps going by Host.Pursuer.
// It gives the prompt, and resumes the conversation for as long as the Goal asks,
// printing what happens. It waits out a usage limit and goes on after a turn
// that timed out; any other failure ends the pursuit. Then it opens the CLI's
// own interface on the conversation, and returns when that ends. A message from
// [Crew.Send] closes the interface, and begins another pursuit.
func (c *Crew) Pursue(ctx context.Context, slug string) error {
	r, err := c.store().read(slug)
	if err != nil {
		return err
	}
	if c.Hosts[r.Host].CLI == nil || r.GoalID == "" {
		return fmt.Errorf("the worker %s has no goal on a known host", slug)
	}
	p := &pursuit{crew: c, record: r}
	for {
		p.awaitRelease(ctx)
		due := c.store().inbox(slug)
		err := p.headless(ctx)
		if errors.Is(err, errHeld) && ctx.Err() == nil {
			continue
		}
		if c.store().pursuedSession(slug) == "" || ctx.Err() != nil {
			return err
		}
		if left := c.store().inbox(slug); len(left) > 0 {
			if err != nil && slices.Contains(due, left[0]) { // no turn could begin, so none would now
				return err
			}
			continue
		}
		if err != nil {
			fmt.Println("Stopped:", plain(err.Error()))
			err = errors.Join(err, internal.WriteJSON(c.store().path(slug, haltFile), halt{err.Error(), time.Now()}, internal.Flushed))
		}
		if failed := p.attend(ctx); !errors.Is(failed, errMessage) && !errors.Is(failed, errHeld) {
			return errors.Join(err, failed)
		}
	}
}

// A halt is why and when a pursuit gave up.
type halt struct {
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
}

type pursuit struct {
	crew *Crew
	record
}

func (p *pursuit) headless(ctx context.Context) error {
	spec := p.spec()
	spec.Resume, spec.OnEvent = p.crew.store().pursuedSession(p.Slug), p.report
	if err := internal.IgnoreMissing(os.Remove(p.crew.store().path(p.Slug, haltFile))); err != nil {
		return err
	}
	session, err := p.crew.Hosts[p.Host].CLI.Open(ctx, spec)
	if err != nil {
		return err
	}
	return errors.Join(p.run(ctx, session), session.Close())
}

var (
	errMessage = errors.New("a message has come")
	errHeld    = errors.New("a budget is used up")
)

// untilStopped returns a context that ends with errHeld when the watcher stops the worker.
func (p *pursuit) untilStopped(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for internal.Sleep(ctx, watchEvery/4, nil) {
			if p.crew.store().held(p.Slug).Stopped {
				cancel(errHeld)
			}
		}
	}()
	return ctx, cancel
}

func (p *pursuit) awaitRelease(ctx context.Context) {
	if reason := p.crew.Held(p.Slug); reason != "" {
		fmt.Println("Held:", plain(reason))
	}
	for p.crew.Held(p.Slug) != "" && internal.Sleep(ctx, watchEvery, nil) {
	}
}

// attend runs the CLI's own interface until it ends or, between two of its
// turns, a new message waits.
func (p *pursuit) attend(ctx context.Context) error {
	spec, r := p.spec(), p.record
	r.Session = p.crew.store().pursuedSession(p.Slug)
	spec.Resume = r.Session
	l, err := p.crew.Hosts[p.Host].CLI.Launch(ctx, spec, hermit.Prompt{})
	if err != nil {
		return err
	}
	// Ctrl-C is the interface's own, so only a message or a budget cancels it.
	open, cancel := p.untilStopped(context.WithoutCancel(ctx))
	defer cancel(nil)
	opened := time.Now()
	go func() {
		for internal.Sleep(open, waitEvery, nil) {
			if len(p.crew.store().inbox(p.Slug)) == 0 {
				continue
			}
			// An earlier turn that was killed has no end on record.
			if d, _ := p.crew.clis().follow(open, r, 1); !d.Busy || !p.crew.clis().prompted(open, r, opened) {
				cancel(errMessage)
			}
		}
	}()
	cmd := exec.CommandContext(open, l.Argv[0], l.Argv[1:]...)
	cmd.Dir, cmd.Env = l.Dir, l.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	modes, _ := term.GetState(int(os.Stdin.Fd()))
	err = cmd.Run()
	if modes != nil && open.Err() != nil { // it had no chance to put the terminal back
		_ = term.Restore(int(os.Stdin.Fd()), modes)
		fmt.Println("\x1b[?1049l")
	}
	return cmp.Or(context.Cause(open), err)
}

// next returns the messages that wait, with their files, or else the goal's continuation.
func (p *pursuit) next() (prompt string, files []string, err error) {
	if files = p.crew.store().inbox(p.Slug); len(files) == 0 {
		// Not by the session's id, which a turn that timed out may not have.
		prompt, err = p.goal().Continue(p.Slug)
		return prompt, nil, err
	}
	texts, err := readMessages(files)
	if err != nil {
		return "", nil, err
	}
	return strings.Join(texts, "\n\n"), files, p.reopenGoal()
}

func (p *pursuit) first() (prompt string, files []string, err error) {
	if p.crew.store().pursuedSession(p.Slug) != "" {
		return p.next()
	}
	data, err := os.ReadFile(p.crew.store().path(p.Slug, promptFile))
	if !utf8.Valid(data) {
		return p.crew.store().pointer(p.Slug), nil, err
	}
	return string(data), nil, err
}

func (p *pursuit) run(ctx context.Context, session hermit.Session) error {
	prompt, files, err := p.first()
	if err != nil {
		return err
	}
	ctx, cancel := p.untilStopped(ctx)
	defer cancel(nil)
	pointer := p.crew.store().pointer(p.Slug)
	for prompt != "" {
		res, err := session.Turn(ctx, hermit.Prompt{Text: prompt, Await: true})
		if ctx.Err() == nil || errors.Is(context.Cause(ctx), errHeld) && res.Usage != (hermit.Usage{}) {
			for _, path := range files {
				_ = os.Remove(path) // at worst it is given again
			}
		}
		var limit *hermit.LimitError
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, hermit.ErrTooLarge) && prompt != pointer && files == nil:
			prompt = pointer
			continue
		case errors.As(err, &limit) && !limit.Reset.IsZero():
			fmt.Println("Waiting until", limit.Reset.Local().Format(time.DateTime))
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(max(time.Minute, time.Until(limit.Reset))):
			}
		case err != nil && !errors.Is(err, hermit.ErrTimeout):
			return err
		}
		if p.mustWait() {
			return errHeld
		}
		if prompt, files, err = p.next(); err != nil {
			return err
		}
	}
	state, continuations := p.goal().State()
	fmt.Printf("The goal is %s, after %d continuations.\n", state, continuations)
	return nil
}

// mustWait reports whether there is more to do, and no budget for it.
func (p *pursuit) mustWait() bool {
	if p.crew.Held(p.Slug) != "" {
		return true
	}
	state, _ := p.goal().State()
	reason := p.crew.overBudget(p.Worker)
	return state == GoalOpen && reason != "" && p.crew.setHold(p.Worker, hold{Reason: reason, Time: time.Now()}) == nil
}

// report prints an event, and puts it in the map under the name that Claude
// Code's hooks have for it.
func (p *pursuit) report(e hermit.Event) {
	noted := pane.Here(nil)
	var line string
	switch e.Kind {
	case hermit.EventSession:
		if err := hermit.WriteFile(p.crew.store().path(p.Slug, sessionFile), []byte(e.Session)); err != nil {
			line = err.Error()
		}
	case hermit.EventTurnStart:
		noted.Name, line = "UserPromptSubmit", "── "+time.Now().Format(time.TimeOnly)
	case hermit.EventTool:
		noted.Name, noted.Tool, line = "PreToolUse", e.Tool, "• "+cmp.Or(e.Text, e.Tool)
	case hermit.EventText, hermit.EventMessage:
		line = e.Text
	case hermit.EventTurnEnd:
		if noted.Name, line = "Stop", e.Result.Text; errors.Is(e.Err, errHeld) {
			line = "" // awaitRelease says why
		} else if e.Err != nil {
			noted.Name, line = "StopFailure", e.Err.Error()
		}
	}
	if line != "" {
		fmt.Println(plain(line))
	}
	if noted.Name != "" && p.crew.Events != "" {
		noted.Dir, noted.Session, noted.Time = p.Dir, e.Session, time.Now()
		_ = p.crew.Events.Put(noted) // the work matters more than the list
	}
}

// plain keeps a model's words from driving a terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
