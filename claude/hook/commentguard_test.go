package hook

import (
	"strings"
	"testing"

	"github.com/matryer/is"
)

func (r *rig) edit(file, from, to string) string {
	return r.fire("comment-guard", call("Edit", Args{FilePath: file, OldString: from, NewString: to})).Block
}

// audit runs a command between the two hooks, and returns what the model is told.
func (r *rig) audit(command string) string {
	in := call("Bash", Args{Command: command})
	is.New(r.t).Equal(r.fire("comment-guard", in), Output{})
	r.sh(command)
	in.Event = PostToolUse
	return r.fire("comment-guard", in).Context
}

func TestCommentGuardOnEdits(t *testing.T) {
	is, r := is.New(t), newRig(t)
	file := r.write("a.js", "// one\r\n// two\r\nf()\r\nconst s = `\r\ntext\r\n`\r\n")
	is.True(strings.Contains(r.edit(file, "f()", "g()\nf() // three"), "a.js line 4: three"))
	is.True(strings.Contains(r.edit(file, "// two\nf", "// too\nf"), "line 2: too")) // reworded
	is.Equal(r.edit(file, "// one\n// two", "// both"), "")                          // fewer
	is.Equal(r.edit(file, "// two\nf()", "f()   //  two"), "")                       // moved
	is.Equal(r.edit(file, "text", "// in a string"), "")

	write := call("Write", Args{FilePath: "new/b.py", Content: "x = 1\n# why\n"})
	is.True(strings.Contains(r.fire("comment-guard=deny", write).Block, "b.py line 2: why"))
	warned := r.fire("comment-guard=warn", write)
	is.True(warned.Block == "" && strings.Contains(warned.Context, "line 2") && strings.Contains(warned.Warning, "line 2"))
	is.Equal(r.fire("comment-guard=off", write), Output{})
}

func TestCommentGuardAllowsMovingAndRestoring(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.write("src/a.js", "// in   HEAD\nf() // elsewhere\ns = '// only a string'\n")
	r.gitInit()
	a, b := r.write("src/a.js", "f()\n// never committed\n"), r.write("b.js", "g()\n")
	is.Equal(r.edit(a, "f()", "// in HEAD\nf()"), "")
	is.Equal(r.edit(b, "g()", "g() // elsewhere"), "")
	is.True(r.edit(b, "g()", "g() // only a string") != "")
	is.True(r.edit(b, "g()", "g() // never committed") != "")
	is.Equal(r.edit(a, "// never committed\n", ""), "")
	is.Equal(r.edit(b, "g()", "g() // never committed"), "") // the second half of a move
}

func TestCommentGuardOnCommands(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.write("a.js", "f()\n")
	r.gitInit()
	r.sh(`git checkout -qb other; echo '// theirs' >b.js; git add -A; git commit -qm b; git checkout -q main; echo '// the user wrote this' >>a.js`)

	is.Equal(r.audit("ls"), "")
	is.Equal(r.audit("git stash -q"), "")
	is.Equal(r.audit("git checkout -q other"), "")
	is.Equal(r.audit("git checkout -q main && git merge -q other"), "")
	told := r.audit(`git stash pop -q && echo '// mine' >>b.js`)
	is.True(strings.Contains(told, "b.js line 2: mine") && !strings.Contains(told, "the user"))
	is.Equal(r.audit("mv b.js c.js"), "")
	is.True(strings.Contains(r.audit(`printf '\43 hidden\n' >'ü d.py' && git add -A && git commit -qm d`), "ü d.py line 1: hidden"))
	is.Equal(r.audit("ls"), "") // told once
}

func TestCommentGuardOnCommandsWithoutGit(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.write("a.js", "// old\n")
	told := r.audit(`echo '// new' >>a.js; mkdir node_modules; echo '// dep' >node_modules/x.js`)
	is.True(strings.Contains(told, "a.js line 2: new") && !strings.Contains(told, "line 1"))
}
