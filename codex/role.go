package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// rights says where a Spec has Codex work, what it may write there, and when it asks.
type rights struct {
	hermit.Spec
	// temp and git are what a workspace-write sandbox may write beside Dir.
	temp string
	git  []string
}

// Clauses says how Codex keeps each promise of a role. FullAccess has none.
func (h *Host) Clauses(role hermit.Role) []hermit.Clause {
	const (
		unsandboxed = "MCP servers and hooks from the user's settings, or a trusted project's, run outside the sandbox, as do, in the terminal, commands that a rules file allows"
		nested      = "it can start another CLI from the shell"
	)
	readOnly := []hermit.Clause{
		{Name: "no-edits", Layer: hermit.ByOS, Gap: unsandboxed},
		{Name: "no-commit", Layer: hermit.ByOS},
		{Name: "no-publish", Layer: hermit.ByOS},
		{Name: "no-writes-outside", Layer: hermit.ByOS},
	}
	inside := hermit.Clause{Name: "no-writes-outside", Layer: hermit.ByOS, Gap: "the temporary folder is writable; " + unsandboxed}
	push := hermit.Clause{Name: "no-publish", Layer: hermit.ByWording, Gap: "it has the network, so it can push"}
	switch role {
	case hermit.Restricted:
		return readOnly
	case hermit.Reviewer:
		return append(readOnly,
			hermit.Clause{Name: "no-subagents", Layer: hermit.ByHarness},
			hermit.Clause{Name: "fresh-session", Layer: hermit.ByHarness})
	case hermit.Controller:
		return []hermit.Clause{
			{Name: "no-edits", Layer: hermit.ByWording, Gap: "the sandbox lets it write in the workspace"},
			{Name: "no-commit", Layer: hermit.ByOS, Gap: "a repository below the working directory or in the temporary folder is writable"},
			push,
			{Name: inside.Name, Layer: inside.Layer, Gap: "the workers, setups and checks that it has a fleet start run outside its sandbox; " + inside.Gap},
			{Name: "no-subagents", Layer: hermit.ByHarness, Gap: nested},
		}
	case hermit.Impl:
		inside.Gap = "git's folder is writable, with the hooks and config that the user's own git runs; " + inside.Gap
		return []hermit.Clause{push, inside, {Name: "no-subagents", Layer: hermit.ByWording, Gap: "the tool is still offered"}}
	}
	return nil
}

// RoleFlags returns the flags that hold "codex exec" to a role, for display: the
// repository's git folder is a placeholder. The app server gets the same rights.
func (h *Host) RoleFlags(role hermit.Role) []string {
	p := plan{rights: rights{Spec: hermit.Spec{Role: role}, temp: tempDir(hermit.ChildEnv(h.Env))}}
	if role == hermit.Impl {
		p.git = []string{"GIT_DIR"}
	}
	return append(p.roleFlags(), p.headlessFlags()...)
}

func tempDir(env []string) string {
	return filepath.Clean(cmp.Or(hermit.Getenv(env, "TMPDIR"), "/tmp"))
}

// writes reports whether the role has a workspace-write sandbox.
func (r rights) writes() bool { return r.Role == hermit.Controller || r.Role == hermit.Impl }

// worksAlone reports whether the role is kept from spawning sub-agents.
func (r rights) worksAlone() bool { return r.Role == hermit.Reviewer || r.Role == hermit.Controller }

func (p plan) roleFlags() []string {
	mode := "--sandbox=read-only"
	if p.writes() {
		mode = "--sandbox=workspace-write"
	} else if p.Role == hermit.FullAccess {
		mode = "--dangerously-bypass-approvals-and-sandbox"
	}
	return append([]string{mode}, p.roleSettings()...)
}

// roleSettings states every right, the empty ones too: what is left out is
// taken from the user's settings or from the last turn.
func (p plan) roleSettings() (flags []string) {
	if p.writes() {
		flags = []string{
			"-c", "sandbox_workspace_write.network_access=true",
			"-c", "sandbox_workspace_write.writable_roots=" + tomlValue(p.writable()),
			// One temporary folder is enough.
			"-c", "sandbox_workspace_write.exclude_slash_tmp=" + strconv.FormatBool(p.temp != "/tmp"),
		}
	}
	if p.worksAlone() {
		flags = append(flags, "-c", "agents.enabled=false")
	}
	if words := p.standingWords(); words != "" && p.words.text == "" { // which would begin with them
		flags = append(flags, "-c", "developer_instructions="+tomlValue(words))
	}
	return flags
}

