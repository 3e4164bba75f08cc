package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A relay hands each reply to the benchmark.
type relay struct {
	hermit.Channel
	sent chan struct{}
}

func (r relay) Send(context.Context, hermit.Reply) (hermit.Sent, error) {
	r.sent <- struct{}{}
	return hermit.Sent{}, nil
}

// BenchmarkTurn times Store to Send on a host that answers at once, against
// three durable writes. The aim is that extra-ms stays under 5.
func BenchmarkTurn(b *testing.B) {
	r, out := newRig(b), relay{sent: make(chan struct{})}
	r.Route = func(hermit.Chat) hermit.Channel { return out }
	r.start()
	path, data := filepath.Join(b.TempDir(), "record"), make([]byte, 200)
	var turns, writes []time.Duration
	for i := 0; b.Loop(); i++ {
		began := time.Now()
		r.is.NoErr(r.Store(message(fmt.Sprint(i), "hello")))
		<-out.sent
		turns = append(turns, time.Since(began))

		began = time.Now()
		for range 3 {
			r.is.NoErr(hermit.WriteFile(path, data))
		}
		writes = append(writes, time.Since(began))
	}
	turn, baseline := median(turns), median(writes)
	b.ReportMetric(float64(turn), "ns/op")
	b.ReportMetric(float64(turn)/float64(baseline), "x-baseline")
	b.ReportMetric((turn-baseline).Seconds()*1000, "extra-ms")
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// BenchmarkIdle weighs an idle bridge against a goroutine that only waits.
func BenchmarkIdle(b *testing.B) {
	const agents = 1000
	root := hermit.Root(b.TempDir())
	inUse := func() float64 {
		var m runtime.MemStats
		for range 4 { // each collection halves a stack that is too large
			runtime.GC()
		}
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	weigh := func(run func(ctx context.Context, name string, ready func())) float64 {
		ctx, cancel := context.WithCancel(context.Background())
		var ready, done sync.WaitGroup
		defer done.Wait()
		defer cancel()
		before := inUse()
		for i := range agents {
			ready.Add(1)
			done.Go(func() { run(ctx, fmt.Sprint("a", i), ready.Done) })
			ready.Wait()
		}
		return (inUse() - before) / agents
	}
	for b.Loop() {
		baseline := weigh(func(ctx context.Context, _ string, ready func()) { ready(); <-ctx.Done() })
		each := weigh(func(ctx context.Context, name string, ready func()) {
			br := &Bridge{
				Agent: hermit.Agent{Root: root, Name: name}, Host: new(hermittest.Host),
				Route: func(hermit.Chat) hermit.Channel { return nil },
				Boot:  func(context.Context) error { ready(); return nil },
			}
			if err := errors.Join(os.MkdirAll(br.Agent.Dir(), 0o755), br.Run(ctx)); err != nil {
				b.Error(err)
			}
		})
		b.ReportMetric(each, "B/bridge")
		b.ReportMetric(each/baseline, "x-baseline")
	}
}
