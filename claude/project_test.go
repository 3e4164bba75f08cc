package claude_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAConversationGoesToAProjectAndBack(t *testing.T) {
	r := newRig(t)
	app := filepath.Join(r.home, "app")
	memory := r.path("MEMORY.md")
	for path, text := range map[string]string{
		filepath.Join(app, "CLAUDE.md"): "use-tabs", r.path("CLAUDE.md"): "@MEMORY.md", memory: "likes-tea", r.path("inbox/spec"): "from-the-phone",
	} {
		r.is.NoErr(hermit.WriteFile(path, []byte(text)))
	}
	tool := func(name string, input map[string]string) step {
		data, err := json.Marshal(input)
		r.is.NoErr(err)
		return step{Tool: name, Input: data}
	}
	id := ""
	once := func(role hermit.Role, steps ...step) {
		spec := r.resuming(id)
		spec.Role = role
		s := r.open(spec)
		id = r.run(s, steps...).Session
		r.is.NoErr(s.Close())
	}
	remember := []step{
		tool("Read", map[string]string{"file_path": memory}),
		tool("Write", map[string]string{"file_path": memory, "content": "likes-coffee"}),
	}
	once(hermit.FullAccess, step{Text: "swordfish"})

	r.agent.Project = app
	once(hermit.Restricted, append(remember, tool("Read", map[string]string{"file_path": r.path("inbox/spec")}))...)
	r.is.True(strings.Contains(r.last().ToolResults[2], "from-the-phone"))
	once(hermit.Impl, remember...)
	r.is.True(strings.Contains(r.last().System, "likes-tea")) // the restricted session changed nothing
	r.is.True(strings.Contains(r.last().System, "Your role is impl"))
	once(hermit.Impl)
	r.is.True(strings.Contains(r.last().System, "likes-coffee"))
	r.is.True(strings.Contains(r.last().Body, "use-tabs"))
	entries, err := os.ReadDir(app)
	r.is.NoErr(err)
	r.is.Equal(len(entries), 1)
	prompts, err := filepath.Glob(r.agent.Private("claude", "*.md"))
	r.is.NoErr(err)
	r.is.Equal(len(prompts), 2) // one for each role, however often the memory changes

	r.agent.Project = ""
	once(hermit.FullAccess, step{Shell: "pwd"})
	r.is.True(strings.Contains(r.last().ToolResults[0], r.agent.Dir()))
	r.is.True(strings.Contains(r.last().Body, "swordfish"))
	r.is.True(!strings.Contains(r.last().System, "Your workspace is"))
}
