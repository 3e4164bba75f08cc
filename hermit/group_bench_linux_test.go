package hermit_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// BenchmarkKill200 reports how long after the grace period a tree of 200 is
// gone, when all ignore SIGTERM and half are in sessions of their own. The
// baseline is told the pids, and only kills them and waits.
func BenchmarkKill200(b *testing.B) {
	const grace = 200 * time.Millisecond
	is, y := is.New(b), newYard(b)
	plant := func(g *hermit.Group) []int {
		y.start(g, `trap "" TERM; for i in {1..100}; do setsid sleep 600 & done; for i in {1..99}; do sleep 600 & done; `+stay)
		y.until("200 sleepers", func() bool {
			pids := y.running()
			return len(pids) == 200 && !slices.ContainsFunc(pids, func(pid int) bool {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
				return !bytes.Contains(stat, []byte("(sleep) S"))
			})
		})
		return y.running()
	}
	var late, baseline time.Duration
	for b.Loop() {
		g := &hermit.Group{Grace: grace}
		plant(g)
		began := time.Now()
		is.NoErr(g.Kill())
		late += time.Since(began) - grace
		is.Equal(y.running(), nil)

		pids := plant(g)
		began = time.Now()
		for _, pid := range pids {
			is.NoErr(syscall.Kill(pid, syscall.SIGKILL))
		}
		for _, pid := range pids {
			for _, err := hermit.FindProcess(pid); err == nil; _, err = hermit.FindProcess(pid) {
				time.Sleep(200 * time.Microsecond)
			}
		}
		baseline += time.Since(began)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(late.Seconds()*1000/float64(b.N), "ms-after-grace")
	b.ReportMetric(float64(late)/float64(baseline), "x-baseline")
}

// BenchmarkFindProcess has os.ReadFile of the same file as its baseline.
func BenchmarkFindProcess(b *testing.B) {
	var ours, baseline time.Duration
	for b.Loop() {
		began := time.Now()
		_, errOurs := hermit.FindProcess(os.Getpid())
		between := time.Now()
		_, errBase := os.ReadFile("/proc/self/stat")
		ours, baseline = ours+between.Sub(began), baseline+time.Since(between)
		if errOurs != nil || errBase != nil {
			b.Fatal(errOurs, errBase)
		}
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
}
