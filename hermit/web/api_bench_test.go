package web

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func thousandAgents(b *testing.B) *apiRig {
	r := newAPIRig(b)
	for i := range 1000 {
		r.add(fmt.Sprint("agent", i), "")
	}
	return r
}

func inMillis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// BenchmarkAPIFirstScreen makes the page's first two requests at once. Its
// baseline is one reading of the files, as for `status`.
func BenchmarkAPIFirstScreen(b *testing.B) {
	r := thousandAgents(b).start()
	r.until("all are idle", func() bool {
		return strings.Count(r.call(http.StatusOK, r.login, "GET /api/agents", ""), `"idle"`) == 1000
	})
	var ours, baseline time.Duration
	for b.Loop() {
		began := time.Now()
		var both sync.WaitGroup
		for _, path := range []string{"/api/agents", "/api/needs"} {
			both.Go(func() { r.call(http.StatusOK, r.login, "GET "+path, "") })
		}
		both.Wait()
		ours += time.Since(began)
		began = time.Now()
		_, err := status.Reader{Config: r.fleet.Config}.Read(r.ctx)
		r.NoErr(err)
		baseline += time.Since(began)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
}

// BenchmarkAPIEvent times a tool call from the host to a reader, among 1,000
// agents: as an entry, and in its agent's line.
func BenchmarkAPIEvent(b *testing.B) {
	r := thousandAgents(b)
	turns := make(chan modelCall)
	r.host.OnTurn = func(ctx context.Context, c modelCall) (hermit.Result, error) {
		turns <- c
		<-ctx.Done()
		return hermit.Result{}, ctx.Err()
	}
	r.start()
	feed := r.events("?agent=agent7")
	r.say("agent7", sendRequest{Text: "work"})
	turn := <-turns
	r.needs()
	var entries, lines []time.Duration
	for b.Loop() {
		id := fmt.Sprint("call-", len(lines), ".")
		time.Sleep(50 * time.Millisecond)
		began := time.Now()
		turn.Emit(hermit.Event{Kind: hermit.EventTool, ID: id, Tool: "Read", Text: id})
		feed.await(eventEntry, id)
		entries = append(entries, time.Since(began))
		feed.await(eventAgent, id)
		lines = append(lines, time.Since(began))
		turn.Emit(hermit.Event{Kind: hermit.EventToolResult, ID: id})
	}
	slices.Sort(entries)
	slices.Sort(lines)
	b.ReportMetric(float64(lines[len(lines)/2]), "ns/op")
	b.ReportMetric(inMillis(entries[len(entries)/2]), "ms-entry")
	b.ReportMetric(inMillis(slices.Max(lines)), "ms-worst")
}

// BenchmarkAPIStalledReader runs turns that write 16 MB each, by turns for an
// agent whose reader takes nothing and for one that has no reader.
func BenchmarkAPIStalledReader(b *testing.B) {
	r := newAPIRig(b, "read", "unread")
	r.host.OnTurn = flood
	r.start()
	turn := func(agent string) time.Duration {
		began := time.Now()
		r.send(http.StatusOK, r.token, agent, sendRequest{Text: "go"})
		return time.Since(began)
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	turn("read")
	turn("unread")
	before := heap()
	r.events("?agent=read")
	var ours, baseline time.Duration
	for b.Loop() {
		ours += turn("read")
		baseline += turn("unread")
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
	b.ReportMetric(heap()-before, "MB-grown")
}
