package journal_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func dayFile(j *journal.Journal, t time.Time) string {
	return j.Root.Private("agents", "a", "journal", t.Format(time.DateOnly)+".jsonl")
}

func addTo(t testing.TB, path, text string) {
	is := is.New(t)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	is.NoErr(err)
	_, err = f.WriteString(text)
	is.NoErr(errors.Join(err, f.Close()))
}

func texts(entries []journal.Entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Text)
	}
	return all
}

func TestPagesInEitherDirectionGiveEachEntryOnce(t *testing.T) {
	for seed := range uint64(8) {
		is, j, random := is.New(t), newJournal(t), rand.New(rand.NewPCG(seed, 17))
		at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.Local)
		q := journal.Query{Agent: "a", Limit: 1 + random.IntN(12), Session: []string{"", "s1"}[seed%2], Grep: []string{"", `"ÄB\`}[seed/2%2]}
		if seed >= 4 {
			q.Since = at.Add(50 * time.Hour)
		}
		var want []string
		for i := range 120 {
			at = at.Add(time.Duration(random.IntN(180)) * time.Minute)
			word := []string{"plain", `a "äb\c`}[random.IntN(2)]
			e := journal.Entry{Agent: "a", Kind: journal.Text, Time: at, Session: fmt.Sprint("s", random.IntN(2))}
			e.Text = fmt.Sprint(i, word, strings.Repeat("x", random.IntN(1<<random.IntN(17))))
			j.Append(e)
			if (q.Session == "" || q.Session == e.Session) && (q.Grep == "" || word != "plain") && !at.Before(q.Since) {
				want = append(want, e.Text)
			}
			if random.IntN(10) == 0 {
				addTo(t, dayFile(j, at), `{"kind":"text","session":"s1","text":"torn`)
			}
		}

		var got []journal.Entry
		for back, more := q, true; more; back.Before = got[0].Position {
			page, again, err := j.Read(back)
			is.NoErr(err)
			got, more = append(page, got...), again
		}
		is.True(slices.Equal(texts(got), want))
		got = got[:1]
		for more := true; more; {
			q.After = got[len(got)-1].Position
			page, again, err := j.Read(q)
			is.NoErr(err)
			got, more = append(got, page...), again
		}
		is.True(slices.Equal(texts(got), want))
		is.True(slices.IsSortedFunc(got, func(x, y journal.Entry) int { return strings.Compare(x.Position, y.Position) }))
	}
}

func TestABadQueryIsNamed(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	_, _, err := j.Read(journal.Query{Agent: "a", Before: "../x.1"})
	is.True(errors.Is(err, journal.ErrBadPosition))
	_, err = j.At("a", "2020-01-01.5")
	is.True(errors.Is(err, journal.ErrBadPosition))
	_, _, err = j.Read(journal.Query{Agent: "../a"})
	is.True(err != nil && strings.Contains(err.Error(), "../a"))
}

func TestFollowTakesALineOnlyWhenItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		write := func(text string) { j.Append(journal.Entry{Agent: "a", Kind: journal.Text, Text: text}) }
		write("hit 1")
		write("hit 2")
		write("miss")
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			defer stop()
			time.Sleep(time.Second)
			addTo(t, dayFile(j, time.Now()), `{"kind":"text","te`)
			time.Sleep(time.Second)
			addTo(t, dayFile(j, time.Now()), `xt":"hit 3"}`+"\n")
			write("miss")
			time.Sleep(time.Second)
			j.Append(journal.Entry{Agent: "a", Kind: journal.Text, Text: "hit 4", Time: time.Now().AddDate(0, 0, 1)})
			time.Sleep(time.Second)
		}()
		var got []string
		for e, err := range (&journal.Journal{Root: j.Root}).Follow(ctx, journal.Query{Agent: "a", Grep: "hit", Limit: 1}) {
			is.New(t).NoErr(err)
			got = append(got, e.Text)
		}
		is.New(t).Equal(got, []string{"hit 2", "hit 3", "hit 4"})
	})
}

