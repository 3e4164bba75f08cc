package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/reaper"
)

const (
	// oldestTmux is the oldest that panes work on.
	oldestTmux = "3.2"

	patience = 30 * time.Second
)

func run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	return runIn(ctx, hermit.ChildEnv(nil), stdin, program, args...)
}

func runIn(ctx context.Context, env []string, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %v", patience))
	defer cancel()
	var out bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout = env, strings.NewReader(stdin), &out
	var group hermit.Group
	defer group.Kill() //nolint:errcheck // the answer stands
	err := group.Run(ctx, cmd)
	return out.String(), err
}

func versionIn(text string) string { return regexp.MustCompile(`\d+(\.\d+)+`).FindString(text) }

func older(a, b string) bool {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	}) < 0
}

// cli checks that a host runs. It returns how much a fault of that host matters.
func (e *exam) cli(ctx context.Context, entry hosts.Entry) (stakes Level, runs bool) {
	host := entry.Name
	install, tested := entry.Install, entry.Tested
	variable := hosts.Variable(host)
	others := slices.DeleteFunc(slices.Clone(e.Hosts), func(other hosts.Entry) bool { return other.Name == host })
	stakes = Warn
	otherRuns := others.Installed() != "" || slices.ContainsFunc(e.members, func(m fleet.Member) bool { return e.Hosts.Runs(e.Config, m) && m.Host != host })
	if !otherRuns || e.uses(host) {
		stakes = Fail
	}
	path, err := exec.LookPath(entry.Bin)
	switch {
	case err != nil && os.Getenv(variable) != "":
		e.add(host, Fail, variable+" names no program: "+err.Error(), "correct or unset "+variable)
	case err != nil && stakes == Warn:
		e.add(host, OK, "not installed, and no agent needs it", "")
	case err != nil:
		e.add(host, Fail, "not installed, or not on PATH", "run `"+install+"`, or set "+variable)
	}
	if err != nil {
		return stakes, false
	}
	out, err := run(ctx, "", path, "--version")
	switch version := versionIn(out); {
	case err != nil || version == "":
		e.add(host, stakes, fmt.Sprintf("%s --version: %v", path, cmp.Or(err, errors.New("it printed none"))), "install it again: "+install)
		return stakes, false
	case older(version, tested):
		e.add(host, Warn, fmt.Sprintf("%s at %s is older than %s, which hermitkit is tested with", version, path, tested), "upgrade it: "+install)
	case version != tested:
		e.add(host, Warn, fmt.Sprintf("%s at %s is newer than %s, which hermitkit is tested with", version, path, tested),
			"nothing, unless it misbehaves: then upgrade hermitctl, or go back to "+tested)
	default:
		e.add(host, OK, version+" at "+path, "")
	}
	return stakes, true
}

func (e *exam) uses(host string) bool {
	return slices.ContainsFunc(e.members, func(m fleet.Member) bool { return m.Host == host })
}

// ownProgram looks for the program that an agent's settings name. It is not run,
// since none of its flags is known.
func (e *exam) ownProgram(entry hosts.Entry, m fleet.Member) {
	bin, _ := entry.Program(e.Config, m) // Configure has accepted it
	if path, err := exec.LookPath(bin); err != nil {
		e.add(entry.Name, Fail, m.Agent.Name+" has no program: "+err.Error(), "install it, or correct command under ["+entry.Name+"] in the settings")
	} else {
		e.add(entry.Name, OK, m.Agent.Name+" runs "+path, "")
	}
}

func (e *exam) host(ctx context.Context, entry hosts.Entry) {
	for _, m := range e.members {
		if m.Host != entry.Name || entry.Configure == nil {
			continue
		}
		if _, err := entry.Configure(e.Config, m); err != nil {
			e.add("settings", Fail, err.Error(), "correct the file")
		} else if entry.Command != nil {
			e.ownProgram(entry, m)
		}
	}
	// A variable that names no program stops `up`, whoever uses it.
	wanted := !entry.Further || e.uses(entry.Name) || e.Config.DefaultHost == entry.Name || os.Getenv(hosts.Variable(entry.Name)) != ""
	if entry.Bin == "" || !wanted {
		return
	}
	stakes, runs := e.cli(ctx, entry)
	if !runs || entry.Login == nil {
		return
	}
	e.logins(ctx, entry, stakes)
}

