package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A Report is usage, added up in four ways. Days are in order, and the other lists
// have the largest first.
type Report struct {
	// Since is the first day that it covers.
	Since   string   `json:"since"`
	Total   Sum      `json:"total"`
	Days    []Sum    `json:"days"`
	Agents  []Sum    `json:"agents"`
	Models  []Sum    `json:"models"`
	Sources []Sum    `json:"sources"`
	Windows []Window `json:"windows"`
	// Missing says which machines of a cluster are left out, and why.
	Missing []string `json:"missing,omitempty"`
}

// A Sum is the usage of one day, agent, model or source.
type Sum struct {
	Name  string `json:"name"`
	Turns int    `json:"turns"`
	hermit.Usage
}

func (s *Sum) add(turns int, u hermit.Usage) {
	s.Turns += turns
	s.Usage = add(s.Usage, u)
}

type sums map[string]*Sum

func (all sums) add(name string, turns int, u hermit.Usage) {
	s := all[name]
	if s == nil {
		s = &Sum{Name: name}
		all[name] = s
	}
	s.add(turns, u)
}

func (all sums) sorted(order func(x, y Sum) int) []Sum {
	list := []Sum{}
	for _, s := range all {
		if *s != (Sum{Name: s.Name}) { // an estimate that was taken back
			list = append(list, *s)
		}
	}
	slices.SortFunc(list, order)
	return list
}

func byName(x, y Sum) int { return strings.Compare(x.Name, y.Name) }

func largestFirst(x, y Sum) int {
	return cmp.Or(cmp.Compare(y.Cost, x.Cost), cmp.Compare(y.Input+y.Output, x.Input+x.Output), byName(x, y))
}

// Report adds up what an agent, or with "" everyone, has spent from the local day
// of since on. It has the windows of every account.
func (j *Journal) Report(agent string, since time.Time) (Report, error) {
	all := newTally()
	err := j.eachMonth(agent, since, time.Time{}, all.add)
	return j.report(all, since), err
}

// Others adds to a journal's totals those of a cluster's other machines, and says
// what it had to leave out. It is called with the arguments that gave own.
type Others func(ctx context.Context, own []Total, agent string, from, to time.Time) (all []Total, missing []string)

// ReportWith is Report for a whole cluster. The windows are this machine's.
func (j *Journal) ReportWith(ctx context.Context, others Others, agent string, since time.Time) (Report, error) {
	own, err := j.Totals(agent, since, time.Time{})
	totals, missing := others(ctx, own, agent, since, time.Time{})
	all := newTally()
	all.add(totals)
	r := j.report(all, since)
	r.Missing = missing
	return r, err
}

// A tally is a Report while it is being added up.
type tally struct {
	total                         Sum
	days, agents, models, sources sums
}

func newTally() *tally { return &tally{days: sums{}, agents: sums{}, models: sums{}, sources: sums{}} }

func (all *tally) add(totals []Total) {
	for _, t := range totals {
		all.total.add(t.Turns, t.Usage)
		all.days.add(t.Day, t.Turns, t.Usage)
		all.agents.add(t.Agent, t.Turns, t.Usage)
		all.models.add(t.Model, t.Turns, t.Usage)
		all.sources.add(string(t.Source), t.Turns, t.Usage)
	}
}

func (j *Journal) report(all *tally, since time.Time) Report {
	windows, _ := j.Windows() // the next turn replaces a broken file
	return Report{
		Since: dayOf(since), Total: all.total, Days: all.days.sorted(byName),
		Agents: all.agents.sorted(largestFirst), Models: all.models.sorted(largestFirst), Sources: all.sources.sorted(largestFirst),
		Windows: append([]Window{}, windows...),
	}
}

// gaps is empty if nothing is missing.
func (r Report) gaps() string {
	if len(r.Missing) == 0 {
		return ""
	}
	return "Not complete: " + internal.OneLine(strings.Join(r.Missing, "; ")) + "."
}

// A grouping is one of a report's lists. unnamed stands for an empty name.
type grouping struct {
	title, unnamed string
	sums           []Sum
}

func (r Report) groupings() []grouping {
	return []grouping{{"Day", "", r.Days}, {"Agent", "(no agent)", r.Agents}, {"Model", "(not named)", r.Models}, {"Source", "(other)", r.Sources}}
}

func (g grouping) name(s Sum) string { return cmp.Or(inert(s.Name), g.unnamed) }

