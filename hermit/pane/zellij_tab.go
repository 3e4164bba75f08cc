package pane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The files in a tab's folder.
const (
	layoutFile  = "layout.kdl"
	holdFile    = "hold"
	launchFile  = "launch"
	startedFile = "started"
	recordFile  = "tab.json"
)

// tabLayout has the bars of zellij's default layout.
const tabLayout = `layout {
  pane size=1 borderless=true { plugin location="tab-bar"; }
  pane name=%q command="/bin/sh" close_on_exit=true focus=true { args %q; }
  pane size=1 borderless=true { plugin location="status-bar"; }
}
`

// holdScript is what zellij runs. It keeps the last screen after the command,
// and its own end closes the pane: a detached session has no other way to.
const holdScript = `trap : INT QUIT
env -i TERM="${TERM:-xterm-256color}" ZELLIJ="$ZELLIJ" ZELLIJ_SESSION_NAME="$ZELLIJ_SESSION_NAME" \
  ZELLIJ_PANE_ID="$ZELLIJ_PANE_ID" /bin/sh "${0%/*}/` + launchFile + `"
echo "[exit status $?; Enter closes the pane]"
stty sane
read -r _
`

// A tab is a pane that we opened in zellij.
type tab struct {
	Session string `json:"session"`
	Window  string `json:"window"`
	// Number is the pane's ZELLIJ_PANE_ID.
	Number string `json:"number"`
	// Holder runs holdScript, and is the parent of Command.
	Holder  hermit.Process `json:"holder"`
	Command hermit.Process `json:"command"`

	folder string
}

func (t tab) file(name string) string { return filepath.Join(t.folder, name) }

func (t tab) pane() Pane {
	return Pane{ID: t.Session + ":" + t.Number, Session: t.Session, Window: t.Window, PID: t.Command.PID, Dead: !t.Command.Alive()}
}

// prepareTab writes what a new tab runs. The launch is a file of its own, which
// deletes itself, because zellij shows and saves the commands of a layout.
func prepareTab(records, session, window string, l hermit.Launch) (tab, error) {
	folder, err := os.MkdirTemp(records, "tab-")
	if err != nil {
		return tab{}, err
	}
	t := tab{Session: session, Window: window, folder: folder}
	dir, err := filepath.Abs(cmp.Or(l.Dir, "."))
	var script strings.Builder
	script.WriteString("rm -f -- \"$0\"\ncd " + shellQuote(dir) + " || exit\n")
	nameable := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)
	for _, pair := range outsidePanes(hermit.Detach(l.Env)) {
		if name, _, _ := strings.Cut(pair, "="); nameable.MatchString(pair) && !describesTerminal(name) {
			script.WriteString("command export " + shellQuote(pair) + "\n") // which goes on past a read-only name
		}
	}
	// A second shell, so that whoever learns the pid finds its environment set.
	script.WriteString(`exec /bin/sh -c 'echo "$ZELLIJ_PANE_ID $PPID $$" >"$0" && exec "$@"'`)
	for _, word := range append([]string{t.file(startedFile)}, l.Argv...) {
		script.WriteString(" " + shellQuote(word))
	}
	title := strings.Map(func(r rune) rune { // %q is KDL only for what it leaves alone
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, window)
	err = errors.Join(err,
		os.WriteFile(t.file(launchFile), []byte(script.String()+"\n"), 0o600),
		os.WriteFile(t.file(holdFile), []byte(holdScript), 0o600),
		os.WriteFile(t.file(layoutFile), fmt.Appendf(nil, tabLayout, title, t.file(holdFile)), 0o600))
	if err != nil {
		return tab{}, errors.Join(err, t.close())
	}
	return t, nil
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// await waits for the command to start, and records who is who.
func (t *tab) await(ctx context.Context) (err error) {
	var holder, command int
	for {
		said, _ := os.ReadFile(t.file(startedFile))
		if _, err := fmt.Sscan(string(said), &t.Number, &holder, &command); err == nil && said[len(said)-1] == '\n' {
			break
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("zellij did not start the command: %w", ctx.Err())
		case <-time.After(zellijPoll):
		}
	}
	if t.Holder, err = hermit.FindProcess(holder); err != nil {
		return fmt.Errorf("the zellij pane closed at once: %w", err)
	}
	if t.Command, _ = hermit.FindProcess(command); !t.Command.Under(holder) {
		t.Command = hermit.Process{PID: command} // it has ended already
	}
	return internal.WriteJSON(t.file(recordFile), t, internal.Flushed)
}

func (t tab) close() error {
	// The holder would spare the command, which is detached from it.
	if err := errors.Join(t.Command.Kill(syscall.SIGHUP, 0), t.Holder.Kill(syscall.SIGHUP, 0)); err != nil {
		return err
	}
	return os.RemoveAll(t.folder)
}

// readTabs has a tab with no Holder for each folder that has no whole record.
func readTabs(records string) (tabs []tab) {
	entries, _ := os.ReadDir(records)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "tab-") {
			t := tab{folder: filepath.Join(records, e.Name())}
			data, _ := os.ReadFile(t.file(recordFile))
			_ = json.Unmarshal(data, &t)
			tabs = append(tabs, t)
		}
	}
	return tabs
}

func liveTabs(records string) []tab {
	return slices.DeleteFunc(readTabs(records), func(t tab) bool { return !t.Holder.Alive() })
}

func findTab(records, id string) (tab, bool) {
	for _, t := range liveTabs(records) {
		if t.pane().ID == id {
			return t, true
		}
	}
	return tab{}, false
}

// sweepTabs forgets the panes that have gone. The caller has the lock.
func sweepTabs(records string) {
	for _, t := range readTabs(records) {
		if !t.Holder.Alive() {
			_ = os.RemoveAll(t.folder)
		}
	}
}
