package reaper_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// pileUp gives eight agents n dead sessions of size bytes between them, and
// returns the transcripts.
func pileUp(b *testing.B, host string, n, size int) (*farm, []string) {
	f := newFarm(b)
	var agents []hermit.Agent
	for i := range 8 {
		agents = append(agents, f.agent(fmt.Sprint("agent", i)))
		f.name(agents[i], statusFile, "current")
	}
	rest := strings.Repeat(`{"type":"snapshot","text":"`+strings.Repeat("x", 970)+"\"}\n", size/1000)
	paths := make([]string, n)
	for i := range paths {
		_, paths[i] = f.session(host, agents[i%8].Dir(), rest)
	}
	return f, paths
}

// timeReap times all of it: listing, planning, checking again and moving.
func timeReap(b *testing.B, host string, n, size int) time.Duration {
	b.StopTimer()
	f, _ := pileUp(b, host, n, size)
	defer os.RemoveAll(f.home)
	b.StartTimer()
	start := time.Now()
	report, err := f.Reap(b.Context())
	took := time.Since(start)
	b.StopTimer()
	is.New(b).NoErr(err)
	is.New(b).Equal(len(report.Reap), n)
	return took
}

// BenchmarkReap reaps 833 sessions of the size that one turn leaves. Its
// baseline is told which files to move, and runs gio trash on each. The target
// is at most 0.1 x-baseline.
func BenchmarkReap(b *testing.B) {
	const n, size = 833, 140_000
	gio := hermittest.Program(b, "gio")
	for _, host := range []string{"claude", "codex"} {
		b.Run(host, func(b *testing.B) {
			var ours, theirs time.Duration
			for range b.N {
				ours += timeReap(b, host, n, size)
				f, paths := pileUp(b, host, n, size)
				start := time.Now()
				for _, path := range paths {
					cmd := exec.Command(gio, "trash", path)
					cmd.Env = []string{"HOME=" + f.home, "GIO_USE_VFS=local"}
					is.New(b).NoErr(cmd.Run())
				}
				theirs += time.Since(start)
				moved, _ := os.ReadDir(filepath.Join(f.home, ".local/share/Trash/files"))
				is.New(b).Equal(len(moved), n)
				is.New(b).NoErr(os.RemoveAll(f.home))
			}
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "x-baseline")
		})
	}
}

// BenchmarkReapTenfold compares the time for each session among 8,330 with that
// among 833. Linear is 1 x-baseline.
func BenchmarkReapTenfold(b *testing.B) {
	const n, size = 833, 4_000
	for _, host := range []string{"claude", "codex"} {
		b.Run(host, func(b *testing.B) {
			var few, many time.Duration
			for range b.N {
				few += timeReap(b, host, n, size)
				many += timeReap(b, host, 10*n, size)
			}
			b.ReportMetric(many.Seconds()/10/few.Seconds(), "x-baseline")
			b.ReportMetric(float64(many.Nanoseconds())/float64(b.N), "ns/op")
		})
	}
}
