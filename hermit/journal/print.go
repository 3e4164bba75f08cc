package journal

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A Printer writes entries for a person at a terminal. Control characters in them
// are spelled out, and each line of a text is indented, so none can pass for an entry.
type Printer struct {
	Out io.Writer
	// Full also shows a prompt's preface, a tool's input, and all of its result and of a reply.
	Full bool

	day string
	// previous is the kind of the entry before. end and command are the last of theirs,
	// so that what a chat was sent for them can be brief.
	previous     Kind
	end, command Entry
	// turn is that of the last entry that had one, and askers has who began those under way.
	turn   string
	askers map[string]string
}

// Print writes one entry, after the date if that is new.
func (p *Printer) Print(e Entry) error {
	var out strings.Builder
	day := dayOf(e.Time)
	opens := e.Kind == Command || e.Kind == Wake || e.Kind == Prompt && p.previous != Wake
	if p.day != "" && (day != p.day || opens) {
		out.WriteByte('\n')
	}
	if day != p.day {
		p.day = day
		out.WriteString(e.Time.Local().Format("Monday 2006-01-02\n"))
	}
	label, text := p.describe(e)
	text = lines(p.whose(e), text)
	p.previous = e.Kind
	switch e.Kind {
	case End:
		p.end = e
	case Command:
		p.command = e
	}
	lead := fmt.Sprintf("%s  %-9s", e.Time.Local().Format(time.TimeOnly), inert(label))
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		out.WriteString(strings.TrimRight(lead+" "+inert(strings.TrimSuffix(line, "\r")), " "))
		out.WriteByte('\n')
		lead = strings.Repeat(" ", len(time.TimeOnly)+2+9)
	}
	_, err := io.WriteString(p.Out, out.String())
	return err
}

// whose names the turn of e where turns interleave, as a worker's does with its agent's.
func (p *Printer) whose(e Entry) string {
	if e.Turn == "" {
		return ""
	}
	asker, switched := p.askers[e.Turn], e.Turn != p.turn
	p.turn = e.Turn
	switch e.Kind {
	case Prompt:
		if p.askers == nil {
			p.askers = map[string]string{}
		}
		p.askers[e.Turn] = who(e.Asker)
	case End:
		delete(p.askers, e.Turn)
	}
	if !switched || asker == "" {
		return ""
	}
	return "(in the turn of " + asker + ")"
}

func (p *Printer) describe(e Entry) (label, text string) {
	switch e.Kind {
	case Prompt, Steer:
		label = "asked"
		if e.Kind == Steer {
			label = "added"
		}
		if p.Full {
			return label, lines(who(e.Asker), e.Preface, e.Text)
		}
		return label, lines(who(e.Asker), e.Text)
	case Text:
		return "wrote", e.Text
	case Tool:
		if p.Full {
			return "tool", lines(bySubagent(e)+e.Tool, string(e.Input))
		}
		return "tool", bySubagent(e) + e.Tool + " " + gist(cmp.Or(e.Text, string(e.Input)), 200)
	case ToolResult:
		return p.result(e)
	case Question:
		return "question", lines(e.Text, buttons(e))
	case Choice:
		if e.Error != "" {
			return "no choice", e.Error
		}
		return "chose", who(e.Asker) + ": " + e.Text
	case End:
		return string(e.Outcome), lines(e.Error, e.Text, "("+e.figures()+")")
	case Command:
		return "command", who(e.Asker) + ": " + e.Text
	case Reply:
		text = e.Text
		if answer := strings.TrimSpace(p.end.Text); !p.Full && e.Asker.Message != "" && e.Asker.Message == p.command.Asker.Message {
			text = firstLine(text, 200)
		} else if !p.Full && len(answer) > 80 {
			text = strings.Replace(text, answer, "(the answer above)", 1)
		}
		for _, path := range e.Files {
			if !p.Full {
				path = filepath.Base(path)
			}
			text = lines(text, "[File: "+path+"]")
		}
		return "sent", lines(text, buttons(e))
	case Hold:
		return "on hold", e.Text
	case Release:
		return "released", e.Text
	case Sleep:
		return "slept", e.Text
	case Wake:
		return "woke", e.Text
	}
	return string(e.Kind), e.Text
}

