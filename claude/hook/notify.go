package hook

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

const notifyInterval = 10 * time.Second

// A notifier is a mode: always (or ""), unfocused or never.
type notifier string

func (mode notifier) handle(ctx context.Context, in *Input) (out Output, _ error) {
	if mode == "never" || in.Event != PermissionRequest {
		return out, nil
	}
	here := pane.Here(in.Env)
	key := here.Server + " " + cmp.Or(here.Pane, in.Session)
	if mode == "unfocused" {
		focused, certain := focus(ctx, in)
		if focused {
			return out, nil
		}
		if !certain && due(in, "focus warning "+key, scratchMaxAge) {
			out.Warning = "notify: whether this pane has the focus cannot be known here, so it always notifies. " +
				"Focus is known in tmux 3.2 or later with focus-events on."
		}
	}
	if due(in, "notify "+key, notifyInterval) {
		text := "Claude Code — Permission requested"
		if in.Tool != "" {
			text += ": " + in.Tool
		}
		if in.Project() != "" {
			text += " in " + filepath.Base(in.Project())
		}
		text = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) { // one could end the sequence and begin another
				return -1
			}
			return r
		}, text)
		out.Terminal = "\a\x1b]9;" + string([]rune(text)[:min(len([]rune(text)), 200)]) + "\a"
	}
	return out, nil
}

// due reports whether interval has passed since it was last true for key.
// Where nothing can be noted, it is always true.
func due(in *Input, key string, interval time.Duration) bool {
	path, err := note(in, key)
	if err != nil {
		return true
	}
	lock := flock.New(path + ".lock")
	if got, err := lock.TryLock(); err == nil && !got {
		return false // another hook is at it this very moment
	}
	defer lock.Close()
	data, _ := os.ReadFile(path)
	now := time.Now()
	if last, err := time.Parse(time.RFC3339Nano, string(data)); err == nil && now.Sub(last).Abs() < interval {
		return false
	}
	_ = os.WriteFile(path, []byte(now.Format(time.RFC3339Nano)), 0o600)
	return true
}

// focus asks tmux whether someone is looking at the hook's pane.
func focus(ctx context.Context, in *Input) (focused, certain bool) {
	id := in.Getenv("TMUX_PANE")
	if id == "" || in.Getenv("TMUX") == "" {
		return false, false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "tmux", "list-clients", "-F", "#{pane_id} #{focus-events} #{client_flags}")
	cmd.Env, cmd.WaitDelay = in.Env, time.Second
	out, err := cmd.Output()
	certain = err == nil
	for client := range strings.Lines(string(out)) {
		switch fields := strings.Fields(client); {
		case len(fields) == 0 || fields[0] != id:
		case len(fields) < 3 || fields[1] != "1": // the terminal is not asked, and tmux assumes focus
			certain = false
		case slices.Contains(strings.Split(fields[2], ","), "focused"):
			return true, true
		}
	}
	return false, certain
}
