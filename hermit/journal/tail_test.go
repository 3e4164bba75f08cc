package journal_test

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// transcripts are the stored events of each session.
type transcripts map[string][]hermit.Event

func (s transcripts) Tail(_ context.Context, spec hermit.Spec, bookmark string, each func(hermit.Event)) (string, error) {
	from, _ := strconv.Atoi(bookmark)
	for _, e := range s[spec.Resume][from:] {
		each(e)
	}
	return strconv.Itoa(len(s[spec.Resume])), nil
}

func TestATailCountsOnceHoweverItIsRead(t *testing.T) {
	for seed := range uint64(5) {
		is, random := is.New(t), rand.New(rand.NewPCG(seed, 0))
		dir, stored := t.TempDir(), transcripts{}
		j := &journal.Journal{Root: hermit.Root(dir)}
		tail := journal.Tail{Journal: j, CLI: stored, Asker: hermit.Asker{Source: hermit.FromWorker}, Path: filepath.Join(dir, "place")}
		used := hermit.Event{Kind: hermit.EventUsage, Usage: hermit.Usage{Input: 7}, Model: "m"}
		const turns = 12
		var spec hermit.Spec
		now := time.Now().Add(-time.Hour)
		for range turns {
			spec.Resume = strconv.Itoa(random.IntN(2)) // a person may go back to an earlier conversation
			for i, e := range []hermit.Event{
				{Kind: hermit.EventTurnStart, Text: "go"}, used, {Kind: hermit.EventTool, Tool: "ls"},
				used, {Kind: hermit.EventText, Text: "done"}, {Kind: hermit.EventTurnEnd},
			} {
				now = now.Add(time.Second)
				e.Time = now
				stored[spec.Resume] = append(stored[spec.Resume], e)
				if i == 0 || random.IntN(2) == 0 {
					working, err := tail.Read(t.Context(), spec)
					is.NoErr(err)
					is.Equal(working, i < 4)
				}
			}
		}
		is.NoErr(tail.Finish(t.Context(), spec))
		is.NoErr(tail.Finish(t.Context(), spec))

		var ends int
		for e, err := range j.All(journal.Query{}) {
			is.NoErr(err)
			if e.Kind == journal.End {
				ends++
				is.Equal([]any{e.Text, e.Outcome, e.Usage.Input}, []any{"done", journal.Answered, int64(14)})
			}
		}
		is.Equal(ends, turns)
		totals, err := j.Totals("", time.Time{}, time.Time{})
		is.NoErr(err)
		var input int64
		for _, total := range totals {
			input += total.Input
		}
		is.Equal(input, int64(14*turns))
	}
}