// String lays the report out as tables for a terminal.
func (r Report) String() string {
	var out strings.Builder
	if len(r.Days) == 0 {
		fmt.Fprintf(&out, "Nothing was used since %s.\n", r.Since)
	} else {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		row := func(name string, s Sum) {
			cost := "-"
			if s.Cost > 0 {
				cost = internal.Dollars(s.Cost)
			}
			fmt.Fprintf(table, "%s\t%7d%11s%8s%12s%13s\n", name, s.Turns, internal.Tokens(s.Input), internal.Tokens(s.Cached), internal.Tokens(s.Output), cost)
		}
		for i, g := range r.groupings() {
			if i > 0 {
				fmt.Fprintln(table, "\t")
			}
			fmt.Fprintf(table, "%s\t%7s%11s%8s%12s%13s\n", strings.ToUpper(g.title), "TURNS", "TOKENS IN", "CACHED", "TOKENS OUT", "COST")
			for _, s := range g.sums {
				row(g.name(s), s)
			}
			if i == 0 {
				row("Since "+r.Since, r.Total)
			}
		}
		_ = table.Flush() // a Builder cannot fail
	}
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	if note := r.unpriced(func(name string) string { return name }); note != "" {
		lines = append(lines, "", note)
	}
	if gaps := r.gaps(); gaps != "" {
		lines = append(lines, "", gaps)
	}
	for i, w := range r.Windows {
		if i == 0 {
			lines = append(lines, "", "PLAN")
		}
		lines = append(lines, w.describe(time.Now()))
	}
	return strings.Join(lines, "\n") + "\n"
}

// markdown lays the report out for a phone, with so many lines to a list.
func (r Report) markdown(most int) string {
	parts := []string{fmt.Sprintf("Nothing was used since %s.", r.Since)}
	if len(r.Days) > 0 {
		parts[0] = fmt.Sprintf("Since %s: %s", r.Since, r.Total.brief())
		for i, g := range r.groupings() {
			lines := []string{"**By " + strings.ToLower(g.title) + "**"}
			shown, rest := g.sums, []Sum(nil)
			if n := len(shown); n > most && i == 0 {
				shown, rest = shown[n-most:], shown[:n-most] // the latest days
			} else if n > most {
				shown, rest = shown[:most], shown[most:]
			}
			for _, s := range shown {
				lines = append(lines, "- "+internal.EscapeMarkdown(g.name(s))+": "+s.brief())
			}
			if len(rest) > 0 {
				var others Sum
				for _, s := range rest {
					others.add(s.Turns, s.Usage)
				}
				lines = append(lines, fmt.Sprintf("- %d more: %s", len(rest), others.brief()))
			}
			parts = append(parts, strings.Join(lines, "\n"))
		}
	}
	return paragraphs(append(parts, r.unpriced(internal.EscapeMarkdown), internal.EscapeMarkdown(r.gaps()), windowsMarkdown(r.Windows))...)
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n\n")
}

func windowsMarkdown(windows []Window) string {
	if len(windows) == 0 {
		return ""
	}
	text := "**Plan**"
	for _, w := range windows {
		text += "\n- " + internal.EscapeMarkdown(w.describe(time.Now()))
	}
	return text
}

// unpriced warns, where there is a cost, of the models that it leaves out.
func (r Report) unpriced(escape func(string) string) string {
	var names []string
	for _, s := range r.Models {
		if s.Cost == 0 && s.Input+s.Output > 0 {
			names = append(names, escape(cmp.Or(inert(s.Name), "an unnamed model")))
		}
	}
	if len(names) == 0 || r.Total.Cost == 0 {
		return ""
	}
	return "The costs leave out " + strings.Join(names, ", ") + ", for which only tokens are reported."
}

func (s Sum) brief() string {
	text := internal.Tokens(s.Input+s.Output) + " tokens, " + counted(s.Turns, "turn")
	if s.Cost > 0 {
		return internal.Dollars(s.Cost) + ", " + text
	}
	return text
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func (w Window) describe(now time.Time) string {
	const day = 24 * time.Hour
	length := "its window"
	switch {
	case w.Window <= 0:
	case w.Window%day == 0:
		length = fmt.Sprintf("the %d-day window", w.Window/day)
	case w.Window%time.Hour == 0:
		length = fmt.Sprintf("the %d-hour window", w.Window/time.Hour)
	default:
		length = fmt.Sprintf("the %d-minute window", w.Window/time.Minute)
	}
	text := fmt.Sprintf("%s: %.0f%% of %s", cmp.Or(internal.OneLine(w.Account), "the account"), w.Used*100, length)
	if now.Sub(w.Seen) > 15*time.Minute {
		text += " as of " + clock(w.Seen, now)
	}
	if !w.Reset.IsZero() {
		text += ", resets " + clock(w.Reset, now)
	}
	return text
}

// clock writes a time, with its date unless that is today's.
func clock(t, now time.Time) string {
	if dayOf(t) == dayOf(now) {
		return t.Local().Format("15:04")
	}
	return t.Local().Format("Mon 2 Jan 15:04")
}