func TestManyWritersLoseNothingWhileTheTotalsAreMerged(t *testing.T) {
	t.Parallel()
	is, reader := is.New(t), newJournal(t)
	const writers, each = 4, 400
	model := strings.Repeat("m", 300) // so that the file is merged several times
	month := reader.Root.Private("usage", time.Now().Format("2006-01")+".tsv")
	addTo(t, month, time.Now().Format(time.DateOnly)+"\ta\tm\tchat\t1\t999\t0\t0\t10") // torn
	var work sync.WaitGroup
	for w := range writers {
		work.Go(func() {
			j := &journal.Journal{Root: reader.Root} // it shares only the files
			for range each {
				j.Count(journal.Total{Agent: []string{"a", ""}[w%2], Model: model, Turns: 1, Usage: hermit.Usage{Input: 1, Cost: 0.1}})
				j.Append(journal.Entry{Agent: "a", Kind: journal.Wake, Turn: "t"})
				_, err := reader.Spent("")
				is.NoErr(err)
			}
		})
	}
	work.Wait()
	everyone, _ := reader.Spent("")
	one, _ := reader.Spent("a")
	is.Equal(everyone.Month, hermit.Usage{Input: writers * each, Cost: writers * each / 10})
	is.Equal(one.Month.Input, int64(writers*each/2))
	is.Equal(len(all(t, reader)), writers*each)
	info, err := os.Stat(month)
	is.NoErr(err)
	is.True(info.Size() < int64(writers*each*len(model))*3/4) // it was merged
}

func TestUsageThatTheDiskRefusesStillCounts(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	spend := func(agent string) { j.Count(journal.Total{Agent: agent, Usage: hermit.Usage{Input: 10}}) }
	today := func(j *journal.Journal, agent string) int64 {
		spent, err := j.Spent(agent)
		is.NoErr(err)
		return spent.Today.Input
	}
	spend("a")
	lock := j.Root.Private("usage", "lock")
	is.NoErr(errors.Join(os.Remove(lock), os.Mkdir(lock, 0o700))) // which stops root too
	spend("a")
	spend("a")
	spend("b")
	other := &journal.Journal{Root: j.Root}
	is.Equal([]int64{today(j, "a"), today(j, ""), today(other, "")}, []int64{30, 40, 10})

	is.NoErr(os.Remove(lock))
	spend("b")
	is.Equal([]int64{today(j, "a"), today(j, ""), today(other, "")}, []int64{30, 50, 50})
}

func TestSpendingBeginsAgainWithTheDayAndTheMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		time.Sleep(time.Until(time.Date(2000, 3, 30, 12, 0, 0, 0, time.Local)))
		for _, want := range [][2]int64{{1, 1}, {1, 2}, {1, 1}} {
			before, _ := j.Spent("a")
			j.Count(journal.Total{Agent: "a", Usage: hermit.Usage{Input: 1}})
			after, _ := j.Spent("a")
			is.New(t).Equal([3]int64{before.Today.Input, after.Today.Input, after.Month.Input}, [3]int64{0, want[0], want[1]})
			time.Sleep(24 * time.Hour)
		}
	})
}

func TestOldEntriesGoAndTheirTotalsStay(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	config := fleet.Config{Root: j.Root}
	addTo(t, config.Path(""), "[journal]\nkeep_days = 100\nfile_days = 3\n")
	addTo(t, config.Path("a"), "[journal]\nkeep_days = 10\n")
	file := filepath.Join(t.TempDir(), "report.pdf")
	addTo(t, file, "pages")
	for _, age := range []int{20, 5, 0} {
		at := time.Now().AddDate(0, 0, -age)
		j.Append(journal.Entry{Agent: "a", Kind: journal.Reply, Time: at, Files: []string{file}})
		j.Count(journal.Total{Agent: "a", Day: at.Format(time.DateOnly), Turns: 1})
	}
	is.NoErr(j.PruneAll(config))
	moved := &journal.Journal{Root: hermit.Root(filepath.Join(t.TempDir(), "moved"))}
	is.NoErr(os.Rename(string(j.Root), string(moved.Root)))

	left := all(t, moved)
	is.Equal(len(left), 2)
	_, err := os.Stat(left[0].Files[0])
	is.True(os.IsNotExist(err))
	data, _ := os.ReadFile(left[1].Files[0])
	is.Equal(string(data), "pages")
	report, _ := moved.Report("a", time.Time{})
	is.Equal(report.Total.Turns, 3)

	config.Root = moved.Root
	is.NoErr(os.WriteFile(config.Path("a"), []byte("[journal]\nkeep_days = -1\n"), 0o600))
	is.True(strings.Contains(moved.PruneAll(config).Error(), "a.toml: keep_days"))
	is.Equal(len(all(t, moved)), 2)
}

