package pane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// zellijPatience bounds one method. A new server first compiles its plugins.
	zellijPatience = 2 * time.Minute
	zellijPoll     = 25 * time.Millisecond
	// pasteChunk keeps an argument well under what any system allows.
	pasteChunk = 32 << 10
)

// ErrDetached means that zellij was asked to read or type in a session that no
// one is attached to. It would report success and do nothing.
var ErrDetached = errors.New("zellij can read and type in a session only while someone is attached")

var errNoSession = errors.New("no such session")

// Zellij is a Multiplexer on zellij 0.43, where a window is a tab. It knows only
// the panes that it opened, since zellij cannot list them.
//
// Open, Panes and Close work in any session. Screen, Press and Paste act on the
// pane that a client has in focus: they switch the client to the pane's tab,
// and with no client they return ErrDetached.
type Zellij struct {
	// Bin is the program. The default is zellij on PATH.
	Bin string
	// Records is a folder for what is known of each pane. The default is
	// hermitkit/zellij under $XDG_STATE_HOME of Env, else under ~/.local/state.
	Records string
	// Env is zellij's environment, as that of a Tmux is tmux's. Its
	// ZELLIJ_SOCKET_DIR says which servers are meant.
	Env []string
}

// Open implements Multiplexer. An attached client switches to the new tab. A
// new session also has the tabs of the user's default layout, and so outlasts
// ours. Variables that sh cannot name are left out of the environment.
func (z *Zellij) Open(ctx context.Context, session, window string, l hermit.Launch) (Pane, error) {
	if session == "" || session[0] == '-' || strings.Contains(session, "/") || strings.ContainsFunc(session+window, isControl) {
		return Pane{}, fmt.Errorf("zellij cannot name a session %q with a tab %q: leave out a leading -, / and control characters", session, window)
	}
	if err := checkLaunch(l); err != nil {
		return Pane{}, err
	}
	var t tab
	err := z.locked(ctx, func(ctx context.Context, records string) (err error) {
		sweepTabs(records)
		if _, err = z.action(ctx, session, "query-tab-names"); errors.Is(err, errNoSession) {
			_, err = z.run(ctx, "attach", "--create-background", session)
		}
		if err != nil {
			return err
		}
		if t, err = prepareTab(records, session, window, l); err != nil {
			return err
		}
		if _, err = z.action(ctx, session, "new-tab", "--name="+window, "--layout="+t.file(layoutFile)); err == nil {
			err = t.await(ctx)
		}
		if err != nil {
			return errors.Join(err, t.close())
		}
		return nil
	})
	if err != nil {
		return Pane{}, err
	}
	return t.pane(), nil
}

// Panes implements Multiplexer.
func (z *Zellij) Panes(_ context.Context, session string) ([]Pane, error) {
	records, err := z.records()
	if err != nil {
		return nil, err
	}
	var panes []Pane
	for _, t := range liveTabs(records) {
		if session == "" || t.Session == session {
			panes = append(panes, t.pane())
		}
	}
	return panes, nil
}

// Screen implements Multiplexer.
func (z *Zellij) Screen(ctx context.Context, id string) (screen string, err error) {
	err = z.focused(ctx, id, func(ctx context.Context, t tab) error {
		dump := t.file("screen")
		defer os.Remove(dump)
		if _, err := z.action(ctx, t.Session, "dump-screen", dump); err != nil {
			return err
		}
		// The server works in order, so once it has named the tabs the file is written.
		for names := ""; names == ""; {
			if names, err = z.action(ctx, t.Session, "query-tab-names"); err != nil {
				return err
			}
		}
		data, err := os.ReadFile(dump)
		screen = trimScreen(string(data))
		return err
	})
	return screen, err
}

// Press implements Multiplexer.
func (z *Zellij) Press(ctx context.Context, id string, keys ...Key) error {
	sequences := map[Key]string{Enter: "\r", Escape: "\x1b", Up: "\x1b[A", Down: "\x1b[B"}
	var pieces []string
	for _, key := range keys {
		if sequences[key] == "" {
			return fmt.Errorf("unknown key %q", key)
		}
		pieces = append(pieces, sequences[key])
	}
	return z.write(ctx, id, pieces)
}

