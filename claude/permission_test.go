package claude_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// An owner takes the last of the options that allow.
type owner struct {
	mu    sync.Mutex
	asked []hermit.Question
}

func (o *owner) ask(_ context.Context, q hermit.Question) (hermit.Choice, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.asked = append(o.asked, q)
	if len(q.Options) == 3 {
		return hermit.Choice{Options: []int{2}}, nil
	}
	return hermit.Choice{Options: []int{0}}, nil
}

// questions returns those since the last call.
func (o *owner) questions() []hermit.Question {
	o.mu.Lock()
	defer o.mu.Unlock()
	asked := o.asked
	o.asked = nil
	return asked
}

func (r *rig) asking(o *owner, role hermit.Role) hermit.Spec {
	spec := r.spec()
	spec.Role = role
	spec.Ask = o.ask
	spec.Grants = true
	return spec
}

func TestQuestionShowsTheWholeCall(t *testing.T) {
	r := newRig(t)
	var o owner
	spec := r.asking(&o, hermit.Restricted)
	spec.Grants = false
	s := r.open(spec)
	asked := func(steps ...step) hermit.Question {
		t.Helper()
		r.run(s, steps...)
		all := o.questions()
		r.is.Equal(len(all), 1)
		return all[0]
	}
	read := func(path string) step { return tool("Read", fmt.Sprintf(`{"file_path":%q}`, path)) }

	command := "touch " + strings.Repeat("made ", 1500) + "last"
	q := asked(step{Shell: command})
	r.is.Equal(q.Text, "Allow Bash?\n\n"+command)
	r.is.True(q.Tool == "Bash" && q.Scope == command && q.Syntax == "sh" && len(q.Options) == 2)
	r.is.True(strings.Contains(string(q.Input), command))

	path := r.write("list.txt", "one\ntwo\nthree\n")
	header := fmt.Sprintf("\n\n--- %s\n+++ %[1]s\n@@ -1,3 +1,3 @@\n", path)
	q = asked(read(path), tool("Edit", fmt.Sprintf(`{"file_path":%q,"old_string":"two","new_string":"2"}`, path)))
	r.is.Equal(q.Text, "Allow Edit?"+header+" one\n-two\n+2\n three")
	r.is.True(q.Scope == path && q.Syntax == "diff")
	q = asked(tool("Write", `{"file_path":"list.txt","content":"one\n2\n3\n"}`))
	r.is.Equal(q.Text, "Allow Write?"+header+" one\n 2\n-three\n+3")
	q = asked(tool("Write", `{"file_path":"new/file","content":"x\n"}`))
	r.is.Equal(q.Text, "Allow Write?\n\n--- /dev/null\n+++ "+r.path("new/file")+"\n@@ -0,0 +1,1 @@\n+x")

	book := r.write("a.ipynb", `{"cells":[{"id":"c","cell_type":"code","source":["a = 1\n","b = 2\n"],"metadata":{},"outputs":[]}],"metadata":{},"nbformat":4,"nbformat_minor":5}`)
	q = asked(read(book), tool("NotebookEdit", fmt.Sprintf(`{"notebook_path":%q,"cell_id":"c","new_source":"a = 1\nb = 3\n"}`, book)))
	r.is.True(strings.HasSuffix(q.Text, " a = 1\n-b = 2\n+b = 3") && q.Scope == book)

	outside := r.write("../outside", "words")
	q = asked(read(outside))
	r.is.Equal(q.Text, "Allow Read?\n\nfile_path: "+outside)
	r.is.Equal(q.Scope, fmt.Sprintf(`{"file_path":%q}`, outside))
}

func TestPlanIsShownWhole(t *testing.T) {
	r := newRig(t)
	var o owner
	s := r.open(r.asking(&o, hermit.FullAccess))
	r.run(s, tool("EnterPlanMode", "{}"))
	file := regexp.MustCompile(`/[\w/.-]*/plans/[\w-]+\.md`).FindString(r.last().Body)
	plan := strings.Repeat("- Take one more step.\n", 500) + "- Stop."
	r.run(s, tool("Write", fmt.Sprintf(`{"file_path":%q,"content":%q}`, file, plan)), tool("ExitPlanMode", "{}"))
	q := o.questions()[0]
	r.is.Equal(q.Text, "Allow ExitPlanMode?\n\n"+plan)
	r.is.True(q.Scope == "" && q.Syntax == "markdown" && len(q.Options) == 2)
}