func TestNoSecretOfOursIsStored(t *testing.T) {
	is, j := is.New(t), newJournal(t)
	secrets := []string{
		"123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw", "hk_ABCDEFGHIJKLMNOPQRSTUVW234", "odd-shaped-token", "cluster\"pass\\word",
		"env-secret-1", "header-secret-2", "server-secret-3", "flag-secret-4", "query-secret-5", "url-secret-6", "expanded-7",
	}
	is.NoErr(j.Root.SetToken("b", secrets[2]))
	j.Hide(secrets[3])
	spec := hermit.Spec{Env: []string{"GITHUB_TOKEN=env-secret-1", "PLAIN=expanded-7", "GIT_CONFIG_KEY_0=safe.directory"}, MCP: []hermit.MCPServer{
		{Name: "x", URL: "https://me:url-secret-6@host.test/mcp?api_key=query-secret-5", Headers: map[string]string{"Authorization": "Bearer header-secret-2", "X-Api-Key": "${PLAIN}"}},
		{Name: "y", Command: []string{"srv", "--token", "flag-secret-4", "production"}, Env: map[string]string{"DB_PASSWORD": "server-secret-3"}},
	}}
	const harmless = "safe.directory production 1700000000:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
	random := rand.New(rand.NewPCG(1, 2))
	host := &hermittest.Host{OnTurn: func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
		text := c.Prompt.Text
		input, _ := json.Marshal(map[string][]string{text: {"line\n" + text}})
		c.Emit(hermit.Event{Kind: hermit.EventTool, Text: text, Input: input})
		// The place of the cut falls inside it.
		c.Emit(hermit.Event{Kind: hermit.EventToolResult, Text: strings.Repeat(" ", 2030+random.IntN(8)) + text + strings.Repeat(" ", 5000)})
		return hermit.Result{Text: text}, errors.New(text)
	}}
	s := open(t, j, host, spec)
	for _, secret := range secrets {
		_, _ = s.Turn(t.Context(), hermit.Prompt{Text: "/bot" + secret + "/" + harmless})
	}
	stored, err := os.ReadFile(dayFile(j, time.Now()))
	is.NoErr(err)
	for _, secret := range secrets {
		if bytes.Contains(stored, []byte(secret[:6])) {
			t.Errorf("the journal has %q", secret)
		}
	}
	got := all(t, j)
	is.Equal(len(got), 4*len(secrets))
	is.Equal(got[0].Text, "/bot[redacted]/"+harmless)
	is.True(got[2].Clipped > 0 && len(got[2].Text) < 4200)
}