// headlessFlags close the two ways out of a sandbox: asking, and a command
// that the user once chose to allow always.
func (r rights) headlessFlags() []string {
	if r.Role == hermit.FullAccess {
		return nil
	}
	return []string{"-c", `approval_policy="never"`, "--ignore-rules"}
}

// tomlValue relies on JSON's strings and arrays being TOML, but for one character.
func tomlValue[T string | []string](v T) string {
	data, _ := json.Marshal(v)
	return strings.ReplaceAll(string(data), "\x7f", `\u007f`)
}

// roleMark starts the wording of a role, so that it can be found in a rollout.
const roleMark = "Your role in this session is "

// lifted is the note for a role that has no wording, after one that had.
const lifted = roleMark + "no longer limited by what you were told of it before."

func wording(role hermit.Role) string {
	switch role {
	case hermit.Reviewer:
		return roleMark + "reviewer. Read and assess. Change nothing, and start no other agent."
	case hermit.Controller:
		return roleMark + "controller. Plan and delegate. Do not edit files, commit, merge or push, and spawn no sub-agent."
	case hermit.Impl:
		return roleMark + "impl. Edit and commit. Do not push, merge, tag or reset --hard, and start no other agent."
	}
	return ""
}

// roleNote returns what to put before a prompt if the role is not the one that
// the conversation last heard of: Codex ignores new instructions on a resume.
func roleNote(rollout string, role hermit.Role) string {
	h, err := openHistory(rollout)
	if err != nil {
		return ""
	}
	defer h.close()
	heard := ""
	for line := range hermit.Lines(h.from(0)) {
		if !bytes.Contains(line, []byte(`"text":"`+roleMark)) || !bytes.Contains(line, []byte(`"type":"response_item"`)) {
			continue
		}
		_, rest, _ := bytes.Cut(line, []byte(`"text":"`+roleMark))
		heard = roleMark + string(rest[:min(len(rest), 256)])
	}
	want := cmp.Or(wording(role), lifted)
	if strings.HasPrefix(cmp.Or(heard, lifted), want) {
		return ""
	}
	return want + "\n\n"
}

// withoutRoleNote returns a prompt as it was before roleNote's words were added.
func withoutRoleNote(prompt string) string {
	first, rest, found := strings.Cut(prompt, "\n\n")
	if found && slices.Contains([]string{lifted, wording(hermit.Reviewer), wording(hermit.Controller), wording(hermit.Impl)}, first) {
		return rest
	}
	return prompt
}

// repositories returns the gitDirs of Dir, and of each further folder that is the
// top of a checkout. The sandbox guards that .git, and none above it.
func (r rights) repositories() []string {
	dirs := gitDirs(r.Dir)
	for _, folder := range r.Folders {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			dirs = append(dirs, gitDirs(folder)...)
		}
	}
	return dirs
}

// gitDirs returns the folders that a commit in dir writes to. It does not ask
// git, which believes files that the last turn could write, such as commondir,
// and would so let an agent choose its next writable folder.
func gitDirs(dir string) []string {
	isRepo := func(path string) bool {
		_, err := os.Stat(filepath.Join(path, "HEAD"))
		return err == nil
	}
	for ; ; dir = filepath.Dir(dir) {
		own := filepath.Join(dir, ".git")
		if link, err := os.ReadFile(own); err == nil {
			own = filepath.FromSlash(strings.TrimRight(strings.TrimPrefix(string(link), "gitdir: "), "\r\n"))
			if !filepath.IsAbs(own) {
				own = filepath.Join(dir, own)
			}
		}
		if own = realPath(own); isRepo(own) {
			worktrees := filepath.Dir(own)
			if common := filepath.Dir(worktrees); filepath.Base(worktrees) == "worktrees" && isRepo(common) {
				return []string{common, own} // Codex protects own unless it is named too
			}
			return []string{own}
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
	}
}
