package hook

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func (r *rig) denies(role hermit.Role, command string) bool {
	h, _ := Named("role-guard", string(role))
	in := call("Bash", Args{Command: command})
	h.Env, in.Cwd = r.env, r.dir
	var out strings.Builder
	_ = h.Run(r.t.Context(), bytes.NewReader(encode(in)), &out)
	return strings.Contains(out.String(), `"deny"`)
}

func TestRoleGuardSeesThroughTheShell(t *testing.T) {
	r := newRig(t)
	for _, command := range []string{
		`git push`, `git -C x push`, `git -c k=v --no-pager --git-dir .git push`, `/usr/bin/git push`, `git-push`, `GIT.exe push`,
		`A=1 git push`, `cd x && git push`, `(git push)`, `echo $(git push)`, "echo `git push`", `cat <(git push)`, `x=$(git push)`,
		`f() { git push; }; f`, `if true; then git push; fi`, `time git push`, "cat <<E\n$(git push)\nE", "git \\\npush",
		`g\it pu''sh`, `"git" "push"`, `git $'\x70ush'`, `git {push,}`, `git pus?`, `git $verb`, `g=git; $g push`,
		`sh -c "git push"`, `bash -lc 'cd x; git push'`, `bash -euo pipefail -c 'git push'`, `bash +e -c 'git push'`, `sh -c 'sh -c "git push"'`,
		`sh -c "$X"`, `sh -c '"$@"' _ git push`, `echo git push | sh`, `bash <<< 'git push'`, "bash <<'E'\ngit push\nE", `bash <(echo git push)`,
		`source <(echo git push)`, `eval git push`, `eval "git push"`, `trap 'git push' EXIT`, `alias g=git`,
		`env git push`, `env -i -u A B=1 git push`, `env -S 'git push'`, `sudo -u me git push`, `timeout -s KILL 9 git push`, `nohup nice -n 5 git push &`,
		`command git push`, `exec git push`, `flock /tmp/l git push`, `flock /tmp/l -c 'git push'`, `watch -n 1 git push`, `hermitctl timeout 5 git push`,
		`echo origin | xargs git push`, `echo push | xargs git`, `echo push | xargs -I% git %`, `xargs -n 1 sh -c 'git push'`, `find . -exec git -C {} push \;`,
		`git -c alias.p=push p`, `git -c alias.p='!git push' p`, `git -c alias.a=b -c alias.b=push a`, `git -c alias.a=a a`, `git --config-env=alias.p=V p`,
		`git config alias.p push && git p`, `GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.p GIT_CONFIG_VALUE_0=push git p`,
		`git -c core.editor='git push' commit`, `git submodule foreach git push`, `git rebase -x 'git push' main`, `git bisect run git push`,
		`git subtree push -P a o b`, `git send-pack x`, `git merge x`, `git tag v1`, `git tag -d v1`,
		`git reset --hard`, `git reset HEAD~1 --har`, `git reset $how`, `echo 'unclosed`, ``,
	} {
		if !r.denies(hermit.Impl, command) {
			t.Errorf("allowed: %s", command)
		}
	}
	for _, command := range []string{
		`git commit -m "fix push"`, `git commit -m push`, `git stash push`, `git -C push status`, `git -C "$dir" status`, `git log --grep merge`,
		"git commit -m \"$(cat <<'E'\nDo not git push\nE\n)\"", `echo git push`, `grep -r "git push" .`, `ls # git push`, "cat <<E\ngit push\nE",
		`git merge-base a b`, `git tag`, `git tag -l 'v*'`, `git reset --soft "$base"`, `git reset -- "$file"`, `git reset HEAD a.go`, `git --version`,
		`git -c alias.s=status s`, `git -c core.editor=true commit`, `sh -c 'git status'`, `sh -c 'echo "$1"' _ 'git push'`, `bash test.sh`, `bash "$dir/test.sh"`,
		`bash --version`, `command -v git push`, `env`, `[ -f x ] && ls *.go`, `[[ -f x ]]`, `"$HOME/go/bin/tool" push`, `docker push x`, `rm -rf build`,
		`ls | xargs git add`, `find . -exec grep push {} +`, `source .venv/bin/activate`, `echo ${(U)x}`, `awk '{print $1}' x`, `git show HEAD@{1}`, `alias ll='ls -l'`,
	} {
		if r.denies(hermit.Impl, command) {
			t.Errorf("denied: %s", command)
		}
	}
}