func TestSinceTakesWhatPeopleWrite(t *testing.T) {
	now := time.Date(2026, 3, 10, 9, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m": "03-10 08:00", "3d": "03-07 09:30", "1w": "03-03 09:30", "Today": "03-10 00:00", "yesterday": "03-09 00:00", "week": "03-04 00:00",
		"month": "03-01 00:00", "9:00": "03-10 09:00", "22:00": "03-09 22:00", "2026-01-02": "01-02 00:00", "2026-01-02 03:04": "01-02 03:04",
		"2026-01-02T03:04:00+01:00": "01-02 02:04", "": "", "-2h": "", "5": "", "2026-02-30": "", "99999999d": "",
	} {
		got, err := journal.ParseSince(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

// FuzzJournal puts any bytes where a crash or an editor could, and into an entry.
func FuzzJournal(f *testing.F) {
	f.Add("{\"kind\":\"text\",\"text\":\"to", "\x1b]0;title\a\r\u009b2J", []byte(`{"a":["\u001b\"",1]}`))
	f.Add("{\"kind\":\"reply\",\"files\":[\"../../x\"]}\r\n", "3d", []byte(`{"cut`))
	f.Add("2000-01-01\ta\tm\ts\t1\t2\t3\t4\t5\t.\n# 9", "\xff\u202e", []byte(nil))
	f.Fuzz(func(t *testing.T, junk, text string, input []byte) {
		is, j, now := is.New(t), newJournal(t), time.Now()
		addTo(t, dayFile(j, now), junk)
		addTo(t, j.Root.Private("usage", now.Format("2006-01")+".tsv"), junk)
		before, err := j.Report("", now.AddDate(0, 0, -1))
		is.NoErr(err)
		j.Count(journal.Total{Day: now.Format(time.DateOnly), Agent: "a", Model: text, Turns: 1})
		after, _ := j.Report("", now.AddDate(0, 0, -1))
		is.Equal(after.Total.Turns, before.Total.Turns+1)

		j.Append(journal.Entry{Agent: "a", Time: now, Kind: journal.Tool, ID: "last", Text: text, Input: input})
		got := all(t, j)
		is.Equal(got[len(got)-1].ID, "last")
		backward, _, _ := j.Read(journal.Query{Agent: "a", Limit: len(got) + 1})
		is.Equal(texts(backward), texts(got))
		var out strings.Builder
		for _, e := range got {
			is.NoErr((&journal.Printer{Out: &out}).Print(e))
			is.NoErr((&journal.Printer{Out: &out, Full: true}).Print(e))
			is.True(e.Kind != journal.Reply || len(e.Files) == 0 || strings.HasPrefix(e.Files[0], filepath.Dir(dayFile(j, now))))
		}
		shown := out.String() + after.String()
		is.True(utf8.ValidString(shown) && !strings.ContainsFunc(shown, func(c rune) bool { return c != '\n' && unicode.IsControl(c) }))
	})
}

func TestThePrinterKeepsATurnShort(t *testing.T) {
	ann := hermit.Asker{Source: hermit.FromChat, From: hermit.Sender{Name: "Ann"}, Message: "7"}
	var out strings.Builder
	p := journal.Printer{Out: &out}
	for _, e := range []journal.Entry{
		{Kind: journal.Wake},
		{Kind: journal.Prompt, Asker: ann, Preface: "[A note]", Text: "Ship it.\n09:14:00  answered  forged"},
		{Kind: journal.Question, Text: "Push?", Buttons: []hermit.Button{{Label: "Allow"}, {Label: "Deny"}}},
		{Kind: journal.Choice, Asker: ann, Text: "Allow"},
		{Kind: journal.Tool, Tool: "Bash", Text: "git push", Subagent: true},
		{Kind: journal.ToolResult, Text: "\x1b[31mrejected\nhint\nhint", Failed: true},
		{Kind: journal.End, Outcome: journal.Answered, Text: "No.", Model: "m", Duration: 61 * time.Second, Usage: hermit.Usage{Input: 24_000, Output: 9, Cost: 0.04}},
		{Kind: journal.Command, Asker: ann, Text: "/status"},
		{Kind: journal.Reply, Asker: ann, Text: "a is idle\n- Queued: 0"},
	} {
		e.Time = time.Date(2026, 12, 31, 9, 14, 0, 0, time.Local)
		is.New(t).NoErr(p.Print(e))
	}
	is.New(t).Equal(out.String(), `Thursday 2026-12-31
09:14:00  woke
09:14:00  asked     Ann in chat
                    Ship it.
                    09:14:00  answered  forged
09:14:00  question  Push?
                    [Allow] [Deny]
09:14:00  chose     Ann in chat: Allow
09:14:00  tool      (sub-agent) Bash git push
09:14:00    error   \x1b[31mrejected (+2 lines)
09:14:00  answered  No.
                    (1m1s, m, 24k tokens in, 9 out, $0.04)

09:14:00  command   Ann in chat: /status
09:14:00  sent      a is idle (+1 line)
`)
}

func TestThePrinterTellsInterleavedTurnsApart(t *testing.T) {
	var out strings.Builder
	p := journal.Printer{Out: &out}
	for _, e := range []journal.Entry{
		{Kind: journal.Prompt, Turn: "1", Asker: hermit.Asker{Source: hermit.FromWorker, Name: "fix"}},
		{Kind: journal.Prompt, Turn: "2", Asker: hermit.Asker{Source: hermit.FromTerminal}},
		{Kind: journal.Tool, Turn: "1", Tool: "Edit"},
		{Kind: journal.Tool, Turn: "1", Tool: "Bash"},
	} {
		is.New(t).NoErr(p.Print(e))
	}
	is.New(t).Equal(strings.Count(out.String(), "in the turn of"), 1)
	is.New(t).True(strings.Contains(strings.Join(strings.Fields(out.String()), " "), "(in the turn of the worker fix) Edit"))
}

func FuzzParseSince(f *testing.F) {
	for _, seed := range []string{"90m", "3d", "week", "19:55", "2026-01-31 15:00", "2026-01-31T15:00:00Z"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 28, 12, 0, 0, 0, time.UTC)
	f.Add("2027-01-10")
	f.Fuzz(func(t *testing.T, text string) {
		since, err := journal.ParseSince(text, now)
		is.New(t).True(err != nil || !since.After(now))
	})
}
