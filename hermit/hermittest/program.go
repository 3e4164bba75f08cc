package hermittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Program returns the path of an installed program, or skips the test with the
// reason.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "needs the real "+name+", which is not on PATH")
	}
	return path
}

// Skip skips a test for want of something on this machine. Where
// HERMITKIT_REQUIRE_PROGRAMS is set, as in CI, the test fails instead.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("HERMITKIT_REQUIRE_PROGRAMS") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Scratch returns a new folder, removed after the test, and an environment
// built from nothing in which it is HOME. The path is short enough to hold a
// Unix socket, and tmux's goes there too.
//
// Under the race detector, a race in any process that has this environment
// fails the test, however the process ends.
func Scratch(t testing.TB) (home string, env []string) {
	t.Helper()
	races := watchRaces(t)
	home, err := os.MkdirTemp("", "hk")
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	temp := filepath.Join(home, "tmp")
	if err := os.Mkdir(temp, 0o700); err != nil {
		t.Fatal(err)
	}
	return home, slices.Concat([]string{
		"HOME=" + home, "TMPDIR=" + temp, "TMUX_TMPDIR=" + temp,
		"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "SHELL=/bin/bash",
	}, races, planted(t))
}
