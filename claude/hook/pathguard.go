package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/claude"
)

func pathGuard(_ context.Context, in *Input) (Output, error) {
	if in.Event != PreToolUse || !slices.Contains([]string{"Read", "Edit", "Write", "Glob", "Grep"}, in.Tool) {
		return Output{}, nil
	}
	args, err := in.Args()
	if err != nil {
		return Output{}, err
	}
	asked := cmp.Or(args.FilePath, args.Path)
	store, key, rest := inStore(in, slashed(asked))
	if rest == "" || in.Project() == "" {
		return Output{}, nil
	}
	base, ours := folderOfKey(in, key)
	if !ours {
		// The key is garbled, unless it is another project's or the folder is the repository's own.
		if exists(store+key) && store+key != path.Dir(slashed(in.Transcript)) || !looksLikeKey(key) && strings.HasPrefix(store, slashed(base)+"/") {
			return Output{}, nil
		}
	}
	if belongsInStore(base, rest) || exists(asked) {
		return Output{}, nil
	}
	if !exists(base+"/"+rest) && in.Cwd != "" && exists(in.Cwd+"/"+rest) {
		base = in.Cwd
	}
	likely := strings.TrimRight(base, `/\`) + "/" + rest
	if strings.Contains(base, `\`) && !strings.HasPrefix(base, "/") {
		likely = strings.ReplaceAll(likely, "/", `\`)
	}
	return Output{Block: fmt.Sprintf("%s is in Claude Code's own session store, not in the project. "+
		"The project is at %s. You probably mean: %s", asked, base, likely)}, nil
}

// slashed cleans a path of any platform.
func slashed(p string) string { return path.Clean(strings.ReplaceAll(p, `\`, "/")) }

func exists(p string) bool {
	_, err := os.Lstat(p)
	return err == nil
}

// inStore splits p, if it lies below a folder of <config>/projects.
func inStore(in *Input, p string) (store, key, rest string) {
	const usual = "/.claude/projects/"
	if config := in.Getenv("CLAUDE_CONFIG_DIR"); config != "" && strings.HasPrefix(p, slashed(config)+"/projects/") {
		store = slashed(config) + "/projects/"
	} else if i := strings.Index("/"+p, usual); i >= 0 {
		store = p[:i+len(usual)-1]
	} else {
		return "", "", ""
	}
	key, rest, _ = strings.Cut(p[len(store):], "/")
	return store, key, rest
}

// folderOfKey finds the folder that key stands for, or else returns the project.
// It may be above the session's: memory is kept under the repository's key.
func folderOfKey(in *Input, key string) (dir string, found bool) {
	for _, dir := range []string{in.Project(), in.Cwd} {
		for dir != "" {
			if claude.ProjectKey(dir) == key {
				return dir, true
			}
			dir = dir[:max(0, strings.LastIndexAny(dir, `/\`))]
		}
	}
	return in.Project(), false
}

// looksLikeKey reports whether key could encode an absolute path: /x or C:\x.
func looksLikeKey(key string) bool {
	return strings.HasPrefix(key, "-") || len(key) > 2 && key[1:3] == "--"
}

// belongsInStore reports whether Claude Code keeps something at rest, a path
// below a key's folder. A name that the project has too is taken for the project's.
func belongsInStore(project, rest string) bool {
	parts := strings.Split(rest, "/")
	sidecar := func(name string) bool { return name == "tool-results" || name == "subagents" }
	switch first := parts[0]; {
	case first == "memory" || sidecar(first):
		return true
	case len(parts) == 1 && strings.HasSuffix(first, ".jsonl"),
		len(parts) > 1 && sidecar(parts[1]),
		len(first) == 36 && strings.Trim(first, "0123456789abcdef-") == "": // a session's folder
		return !exists(project + "/" + first)
	}
	return false
}
