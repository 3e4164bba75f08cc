package claude

import (
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

// ReadScreen reads the text of a terminal, without its escape sequences. Only
// the part under the conversation counts, since that may quote any dialog. The
// Keys of a ScreenResume pick the summary.
func ReadScreen(text string) pane.Screen {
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
			return pane.Screen{State: pane.ScreenBusy}
		}
		return pane.Screen{State: pane.ScreenIdle}
	case has("enter to select") && !has("resume full session"), has("do you want to") && choosing && !has("enter to confirm"):
		return pane.Screen{State: pane.ScreenQuestion}
	}
	if keys := summaryKeys(last); keys != nil {
		return pane.Screen{State: pane.ScreenResume, Keys: keys}
	}
	if has("enter to confirm") || has("esc to cancel") || has("enter to continue") || slices.ContainsFunc(last, isNumberedChoice) {
		return pane.Screen{State: pane.ScreenDialog}
	}
	return pane.Screen{State: pane.ScreenBlank}
}

func isCursor(line string) bool {
	return strings.HasPrefix(line, "❯") || strings.HasPrefix(line, ">")
}

func isNumberedChoice(line string) bool { return strings.HasPrefix(line, "❯ 1. ") }

// summaryKeys returns the keys that move the cursor to the summary and pick it,
// or nil if lines show no such choice.
func summaryKeys(lines []string) []pane.Key {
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
		slices.Repeat([]pane.Key{pane.Up}, max(0, cursor-summary)),
		slices.Repeat([]pane.Key{pane.Down}, max(0, summary-cursor)),
		[]pane.Key{pane.Enter})
}
