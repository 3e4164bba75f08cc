package main

import (
	"bytes"
	"encoding/json"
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
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func (w *world) journalOf(name string, flags ...string) (entries []journal.Entry) {
	w.t.Helper()
	for line := range strings.Lines(w.ok(append([]string{"log", name, "--json"}, flags...)...)) {
		var e journal.Entry
		is.New(w.t).NoErr(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

func TestTheOwnerSeesWhatHappenedAndWhatItCost(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		bot, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		guest := bot.Direct(telegramtest.User{ID: 4242, Name: "Guest"})
		w.write("a.toml", strings.Replace(w.read("a.toml"), "allow = [", fmt.Sprintf("allow = [%d, 4242, ", owner.ID), 1))
		fleet := w.up()
		followed, err := os.Create(filepath.Join(w.home, "followed"))
		is.NoErr(err)
		defer followed.Close()
		follow := w.command("log", "a", "--follow")
		follow.Stdout = followed
		is.NoErr(follow.Start())
		defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()

		chat.Say(hermittest.Script(step{Text: "Looking.", Shell: "cat ../.hermit/tokens/a; echo second"}, step{Text: "Found \x1b[2Jit."}))
		w.expect(chat, "it.")
		w.ok("hibernate", "a")
		w.ok("send", "a", "private words")
		w.ok("cron", "add", "a", "nightly", "--every", "24h", "look around")
		w.ok("cron", "run", "a", "nightly")
		w.eventually("--follow has the last turn", func() bool {
			data, _ := os.ReadFile(followed.Name())
			return bytes.Count(data, []byte("  answered ")) == 3
		})

		text := w.ok("log", "a", "--full")
		w.hasText(text, owner.Name+" in chat", "cat ../.hermit/tokens/a", "[redacted]", `Found \x1b[2Jit.`, "slept", "woke", "the terminal", "the task nightly")
		is.True(!strings.Contains(text, bot.Token) && !strings.Contains(text, "\x1b"))
		is.Equal(w.journalOf("a", "--grep", "PRIVATE", "--since", "1h")[0].Asker.Source, hermit.FromTerminal)
		is.Equal(strings.Count(fleet.output(), "a turn ended"), 3)

		chat.Say("/log")
		summary := w.expect(chat, "private words").Text
		w.hasText(summary, "Used ", "Answered", "Hibernated", "the task nightly: look around", "in chat: SCRIPT")
		guest.Say("/log")
		w.expect(guest, "This chat has had no turn")
		chat.Say("/usage week")
		week := w.expect(chat, "By source").Text
		w.hasText(week, "3 turns", "chat: ", "terminal: ", "schedule: ")
		(&journal.Journal{Root: hermit.Root(w.root)}).Count(journal.Total{Agent: "another", Turns: 1})
		chat.Say("/usage today")
		w.expect(chat, "another: ")
		guest.Say("/usage week")
		is.True(!strings.Contains(w.expect(guest, "3 turns").Text, "another"))

		fleet.stop()
		var spent hermit.Usage
		for _, e := range w.journalOf("a") {
			spent = spent.Add(e.Usage)
		}
		w.ok("rm", "a")
		w.refuses("no agent", "log", "a")
		var report journal.Report
		is.NoErr(json.Unmarshal([]byte(w.ok("usage", "a", "--json")), &report))
		is.Equal([]int64{int64(report.Total.Turns), report.Total.Input, report.Total.Output}, []int64{3, spent.Input, spent.Output})
		is.True(spent.Input >= 400)
		is.Equal(report.Total.Cost > 0, host == "claude")
	})
}

func TestWhoMayReadWhoseJournal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.newQuiet("boss")
	w.newQuiet("lead", "--role", "controller")
	w.newQuiet("dev", "--role", "impl")
	lead, dev := w.as(hermit.Controller, "lead"), w.as(hermit.Impl, "dev")
	dev.ok("log", "dev", "--since", "today")
	dev.refuses("not its own agent", "log", "lead")
	lead.ok("log", "dev")
	lead.refuses("full access", "log", "boss")
	lead.refuses("own workers", "log", "hermit")
	w.refuses("no agent", "usage", "nobody")
	is.New(t).Equal(w.ok("usage", "month"), w.ok("usage", "--since", "month"))
	out := w.run("log", "dev", "--since", "soon")
	is.New(t).True(out.code == 2 && strings.Contains(out.stderr, `"soon" is no time`))
}

// aYear gives each of 100 agents a year of 100 turns a day. Their days' files are
// links to one for each day, or they would take 10 GB.
func (w *world) aYear() {
	is := is.New(w.t)
	j := &journal.Journal{Root: hermit.Root(w.root)}
	dir := func(agent int) string { return j.Root.Private("agents", fmt.Sprint("agent", agent), "journal") }
	for turn := range 100 {
		for _, e := range []journal.Entry{
			{Kind: journal.Prompt, Text: "Why is the build red?"},
			{Kind: journal.Tool, Tool: "Bash", Input: json.RawMessage(`{"command":"go test ./..."}`)},
			{Kind: journal.ToolResult, Text: strings.Repeat("ok  package 0.3s\n", 100)},
			{Kind: journal.End, Outcome: journal.Answered, Text: strings.Repeat("It is mended. ", 30)},
		} {
			e.Turn = fmt.Sprint(turn)
			j.Append(e)
		}
	}
	made, _ := filepath.Glob(j.Root.Private("journal", "*.jsonl"))
	lines, err := os.ReadFile(made[0])
	is.NoErr(err)
	for age := 364; age >= 0; age-- {
		day := time.Now().AddDate(0, 0, -age).Format(time.DateOnly)
		is.NoErr(hermit.WriteFile(filepath.Join(dir(0), day+".jsonl"), lines))
		for agent := range 100 {
			if agent > 0 {
				is.NoErr(os.MkdirAll(dir(agent), 0o700))
				is.NoErr(os.Link(filepath.Join(dir(0), day+".jsonl"), filepath.Join(dir(agent), day+".jsonl")))
			}
			for source, turns := range map[hermit.Source]int{hermit.FromChat: 50, hermit.FromSchedule: 40, hermit.FromAgent: 10} {
				j.Count(journal.Total{
					Day: day, Agent: fmt.Sprint("agent", agent), Model: "claude-sonnet-4-5-20250929", Source: source, Turns: turns,
					Usage: hermit.Usage{Input: 2_345_678, Cached: 2_000_000, Output: 23_456, Cost: 1.234567},
				})
			}
		}
	}
}

// BenchmarkJournalOfAYear times whole processes. Starting up and `status` are
// measured before there is a journal too.
func BenchmarkJournalOfAYear(b *testing.B) {
	w := newWorld(b)
	w.manyAsleep(100)
	command := func(name, want string, args ...string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				is.New(b).True(strings.Contains(w.ok(args...), want))
			}
			// GNU time, since the peak of our own child would include this process's.
			measured := w.command(args...)
			measured.Args = append([]string{"time", "-f", "%M"}, measured.Args...)
			var peak bytes.Buffer
			measured.Stderr = &peak
			if measured.Path, measured.Err = exec.LookPath("time"); measured.Run() == nil {
				fields := strings.Fields(peak.String())
				var kB float64
				_, err := fmt.Sscan(fields[len(fields)-1], &kB)
				is.New(b).NoErr(err)
				b.ReportMetric(kB/1000, "MB")
			}
		})
	}
	both := func(when string) {
		command("status "+when, "agent99", "status")
		b.Run("up "+when, func(b *testing.B) {
			for b.Loop() {
				fleet := w.up()
				b.StopTimer()
				fleet.stop()
				b.StartTimer()
			}
		})
	}
	both("without")
	w.aYear()
	both("with")
	command("log", "It is mended.", "log", "agent50")
	command("usage", "70000", "usage")
	command("usage of the year", "3650000", "usage", "--since", "400d")
}
