package journal_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

type step = hermittest.Step

func newJournal(t testing.TB) *journal.Journal {
	return &journal.Journal{Root: hermit.Root(t.TempDir())}
}

// open returns a session whose turns go to the journal of the agent "a".
func open(t testing.TB, j *journal.Journal, host hermit.Host, spec hermit.Spec) hermit.Session {
	s, err := j.For("a", "plan")(host).Open(t.Context(), spec)
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func all(t testing.TB, j *journal.Journal) []journal.Entry {
	entries, _, err := j.Read(journal.Query{Agent: "a"})
	is.New(t).NoErr(err)
	return entries
}

func kinds(entries []journal.Entry) string {
	var names []string
	for _, e := range entries {
		names = append(names, string(e.Kind))
	}
	return strings.Join(names, " ")
}

func TestTheMiddlewareKeepsTheContractOfAHost(t *testing.T) {
	t.Parallel()
	hermittest.TestHost(t, func(t *testing.T) hermit.Host { return newJournal(t).Middleware()(&hermittest.Host{}) })
}

func TestATurnIsRecordedWhole(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	var log bytes.Buffer
	j.Log = slog.New(slog.NewTextHandler(&log, nil))
	script := hermittest.Script(
		step{Text: "Looking.", Tool: "Read", Input: json.RawMessage(`{"path":"a<b>"}`)},
		step{Text: "Done.", Usage: hermit.Usage{Input: 5, Output: 1, Cost: 0.25}})
	asker := hermit.Asker{Source: hermit.FromChat, From: hermit.Sender{ID: "7", Name: "Ann"}}
	res, err := open(t, j, &hermittest.Host{Priced: true}, hermit.Spec{}).Turn(t.Context(), hermit.Prompt{Text: "[A note]\n\n" + script, Said: script, Asker: asker})
	is.NoErr(err)

	got := all(t, j)
	is.Equal(kinds(got), "prompt text tool tool-result end")
	for _, e := range got {
		is.True(e.Turn != "" && e.Turn == got[0].Turn && e.Session == res.Session)
	}
	is.Equal([]any{got[0].Asker, got[0].Preface, got[0].Text}, []any{asker, "[A note]", script})
	is.Equal(string(got[2].Input), `{"path":"a<b>"}`)
	is.Equal([]any{got[4].Text, got[4].Outcome, got[4].Usage}, []any{"Done.", journal.Answered, res.Usage})
	totals, err := j.Totals("a", time.Time{}, time.Time{})
	is.NoErr(err)
	is.Equal(len(totals), 1)
	is.Equal([]any{totals[0].Source, totals[0].Turns, totals[0].Usage}, []any{hermit.FromChat, 1, res.Usage})
	is.Equal(strings.Count(log.String(), "\n"), 1)
}

func TestEachWayToEndHasItsOutcome(t *testing.T) {
	for want, err := range map[journal.Outcome]error{
		journal.Failed: errors.New("broke"), journal.Stopped: hermit.ErrInterrupted, journal.Held: &hermit.LimitError{Cause: "weekly"},
	} {
		j := newJournal(t)
		host := &hermittest.Host{OnTurn: func(context.Context, hermittest.Call) (hermit.Result, error) { return hermit.Result{}, err }}
		_, got := open(t, j, host, hermit.Spec{}).Turn(t.Context(), hermit.Prompt{Text: "go"})
		end := all(t, j)[1]
		is.New(t).Equal([]any{got, end.Outcome, end.Error}, []any{err, want, err.Error()})
	}
}

func TestUsageCountsAsItIsReportedAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is, j := is.New(t), newJournal(t)
		time.Sleep(time.Until(time.Date(2000, 2, 1, 23, 59, 0, 0, time.Local)))
		elsewhere := &journal.Journal{Root: j.Root}
		big, small := hermit.Usage{Input: 90, Cost: 0.3}, hermit.Usage{Input: 7, Cost: 0.1}
		var call hermittest.Call
		host := &hermittest.Host{OnTurn: func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
			call = c
			c.Emit(hermit.Event{Kind: hermit.EventUsage, Model: "guess", Usage: hermit.Usage{Input: 100}})
			spent, _ := elsewhere.Spent("a")
			is.Equal(spent.Today.Input, int64(100))
			time.Sleep(time.Hour)
			return hermit.Result{Model: "big", Usage: big.Add(small), ByModel: []hermit.ModelUsage{{Model: "big", Usage: big}, {Model: "small", Usage: small}}}, nil
		}}
		_, err := open(t, j, host, hermit.Spec{}).Turn(t.Context(), hermit.Prompt{Text: "go", Scheduled: true})
		is.NoErr(err)
		call.Emit(hermit.Event{Kind: hermit.EventUsage, Model: "small", Usage: small}) // a sub-agent that goes on
		call.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true, Turn: "own"})
		call.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true, Turn: "own", Result: hermit.Result{Text: "It is done.", Usage: small}})

		totals, err := elsewhere.Totals("", time.Time{}, time.Time{})
		is.NoErr(err)
		is.Equal(totals, []journal.Total{
			{Day: "2000-02-02", Agent: "a", Model: "big", Source: hermit.FromItself, Turns: 1, Usage: small},
			{Day: "2000-02-02", Agent: "a", Model: "big", Source: hermit.FromSchedule, Turns: 1, Usage: big},
			{Day: "2000-02-02", Agent: "a", Model: "small", Source: hermit.FromSchedule, Usage: small.Add(small)},
		})
		got := all(t, j)
		is.Equal(kinds(got), "prompt end prompt end")
		is.Equal(got[2].Asker.Source, hermit.FromItself)
	})
}

func TestWindowsLastUntilTheyReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is, j := is.New(t), newJournal(t)
		host := &hermittest.Host{OnTurn: func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
			for _, l := range []hermit.Limit{{Window: 168 * time.Hour, Used: 0.1}, {Window: 5 * time.Hour, Used: 0.2}, {Window: 5 * time.Hour, Used: 0.4, Reset: time.Now().Add(time.Hour)}} {
				c.Emit(hermit.Event{Kind: hermit.EventLimits, Limits: []hermit.Limit{l}})
			}
			return hermit.Result{}, nil
		}}
		_, err := open(t, j, host, hermit.Spec{}).Turn(t.Context(), hermit.Prompt{Text: "go"})
		is.NoErr(err)
		report, _ := j.Report("", time.Now())
		is.True(strings.Contains(report.String(), "plan: 40% of the 5-hour window, resets "))
		is.True(strings.Contains(report.String(), "plan: 10% of the 7-day window"))
		time.Sleep(2 * time.Hour)
		windows, _ := j.Windows()
		is.True(len(windows) == 1 && windows[0].Used == 0.1)
	})
}

func TestAJournalThatCannotBeWrittenFailsNoTurn(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	var log bytes.Buffer
	j.Log = slog.New(slog.NewTextHandler(&log, nil))
	is.NoErr(os.WriteFile(j.Root.Private(), nil, 0o600))
	s := open(t, j, &hermittest.Host{}, hermit.Spec{})
	for range 3 {
		res, err := s.Turn(t.Context(), hermit.Prompt{Text: "hi"})
		is.NoErr(err)
		is.Equal(res.Text, "echo: hi")
	}
	is.Equal(strings.Count(log.String(), "cannot be written"), 1)
}

func TestAWatcherSeesTheAnswerBeingWritten(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	updates, idle := j.Watch(t.Context()), j.Watch(t.Context())
	const answer = "Ünïcode 😀 and more words"
	script := hermittest.Script(step{Text: answer, Drop: hermittest.MidText})
	_, err := open(t, j, &hermittest.Host{}, hermit.Spec{Stream: true}).Turn(t.Context(), hermit.Prompt{Text: script})
	is.NoErr(err)
	drafts, retracted := map[string]string{}, 0
	for u := range updates {
		if d := u.Delta; d != nil {
			is.Equal(d.Offset, len([]rune(drafts[d.ID]))+strings.Count(drafts[d.ID], "😀"))
			drafts[d.ID] += d.Text
		} else if u.Retract != nil {
			delete(drafts, u.Retract.ID)
			retracted++
		} else if u.Entry.Kind == journal.End {
			stored, err := j.At("a", u.Entry.Position)
			is.NoErr(err)
			is.Equal(stored.Text, answer)
			break
		}
	}
	is.True(retracted == 1 && len(drafts) == 1 && j.Drafts("a") == nil)
	for _, text := range drafts {
		is.Equal(text, answer)
	}

	for range cap(idle) + 1 {
		j.Append(journal.Entry{Kind: journal.Wake})
	}
	for len(idle) > 1 {
		is.True(!(<-idle).Missed)
	}
	is.True((<-idle).Missed)
}

