package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// The most lines of each kind in a digest.
const (
	digestAgents = 20
	digestOthers = 10
)

func (a Agent) icon() string {
	switch {
	case a.Urgent:
		return "🆘"
	case a.State == Stuck:
		return "🟥"
	case a.State == Running || a.State == Waiting:
		return "🟨"
	case a.State == Hibernated:
		return "💤"
	case a.State == Down:
		return "⚫"
	case a.State == Away:
		return "🔌"
	}
	return "🟢"
}

// rank puts trouble first.
func (a Agent) rank() int {
	switch {
	case a.Urgent:
		return -3
	case a.State == Stuck:
		return -2
	case a.Trouble != "":
		return -1
	}
	return slices.Index([]State{Waiting, Down, Running, Idle, Away, Hibernated}, a.State)
}

func (a Agent) remark() string {
	if a.Trouble != "" {
		return strings.TrimSpace("⚠️ " + a.Trouble + " " + a.Note)
	}
	return a.Note
}

// spent words today's usage, with unit after the tokens.
func (a Agent) spent(unit string) string {
	var parts []string
	if n := a.Today.Input + a.Today.Output; n > 0 {
		parts = append(parts, internal.Tokens(n)+unit)
	}
	if a.Today.Cost > 0 {
		parts = append(parts, internal.Dollars(a.Today.Cost))
	}
	return strings.Join(parts, ", ")
}

func (a Agent) queued() string {
	if a.Queue == 0 {
		return ""
	}
	return strconv.Itoa(a.Queue)
}

// Table words the whole report for a terminal, in aligned columns.
func (r Report) Table() string {
	rows := [][]string{{"  ", "AGENT", "HOST", "STATE", "FOR", "QUEUE", "CONTEXT", "TODAY", "NOTE"}}
	for _, a := range r.Agents {
		rows = append(rows, []string{a.icon(), a.Name, a.Host, string(a.State), span(a.Since, r.Time),
			a.queued(), tokens(a.Context), a.spent(""), a.remark()})
	}
	if len(r.Machines) > 0 {
		rows[0] = slices.Insert(rows[0], 2, "MACHINE")
		for i, a := range r.Agents {
			rows[i+1] = slices.Insert(rows[i+1], 2, a.Machine)
		}
	}
	text := align(rows)
	if len(r.Agents) == 0 {
		text = "There are no agents.\n"
	}
	if len(r.Machines) > 0 {
		text += "\n" + r.MachineTable()
	}
	if len(r.Problems)+len(r.Notes) > 0 {
		text += "\n"
	}
	for _, p := range r.Problems {
		text += internal.OneLine(marked(p)) + "\n"
	}
	for _, note := range r.Notes {
		text += "Note: " + internal.OneLine(note) + ".\n"
	}
	text += workTable("WORKER", r.Workers, r.Time) + workTable("RUN", r.Runs, r.Time)
	rows = [][]string{{"  ", "AGENT", "TASK", "SCHEDULE", "LAST", "NOTE"}}
	for _, t := range r.Tasks {
		icon, note := taskWords(t)
		rows = append(rows, []string{icon, cmp.Or(t.Agent, "(fleet)"), t.Name, t.Schedule, ago(t.Last, r.Time), note})
	}
	if len(r.Tasks) > 0 {
		text += "\n" + align(rows)
	}
	return text
}

