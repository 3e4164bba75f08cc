package web

import (
	"net/http"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const (
	defaultDays = 30
	maxDays     = 366
)

func (a *api) usage(w http.ResponseWriter, r *http.Request, _ Key) error {
	days, err := number(r, "days", defaultDays, maxDays)
	if err != nil {
		return err
	}
	agent := r.URL.Query().Get("agent")
	if agent != "" && hermit.CheckName(agent) != nil { // totals outlive their agent, so any name will do
		return noAgent(agent)
	}
	year, month, day := time.Now().Date()
	noon := func(daysAgo int) time.Time { return time.Date(year, month, day-daysAgo, 12, 0, 0, 0, time.Local) }
	totals, err := a.journal.Totals(agent, noon(days-1), noon(0))
	if err != nil {
		return err
	}
	var missing []string
	if a.others != nil {
		totals, missing = a.others.AddTotals(r.Context(), totals, agent, noon(days-1), noon(0))
	}
	report := usageReport{Missing: missing, Totals: append([]journal.Total{}, totals...), Windows: []planWindow{}}
	for ago := days - 1; ago >= 0; ago-- {
		report.Days = append(report.Days, noon(ago).Format(time.DateOnly))
	}
	windows, _ := a.journal.Windows() // a broken file is replaced at the next turn
	for _, window := range windows {
		report.Windows = append(report.Windows, planWindow{window.Account, int(window.Window.Minutes()), window.Used, window.Reset})
	}
	if report.Budgets, err = a.budgetLines(agent); err != nil {
		return err
	}
	return writeJSON(w, report)
}

// budgetLines has every budget, or those that an agent is under.
func (a *api) budgetLines(agent string) ([]budgetLine, error) {
	lines := []budgetLine{}
	if a.budget == nil {
		return lines, nil
	}
	report, err := a.budget.Report()
	if agent != "" {
		report = report.For(agent)
	}
	for _, b := range report.Budgets {
		line := budgetLine{Agent: b.Agent, Period: "day", Unit: "usd", Limit: b.Limit + b.Extra, Spent: b.Spent, Reset: b.Reset}
		if b.Kind == budget.MonthlyUSD || b.Kind == budget.MonthlyTokens {
			line.Period = "month"
		}
		if b.Kind == budget.DailyTokens || b.Kind == budget.MonthlyTokens {
			line.Unit = "tokens"
		}
		lines = append(lines, line)
	}
	return lines, err
}