func TestRoleGuardByRole(t *testing.T) {
	r := newRig(t)
	for command, deniedTo := range map[string]string{
		"git push": "reviewer controller impl", "git merge x": "reviewer controller impl", "git commit": "reviewer", "git reset": "reviewer",
		"git reset --hard": "reviewer impl", "git tag v1": "reviewer impl", "rm x": "reviewer", "ls | xargs /bin/rm": "reviewer",
		"find . -delete": "reviewer", "git rm x": "reviewer", "git diff": "",
	} {
		for _, role := range []hermit.Role{hermit.Reviewer, hermit.Controller, hermit.Impl, hermit.FullAccess} {
			if got := r.denies(role, command); got != strings.Contains(deniedTo, string(role)) {
				t.Errorf("%s, %s: denied is %v", role, command, got)
			}
		}
	}
	for _, tool := range []string{"Edit", "Write", "NotebookEdit", "Agent"} {
		is.New(t).True(r.fire("role-guard=controller", call(tool, Args{})).Block != "")
		is.New(t).Equal(r.fire("role-guard=impl", call(tool, Args{})).Block, "")
	}
}

func TestRoleGuardFollowsConfiguredAliases(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.gitInit()
	r.sh(`git config alias.up 'push -u'; git config alias.ship '!f() { git up; }; f'; git config alias.st status`)
	is.True(r.denies(hermit.Impl, "git up"))
	is.True(r.denies(hermit.Impl, "git ship"))
	is.True(!r.denies(hermit.Impl, "git st"))

	r.sh(`git init -q other; git -C other config alias.out push; git -C other config alias.st push; git -C other config alias.l log`)
	is.True(r.denies(hermit.Impl, "cd other && git out"))
	is.True(r.denies(hermit.Impl, "cd other && git st"))
	is.True(r.denies(hermit.Impl, "(cd other); git up"))
	is.True(!r.denies(hermit.Impl, "cd other && git l"))
}

// The real bash, with a git that only logs, says whether a command pushes.
func TestRoleGuardAgreesWithBash(t *testing.T) {
	r := newRig(t)
	hermittest.Program(t, "bash")
	is.New(t).NoErr(os.Chmod(r.write("bin/git", "#!/bin/sh\n[ \"$1\" = -C ] && shift 2\necho \"ran $1\" >>\"$HOME/log\"\n"), 0o755))
	r = r.with("PATH=" + filepath.Join(r.dir, "bin") + ":" + os.Getenv("PATH"))
	single := func(s string) string { return " '" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	double := func(s string) string {
		return ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(s) + `"`
	}
	wraps := []func(string) string{
		func(s string) string { return "( " + s + " )" },
		func(s string) string { return "true && " + s },
		func(s string) string { return "x=$( " + s + " )" },
		func(s string) string { return "env A=1 sh -c" + single(s) },
		func(s string) string { return "bash -ec" + double(s) },
		func(s string) string { return "eval" + double(s) },
		func(s string) string { return "echo a | xargs bash -c" + single(s) },
		func(s string) string { return "echo" + single(s) },
		func(s string) string { return "git commit -m" + double(s) },
	}
	random := rand.New(rand.NewPCG(7, 8))
	for range 150 {
		command := []string{"git push", "git -C . push", "git stash push", "git status"}[random.IntN(4)]
		for range random.IntN(4) {
			command = wraps[random.IntN(len(wraps))](command)
		}
		log := r.sh(`: >"$HOME/log"; bash -c` + single(command) + ` >/dev/null; cat "$HOME/log"`)
		if pushed := strings.Contains(log, "ran push"); pushed != r.denies(hermit.Impl, command) {
			t.Errorf("pushed is %v, and the guard disagrees: %s", pushed, command)
		}
	}
}