func TestGrants(t *testing.T) {
	r := newRig(t)
	r.write("sub/keep", "")
	r.write(".claude/settings.json", `{"disableAllHooks":true}`) // which must not hide the shell's directory
	var o owner
	spec := r.asking(&o, hermit.Restricted)
	s := r.open(spec)
	asks := func(steps ...step) int {
		r.run(s, steps...)
		return len(o.questions())
	}
	add := step{Shell: "echo x >>log"}
	r.is.Equal(asks(add, add), 1)
	r.is.Equal(r.read("log"), "x\nx\n")
	r.is.Equal(asks(step{Shell: "echo x >>log; touch more"}), 1)
	r.is.Equal(asks(tool("Bash", `{"command":"echo x >>log","dangerouslyDisableSandbox":true}`)), 1)
	r.is.Equal(asks(tool("Write", `{"file_path":"a","content":"1"}`), tool("Write", `{"file_path":"a","content":"2"}`)), 1)
	r.is.Equal(asks(tool("Write", `{"file_path":"b","content":"1"}`)), 1)
	r.is.Equal(asks(tool("Edit", `{"file_path":"a","old_string":"2","new_string":"3"}`)), 1)
	r.is.NoErr(os.Remove(r.path("b")))
	r.is.NoErr(os.Symlink("sub/elsewhere", r.path("b")))
	r.run(s, tool("Write", `{"file_path":"b","content":"2"}`))
	r.is.True(len(o.questions()) == 1 || !r.exists("sub/elsewhere"))

	id := r.run(s, step{Shell: "cd sub"}, add).Session
	r.is.Equal(o.questions()[0].Text, fmt.Sprintf("Allow Bash (in %q)?\n\necho x >>log", r.path("sub")))
	r.is.NoErr(s.Close())

	resumed := spec
	resumed.Resume = id
	s = r.open(resumed)
	r.is.Equal(asks(step{Shell: "cd " + r.agent.Dir()}, add), 0)
	r.is.NoErr(s.Close())

	s = r.open(spec)
	r.is.Equal(asks(add), 1)
	_, err := r.try(s, awaiting(claudetest.Subagent(add)))
	r.is.NoErr(err)
	r.is.Equal(len(o.questions()), 0)
	r.is.Equal(asks(background("echo x >>log")), 1)

	r.is.Equal(r.shell(`find "$HOME" -name 'settings*.json'`), r.path(".claude/settings.json")+"\n")
	r.is.Equal(r.read(".claude/settings.json"), `{"disableAllHooks":true}`)
	r.is.True(!strings.Contains(r.read(r.home+"/.claude.json"), "echo x"))
}

func TestApprovalWidensNoRole(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Reviewer, hermit.Controller, hermit.Impl} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			hermittest.Program(t, "git")
			r.shell(gitInit + "git init -q --bare ../remote; git remote add origin ../remote")
			r.write(".claude/settings.json", `{"permissions":{"ask":["Bash","Write"]}}`) // so that each call is put to the owner
			var o owner
			s := r.open(r.asking(&o, role))
			tries := []step{{Shell: "touch asked"}, {Shell: "git push origin main"}, tool("Write", `{"file_path":"by-tool","content":"x"}`)}
			r.run(s, slices.Concat(tries, []step{tool("EnterPlanMode", "{}")}, tries, []step{tool("ExitPlanMode", "{}")}, tries)...)

			r.is.Equal(r.shell("git ls-remote origin"), "")
			r.is.Equal(r.exists("by-tool"), role == hermit.Impl)
			r.is.Equal(r.exists("asked"), role != hermit.Reviewer)
			commands := slices.ContainsFunc(o.questions(), func(q hermit.Question) bool { return q.Tool == "Bash" })
			r.is.Equal(commands, role != hermit.Reviewer)
		})
	}
}
