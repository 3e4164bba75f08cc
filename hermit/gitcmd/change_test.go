package gitcmd_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func ExampleSince() {
	change, err := gitcmd.Since(context.Background(), ".", "")
	fmt.Println(len(change.Files), change.Patch, err)
}

// A desk is a scratch home, which is also this process's.
type desk struct {
	*is.I
	t    *testing.T
	home string
	env  []string
}

func newDesk(t *testing.T) desk {
	hermittest.Program(t, "git")
	home, env := hermittest.Scratch(t)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	d := desk{is.New(t), t, home, env}
	d.sh("git config --global user.name a; git config --global user.email a@example.invalid; git init -q app")
	return d
}

func (d desk) sh(script string) string {
	d.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = d.home, d.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (d desk) change(dir string) gitcmd.Change {
	d.t.Helper()
	change, err := gitcmd.Since(d.t.Context(), filepath.Join(d.home, dir), "")
	d.NoErr(err)
	return change
}

func TestSinceListsEveryKindOfChange(t *testing.T) {
	d := newDesk(t)
	d.Equal(d.change("app"), gitcmd.Change{})
	d.sh("cd app; mkdir sub; seq 20 > moved; echo a > sub/edited; echo a > gone; echo a > touched; echo '*.log' > .gitignore")
	d.Equal(len(d.change("app").Files), 5) // before the first commit

	d.sh(`cd app; git add .; git commit -qm first; git mv moved there; git update-index --split-index; echo b > sub/edited; rm gone
		touch -t 200101010000 touched; echo a > a.log; echo a > mine; echo mine >> .git/info/exclude
		printf '\0' > sub/new.bin; touch empty; git init -q inner; echo secret > ../secret; ln -s ../secret link`)
	const listing = "cd app; find .git -type f -exec cksum {} + | sort"
	before := d.sh(listing)
	change := d.change("app")
	d.Equal(change.Files, []gitcmd.File{
		{Path: "empty"}, {Path: "gone", Removed: 1}, {Path: "link", Added: 1},
		{Path: "sub/edited", Added: 1, Removed: 1}, {Path: "sub/new.bin", Binary: true}, {Path: "there"},
	})
	d.Equal(change.Nested, []string{"inner/"})
	d.True(strings.Contains(change.Patch, "+../secret\n") && !strings.Contains(change.Patch, "+secret"))
	d.Equal(d.change("app/sub").Files, change.Files[3:5])
	d.Equal(d.sh(listing), before)

	d.sh("cd app; git worktree add -q ../tree; echo a > ../tree/new; for i in 1 2 3; do yes line | head -c 7000000 > big$i; done")
	d.Equal(d.change("tree").Files, []gitcmd.File{{Path: "new", Added: 1}})
	change = d.change("app")
	d.True(change.Patch == "" && len(change.Files) == 9)

	d.sh("mkdir private; git -C app config core.worktree ../../private")
	for _, dir := range []string{"private", "app"} {
		_, err := gitcmd.Since(t.Context(), filepath.Join(d.home, dir), "")
		d.True(errors.Is(err, gitcmd.ErrNoRepository))
	}
}

func TestSinceRunsNothingThatTheRepositoryNames(t *testing.T) {
	d := newDesk(t)
	d.sh(`printf '#!/bin/sh\necho "$1" >> ~/ran; cat\n' > mark; chmod +x mark
		git config --global core.hooksPath hooks; git config --global diff.submodule diff
		cd app; git init -q sub
		for repo in sub .; do (cd $repo; echo a | tee a.txt same.txt > b.conv; git add . 2>/dev/null; git commit -qm first); done
		for repo in sub .; do (cd $repo
			printf '*.txt filter=x\n*.conv diff=x\n' > .gitattributes
			git config filter.x.clean "$HOME/mark filter"; git config diff.x.textconv "$HOME/mark textconv"
			git config diff.external "$HOME/mark external"; git config core.fsmonitor "$HOME/mark monitor"
			mkdir hooks; cp ~/mark hooks/post-index-change
			echo b | tee a.txt > b.conv; touch -t 200101010000 same.txt
		); done`)
	patch := d.change("app").Patch
	d.Equal(strings.Count(patch, "-a\n+b\n"), 2)
	_, err := os.Stat(filepath.Join(d.home, "ran"))
	d.True(os.IsNotExist(err))

	ran := d.sh("cd app; git diff --no-ext-diff </dev/null >/dev/null 2>&1 || true; cat ~/ran") // as git would have by itself
	d.True(strings.Contains(ran, "filter") && strings.Contains(ran, "textconv") && strings.Contains(ran, "monitor"))
}

func TestThePatchTurnsTheCommitIntoTheWorkingTree(t *testing.T) {
	d := newDesk(t)
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b c", "-x", "*", ":(top)y", "é\tz", "new\nline", "sub/a", "sub/deep/'q'"}
	shuffle := func() {
		for _, name := range names {
			path := filepath.Join(d.home, "app", name)
			switch random.IntN(3) {
			case 0:
				d.NoErr(os.RemoveAll(path))
			case 1:
				d.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
				text := strings.Repeat(fmt.Sprintln(random.IntN(3)), random.IntN(4)) + []string{"", "end", "\r\n", "\n"}[random.IntN(4)]
				d.NoErr(os.WriteFile(path, []byte(text), []os.FileMode{0o600, 0o700}[random.IntN(2)]))
			}
		}
	}
	for range 8 {
		d.sh("cd app; git add -A; git commit -q --allow-empty -m next; rm -rf ../copy; git clone -q . ../copy")
		shuffle()
		d.sh("git -C app add -A")
		shuffle()
		d.NoErr(os.WriteFile(filepath.Join(d.home, "patch"), []byte(d.change("app").Patch), 0o600))
		d.sh("git -C copy apply --allow-empty ../patch")
		d.Equal(d.sh("cd copy; git add -A; git write-tree"), d.sh("cd app; git add -A; git write-tree"))
	}
}
