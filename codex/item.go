package codex

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

const (
	// finalAnswer is the phase of a message that is addressed to the user.
	finalAnswer = "final_answer"
	// async is the delivery of one that was sent with a tool, in mid-turn.
	async = "async"

	shellTool = "shell"
	patchTool = "apply_patch"
)

// An item is one thing that happened in a turn. The two protocols spell some of
// its types and fields differently.
type item struct {
	Type, ID, Status string

	// Of a message or a warning.
	Text, Phase, Delivery, Message string
	ClientID                       string

	// Of a command.
	Command, Cwd, ProcessID string
	ExecOutput              string `json:"aggregated_output"`
	ServerOutput            string `json:"aggregatedOutput"`

	// Of the other tools.
	Changes                []change
	Query, Path, SavedPath string
	Server, Tool, Prompt   string
	Arguments, Action      json.RawMessage
	Result                 struct{ Content []struct{ Text string } }
	Error                  struct{ Message string }

	// Of a sub-agent.
	Kind, AgentPath, AgentThreadID string
	ReceiverThreadIDs              []string
}

// A change is what a patch does to one file.
type change struct {
	Path string `json:"path"`
	// Kind is a word under exec, and an object on the app server.
	Kind json.RawMessage `json:"kind"`
	Diff string          `json:"diff,omitempty"`
}

// A toolCall is an item as the events show it.
type toolCall struct {
	id, tool, about string
	input           toolInput
	// arguments, if set, are the input as the model gave it.
	arguments json.RawMessage
	output    string
	failed    bool
	// late says that the input is known only when the call has ended.
	late     bool
	subagent bool
}

type toolInput struct {
	Command string          `json:"command,omitempty"`
	Dir     string          `json:"cwd,omitempty"`
	Changes []change        `json:"changes,omitempty"`
	Query   string          `json:"query,omitempty"`
	Action  json.RawMessage `json:"action,omitempty"`
	Path    string          `json:"path,omitempty"`
	Prompt  string          `json:"prompt,omitempty"`
	Agent   string          `json:"agent,omitempty"`
}

// call reports whether the item is the call of a tool.
func (it item) call() (toolCall, bool) {
	c := toolCall{id: it.ID, failed: it.Status == "failed" || it.Status == "declined"}
	switch it.Type {
	case "command_execution", "commandExecution":
		c.tool = shellTool
		c.input = toolInput{Command: unwrap(it.Command), Dir: it.Cwd}
		c.about = c.input.Command
		c.output = cmp.Or(it.ExecOutput, it.ServerOutput)
	case "file_change", "fileChange":
		c.tool = patchTool
		c.input.Changes = it.Changes
		var paths []string
		for _, change := range it.Changes {
			paths = append(paths, change.Path)
		}
		c.about = strings.Join(paths, ", ")
	case "web_search", "webSearch":
		c.tool = "web_search"
		c.input = toolInput{Query: it.Query, Action: it.Action}
		c.about = it.Query
		c.late = true
	case "mcp_tool_call", "mcpToolCall":
		c.tool = it.Server + "." + it.Tool
		c.arguments = it.Arguments
		c.output = it.Error.Message
		for _, part := range it.Result.Content {
			c.output += part.Text
		}
	case "collab_tool_call", "collabAgentToolCall":
		c.tool = strings.NewReplacer("Agent", "_agent", "Input", "_input").Replace(it.Tool)
		c.input.Prompt = it.Prompt
	case "subAgentActivity":
		c.tool = map[string]string{"started": "spawn_agent", "interacted": "send_message", "interrupted": "interrupt_agent"}[it.Kind]
		c.input.Agent = it.AgentPath
		c.about = it.AgentPath
	case "imageView":
		c.tool = "view_image"
		c.input.Path = it.Path
		c.about = it.Path
	case "imageGeneration":
		c.tool = "imagegen"
		c.output = it.SavedPath
	}
	c.about = oneLine(c.about, 200)
	return c, c.tool != ""
}

func (c toolCall) wholeInput() json.RawMessage {
	if len(c.arguments) > 0 && c.arguments[0] == '{' {
		return c.arguments
	}
	return toJSON(c.input)
}

// toJSON is for values that cannot fail to encode.
func toJSON[T any](v T) json.RawMessage {
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // people read commands in it
	_ = encoder.Encode(v)
	return json.RawMessage(strings.TrimSpace(data.String()))
}

// unwrap returns the script of `/bin/bash -c 'ls -l'`. The model may name any
// program as its shell, so one that is not the system's stays in view.
func unwrap(command string) string {
	words, ok := splitWords(command)
	if !ok || len(words) != 3 || words[1] != "-c" && words[1] != "-lc" {
		return command
	}
	dir, shell := path.Split(words[0])
	system := []string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"}
	if !slices.Contains(system, dir) || !slices.Contains([]string{"sh", "bash", "zsh"}, shell) {
		return command
	}
	return words[2]
}

// splitWords undoes the POSIX quoting with which Codex joins arguments.
func splitWords(line string) (words []string, ok bool) {
	var word strings.Builder
	var quote byte
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote == 0 && c == ' ':
			words = append(words, word.String())
			word.Reset()
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", line[i+1]) >= 0):
			i++
			word.WriteByte(line[i])
		default:
			word.WriteByte(c)
		}
	}
	return append(words, word.String()), quote == 0
}

func oneLine(text string, limit int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}
