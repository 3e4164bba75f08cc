package pane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// tmuxPatience bounds one call of tmux, whose server may be stopped or hung.
const tmuxPatience = 30 * time.Second

// paneFormat ends with the window's name, which is free text.
const paneFormat = "#{pane_id}:#{pane_pid}:#{pane_dead}:#{session_name}:#{window_name}"

// Tmux is a Multiplexer on tmux 3.2 or later. The zero value uses the server
// that the tmux command would.
type Tmux struct {
	// Bin is the program. The default is tmux on PATH.
	Bin string
	// Socket is the path of a server's socket. The default is tmux's own.
	Socket string
	// Env is tmux's environment, less what hermit.ChildEnv and hermit.Detach
	// drop: a server that we start belongs to no agent. The default is the
	// process's.
	Env []string
}

var (
	errGone      = errors.New("no such pane")
	errDuplicate = errors.New("the session exists")
)

// Open implements Multiplexer. A new session is 200 columns by 50 rows until a
// person attaches. In one that exists, the current window stays current.
func (t *Tmux) Open(ctx context.Context, session, window string, l hermit.Launch) (Pane, error) {
	if session == "" || strings.ContainsAny(session, `:.\$`) || strings.ContainsFunc(session+window, isControl) {
		return Pane{}, fmt.Errorf(`tmux cannot name a session %q with a window %q: leave out : . \ $ and control characters`, session, window)
	}
	// The pane starts on a stand-in, so that it is set to stay before the
	// command can end, and so that Respawn can see what it would inherit.
	rest := []string{"-d", "-P", "-F", paneFormat, "-n", literal(window), "--", "sleep", "60"}
	create := slices.Concat([]string{"new-session", "-s", literal(session), "-x", "200", "-y", "50"}, rest)
	var out string
	var err error
	for range 3 { // a server whose last session has just ended may exit under us
		if out, err = t.script(ctx, true, create); errors.Is(err, errDuplicate) {
			out, err = t.script(ctx, false, slices.Concat([]string{"new-window", "-t", "=" + session + ":"}, rest))
		}
		if !errors.Is(err, errGone) {
			break
		}
	}
	if err != nil {
		return Pane{}, err
	}
	created, err := onePane(out)
	if err != nil {
		return Pane{}, err
	}
	p, err := t.Respawn(ctx, created.ID, l)
	if err != nil {
		return Pane{}, errors.Join(err, t.Close(context.WithoutCancel(ctx), created.ID))
	}
	return p, nil
}

// Respawn runs l in a pane that exists, and hangs up on what ran there. The
// command gets l.Env, and from tmux only the variables that describe its
// terminal.
func (t *Tmux) Respawn(ctx context.Context, id string, l hermit.Launch) (Pane, error) {
	if err := checkLaunch(l); err != nil {
		return Pane{}, err
	}
	inherited, err := t.on(ctx, id, []string{"show-environment", "-g"}, []string{"show-environment", "-t", id})
	if err != nil {
		return Pane{}, err
	}
	respawn := []string{"respawn-pane", "-k", "-t", id}
	if l.Dir != "" {
		respawn = append(respawn, "-c", literal(l.Dir))
	}
	given := map[string]bool{}
	var forced []string
	for _, pair := range hermit.Detach(l.Env) {
		name, _, _ := strings.Cut(pair, "=")
		if name == "PATH" || name == "SHELL" { // tmux overwrites these two
			forced = append(forced, pair)
		}
		if given[name] = true; !describesTerminal(name) {
			respawn = append(respawn, "-e", pair)
		}
	}
	// Given several words, tmux runs them with no shell.
	respawn = append(respawn, "--", "env")
	for line := range strings.Lines(inherited) {
		if name, _, set := strings.Cut(line, "="); set && name != "" && !given[name] && !describesTerminal(name) {
			respawn = append(respawn, "-u", name)
		}
	}
	respawn = append(respawn, forced...)
	if strings.Contains(l.Argv[0], "=") { // env would take it for a variable
		respawn = append(respawn, "nice", "-n", "0")
	}
	out, err := t.on(ctx, id, keepCommand(id), append(respawn, l.Argv...), []string{"display-message", "-p", "-t", id, paneFormat})
	if err != nil {
		return Pane{}, err
	}
	return onePane(out)
}

func checkLaunch(l hermit.Launch) error {
	if len(l.Argv) == 0 {
		return errors.New("there is no command to run in the pane")
	}
	if strings.Contains(strings.Join(slices.Concat(l.Argv, l.Env), ""), "\x00") {
		return errors.New("a command's arguments and environment cannot hold a NUL byte")
	}
	if l.Dir == "" {
		return nil
	}
	// tmux would run the command in the home folder instead, without a word.
	_, err := os.Stat(l.Dir + "/.")
	return err
}

