package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
)

func TestPathGuard(t *testing.T) {
	r := newRig(t)
	projects := filepath.Join(r.home, ".claude", "projects")
	store := filepath.Join(projects, claude.ProjectKey(r.dir))
	const session = "/a4bc0d45-d059-42cf-abed-329362004688"
	r.write("src/subagents/x.go", "")
	r.write("data.jsonl", "")
	r.write("sub/only-here.txt", "")
	is.New(t).NoErr(os.MkdirAll(projects+"/-another-project", 0o700))
	is.New(t).NoErr(os.MkdirAll(store+"/new-feature", 0o700))

	for path, want := range map[string]string{
		store + "/src/main.go":                        "src/main.go",
		store + "/src/memory/a.go":                    "src/memory/a.go",
		store + "/memory/../README.md":                "README.md",
		store + "/memory-notes.md":                    "memory-notes.md",
		store + "/src/subagents/x.go":                 "src/subagents/x.go",
		store + "/data.jsonl":                         "data.jsonl",
		store + "/only-here.txt":                      "sub/only-here.txt",
		projects + "/-garbled-key/a.go":               "a.go",
		strings.ReplaceAll(store+"/a/b.go", "/", `\`): "a/b.go",

		store:                                         "",
		store + "/memory":                             "",
		store + "/memory/MEMORY.md":                   "",
		store + session + ".jsonl":                    "",
		store + session:                               "",
		store + session + "/tool-results/a.txt":       "",
		store + session + "/subagents/agent-1.jsonl":  "",
		store + "/new-feature":                        "",
		projects + "/-another-project/a.go":           "",
		r.dir + "/.claude/projects/roadmap/plan.md":   "",
		r.dir + "/src/main.go":                        "",
		filepath.Join(r.home, ".claude", "CLAUDE.md"): "",
	} {
		for _, in := range []Input{call("Write", Args{FilePath: path}), call("Grep", Args{Path: path})} {
			in.Cwd = r.dir + "/sub"
			_, got, _ := strings.Cut(r.fire("path-guard", in).Block, "You probably mean: "+r.dir+"/")
			if got != want {
				t.Errorf("%s %s: got %q, want %q", in.Tool, path, got, want)
			}
		}
	}
}

func TestPathGuardElsewhere(t *testing.T) {
	is, r := is.New(t), newRig(t)
	in := call("Read", Args{FilePath: `C:\Users\me\.claude\projects\C--work-app\src\a.ts`})
	in.Cwd = `C:\work\app`
	is.True(strings.HasSuffix(r.with("CLAUDE_PROJECT_DIR=").fire("path-guard", in).Block, `: C:\work\app\src\a.ts`))

	in = call("Read", Args{FilePath: r.home + "/conf/projects/" + claude.ProjectKey(r.dir) + "/a.go"})
	is.Equal(r.fire("path-guard", in).Block, "")
	is.True(strings.HasSuffix(r.with("CLAUDE_CONFIG_DIR="+r.home+"/conf").fire("path-guard", in).Block, r.dir+"/a.go"))
}
