package coord

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func wireOf(err error) Tripwire {
	var f Finding
	errors.As(err, &f)
	return f.Tripwire
}

func TestReceiptCoversTheWholeChange(t *testing.T) {
	t.Parallel()
	is, repo := is.New(t), newRepo(t, "app")
	sh(t, repo, `git tag base; git mv src/one src/two; git commit -qm move; echo s >staged; git add staged; rm staged
		echo u >>README; echo n >'new "é
line'; echo i >ignored.log; ln -s /nowhere link`)
	before := contents(t, repo)
	r, err := Inspection{Task: "t", Repo: repo + "/src", Base: "base", Own: []string{"./src/", "[ln]*"}, Checks: []Check{
		{Run: "test -e README", Proves: "it is sound"}, {Run: "echo why; exit 3", Exit: 3, Proves: "it is sound"}, {Run: "exit 4"},
	}}.Take(t.Context())
	is.NoErr(err)
	is.Equal(contents(t, repo), before)
	is.Equal(r.Changed, []string{"README", "link", "new \"é\nline", "src/one", "src/two", "staged"})
	is.Equal(r.Outside, []string{"README", "staged"})
	is.Equal(r.Base+"\n"+r.Head, sh(t, repo, "git rev-parse base HEAD"))
	is.Equal(r.Criteria, []Criterion{{"it is sound", []int{0, 1}, true}, {"exit 4", []int{2}, false}})
	is.True(r.Dirty && !r.Passed && r.Checks[1].Output == "why\n" && r.Checks[2].Actual == 4 && r.Checks[2].Sentinel == r.Sentinel)
	is.Equal(wireOf(r.Verify(t.Context())), Ownership)
}

func TestAnyLaterChangeMakesAReceiptStale(t *testing.T) {
	for change, want := range map[string]Tripwire{
		"touch README; echo x >x.log; git status":        "",
		"cp -p new ../t; echo m >new; touch -r ../t new": Stale,
		"git add new":                             Stale,
		"rm new":                                  Stale,
		"chmod +x new":                            Stale,
		"git commit -qm x --allow-empty":          Stale,
		"mv src ../src; ln -s ../src src":         Stale,
		"rm README; mkdir README; touch README/x": Stale,
		"git update-index --skip-worktree README; echo x >README": Stale,
		"git config core.fsmonitor true":                          GitConfig,
		"echo true >.git/hooks/post-merge":                        GitConfig,
		"echo '[core]' >../included":                              GitConfig,
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			is, repo := is.New(t), newRepo(t, "app")
			sh(t, repo, "echo n >new; git config include.path ../../included")
			r, err := Inspection{Repo: repo, Base: "HEAD"}.Take(t.Context())
			is.NoErr(err)
			sh(t, repo, change)
			err = r.Verify(t.Context())
			is.Equal(err == nil, want == "")
			is.Equal(wireOf(err), want)
		})
	}
}

func TestAReceiptCoversRepositoriesInside(t *testing.T) {
	t.Parallel()
	is, repo := is.New(t), newRepo(t, "app")
	addSubmodule(t, repo)
	sh(t, repo, `git init -q src/new; echo '* filter=x' >src/new/.gitattributes; git -C src/new config filter.x.clean "touch $PWD/../ran"`)
	in := Inspection{Repo: repo, Base: "HEAD", Own: []string{"src"}}
	for i, change := range []string{"echo x >src/new/file", "echo x >>lib/README", "echo y >>lib/README"} {
		r, err := in.Take(t.Context())
		is.NoErr(err)
		is.Equal(r.Passed, i < 2) // lib is not owned
		sh(t, repo, change)
		is.Equal(wireOf(r.Verify(t.Context())), Stale)
	}
	sh(t, repo, "test ! -e ../ran")
}

func TestAReceiptThatWasTouchedUp(t *testing.T) {
	t.Parallel()
	is, repo := is.New(t), newRepo(t, "app")
	sh(t, repo, "echo n >new")
	in := Inspection{Repo: repo, Base: "HEAD", Checks: []Check{{Run: "true"}}}
	r, err := in.Take(t.Context())
	is.NoErr(err)
	is.NoErr(r.Verify(t.Context()))
	earlier, err := in.Take(t.Context())
	is.NoErr(err)
	for _, spoil := range []func(*Receipt){
		func(r *Receipt) { *r = Receipt{Passed: true} },
		func(r *Receipt) { r.Checks = earlier.Checks },
		func(r *Receipt) { r.Checks[0].Actual = 1 },
		func(r *Receipt) { r.Checks = nil },
		func(r *Receipt) { r.Changed = nil },
		func(r *Receipt) { r.Own = []string{"src"} },
	} {
		var copied Receipt
		is.NoErr(json.Unmarshal([]byte(asJSON(r)), &copied))
		spoil(&copied)
		is.True(copied.Verify(t.Context()) != nil)
	}
}

func TestAReceiptRunsNothingThatWasPlantedBefore(t *testing.T) {
	t.Parallel()
	is, repo := is.New(t), newRepo(t, "app")
	sh(t, repo, `echo '* filter=x=y' >.gitattributes; echo x >>README
		for key in core.fsmonitor filter.x=y.clean diff.external; do git config $key "touch $PWD/../ran"; done; git config filter.x=y.required true
		printf '#!/bin/sh\ntouch ../ran\n' >.git/hooks/post-index-change; chmod +x .git/hooks/post-index-change`)
	r, err := Inspection{Repo: repo, Base: "HEAD"}.Take(t.Context())
	is.NoErr(err)
	is.NoErr(r.Verify(t.Context()))
	sh(t, repo, "test ! -e ../ran; git status; test -e ../ran")
}

func TestACheckLeavesNoProcess(t *testing.T) {
	t.Parallel()
	is, repo := is.New(t), newRepo(t, "app")
	r, err := Inspection{Repo: repo, Base: "HEAD", Checks: []Check{{Run: "sleep 600 & echo $! >pid.log"}}}.Take(t.Context())
	is.NoErr(err)
	is.True(r.Passed)
	data, _ := os.ReadFile(filepath.Join(repo, "pid.log"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	is.NoErr(err)
	p, err := hermit.FindProcess(pid)
	is.True(err != nil || !p.Alive())

	r, err = Inspection{Repo: repo, Base: "HEAD", Timeout: 50 * time.Millisecond, Checks: []Check{{Run: "sleep 600", Exit: 143}}}.Take(t.Context())
	is.NoErr(err)
	is.True(!r.Passed && strings.Contains(r.summary(), "did not end within 50ms"))
}
