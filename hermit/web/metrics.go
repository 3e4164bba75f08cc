package web

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// latencyBounds are the upper bounds, in seconds, of the histogram of turns.
var latencyBounds = [...]float64{1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800}

// counts are the turns that have ended since the page was turned on.
type counts struct {
	mu      sync.Mutex
	turns   map[turnKind]int
	buckets [len(latencyBounds) + 1]int
	seconds float64
}

type turnKind struct {
	agent   string
	outcome journal.Outcome
}

func (c *counts) add(end journal.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turns == nil {
		c.turns = map[turnKind]int{}
	}
	c.turns[turnKind{end.Agent, end.Outcome}]++
	bucket, _ := slices.BinarySearch(latencyBounds[:], end.Duration.Seconds())
	c.buckets[bucket]++
	c.seconds += end.Duration.Seconds()
}

// write gives each of agents a count of failures, so that its first one is an increase.
func (c *counts) write(out *exposition, agents []row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out.family("turns_total", "counter", "Turns that have ended, by outcome.")
	byName := func(x, y turnKind) int {
		return cmp.Or(cmp.Compare(x.agent, y.agent), cmp.Compare(x.outcome, y.outcome))
	}
	for _, k := range slices.SortedFunc(maps.Keys(c.turns), byName) {
		out.sample("", float64(c.turns[k]), "agent", k.agent, "outcome", string(k.outcome))
	}
	out.family("turn_failures_total", "counter", "Turns that have failed.")
	for _, r := range agents {
		out.sample("", float64(c.turns[turnKind{r.line.Name, journal.Failed}]), "agent", r.line.Name)
	}
	out.family("turn_duration_seconds", "histogram", "How long turns took.")
	total := 0
	for i, n := range c.buckets {
		total += n
		bound := "+Inf"
		if i < len(latencyBounds) {
			bound = formatNumber(latencyBounds[i])
		}
		out.sample("_bucket", float64(total), "le", bound)
	}
	out.sample("_sum", c.seconds)
	out.sample("_count", float64(total))
}

func (a *api) metrics(w http.ResponseWriter, _ *http.Request, k Key) error {
	now, err := a.board.look(a.ctx, k)
	if err != nil {
		return err
	}
	totals, err := a.journal.Totals("", time.Time{}, time.Time{})
	if err != nil {
		return err
	}
	out := &exposition{}
	a.activity.counts.write(out, now.rows)
	writeSpending(out, totals)
	writeStates(out, now)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = out.WriteTo(w) // a client that has gone needs no error
	return nil
}

// writeSpending goes by the journal's totals, which count every process and outlast a restart.
func writeSpending(out *exposition, totals []journal.Total) {
	spent := map[string]hermit.Usage{}
	for _, t := range totals {
		spent[t.Agent] = spent[t.Agent].Add(t.Usage)
	}
	agents := slices.Sorted(maps.Keys(spent))
	out.family("tokens_total", "counter", "Tokens used. Input is less those read from a cache.")
	for _, agent := range agents {
		u := spent[agent]
		out.sample("", float64(u.Input-u.Cached), "agent", agent, "kind", "input")
		out.sample("", float64(u.Cached), "agent", agent, "kind", "cached")
		out.sample("", float64(u.Output), "agent", agent, "kind", "output")
	}
	out.family("cost_usd_total", "counter", "US dollars spent, where the CLI reports them.")
	for _, agent := range agents {
		out.sample("", spent[agent].Cost, "agent", agent)
	}
}

func writeStates(out *exposition, now snapshot) {
	states := map[status.State]int{status.Idle: 0, status.Running: 0, status.Waiting: 0, status.Stuck: 0, status.Hibernated: 0, status.Down: 0}
	out.family("agent_state", "gauge", "1 for the state that an agent is in.")
	for _, r := range now.rows {
		states[r.line.State]++
		out.sample("", 1, "agent", r.line.Name, "state", string(r.line.State))
	}
	out.family("agents", "gauge", "Agents in each state.")
	for _, state := range slices.Sorted(maps.Keys(states)) {
		out.sample("", float64(states[state]), "state", string(state))
	}
	out.family("queue_depth", "gauge", "Messages that wait for a turn.")
	for _, r := range now.rows {
		out.sample("", float64(r.line.Queue), "agent", r.line.Name)
	}
	out.family("context_tokens", "gauge", "The size of an agent's conversation.")
	for _, r := range now.rows {
		out.sample("", float64(r.line.Context), "agent", r.line.Name)
	}
	out.family("needs", "gauge", "Things that wait for the owner.")
	out.sample("", float64(len(now.needs())))
}

// An exposition is Prometheus's text format.
type exposition struct {
	bytes.Buffer
	name string
}

func (e *exposition) family(name, kind, help string) {
	e.name = "hermit_" + name
	e.WriteString("# HELP " + e.name + " " + help + "\n# TYPE " + e.name + " " + kind + "\n")
}

// sample adds one to the last family. labels are names and values in turn.
func (e *exposition) sample(suffix string, value float64, labels ...string) {
	e.WriteString(e.name + suffix)
	opening := "{"
	for pair := range slices.Chunk(labels, 2) {
		e.WriteString(opening + pair[0] + `="` + escapeLabel(pair[1]) + `"`)
		opening = ","
	}
	if len(labels) > 0 {
		e.WriteByte('}')
	}
	e.WriteString(" " + formatNumber(value) + "\n")
}

func escapeLabel(value string) string {
	value = strings.ReplaceAll(strings.ToValidUTF8(value, "?"), `\`, `\\`)
	return strings.ReplaceAll(strings.ReplaceAll(value, `"`, `\"`), "\n", `\n`)
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
