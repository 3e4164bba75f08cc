package claude

import (
	"slices"
	"strings"
)

// A ScreenState is what the CLI's own interface shows.
type ScreenState string

// The states of a screen.
const (
	ScreenBlank    ScreenState = "blank"    // no interface: it is starting, or has quit
	ScreenIdle     ScreenState = "idle"     // it waits for a prompt
	ScreenBusy     ScreenState = "busy"     // a turn runs
	ScreenQuestion ScreenState = "question" // a turn waits for an answer or a permission
	ScreenResume   ScreenState = "resume"   // it offers to resume from a summary
	ScreenDialog   ScreenState = "dialog"   // any other dialog; no key is safe to press
)

// A Screen is a reading of a terminal in which the CLI runs.
type Screen struct {
	State ScreenState
	// Keys pick the summary on a ScreenResume. They are "Up", "Down" and
	// "Enter", as tmux names them.
	Keys []string
}

// ReadScreen reads the text of a terminal, without its escape sequences. Only
// the part under the conversation counts, since that may quote any dialog.
func ReadScreen(text string) Screen {
	// parts are the stretches between horizontal rules.
	parts := [][]string{nil}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "────") {
			parts = append(parts, nil)
		} else if line = strings.Trim(line, " \u00a0│\r\n"); line != "" {
			parts[len(parts)-1] = append(parts[len(parts)-1], line)
		}
	}
	last := parts[len(parts)-1]
	foot := strings.ToLower(strings.Join(last, "\n"))
	has := func(words string) bool { return strings.Contains(foot, words) }
	var above []string
	if len(parts) > 2 {
		above = parts[len(parts)-2]
	}
	choosing := slices.ContainsFunc(last, isCursor)
	switch {
	case len(above) > 0 && isCursor(above[0]) && !has("esc to cancel") && !has("enter to confirm"): // the input box
		if has("esc to interrupt") {
			return Screen{State: ScreenBusy}
		}
		return Screen{State: ScreenIdle}
	case has("enter to select") && !has("resume full session"), has("do you want to") && choosing && !has("enter to confirm"):
		return Screen{State: ScreenQuestion}
	}
	if keys := summaryKeys(last); keys != nil {
		return Screen{ScreenResume, keys}
	}
	if has("enter to confirm") || has("esc to cancel") || has("enter to continue") || slices.ContainsFunc(last, isNumberedChoice) {
		return Screen{State: ScreenDialog}
	}
	return Screen{State: ScreenBlank}
}

func isCursor(line string) bool {
	return strings.HasPrefix(line, "❯") || strings.HasPrefix(line, ">")
}

func isNumberedChoice(line string) bool { return strings.HasPrefix(line, "❯ 1. ") }

// summaryKeys returns the keys that move the cursor to the summary and pick it,
// or nil if lines show no such choice.
func summaryKeys(lines []string) []string {
	cursor, summary, n := -1, -1, 0
	for _, line := range lines {
		label := strings.TrimLeft(line, "❯> \u00a00123456789.")
		switch {
		case strings.HasPrefix(label, "Resume from summary"):
			summary = n
		case strings.HasPrefix(label, "Resume full session"), strings.Contains(label, "ask me again"):
		default:
			continue
		}
		if isCursor(line) {
			cursor = n
		}
		n++
	}
	if cursor < 0 || summary < 0 {
		return nil
	}
	return slices.Concat(
		slices.Repeat([]string{"Up"}, max(0, cursor-summary)),
		slices.Repeat([]string{"Down"}, max(0, summary-cursor)),
		[]string{"Enter"})
}
