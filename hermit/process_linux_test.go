package hermit

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// A process chooses its own name, which the kernel prints as it is.
func FuzzParseStat(f *testing.F) {
	for _, name := range []string{"sleep", "tmux: server", ") Z 1 (x", "a\nb", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name)) // must not panic
		p, loading, ok := parseStat(fmt.Appendf(nil,
			"41 (%s) S 7 41 39 0 -1 4194304 81 0 0 0 0 0 0 0 20 0 1 0 123456 2990080 224 18446744073709551615 94000 95000 0\n", name))
		is := is.New(t)
		is.True(ok && !loading)
		is.Equal(p, proc{pid: 41, parent: 7, session: 39, start: 123456, name: name})
	})
}

func TestListProcsFromHasEveryLaterProcess(t *testing.T) {
	is := is.New(t)
	var pids []int
	for range 3 {
		cmd := exec.Command("sleep", "600")
		is.NoErr(cmd.Start())
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
		pids = append(pids, cmd.Process.Pid)
	}
	for _, from := range []int{pids[0], 1 << 22} { // the second is from before the pids wrapped around
		table, err := listProcsFrom(from)
		is.NoErr(err)
		for _, pid := range pids {
			is.Equal(table[pid].pid, pid)
		}
	}
}

func TestEnvironOfAnySize(t *testing.T) {
	is := is.New(t)
	cmd := exec.Command("sleep", "600")
	cmd.Env = []string{"LONG=" + strings.Repeat("x", 100_000), "LAST=here"}
	is.NoErr(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	is.Equal(lookup(environ(proc{pid: cmd.Process.Pid}), "LAST"), "here")
}
