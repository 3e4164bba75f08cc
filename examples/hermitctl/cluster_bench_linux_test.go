package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
)

var clusterRest = flag.Duration("cluster.rest", 100*time.Second, "how long BenchmarkSleepingCluster watches the relay")

// BenchmarkSleepingCluster runs 20 fleets of 500 sleeping agents, the first with the
// bot and a topic for each. It reports what they cost that one, and how long `status` takes there, while
// all the machines share this one's cores.
func BenchmarkSleepingCluster(b *testing.B) {
	const machines, agents = 20, 500
	is, server := is.New(b), new(clustertest.Server)
	server.Start(b)
	var relay *world
	var pid int
	for i := range machines {
		w := newWorld(b)
		w.useCodex()
		w.manyAsleepCalled(fmt.Sprintf("m%d-", i), agents)
		server.Enrol(hermit.Root(w.root), fmt.Sprint("m", i))
		if i > 0 {
			w.up()
			continue
		}
		bot := w.useTelegram().NewBot("fleet_bot")
		w.env = append(w.env, "TELEGRAM_BOT_TOKEN="+bot.Token, "TELEGRAM_CHAT_ID="+bot.Direct(owner).ID())
		topics := map[string]string{} // as /home leaves them
		for n := range machines * agents {
			topics[fmt.Sprintf("m%d-%d", n/agents, n%agents)] = fmt.Sprint(n + 2)
		}
		listed, err := json.Marshal(topics)
		is.NoErr(err)
		w.write(".hermit/fleet.json", fmt.Sprintf(`{"group": "-100", "topics": %s}`, listed))
		relay = w
		pid = w.up().cmd.Process.Pid
	}
	allAsleep := func() bool { return strings.Count(relay.ok("status"), "💤") == machines*agents }
	relay.eventually("every machine has its names", allAsleep)
	time.Sleep(10 * time.Second)

	read := func(file, pattern string) (sum float64) {
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		is.NoErr(err)
		for _, text := range regexp.MustCompile(pattern).FindStringSubmatch(string(data))[1:] {
			n, err := strconv.ParseFloat(text, 64)
			is.NoErr(err)
			sum += n
		}
		return sum
	}
	cpuSeconds := func() float64 { return read("stat", `\) (?:\S+ ){11}(\d+) (\d+)`) / 100 }
	before := cpuSeconds()
	time.Sleep(*clusterRest)
	busy := (cpuSeconds() - before) / clusterRest.Seconds()
	for b.Loop() {
		is.True(allAsleep())
	}
	b.ReportMetric(100*busy, "%core")
	b.ReportMetric(read("status", `VmHWM:\s*(\d+)`)*1024/1e6, "peak-MB")
}
