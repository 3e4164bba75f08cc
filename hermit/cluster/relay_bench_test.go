package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A stopwatch is a channel on which a benchmark times a message and its answer.
type stopwatch struct {
	store    chan func(hermit.Message) error
	answered chan struct{}
}

func (s stopwatch) Receive(ctx context.Context, store func(hermit.Message) error) error {
	s.store <- store
	<-ctx.Done()
	return ctx.Err()
}

func (s stopwatch) Send(_ context.Context, r hermit.Reply) (hermit.Sent, error) {
	if r.Kind == hermit.Answer {
		s.answered <- struct{}{}
	}
	return hermit.Sent{Pieces: []string{r.To}}, nil
}

// BenchmarkRelayedTurn times a turn of another machine's agent, over TLS and a server
// that flushes every write, against one of a local agent and the three durable writes
// that relaying adds: the outbox's, the server's and the mark's. The aim is that
// extra-ms stays under 10.
func BenchmarkRelayedTurn(b *testing.B) {
	r := newRelayRig(b)
	watch := stopwatch{make(chan func(hermit.Message) error, 1), make(chan struct{}, 1)}
	prepare := r.hub.prepare
	r.hub.prepare = func(l *link, f *fleet.Fleet, w *fleet.Wiring) {
		prepare(l, f, w)
		w.Channels["stopwatch"] = watch
	}
	r.hub.join()
	r.laptop.join()
	r.hub.awaitOwner("far", "laptop")
	r.laptop.meets("hub")
	store := <-watch.store
	timed := func(do func()) time.Duration {
		time.Sleep(10 * time.Millisecond) // for what the last step left to do
		began := time.Now()
		do()
		return time.Since(began)
	}
	turn := func(agent string, i int) time.Duration {
		return timed(func() {
			r.is.NoErr(store(hermit.Message{ID: fmt.Sprint(i), Chat: hermit.Chat{ID: agent}, From: hermit.Sender{ID: "1"}, Text: "hello"}))
			<-watch.answered
		})
	}
	path := filepath.Join(b.TempDir(), "record")
	var relayed, direct, writes []time.Duration
	for i := 0; b.Loop(); i++ {
		relayed = append(relayed, turn("far", i))
		direct = append(direct, turn("asst", i))
		writes = append(writes, timed(func() {
			for range 3 {
				r.is.NoErr(hermit.WriteFile(path, make([]byte, 200)))
			}
		}))
	}
	median := func(times []time.Duration) time.Duration {
		slices.Sort(times)
		return times[len(times)/2]
	}
	added := median(relayed) - median(direct)
	b.ReportMetric(float64(median(relayed)), "ns/op")
	b.ReportMetric(added.Seconds()*1000, "added-ms")
	b.ReportMetric((added-median(writes)).Seconds()*1000, "extra-ms")
}