func (e *exam) panes(ctx context.Context) {
	var inPane, onPlugin bool
	for _, m := range e.members {
		token, _ := m.Agent.Root.Token(m.Agent.Name) // the check of tokens reports the error
		inPane, onPlugin = inPane || m.Mode == fleet.Pane, onPlugin || m.Mode == fleet.Pane && token != ""
	}
	if !inPane {
		return
	}
	if out, err := run(ctx, "", "tmux", "-V"); err != nil || versionIn(out) != "" && older(versionIn(out), oldestTmux) {
		e.add("tmux", Fail, "pane agents need tmux "+oldestTmux+" or later", "install it")
	} else {
		e.add("tmux", OK, out, "")
	}
	if _, err := exec.LookPath("bun"); err != nil && onPlugin {
		e.add("bun", Warn, "bun is not on PATH, and Claude's Telegram plugin runs on it", `install it, or set mode = "bridge" for the pane agents`)
	}
}

func (e *exam) chrome(context.Context) {
	var browsers []*chrome.Browser
	var agents []hermit.Agent
	for _, m := range e.members {
		if _, err := e.Config.Member(m.Agent.Name); err != nil {
			continue // reported with the settings
		}
		if b, err := e.Browser(m.Agent.Name); err != nil {
			e.add("chrome", Fail, err.Error(), "correct [chrome] in the settings")
		} else if agents = append(agents, m.Agent); !slices.ContainsFunc(browsers, func(seen *chrome.Browser) bool { return seen.Bin == b.Bin }) {
			browsers = append(browsers, b)
		}
	}
	if browsers == nil {
		browsers = append(browsers, &chrome.Browser{Bin: os.Getenv("CHROME_BIN")})
	}
	for _, b := range browsers {
		switch path, err := b.Program(); {
		case err == nil:
			e.add("chrome", OK, path, "")
		case b.Bin != "":
			e.add("chrome", Fail, err.Error(), "correct CHROME_BIN, or bin under [chrome] in the settings")
		default:
			e.add("chrome", Warn, "there is none, so agents have no browser", "install Google Chrome or Chromium, or set CHROME_BIN")
		}
	}
	for _, c := range chrome.Collisions(agents) {
		e.add("chrome", Fail, c.String(), "run `hermitctl chrome restart NAME` for one of them")
	}
}

// recycleBin looks at each place from which something is ever moved to a bin.
func (e *exam) recycleBin(context.Context) {
	home, _ := os.UserHomeDir()
	usable := false
	dirs := []string{string(e.Config.Root), claudeDir(), cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))}
	for _, m := range e.members {
		entry := e.Hosts.Get(m.Host)
		_, reaped := entry.Host.(hermit.Archive)
		if own := hermit.Getenv(environ(m), entry.HomeVar); reaped && !slices.Contains(dirs, own) {
			dirs = append(dirs, own)
		}
	}
	for _, dir := range append(dirs, home) {
		if _, err := os.Stat(dir); err != nil || dir == home && (usable || e.findings != nil) {
			continue
		}
		if err := (reaper.Bin{}).Check(dir); err != nil {
			e.add("recycle bin", Warn, fmt.Sprintf("`reap` and `rm` will leave what is in %s: %v", dir, err),
				"make $XDG_DATA_HOME/Trash writable, or .Trash-UID at the top of that filesystem; on macOS before 15, install trash")
		} else {
			usable = true
		}
	}
	if e.findings == nil && usable {
		e.add("recycle bin", OK, "it can take transcripts and workspaces", "")
	}
}

func claudeDir() string {
	home, _ := os.UserHomeDir() // without one, Claude does not start
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
}
