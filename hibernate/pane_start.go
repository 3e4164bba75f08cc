package hibernate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// Start implements Body. It respawns the pane that hibernation kept, and opens a
// new window rather than take one in which anything runs. An unknown dialog
// fails with the text of the screen.
func (p *Pane) Start(ctx context.Context, target hermit.Paused) (Instance, error) {
	if err := os.Remove(p.Agent.Private(haltedFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return Instance{}, err
	}
	s, _ := p.Agent.State()
	seen, err := p.sight(ctx, s)
	if err != nil {
		return Instance{}, err
	}
	if err := p.Agent.HandOver(); err != nil {
		return Instance{}, err
	}
	if seen.runs() {
		return p.ready(ctx, seen.pane, seen.Process, "")
	}
	if err := p.Stop(ctx); err != nil { // what a CLI that died has left may hold the bot
		return Instance{}, err
	}
	l, err := p.Launch(ctx, target)
	if err != nil {
		return Instance{}, err
	}
	at, opened, err := p.spawn(ctx, seen.panes, l)
	if err != nil {
		return Instance{}, err
	}
	process, _ := hermit.FindProcess(at.PID) // ready reports one that has ended
	record, _ := json.Marshal(launched{process, at.ID, p.Role})
	var in Instance
	if err = hermit.WriteFile(p.Agent.Private(paneFile), record); err == nil {
		in, err = p.ready(ctx, at, process, l.Session)
	}
	if err != nil {
		if err = errors.Join(err, process.Kill(nil, 0)); opened {
			err = errors.Join(err, p.Tmux.Close(context.WithoutCancel(ctx), at.ID))
		}
	}
	return in, err
}

func (p *Pane) spawn(ctx context.Context, panes []pane.Pane, l hermit.Launch) (at pane.Pane, opened bool, err error) {
	last := p.launched().Pane
	for _, in := range panes {
		if in.Dead && (at.ID == "" || in.ID == last) {
			at = in
		}
	}
	if opened = at.ID == ""; opened {
		at, err = p.Tmux.Open(ctx, p.Session, p.Agent.Name, l)
	} else {
		at, err = p.Tmux.Respawn(ctx, at.ID, l)
	}
	if err == nil && len(panes) > 0 {
		_ = p.Tmux.Select(ctx, at.ID) // only for whoever attaches
	}
	return at, opened, err
}

func started(s pane.Screen) bool {
	return s.State == pane.ScreenIdle || s.State == pane.ScreenBusy || s.State == pane.ScreenQuestion
}

func asks(s pane.Screen) bool { return s.State == pane.ScreenResume || s.State == pane.ScreenDialog }

// ready waits until the CLI in a pane takes prompts.
func (p *Pane) ready(ctx context.Context, at pane.Pane, process hermit.Process, session string) (Instance, error) {
	const (
		steady  = time.Second / 2 // a dialog may follow the first frame
		unknown = 2 * time.Second // a known one may be half drawn
		repress = 3 * time.Second
	)
	var (
		shown           pane.Screen
		since, pressed  time.Time
		patience, began = cmp.Or(p.StartTimeout, time.Minute), time.Now()
	)
	for {
		alive := process.Alive() // before the screen, which then holds its last words
		text, err := p.Tmux.Screen(ctx, at.ID)
		if err != nil {
			return Instance{}, err
		}
		now := p.ReadScreen(text)
		if started(now) != started(shown) || asks(now) != asks(shown) || len(now.Keys) != len(shown.Keys) {
			shown, since = now, time.Now()
		}
		failure := ""
		switch {
		case !alive:
			failure = "ended as it started"
		case started(now) && time.Since(since) >= steady:
			return p.settle(ctx, process, session)
		case asks(now) && len(now.Keys) == 0 && time.Since(since) >= unknown:
			failure = "stopped at a dialog with no safe answer: run it in the workspace once, and answer"
		case time.Since(began) >= patience:
			failure = "was not ready after " + patience.String()
		case len(now.Keys) > 0 && time.Since(since) >= steady && time.Since(pressed) >= repress:
			if err := p.Tmux.Press(ctx, at.ID, now.Keys...); err != nil {
				return Instance{}, err
			}
			pressed = time.Now()
		}
		if failure != "" {
			return Instance{}, fmt.Errorf("the CLI %s. Its screen showed:\n\n%s", failure, squeeze(text))
		}
		select {
		case <-ctx.Done():
			return Instance{}, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// settle describes a CLI that is ready, and puts one that we started on record.
func (p *Pane) settle(ctx context.Context, process hermit.Process, session string) (Instance, error) {
	if l := p.launched(); process.Under(l.Process.PID) && l.Process.Alive() {
		if err := p.group(l).Adopt(l.Process); err != nil {
			return Instance{}, err
		}
	}
	seen, err := p.sight(ctx, hermit.State{Process: process})
	if err == nil && !seen.runs() {
		err = errors.New("the CLI ended as it started")
	}
	seen.Session = cmp.Or(seen.Session, session)
	return seen.Instance, err
}

// squeeze drops the empty lines of a screen.
func squeeze(screen string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(screen, "\n"), func(line string) bool { return line == "" }), "\n")
}
