package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// Pursue is what the pane of a worker runs when it keeps going by Host.Pursuer.
// It gives the prompt, and resumes the conversation for as long as the Goal asks,
// printing what happens. It waits out a usage limit and goes on after a turn
// that timed out; any other failure ends the pursuit. Then it opens the CLI's
// own interface on the conversation, and returns when that ends.
func (c *Crew) Pursue(ctx context.Context, slug string) error {
	r, err := c.read(slug)
	if err != nil {
		return err
	}
	cli := c.Hosts[r.Host].CLI
	if cli == nil || r.GoalID == "" {
		return fmt.Errorf("the worker %s has no goal on a known host", slug)
	}
	p := &pursuit{crew: c, record: r}
	spec := r.spec()
	spec.Resume, spec.OnEvent = c.pursuedSession(slug), p.report
	session, err := cli.Open(ctx, spec)
	if err != nil {
		return err
	}
	err = errors.Join(p.run(ctx, session), session.Close())
	if spec.Resume = c.pursuedSession(slug); spec.Resume == "" || ctx.Err() != nil {
		return err
	}
	if err != nil {
		fmt.Println("Stopped:", plain(err.Error()))
	}
	l, failed := cli.Launch(ctx, spec, hermit.Prompt{})
	if failed != nil {
		return errors.Join(err, failed)
	}
	cmd := exec.Command(l.Argv[0], l.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Dir, l.Env, os.Stdin, os.Stdout, os.Stderr
	return errors.Join(err, cmd.Run())
}

func (c *Crew) pursuedSession(slug string) string {
	id, _ := os.ReadFile(c.path(slug, sessionFile))
	return string(id)
}

type pursuit struct {
	crew *Crew
	record
}

func (p *pursuit) run(ctx context.Context, session hermit.Session) error {
	data, err := os.ReadFile(p.crew.path(p.Slug, promptFile))
	if err != nil {
		return err
	}
	prompt, pointer := string(data), p.crew.pointer(p.Slug)
	if !utf8.ValidString(prompt) {
		prompt = pointer
	}
	for prompt != "" {
		_, err := session.Turn(ctx, hermit.Prompt{Text: prompt, Await: true})
		var limit *hermit.LimitError
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, hermit.ErrTooLarge) && prompt != pointer:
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
		// Not by the session's id, which a turn that timed out may not have.
		if prompt, err = p.goal().Continue(p.Slug); err != nil {
			return err
		}
	}
	state, continuations := p.goal().State()
	fmt.Printf("The goal is %s, after %d continuations.\n", state, continuations)
	return nil
}

// report prints an event, and puts it in the map under the name that Claude
// Code's hooks have for it.
func (p *pursuit) report(e hermit.Event) {
	noted := pane.Here(nil)
	var line string
	switch e.Kind {
	case hermit.EventSession:
		if err := hermit.WriteFile(p.crew.path(p.Slug, sessionFile), []byte(e.Session)); err != nil {
			line = err.Error()
		}
	case hermit.EventTurnStart:
		noted.Name, line = "UserPromptSubmit", "── "+time.Now().Format(time.TimeOnly)
	case hermit.EventTool:
		noted.Name, noted.Tool, line = "PreToolUse", e.Tool, "• "+cmp.Or(e.Text, e.Tool)
	case hermit.EventText, hermit.EventMessage:
		line = e.Text
	case hermit.EventTurnEnd:
		if noted.Name, line = "Stop", e.Result.Text; e.Err != nil {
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