// Paste implements Multiplexer. It refuses what Tmux's does, and text that is
// not UTF-8 or holds a NUL byte.
func (z *Zellij) Paste(ctx context.Context, id, text string) error {
	if err := checkPaste(text); err != nil {
		return err
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return errors.New("zellij can paste only UTF-8 text with no NUL byte")
	}
	// Written alone, a bracket is dropped for a program that did not ask for it.
	pieces := []string{"\x1b[200~"}
	for text != "" {
		n := min(len(text), pasteChunk)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		pieces, text = append(pieces, text[:n]), text[n:]
	}
	return z.write(ctx, id, append(pieces, "\x1b[201~"))
}

func (z *Zellij) write(ctx context.Context, id string, pieces []string) error {
	return z.focused(ctx, id, func(ctx context.Context, t tab) error {
		if t.pane().Dead {
			return fmt.Errorf("nothing runs in zellij pane %s", id)
		}
		for _, piece := range pieces {
			if _, err := z.action(ctx, t.Session, "write-chars", "--", piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close implements Multiplexer. The tab goes with its last pane, or on a server
// that is still compiling its plugins, after that.
func (z *Zellij) Close(_ context.Context, id string) error {
	records, err := z.records()
	if err != nil {
		return err
	}
	if t, found := findTab(records, id); found {
		return t.close()
	}
	return nil
}

// focused calls do once every client has the pane in focus. Until then, what do
// types could reach a person's own shell.
func (z *Zellij) focused(ctx context.Context, id string, do func(context.Context, tab) error) error {
	return z.locked(ctx, func(ctx context.Context, records string) error {
		t, found := findTab(records, id)
		if !found {
			return fmt.Errorf("zellij pane %q: %w", id, errGone)
		}
		for try := range 20 {
			out, err := z.action(ctx, t.Session, "list-clients")
			if err != nil {
				return err
			}
			if out == "" {
				continue // the answer to another client's command ended ours early
			}
			clients := strings.Split(strings.TrimSpace(out), "\n")[1:] // after the heading
			if len(clients) == 0 {
				return fmt.Errorf("%w: run `zellij attach %s`", ErrDetached, t.Session)
			}
			if !slices.ContainsFunc(clients, func(row string) bool { return !strings.Contains(row+" ", " terminal_"+t.Number+" ") }) {
				return do(ctx, t)
			}
			time.Sleep(time.Duration(try) * zellijPoll)
			if _, err := z.action(ctx, t.Session, "go-to-tab-name", "--", t.Window); err != nil {
				return err
			}
		}
		return fmt.Errorf("zellij pane %s cannot be brought into focus: select it in the tab %q, in every client", id, t.Window)
	})
}

// locked runs do alone among all users of the records, since a session has one
// focus, and takes one new tab at a time.
func (z *Zellij) locked(ctx context.Context, do func(ctx context.Context, records string) error) error {
	records, err := z.records()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(records, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(records, "lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, zellijPoll); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, zellijPatience)
	defer cancel()
	return do(ctx, records)
}

func (z *Zellij) records() (string, error) {
	if z.Records != "" {
		return filepath.Abs(z.Records)
	}
	events, err := UserEvents(z.Env)
	return filepath.Join(filepath.Dir(string(events)), "zellij"), err
}

// action asks again if zellij finds no such session: it says that of a busy one
// too, before it has sent anything.
func (z *Zellij) action(ctx context.Context, session string, args ...string) (out string, err error) {
	for try := range 8 {
		time.Sleep(time.Duration(try) * zellijPoll)
		if out, err = z.run(ctx, append([]string{"--session", session, "action"}, args...)...); !errors.Is(err, errNoSession) {
			break
		}
	}
	return out, err
}

func (z *Zellij) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, cmp.Or(z.Bin, "zellij"), args...)
	cmd.Env, cmd.WaitDelay = outsidePanes(hermit.Detach(hermit.ChildEnv(z.Env))), 5*time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("zellij did not answer: %w", ctx.Err())
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%w: install zellij 0.43 or later", err)
	}
	said := strings.TrimSpace(stderr.String() + string(out))
	if strings.Contains(said, "no active session") || strings.Contains(said, "' not found") {
		err = errNoSession
	}
	return "", fmt.Errorf("zellij: %w: %s", err, said)
}

// outsidePanes drops the variables that name the pane which env came from.
func outsidePanes(env []string) []string {
	return slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"ZELLIJ", "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID", "TMUX", "TMUX_PANE"}, name)
	})
}
