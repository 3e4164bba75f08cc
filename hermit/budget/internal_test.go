package budget

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// Each word is an event, or "..." a long pause. A turn may be stopped at those with a "!".
func TestATurnIsStoppedOnlyBetweenSteps(t *testing.T) {
	kinds := map[string]hermit.EventKind{
		"delta": hermit.EventDelta, "text": hermit.EventText, "usage": hermit.EventUsage,
		"tool": hermit.EventTool, "result": hermit.EventToolResult, "subtool": hermit.EventTool,
	}
	for name, events := range map[string]string{
		"usage around the call":     "delta usage text! tool! usage! ... result! usage delta usage",
		"usage after the result":    "tool! ... result! usage! ... usage",
		"usage while the tool runs": "tool! ... usage ... result! usage",
		"one usage with the answer": "tool! result! delta usage",
		"the same, with no deltas":  "tool! result! ... usage",
		"tools side by side":        "usage tool! tool! ... result ... result!",
		"a sub-agent by an answer":  "usage tool! result! subtool! delta subtool usage",
	} {
		var s step
		now := time.Now()
		for i, word := range strings.Fields(events) {
			if word == "..." {
				now = now.Add(time.Minute)
				continue
			}
			word, want := strings.CutSuffix(word, "!")
			if s.follow(hermit.Event{Kind: kinds[word], Subagent: word == "subtool"}, now) != want {
				t.Errorf("%s: word %d of %q", name, i, events)
			}
		}
	}
}

// Some of these zones skip or repeat a midnight.
func TestAPeriodEndsWhenTheDateChanges(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"UTC", "Europe/Paris", "America/Santiago", "America/Havana", "America/Asuncion", "Asia/Beirut", "Africa/Cairo"} {
		zone, err := time.LoadLocation(name)
		is.NoErr(err)
		for now := time.Date(2022, 1, 1, 0, 0, 0, 0, zone); now.Year() < 2025; now = now.Add(time.Duration(random.IntN(8*3600)) * time.Second) {
			for kind, layout := range map[Kind]string{DailyUSD: time.DateOnly, MonthlyTokens: "2006-01"} {
				end := kind.reset(now)
				if end.Format(layout) == now.Format(layout) || end.Add(-time.Second).Format(layout) != now.Format(layout) {
					t.Fatalf("the %s of %v ends at %v", kind, now, end)
				}
			}
		}
	}
}

func TestAFleetWithNoJournalAfterItIsRefused(t *testing.T) {
	for _, parts := range [][]fleet.Part{{Part{}}, {journal.Part{}, Part{}}} {
		f := &fleet.Fleet{Config: fleet.Config{Root: hermit.Root(t.TempDir())}, Parts: parts}
		err := f.Run(t.Context())
		is.New(t).True(err != nil && strings.Contains(err.Error(), "put journal.Part after"))
	}
}

func FuzzParseRequest(f *testing.F) {
	for _, seed := range []string{"", "a", "fleet daily_usd $2.50", "500k tokens more", "#00", "1e999", "$1k", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRequest(strings.Fields(text), "a", []string{"a", "b"})
		if err == nil && (!(0 <= r.amount && r.amount <= maxAmount) || r.dollars && r.tokens || !r.named && r.agent != "a") {
			t.Errorf("%q gives %+v", text, r)
		}
	})
}
