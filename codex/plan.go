package codex

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A plan is a checked Spec, with all that is needed to start Codex for it.
type plan struct {
	rights
	bin, home string
	args, env []string
	words     developerWords
	servers   *session.Servers
}

func (h *Host) plan(spec hermit.Spec) (p plan, err error) {
	if err = h.Check(spec); err != nil {
		return p, err
	}
	if spec, err = spec.Resolve(); err != nil {
		return p, err
	}
	p = plan{rights: rights{Spec: spec}, args: slices.Clone(h.Args), env: spec.Environ(h.Env)}
	if p.bin, err = findProgram(cmp.Or(h.Bin, "codex")); err != nil {
		return p, err
	}
	if p.home, err = h.home(p.env); err != nil {
		return p, err
	}
	if h.Home != "" || hermit.Getenv(p.env, "CODEX_HOME") != "" {
		// Made absolute, since Codex starts in another folder.
		p.env = setVariable(p.env, "CODEX_HOME", p.home)
	}
	p.servers = session.NewServers(spec, p.env)
	p.env = p.servers.BypassProxy(p.env)
	p.temp = tempDir(p.env)
	if spec.Role == hermit.Impl {
		p.git = p.repositories()
	}
	p.Resume = strings.ToLower(p.Resume)
	return p, p.checkResume()
}

func setVariable(env []string, name, value string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(env, name+"="+value)
}

func (h *Host) home(env []string) (string, error) {
	if home := cmp.Or(h.Home, hermit.Getenv(env, "CODEX_HOME")); home != "" {
		return filepath.Abs(home)
	}
	name := "HOME"
	if runtime.GOOS == "windows" {
		name = "USERPROFILE"
	}
	if user := hermit.Getenv(env, name); user != "" {
		return filepath.Join(user, ".codex"), nil
	}
	return "", fmt.Errorf("cannot tell where Codex keeps its files: set CODEX_HOME or %s", name)
}

// checkResume tells a conversation that is gone from one that is elsewhere: a
// fresh start would be the wrong mend for the second.
func (p plan) checkResume() error {
	if p.Resume == "" {
		return nil
	}
	if !isUUID(p.Resume) { // Codex would start a new thread in silence
		return fmt.Errorf("%w: %q is not the id of a Codex session", hermit.ErrSessionLost, p.Resume)
	}
	entry, _, err := p.cli().Recorded(p.Spec, p.Resume)
	was := entry.Home
	if err != nil || was == "" || realPath(was) == realPath(p.home) || findRollout(p.home, p.Resume) != "" {
		return err
	}
	return fmt.Errorf("CODEX_HOME has changed from %s to %s, where conversation %s is not: set it back, or start a new conversation",
		was, p.home, p.Resume)
}

func (p plan) cli() session.CLI { return cliAt(p.home) }

func cliAt(home string) session.CLI {
	return session.CLI{Name: "codex", Title: "Codex", Install: "npm install -g @openai/codex", Home: home, Instructions: "AGENTS.md"}
}

// flags are those that exec and the terminal share.
func (p plan) flags() []string {
	flags := slices.Concat([]string{"--cd=" + p.Dir}, p.args, p.roleFlags(), p.settings())
	if p.Model != "" {
		flags = append(flags, "--model="+p.Model)
	}
	return flags
}

// settings are those that every way of running Codex has, whatever the role.
func (p plan) settings() []string {
	// A login shell would replace the PATH that the caller chose, as Debian's does.
	flags := []string{"-c", "allow_login_shell=false"}
	if p.Agent != nil { // at its own limit of 32 KiB, Codex cuts a persona and memory short in silence
		flags = append(flags, "-c", "project_doc_max_bytes=1048576")
	}
	if p.Effort != "" {
		flags = append(flags, "-c", "model_reasoning_effort="+tomlValue(string(p.Effort)))
	}
	if p.needsOtherInstructions() {
		flags = append(flags, "-c", "project_doc_fallback_filenames="+tomlValue([]string{otherInstructions}))
	}
	return flags
}

// noEndlessRetries keeps a headless Codex from retrying a refused connection in
// silence for ever.
func noEndlessRetries() []string {
	return []string{"-c", "features.unbounded_connection_retries=false"}
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", cliAt("").HoldFor(err, "")
	}
	return filepath.Abs(path)
}

// realPath resolves the links of a path that exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

func isUUID(id string) bool {
	const shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	return shape == strings.Map(func(c rune) rune {
		switch {
		case c == '-':
			return c
		case '0' <= c && c <= '9', 'a' <= c && c <= 'f':
			return 'x'
		}
		return '?'
	}, id)
}
