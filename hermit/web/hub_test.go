package web

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func TestAReaderGetsEveryEventInOrderOrIsToldOtherwise(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	random := rand.New(rand.NewPCG(18, 3))
	var h hub
	r, err := h.join(interest{agent: "a"})
	is.NoErr(err)
	next, misses, taken := 0, 0, 0
	for n := range 5000 {
		h.publish(event{name: "other", agent: "b"})
		h.publish(event{name: strconv.Itoa(n), agent: "a", data: make([]byte, random.IntN(maxBacklog/20))})
		is.True(r.size <= maxBacklog)
		if random.IntN(30) > 0 {
			continue
		}
		events, missed := h.take(r)
		if missed {
			misses++
			next = n + 1
		}
		for _, e := range events {
			is.Equal(e.name, strconv.Itoa(next))
			next++
			taken++
		}
		is.Equal(next, n+1)
	}
	is.True(misses > 0 && taken > 0)
}

// flood is a turn that writes 16 MB, which is more than sockets hold.
func flood(_ context.Context, c modelCall) (hermit.Result, error) {
	piece := strings.Repeat("word ", 16<<10)
	for i := range 200 {
		id := strconv.Itoa(i)
		c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: id, Text: piece})
		c.Emit(hermit.Event{Kind: hermit.EventRetract, ID: id})
	}
	return hermit.Result{Text: "through"}, nil
}

func TestAStalledReaderHoldsNoTurnAndIsToldToReload(t *testing.T) {
	r := newAPIRig(t, "a")
	r.host.OnTurn = flood
	r.start()
	stalled := r.events("?agent=a")
	for range 3 {
		r.Equal(r.send(http.StatusOK, r.token, "a", sendRequest{Text: "go"}).Text, "through")
	}
	stalled.await(eventReload)
	// A further reload may wait behind that one, and stands for all that came before it.
	for name, data := eventReload, ""; name != eventEntry || !strings.Contains(data, "Queued: 0"); name, data = stalled.next() {
		r.True(name != "")
		if name == eventReload {
			r.say("a", sendRequest{Text: "/status"})
		}
	}
}

func TestMetricsAreInPrometheussFormat(t *testing.T) {
	t.Parallel()
	var c counts
	for _, d := range []time.Duration{time.Second, 4 * time.Second, time.Hour} {
		c.add(journal.Entry{Agent: "a\"\\\n", Outcome: journal.Answered, Duration: d})
	}
	out := &exposition{}
	c.write(out, nil)
	for _, line := range []string{
		`hermit_turns_total{agent="a\"\\\n",outcome="answered"} 3`,
		`hermit_turn_duration_seconds_bucket{le="1"} 1`, `hermit_turn_duration_seconds_bucket{le="2.5"} 1`,
		`hermit_turn_duration_seconds_bucket{le="1800"} 2`, `hermit_turn_duration_seconds_bucket{le="+Inf"} 3`,
		`hermit_turn_duration_seconds_sum 3605`, `hermit_turn_duration_seconds_count 3`,
	} {
		if !strings.Contains(out.String(), "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, out)
		}
	}
}

func TestOneTokensStreamsLeaveRoomForThePage(t *testing.T) {
	r := newAPIRig(t, "a").start()
	for range maxStreams {
		r.feed(r.token, "GET /api/events", "").await(eventReady)
	}
	r.has(r.call(http.StatusTooManyRequests, r.token, "GET /api/events", ""), "64 streams")
	r.events("")
}
