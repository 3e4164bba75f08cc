package shell_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit/shell"
)

func ExampleWalker() {
	walker := shell.Walker{Visit: func(argv []string) error {
		fmt.Println(argv[:2])
		return nil
	}}
	err := walker.Walk("make test\n$DEPLOY\ntimeout 60 /usr/bin/git -C app push")
	fmt.Println(err)
	// Output:
	// [make test]
	// [timeout 60]
	// [git push]
	// the name of a program is only known when the command runs; write it out
}

func TestAliasesThatMultiplyComeToAnEnd(t *testing.T) {
	walker := shell.Walker{Visit: func([]string) error { return nil }}
	if err := walker.Walk("git -c 'alias.a=!git a; git a; git a; git a; git a' a"); err == nil {
		t.Error("an endless alias was let through")
	}
}

func FuzzWalk(f *testing.F) {
	for _, seed := range []string{
		`env -S 'git push' x`, `xargs -I{} sh -c 'a {}'`, "bash +o x <<E\na\nE", `find -exec a {} +`, `timeout -- 1`,
		"a\n)", `a "b`, "a |", "sh <", "if a; then", "git", "git-",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		walker := shell.Walker{Visit: func(argv []string) error {
			if strings.Contains(argv[0], shell.Unknown) || argv[0] == "git" && len(argv) < 2 {
				t.Errorf("a command that cannot be judged was visited: %q", argv)
			}
			return nil
		}}
		_ = walker.Walk(script)
	})
}
