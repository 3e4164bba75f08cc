package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// BenchmarkWarmClaudeTurn times a message from a Telegram chat to an open Claude
// session and back, with streaming on. Its baseline is the same turn on the pipes
// of a bare claude in a twin workspace. The two take turns, and the medians are compared.
func BenchmarkWarmClaudeTurn(b *testing.B) {
	is, w := is.New(b), newWorld(b)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a")
	w.newQuiet("twin")
	w.up()
	bridged := func() {
		chat.Say("hello")
		answer, err := chat.Next(b.Context())
		for err == nil && (answer.Text != "ok" || answer.Silent) { // a preview
			answer, err = chat.Next(b.Context())
		}
		is.NoErr(err)
	}

	cmd := exec.Command(hermittest.Program(b, "claude"), "-p", "--verbose", "--dangerously-skip-permissions",
		"--input-format", "stream-json", "--output-format", "stream-json")
	cmd.Dir, cmd.Env = filepath.Join(w.root, "twin"), w.env
	in, err := cmd.StdinPipe()
	is.NoErr(err)
	out, err := cmd.StdoutPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	defer func() { in.Close(); is.NoErr(cmd.Wait()) }()
	lines := bufio.NewReader(out)
	bare := func() {
		_, err := fmt.Fprintln(in, `{"type":"user","message":{"role":"user","content":"hello"}}`)
		for line := ""; err == nil && !strings.Contains(line, `"result":"ok"`); {
			line, err = lines.ReadString('\n')
		}
		is.NoErr(err)
	}

	var times [2][]time.Duration
	bridged()
	bare()
	for b.Loop() {
		for i, turn := range []func(){bridged, bare} {
			time.Sleep(50 * time.Millisecond) // for the other to finish writing its transcript
			began := time.Now()
			turn()
			times[i] = append(times[i], time.Since(began))
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	ours, baseline := times[0][b.N/2], times[1][b.N/2]
	b.ReportMetric(float64(ours), "ns/op")
	b.ReportMetric(float64(baseline), "baseline-ns/op")
	b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
}

// BenchmarkFirstWords times from the request to the model, which answers at once,
// to the first draft in the chat. The median and the worst are reported.
func BenchmarkFirstWords(b *testing.B) {
	for _, host := range []string{"claude", "codex"} {
		b.Run(host, func(b *testing.B) {
			is, w := is.New(b), newWorld(b)
			claude, codex := w.useClaude(), w.useCodex()
			requests := func() int { return len(claude.Requests()) + len(codex.Requests()) }
			server := w.useTelegram()
			w.write("hermit.toml", "") // with Telegram's pace
			server.LimitRates()
			_, chat := w.newOnBot(server, "a", "--host", host)
			w.up()
			var times []time.Duration
			for n := 0; b.Loop(); n++ {
				mark, before := string(rune('A'+n%26)), requests()
				asked := time.Now()
				chat.Say(script(step{Text: mark + " is for the answer, which ends with " + strconv.Itoa(n) + ".", Pace: 100 * time.Millisecond}))
				began := asked
				for requests() == before {
					began = time.Now()
					time.Sleep(time.Millisecond)
				}
				first, err := chat.WaitDraft(w.waiting(), func(d telegramtest.Draft) bool {
					return d.Time.After(asked) && strings.HasPrefix(d.Text, mark)
				})
				is.NoErr(err)
				times = append(times, first.Time.Sub(began))
				w.expect(chat, "ends with "+strconv.Itoa(n)+".")
				time.Sleep(2 * time.Second) // a person reads it
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "ns/op")
			b.ReportMetric(float64(times[len(times)-1].Milliseconds()), "worst-ms")
		})
	}
}

// BenchmarkSleepingFleet measures `up` with only hibernated agents on one bot:
// its peak resident memory since it started, and its CPU time over 100 s, which
// is four looks at the files. The fleet of one agent is the baseline.
func BenchmarkSleepingFleet(b *testing.B) {
	var baseline float64
	for _, n := range []int{1, 1000, 10_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			is, w := is.New(b), newWorld(b)
			w.useCodex()
			bot := w.useTelegram().NewBot("fleet_bot")
			w.env = append(w.env, "TELEGRAM_BOT_TOKEN="+bot.Token, "TELEGRAM_CHAT_ID="+bot.Direct(owner).ID())
			w.manyAsleep(n)
			pid := w.up().cmd.Process.Pid
			time.Sleep(10 * time.Second)
			read := func(file string) string {
				data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
				is.NoErr(err)
				return string(data)
			}
			number := func(text string) float64 {
				v, err := strconv.ParseFloat(text, 64)
				is.NoErr(err)
				return v
			}
			cpuSeconds := func() float64 {
				stat := strings.Fields(read("stat"))
				return (number(stat[13]) + number(stat[14])) / 100
			}
			before, began := cpuSeconds(), time.Now()
			for b.Loop() {
				time.Sleep(100 * time.Second)
			}
			peak := number(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(read("status"))[1]) * 1024 / 1e6
			if n == 1 {
				baseline = peak
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(cpuSeconds()-before)/time.Since(began).Seconds(), "%core")
			b.ReportMetric(peak, "peak-MB")
			if baseline > 0 {
				b.ReportMetric(peak/baseline, "x-baseline")
			}
			is.Equal(strings.Count(w.ok("status"), "💤"), n)
		})
	}
}