func (p *Printer) result(e Entry) (label, text string) {
	label = "  result"
	if e.Failed {
		label = "  error"
	}
	text = cmp.Or(strings.TrimSpace(e.Text), "(no output)")
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case p.Full && e.Clipped > 0:
		text += fmt.Sprintf("\n(%d bytes were left out)", e.Clipped)
	case p.Full:
	case e.Clipped > 0:
		text = fmt.Sprintf("%s (%d bytes in all)", gist(first, 120), len(e.Text)+e.Clipped)
	default:
		text = firstLine(text, 120)
	}
	return label, bySubagent(e) + text
}

// firstLine says how many lines it leaves out.
func firstLine(text string, most int) string {
	first, rest, several := strings.Cut(strings.TrimSpace(text), "\n")
	if !several {
		return gist(first, most)
	}
	return fmt.Sprintf("%s (+%s)", gist(first, most), counted(strings.Count(rest, "\n")+1, "line"))
}

func bySubagent(e Entry) string {
	if e.Subagent {
		return "(sub-agent) "
	}
	return ""
}

func buttons(e Entry) string {
	var labels []string
	for _, b := range e.Buttons {
		labels = append(labels, "["+b.Label+"]")
	}
	return strings.Join(labels, " ")
}

// figures says what a turn took.
func (e Entry) figures() string {
	precision := time.Second
	if e.Duration < 10*time.Second {
		precision = 100 * time.Millisecond
	}
	parts := []string{e.Duration.Round(precision).String()}
	if e.Model != "" {
		parts = append(parts, e.Model)
	}
	if u := e.Usage; u.Input+u.Output > 0 {
		parts = append(parts, internal.Tokens(u.Input)+" tokens in", internal.Tokens(u.Output)+" out")
	}
	if e.Usage.Cost > 0 {
		parts = append(parts, internal.Dollars(e.Usage.Cost))
	}
	return strings.Join(parts, ", ")
}

// who names an asker, and the way that it came.
func who(a hermit.Asker) (name string) {
	switch a.Source {
	case hermit.FromChat:
		name = cmp.Or(a.From.Name, a.From.ID, "someone") + " in chat"
	case hermit.FromTerminal:
		name = "the terminal"
	case hermit.FromWeb:
		name = "the page"
	case hermit.FromOutside:
		name = "the script " + cmp.Or(a.From.Name, strings.TrimPrefix(a.From.ID, "token:"))
	case hermit.FromAgent:
		name = "the agent " + a.From.Agent
	case hermit.FromSchedule:
		name = "the task " + a.Name
	case hermit.FromItself:
		name = "the agent itself"
	case hermit.FromWorker, hermit.FromRun:
		name = "the " + string(a.Source) + " " + a.Name
	default:
		name = cmp.Or(a.From.Name, a.Name, string(a.Source), "the program")
	}
	if a.Chat.Machine != "" {
		name += " on " + a.Chat.Machine
	}
	return internal.OneLine(name)
}

func lines(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			kept = append(kept, strings.Trim(text, "\n"))
		}
	}
	return strings.Join(kept, "\n")
}

// gist is text on one line, of at most so many characters.
func gist(text string, most int) string {
	var out strings.Builder
	for word := range strings.FieldsSeq(text) {
		for _, c := range " " + word {
			if most--; most < -1 {
				return strings.TrimSpace(out.String()) + "…"
			}
			out.WriteRune(c)
		}
	}
	return strings.TrimSpace(out.String())
}

// inert spells out what could drive a terminal or turn a line around.
func inert(line string) string {
	var out strings.Builder
	for _, c := range line {
		switch {
		case c == '\t':
			out.WriteString("    ")
		case unicode.IsControl(c) || unicode.In(c, unicode.Zl, unicode.Zp) || '\u202a' <= c && c <= '\u202e' || '\u2066' <= c && c <= '\u2069':
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}