func TestABridgeTellsWhoAskedAndWhatNoTurnShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is, j := is.New(t), newJournal(t)
		agent := hermit.Agent{Root: j.Root, Name: "a"}
		is.NoErr(os.Mkdir(agent.Dir(), 0o700))
		picture := filepath.Join(t.TempDir(), "chart.png")
		is.NoErr(os.WriteFile(picture, []byte("pixels"), 0o600))
		host := &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
			c.Emit(hermit.Event{Kind: hermit.EventText, Text: "One moment."})
			_, err := c.Spec.Ask(ctx, hermit.Question{Text: "Which?"})
			time.Sleep(time.Minute)
			c.TakeSteers()
			return hermit.Result{Text: "Here.", Images: []string{picture}}, err
		}}
		ch := new(hermittest.Channel)
		lone := &bridge.Bridge{Agent: agent, Channel: ch, Host: host, Allow: []string{"1", "2"}}
		is.NoErr(lone.Post(hermit.Reply{Text: "Posted while it was down."}))
		b := &bridge.Bridge{Agent: agent, Channel: ch, Host: j.Middleware()(host), Allow: lone.Allow, Steer: true, OnAct: j.Record}
		b.PreRun = func(_ context.Context, turn bridge.Turn) error {
			if strings.Contains(turn.Prompt, "forbidden") {
				return errors.New("not that")
			}
			return nil
		}
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- b.Run(ctx) }()
		var ids []string
		for _, text := range []string{"/pause", "/resume", "draw", "the red one", "larger"} {
			ids = append(ids, ch.Say("1", text))
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		ch.Say("1", "forbidden")
		synctest.Wait()
		stop()
		<-done

		var own []journal.Entry
		var sent []string
		for _, e := range all(t, j) {
			if e.Kind != journal.Reply {
				own = append(own, e)
				continue
			}
			sent = append(sent, e.Text)
			for _, path := range e.Files {
				data, err := os.ReadFile(path)
				is.NoErr(err) // the bridge has deleted its own copy
				sent = append(sent, string(data))
			}
		}
		is.Equal(kinds(own), "command hold command release prompt text question choice steer end prompt end")
		is.Equal([]any{own[10].Text, own[11].Outcome}, []any{"forbidden", journal.Failed})
		for i, at := range []int{0, 2, 4, 7, 8} {
			is.Equal([]any{own[at].Asker.Source, own[at].Asker.From.ID, own[at].Asker.Message}, []any{hermit.FromChat, "1", ids[i]})
		}
		is.Equal(own[7].Text, "the red one")
		replies := strings.Join(sent, "|")
		for text, times := range map[string]int{"Posted while": 1, "Work goes on.": 1, "pixels": 1, "One moment.": 0, "Which?": 0, "Here.": 0} {
			is.Equal(strings.Count(replies, text), times)
		}
	})
}

func BenchmarkTurn(b *testing.B) {
	host := &hermittest.Host{OnTurn: func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
		used := hermit.Usage{}
		for range 3 {
			used = used.Add(hermit.Usage{Input: 20_000, Output: 100, Cost: 0.01})
			c.Emit(hermit.Event{Kind: hermit.EventUsage, Usage: used})
			c.Emit(hermit.Event{Kind: hermit.EventTool, Tool: "Bash", Input: json.RawMessage(`{"command":"go test ./..."}`)})
			c.Emit(hermit.Event{Kind: hermit.EventToolResult, Text: strings.Repeat("ok  \tpackage\t0.31s\n", 200)})
		}
		return hermit.Result{Text: strings.Repeat("All is well. ", 40), Usage: used}, nil
	}}
	for _, name := range []string{"bare", "three tools"} {
		b.Run(name, func(b *testing.B) {
			s, err := host.Open(b.Context(), hermit.Spec{})
			is.New(b).NoErr(err)
			if name != "bare" {
				s = open(b, newJournal(b), host, hermit.Spec{})
			}
			for b.Loop() {
				if _, err := s.Turn(b.Context(), hermit.Prompt{Text: "Run the tests."}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