func describesTerminal(name string) bool {
	return slices.Contains([]string{"TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "PWD"}, name)
}

// Keep makes a pane that another program opened stay when its command ends.
func (t *Tmux) Keep(ctx context.Context, id string) error {
	_, err := t.on(ctx, id, keepCommand(id))
	return err
}

func keepCommand(id string) []string {
	return []string{"set-option", "-p", "-t", id, "remain-on-exit", "on"}
}

// Select makes a pane the one that its session shows.
func (t *Tmux) Select(ctx context.Context, id string) error {
	_, err := t.on(ctx, id, []string{"select-window", "-t", id}, []string{"select-pane", "-t", id})
	return err
}

// Panes implements Multiplexer.
func (t *Tmux) Panes(ctx context.Context, session string) ([]Pane, error) {
	// Some commands match a name by its beginning even with "=", so we compare.
	out, err := t.run(ctx, "", "list-panes", "-a", "-F", paneFormat)
	if errors.Is(err, errGone) {
		return nil, nil
	}
	return slices.DeleteFunc(parsePanes(out), func(p Pane) bool { return session != "" && p.Session != session }), err
}

func parsePanes(out string) []Pane {
	var panes []Pane
	for line := range strings.Lines(out) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 5); len(f) == 5 && isPaneID(f[0]) {
			pid, _ := strconv.Atoi(f[1])
			panes = append(panes, Pane{ID: f[0], PID: pid, Dead: f[2] == "1", Session: f[3], Window: f[4]})
		}
	}
	return panes
}

func onePane(out string) (Pane, error) {
	panes := parsePanes(out)
	if len(panes) != 1 {
		return Pane{}, fmt.Errorf("tmux named no pane, and said %q", out)
	}
	return panes[0], nil
}

// Screen implements Multiplexer. Wrapped lines are joined. For a dead pane it
// includes the lines that tmux's own notice pushed off the top.
func (t *Tmux) Screen(ctx context.Context, id string) (string, error) {
	capture := "capture-pane -p -J -t " + id
	out, err := t.on(ctx, id, []string{"if-shell", "-F", "-t", id, "#{pane_dead}", capture + " -S -5", capture})
	return trimScreen(out), err
}

func trimScreen(text string) string {
	var screen strings.Builder
	for line := range strings.Lines(text) {
		screen.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return strings.Trim(screen.String(), "\n")
}

// Press implements Multiplexer.
func (t *Tmux) Press(ctx context.Context, id string, keys ...Key) error {
	send := []string{"send-keys", "-t", id, "--"}
	for _, key := range keys {
		send = append(send, string(key))
	}
	_, err := t.on(ctx, id, send)
	return err
}

// Paste implements Multiplexer. Text that holds the sequence which ends a paste
// is refused, since the rest of it would be typed as keys.
func (t *Tmux) Paste(ctx context.Context, id, text string) error {
	if err := checkPaste(text); err != nil {
		return err
	}
	// Pasting into a dead pane brings down the server of some releases.
	dead, err := t.on(ctx, id, []string{"display-message", "-p", "-t", id, "#{pane_dead}"})
	if err != nil || text == "" {
		return err
	}
	if strings.TrimSpace(dead) != "0" {
		return fmt.Errorf("nothing runs in tmux pane %s", id)
	}
	buffer := "hermit-" + rand.Text()
	_, err = t.run(ctx, text, "load-buffer", "-b", buffer, "-", ";", "paste-buffer", "-p", "-d", "-b", buffer, "-t", id)
	return err
}

func checkPaste(text string) error {
	if strings.Contains(text, "\x1b[201~") {
		return errors.New("the text holds the escape sequence that ends a paste: remove it")
	}
	return nil
}

// Close implements Multiplexer. The session ends with its last pane.
func (t *Tmux) Close(ctx context.Context, id string) error {
	if _, err := t.on(ctx, id, []string{"kill-pane", "-t", id}); !errors.Is(err, errGone) {
		return err
	}
	return nil
}

// Attach returns the command that shows a session in the caller's terminal,
// for the caller to connect and run. Inside tmux it switches to the session.
func (t *Tmux) Attach(ctx context.Context, session string) *exec.Cmd {
	cmd := t.command(ctx, "attach-session", "-t", "="+session)
	for i, pair := range cmd.Env {
		if value, ok := strings.CutPrefix(pair, "TMUX="); ok && value != "" {
			if t.Socket == "" || strings.HasPrefix(value, t.Socket+",") {
				return t.command(ctx, "switch-client", "-t", "="+session)
			}
			cmd.Env[i] = "TMUX=" // another server's session can nest
		}
	}
	return cmd
}