// Digest words the report for a chat, in Markdown. Trouble comes first, and
// of a large fleet the rest is counted.
func (r Report) Digest() string {
	agents := slices.Clone(r.Agents)
	slices.SortStableFunc(agents, func(a, b Agent) int { return a.rank() - b.rank() })
	var lines, counts []string
	count := map[string]int{}
	for i, a := range agents {
		if count[a.icon()]++; i >= digestAgents {
			continue
		}
		facts := []string{a.icon() + " **" + literal(a.Name) + "**", strings.TrimSpace(string(a.State) + " " + span(a.Since, r.Time))}
		if a.Machine != "" {
			facts[0] += " on " + literal(a.Machine)
		}
		for _, f := range [][2]string{{"queue ", a.queued()}, {"context ", tokens(a.Context)}, {"today ", a.spent(" tokens")}, {"", literal(a.remark())}} {
			if f[1] != "" {
				facts = append(facts, f[0]+f[1])
			}
		}
		lines = append(lines, strings.Join(facts, " · "))
	}
	for _, icon := range []string{"🆘", "🟥", "🟨", "🟢", "💤", "⚫", "🔌"} {
		if count[icon] > 0 {
			counts = append(counts, fmt.Sprint(icon, " ", count[icon]))
		}
	}
	parts := []string{strings.TrimSpace("**Fleet** " + strings.Join(counts, " · ")), paragraph(lines, len(agents)), r.machineDigest()}

	lines = nil
	for _, p := range r.Problems[:min(digestOthers, len(r.Problems))] {
		lines = append(lines, literal(marked(p)))
	}
	parts = append(parts, paragraph(lines, len(r.Problems)), workDigest("worker", r.Workers), workDigest("run", r.Runs))

	lines = nil
	tasks := slices.Concat(
		slices.DeleteFunc(slices.Clone(r.Tasks), func(t schedule.Entry) bool { return !ailing(t) }),
		slices.DeleteFunc(slices.Clone(r.Tasks), ailing))
	for _, t := range tasks[:min(digestOthers, len(tasks))] {
		icon, note := taskWords(t)
		facts := []string{icon + " " + taskName(t), t.Schedule, ago(t.Last, r.Time), note}
		lines = append(lines, literal(strings.Join(slices.DeleteFunc(facts, func(s string) bool { return s == "" }), " · ")))
	}
	parts = append(parts, paragraph(lines, len(tasks)))
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n")
}

func paragraph(lines []string, of int) string {
	if of > len(lines) {
		lines = append(lines, fmt.Sprintf("… and %d more", of-len(lines)))
	}
	return strings.Join(lines, "\n")
}

func ailing(t schedule.Entry) bool { return t.Late || t.Failure != "" }

func taskWords(t schedule.Entry) (icon, note string) {
	switch {
	case t.Problem != "":
		return "⚪", "not run: " + t.Problem
	case t.Failure != "" && t.Late:
		return "🟥", "late, and failing: " + t.Failure
	case t.Failure != "":
		return "🟥", "failing: " + t.Failure
	case t.Late:
		return "🟥", "late"
	case t.Running:
		return "🟨", "running or queued"
	}
	return "⏰", ""
}

func taskName(t schedule.Entry) string { return strings.TrimPrefix(t.Agent+"/"+t.Name, "/") }

func marked(problem string) string { return "🟥 " + unmarked(problem) }

func unmarked(problem string) string { return strings.TrimPrefix(problem, "🟥 ") }

func ago(t, now time.Time) string {
	if t.IsZero() {
		return "never ran"
	}
	return span(t, now) + " ago"
}

// span is empty if from is not known.
func span(from, to time.Time) string {
	switch d := max(0, to.Sub(from)); {
	case from.IsZero():
		return ""
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// tokens is empty for 0.
func tokens(n int64) string {
	if n == 0 {
		return ""
	}
	return internal.Tokens(n)
}

// literal makes a line of Markdown that shows text, or its start.
func literal(text string) string {
	return internal.EscapeMarkdown(fmt.Sprintf("%.300s", internal.OneLine(text)))
}

// align pads by what a terminal shows, which text/tabwriter does not know.
func align(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	last := len(widths) - 1
	for _, row := range rows {
		for i := range row {
			if row[i] = internal.OneLine(row[i]); row[i] == "" && i > 0 && i < last {
				row[i] = "-"
			}
			widths[i] = max(widths[i], columns(row[i]))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		line := ""
		for i, cell := range row[:last] {
			line += cell + strings.Repeat(" ", widths[i]-columns(cell)+2)
		}
		out.WriteString(strings.TrimRight(line+row[last], " ") + "\n")
	}
	return out.String()
}

func columns(text string) (n int) {
	for _, c := range text {
		switch kind := width.LookupRune(c).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case c < unicode.MaxASCII || !unicode.Is(unicode.Mn, c):
			n++
		}
	}
	return n
}
