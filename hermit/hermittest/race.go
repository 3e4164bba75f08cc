package hermittest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// watchRaces returns, under the race detector, a variable that makes programs
// built with it report to files, and fails the test at its end if any did. A
// report on standard error would be lost on a child that is killed, or whose
// exit code no one reads.
func watchRaces(t testing.TB) (env []string) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	if !ok || !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return nil
	}
	dir, err := os.MkdirTemp("", "hk-races")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		reports, err := os.ReadDir(dir)
		if err != nil {
			t.Error(err)
		}
		for _, report := range reports {
			text, _ := os.ReadFile(filepath.Join(dir, report.Name())) // that it exists is enough
			t.Errorf("a child process had a data race (%s):\n%s", report.Name(), text)
		}
	})
	// By default each exit waits for a second.
	return []string{fmt.Sprintf(`GORACE=atexit_sleep_ms=0 log_path="%s"`, filepath.Join(dir, "pid"))}
}
