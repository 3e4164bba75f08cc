package hermit_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// TestManyGroupsOwnerProcess is a fleet that starts groups of three processes,
// which all ignore SIGTERM, and ends without killing them.
func TestManyGroupsOwnerProcess(t *testing.T) {
	count, _ := strconv.Atoi(os.Getenv("GROUP_TEST_COUNT"))
	for range count {
		cmd := exec.Command("sh", "-c", `trap "" TERM; sleep 600 & setsid sleep 600 & exec sleep 600`)
		is.New(t).NoErr((&hermit.Group{Records: "groups"}).Start(cmd))
	}
}

func (y *yard) abandon(groups int) {
	y.Helper()
	is.New(y).NoErr(y.sh("GROUP_TEST_COUNT=" + strconv.Itoa(groups) + ` "$0" -test.run='^TestManyGroupsOwnerProcess$'`).Run())
	y.until("all processes", func() bool { return len(y.running()) == 3*groups })
}

func TestSweepEndsManyGroupsAndLeavesALiveOne(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	y.abandon(40)
	live := y.start(&hermit.Group{Records: y.records}, `: >ready; exec sleep 600`)
	is.NoErr(hermit.Sweep(y.records))
	is.Equal(y.running(), []int{live.Process.Pid})
	is.Equal(len(y.recorded()), 2) // its record and its lock
}

func TestSweepLeavesTheGroupsOfACopiedFolder(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	live := y.start(&hermit.Group{Records: y.records}, `: >ready; exec sleep 600`)
	copied, moved := filepath.Join(t.TempDir(), "copied"), filepath.Join(t.TempDir(), "moved")
	is.NoErr(errors.Join(os.CopyFS(copied, os.DirFS(y.records)), os.CopyFS(moved, os.DirFS(y.records))))
	is.NoErr(hermit.Sweep(copied))
	is.Equal(y.running(), []int{live.Process.Pid})

	is.NoErr(os.RemoveAll(y.records))
	is.NoErr(hermit.Sweep(moved))
	is.Equal(y.running(), nil)
}

// BenchmarkSweep reports how long after the grace period the groups of a fleet
// that crashed are gone, with their records.
func BenchmarkSweep(b *testing.B) {
	const grace = 2 * time.Second
	for _, groups := range []int{200, 2000} {
		b.Run(strconv.Itoa(groups), func(b *testing.B) {
			is, y := is.New(b), newYard(b)
			var late time.Duration
			for b.Loop() {
				y.abandon(groups)
				began := time.Now()
				is.NoErr(hermit.Sweep(y.records))
				late += time.Since(began) - grace
				is.Equal(y.running(), nil)
			}
			each := late.Seconds() * 1000 / float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each, "ms-after-grace")
			b.ReportMetric(each/float64(groups), "ms/group")
		})
	}
}
