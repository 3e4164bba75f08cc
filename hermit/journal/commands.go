package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	usualTurns, mostTurns = 5, 30
	// chatLogDays bounds how far /log looks back, since no turn begins while it runs.
	chatLogDays = 30
	// chatListLines is the most lines of one list of /usage.
	chatListLines = 10
)

type chatCommands struct {
	journal *Journal
	fleet   *fleet.Fleet
	others  Others // may be nil
}

func (c chatCommands) list() []bridge.Command {
	return []bridge.Command{
		{Name: "log", Help: "Show the last turns: /log NUMBER for more, or /log WORDS to search", Run: c.log},
		{Name: "usage", Help: "Show tokens and cost, or those of seven days with /usage week", Run: c.usage},
	}
}

// usage shows the whole fleet's only to the owner.
func (c chatCommands) usage(ctx context.Context, b *bridge.Bridge, m hermit.Message, args string) (string, error) {
	if args == "" {
		return c.ownUsage(b)
	}
	since, err := ParseSince(args, time.Now())
	if err != nil {
		return "", err
	}
	var report Report
	switch {
	case !c.fleet.FromOwner(m):
		report, err = c.journal.Report(b.Agent.Name, since)
		report.Windows = slices.DeleteFunc(report.Windows, func(w Window) bool { return w.Account != b.Account })
	case c.others == nil:
		report, err = c.journal.Report("", since)
	default:
		report, err = c.journal.ReportWith(ctx, c.others, "", since)
	}
	return report.markdown(chatListLines), err
}

func (c chatCommands) ownUsage(b *bridge.Bridge) (string, error) {
	spent, errSpent := c.journal.Spent(b.Agent.Name)
	last, errLast := b.Agent.Spending()
	if state, _ := b.Agent.State(); state.Session != last.Session {
		last = hermit.Spending{}
	}
	line := func(u hermit.Usage) string {
		text := fmt.Sprintf("%s tokens in (%s cached), %s out", internal.Tokens(u.Input), internal.Tokens(u.Cached), internal.Tokens(u.Output))
		if u.Cost > 0 {
			text += ", " + internal.Dollars(u.Cost)
		}
		return text
	}
	text := fmt.Sprintf("- Today: %s\n- This month: %s\n- This conversation: %s\n- Context: %s tokens",
		line(spent.Today), line(spent.Month), line(last.Conversation), internal.Tokens(last.Context))
	windows, _ := c.journal.Windows() // the next turn replaces a broken file
	windows = slices.DeleteFunc(windows, func(w Window) bool { return w.Account != b.Account })
	return paragraphs(text, windowsMarkdown(windows)), errors.Join(errSpent, errLast)
}

// log shows the owner everything in the home chat, the terminal and the page. Any
// other chat gets only its own turns.
func (c chatCommands) log(ctx context.Context, b *bridge.Bridge, m hermit.Message, args string) (string, error) {
	if m.From.Agent != "" {
		return "", errors.New("it is for people, not for agents")
	}
	count, words := usualTurns, strings.ToLower(args)
	if n, err := strconv.Atoi(args); err == nil && 0 < n && n < 100 { // a larger one is more likely a ticket
		count, words = min(n, mostTurns), ""
	}
	home, _ := c.fleet.Home(b.Agent.Name)
	source := m.Asker().Source
	everything := c.fleet.MayCommand(m) && (m.Chat == home || source == hermit.FromTerminal || source == hermit.FromWeb)

	var shown []string
	turns := map[string][]Entry{} // latest first, until the prompt is found
	q := Query{Agent: b.Agent.Name, Since: time.Now().AddDate(0, 0, -chatLogDays)}
	for e, err := range c.journal.scan(q, true, nil) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return "", err
		}
		if e.Turn == "" {
			if line := betweenTurns(e); line != "" && words == "" && everything && len(shown) < 2*mostTurns {
				shown = append(shown, line)
			}
			continue
		}
		turns[e.Turn] = append(turns[e.Turn], e)
		if e.Kind != Prompt {
			continue
		}
		entries := turns[e.Turn]
		delete(turns, e.Turn)
		wanted := words == "" || slices.ContainsFunc(entries, func(e Entry) bool { return e.mentions(words) })
		if !wanted || !everything && !sameChat(e.Asker.Chat, m.Chat) {
			continue
		}
		slices.Reverse(entries)
		shown = append(shown, summarize(entries))
		if count--; count == 0 {
			break
		}
	}
	switch {
	case len(shown) > 0:
		slices.Reverse(shown)
		return paragraphs(shown...), nil
	case words != "":
		return fmt.Sprintf("No turn of the last %d days has those words.", chatLogDays), nil
	case everything:
		return fmt.Sprintf("%s has had no turn in the last %d days.", b.Agent.Name, chatLogDays), nil
	}
	return fmt.Sprintf("This chat has had no turn in the last %d days.", chatLogDays), nil
}

func sameChat(x, y hermit.Chat) bool { return x == y && x != hermit.Chat{} }

func escaped(text string, most int) string { return internal.EscapeMarkdown(inert(gist(text, most))) }

func betweenTurns(e Entry) string {
	when := "**" + clock(e.Time, time.Now()) + "** "
	switch e.Kind {
	case Hold:
		return when + "On hold: " + escaped(e.Text, 160)
	case Release:
		return when + "Went on"
	case Sleep:
		return when + "Hibernated"
	}
	return ""
}

// summarize tells of one turn, whose prompt comes first, in a few lines of Markdown.
func summarize(entries []Entry) string {
	first := entries[0]
	head := "**" + clock(first.Time, time.Now()) + "** " + escaped(who(first.Asker), 60)
	if text := escaped(first.Text, 160); text != "" {
		head += ": " + text
	}
	var tools, middle []string
	calls, failed := map[string]int{}, 0
	last := "- No end yet: it is running, or the program was killed"
	for _, e := range entries {
		switch e.Kind {
		case Tool:
			if calls[e.Tool]++; calls[e.Tool] == 1 {
				tools = append(tools, e.Tool)
			}
		case ToolResult:
			if e.Failed {
				failed++
			}
		case Steer:
			middle = append(middle, "- Added: "+escaped(e.Text, 100))
		case Question:
			middle = append(middle, "- It asked: "+escaped(e.Text, 100))
		case Choice:
			if e.Error != "" {
				middle = append(middle, "- No answer: "+escaped(e.Error, 100))
			} else {
				middle = append(middle, "- From "+escaped(who(e.Asker), 60)+": "+escaped(e.Text, 100))
			}
		case End:
			outcome := cmp.Or(string(e.Outcome), "ended")
			last = "- " + strings.ToUpper(outcome[:1]) + outcome[1:] + " (" + escaped(e.figures(), 120) + ")"
			if text := escaped(cmp.Or(e.Error, e.Text), 240); text != "" {
				last += ": " + text
			}
		}
	}
	for i, name := range tools {
		if calls[name] > 1 {
			tools[i] += " ×" + strconv.Itoa(calls[name])
		}
	}
	used := ""
	if len(tools) > 0 {
		used = "- Used " + escaped(strings.Join(tools, ", "), 160)
	}
	if failed > 0 && used != "" {
		used += "; " + counted(failed, "call") + " failed"
	}
	if most := 6; len(middle) > most {
		middle = append(middle[:most], "- …")
	}
	return lines(head, used, lines(middle...), last)
}
