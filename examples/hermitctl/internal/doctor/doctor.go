// Package doctor checks what a fleet depends on. It spends no model turn, takes
// no message from a bot, and never repeats a token.
package doctor

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/telegram"
)

// A Level says how a check came out.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn" // the fleet works, less something
	Fail Level = "fail"
)

// A Finding is the outcome of one check. Any but an OK one has a Mend.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Mend   string `json:"mend,omitempty"`
}

// A Report is all that was found. OK says that nothing failed.
type Report struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

func (r Report) String() string {
	var text strings.Builder
	for _, f := range r.Findings {
		level := string(f.Level)
		if f.Level == Fail {
			level = "FAIL"
		}
		fmt.Fprintf(&text, "%-4s  %-11s  %s\n", level, f.Check, f.Detail)
		if f.Mend != "" {
			fmt.Fprintf(&text, "%19s→ %s\n", "", f.Mend)
		}
	}
	return text.String()
}

// A Doctor examines one root. All its fields must be set.
type Doctor struct {
	Config fleet.Config
	// Parts are those that the fleet would run.
	Parts []fleet.Part
	Hosts hosts.Table
	// Self is the copy of hermitctl that hooks run.
	Self string
	Bot  func(token string) *telegram.Bot
	// Browser returns an agent's Chrome.
	Browser func(agent string) (*chrome.Browser, error)
}

// An exam is one check under way.
type exam struct {
	Doctor
	members  []fleet.Member
	findings []Finding
}

func (e *exam) add(check string, level Level, detail, mend string) {
	e.findings = append(e.findings, Finding{check, level, printable(detail), printable(mend)})
}

// printable makes one line of what other programs and people's files have said.
func printable(text string) string {
	text = regexp.MustCompile(`\d{5,}:[\w-]{20,}`).ReplaceAllString(text, "[token]")
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// Examine runs the checks side by side, and reports them in a fixed order.
func (d Doctor) Examine(ctx context.Context) Report {
	first := exam{Doctor: d}
	first.settings()
	var checks []func(*exam, context.Context)
	for _, host := range d.Hosts {
		checks = append(checks, func(e *exam, ctx context.Context) { e.host(ctx, host) })
	}
	checks = append(checks,
		(*exam).fleet, (*exam).records, (*exam).transcripts, (*exam).self, (*exam).servers,
		(*exam).panes, (*exam).bots, (*exam).hooks,
		(*exam).secrets, (*exam).chrome, (*exam).recycleBin, (*exam).oldKit, (*exam).cluster,
	)
	exams := make([]exam, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		exams[i] = exam{Doctor: d, members: first.members}
		all.Go(func() { check(&exams[i], ctx) })
	}
	all.Wait()
	report := Report{Findings: first.findings}
	for _, e := range exams {
		report.Findings = append(report.Findings, e.findings...)
	}
	report.OK = !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Level == Fail })
	return report
}

func (e *exam) settings() {
	root := e.Config.Root
	_, err := e.Config.Settings()
	if err == nil {
		err = fleet.CheckSettings(e.Config, e.Parts...)
	}
	if err != nil {
		e.add("settings", Fail, err.Error(), "correct "+e.Config.Path(""))
	}
	names, err := root.Names()
	if err != nil {
		e.add("settings", Fail, err.Error(), "name the fleet's folder with --root")
	}
	for _, name := range names {
		m, err := e.Config.Member(name)
		if err != nil {
			e.add("settings", Fail, err.Error(), "correct "+e.Config.Path(name))
		} else if _, err := os.Stat(m.Agent.Dir()); err != nil {
			e.add("settings", Fail, name+" has no workspace: "+err.Error(), "restore it, or remove "+e.Config.Path(name))
		} else if _, err := os.Stat(m.Agent.WorkDir()); err != nil {
			e.add("settings", Fail, name+" has no folder to work in: "+err.Error(), "restore it, or correct dir in "+e.Config.Path(name))
		}
		e.members = append(e.members, m)
	}
	switch {
	case e.findings != nil:
	case len(names) == 0:
		e.add("settings", Warn, "there are no agents in "+string(root), "run `hermitctl up` or `hermitctl new NAME`, or name another folder with --root")
	default:
		e.add("settings", OK, fmt.Sprintf("%s, agents: %d", root, len(names)), "")
	}
}
