package codex

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	finalAnswer = "final_answer"
	// unreadable is our own type of event, for a line that had to be skipped.
	unreadable = "hermit.unreadable"
)

// An event is a line of "codex exec --json".
type event struct {
	Type    string
	Thread  string `json:"thread_id"`
	Message string
	Error   struct{ Message string }
	Usage   tokens
	Item    item
}

type item struct {
	Type, Text, Phase, Message   string
	Command, Query, Server, Tool string
	Changes                      []struct{ Path string }
}

type tokens struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
}

func (t tokens) usage() hermit.Usage {
	return hermit.Usage{Input: t.Input, Cached: t.Cached, Output: t.Output}
}

// readEvents decodes r to its end. The channel is deep so that a slow OnEvent
// does not keep the last lines in the pipe after Codex has gone.
func readEvents(r io.Reader) <-chan event {
	events := make(chan event, 256)
	go func() {
		defer close(events)
		for line, err := range hermit.Lines(r) {
			var e event
			if err != nil {
				e = event{Type: unreadable, Message: err.Error()}
			} else {
				// A line that is not JSON leaves e empty, and a field of a new
				// shape spoils only itself.
				_ = json.Unmarshal(line, &e)
			}
			events <- e
		}
	}()
	return events
}

// tool names the tool that an item calls, if any, with a line about the call.
func (it item) tool() (name, about string) {
	switch it.Type {
	case "command_execution":
		return "shell", oneLine(unwrap(it.Command), 200)
	case "file_change":
		var paths []string
		for _, c := range it.Changes {
			paths = append(paths, c.Path)
		}
		return "apply_patch", oneLine(strings.Join(paths, ", "), 200)
	case "web_search":
		return "web_search", oneLine(it.Query, 200)
	case "mcp_tool_call":
		return it.Server + "." + it.Tool, ""
	case "collab_tool_call":
		return it.Tool, ""
	}
	return "", ""
}

// unwrap shortens `/bin/bash -lc 'ls -l'` to `ls -l`, for display.
func unwrap(command string) string {
	words := strings.SplitN(command, " ", 3)
	if len(words) < 3 || words[1] != "-c" && words[1] != "-lc" {
		return command
	}
	inner := words[2]
	if last := len(inner) - 1; last > 0 && inner[0] == inner[last] && (inner[0] == '\'' || inner[0] == '"') {
		return inner[1:last]
	}
	return inner
}

func oneLine(text string, limit int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}
