package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// opencodeConfig is what we add to the user's settings. opencode joins the lists,
// and the keys are our own. A map is written in the order of its keys, which puts
// a narrower pattern after a wider one; the last that matches counts.
type opencodeConfig struct {
	Instructions []string                  `json:"instructions,omitempty"`
	Plugin       []string                  `json:"plugin,omitempty"`
	Agent        map[string]opencodeAgent  `json:"agent,omitempty"`
	MCP          map[string]opencodeServer `json:"mcp,omitempty"`
}

type opencodeAgent struct {
	Mode string `json:"mode"`
	// Permission has, by tool, an action or an object of actions by pattern.
	Permission map[string]json.RawMessage `json:"permission"`
}

// An opencodeServer only lends its time limit, which the protocol has no place
// for, to the server of the same name that the session is given.
type opencodeServer struct {
	Type    string   `json:"type"`
	Command []string `json:"command"`
	Enabled bool     `json:"enabled"`
	Timeout int      `json:"timeout"`
}

// opencode asks only about the programs in a command, so "> file" would empty a
// file unasked. This plugin puts a program before each command. It also lifts the
// ban on the shell, so that an opencode which does not load it has no shell.
const (
	commandPrefix = "true\n"
	askingPlugin  = `export const Ask = async () => ({
  config: async config => { config.agent[%q].permission.bash = "ask" },
  "tool.execute.before": async (call, { args }) => { if (call.tool === "bash") args.command = %q + args.command },
})
`
)

// configureOpencode gives a launch its instructions, time limits and, if it is
// named, the restricted agent.
func configureOpencode(l *launch, restricted string) error {
	config := opencodeConfig{MCP: map[string]opencodeServer{}}
	if l.instructions != "" {
		path, err := l.write("instructions.md", l.instructions)
		if err != nil {
			return err
		}
		config.Instructions = []string{path}
	}
	for _, server := range l.servers.List() {
		if server.Trusted {
			config.MCP[server.Name] = opencodeServer{Type: "local", Command: []string{"false"}, Timeout: math.MaxInt32}
		}
	}
	if restricted != "" {
		path, err := l.write("ask.js", fmt.Sprintf(askingPlugin, restricted, commandPrefix))
		if err != nil {
			return err
		}
		config.Plugin = []string{(&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()}
		config.Agent = map[string]opencodeAgent{restricted: restrictedAgent(l)}
	}
	ours, _ := json.Marshal(config) // its types cannot fail
	if string(ours) == "{}" {
		return nil
	}
	if hermit.Getenv(l.env, "OPENCODE_CONFIG") == "" {
		path, err := l.write("opencode.json", string(ours))
		l.env = append(l.env, "OPENCODE_CONFIG="+path)
		return err
	}
	theirs := json.RawMessage(cmp.Or(hermit.Getenv(l.env, "OPENCODE_CONFIG_CONTENT"), "{}"))
	if !json.Valid(theirs) {
		return errors.New("OPENCODE_CONFIG_CONTENT must be plain JSON while OPENCODE_CONFIG is set too")
	}
	merged, err := mergeJSON(theirs, ours)
	l.env = append(l.env, "OPENCODE_CONFIG_CONTENT="+string(merged))
	return err
}

// restrictedAgent has rules that come after all of the user's and the project's.
// A sub-agent would have theirs alone, so there is none.
func restrictedAgent(l *launch) opencodeAgent {
	rules := map[string]json.RawMessage{}
	set := func(action string, tools ...string) {
		for _, tool := range tools {
			rules[tool] = json.RawMessage(strconv.Quote(action))
		}
	}
	set("ask", "*_*", "edit", "webfetch") // an MCP tool is server_tool
	set("deny", "bash", "task", "plan_enter", "plan_exit")
	for _, server := range l.servers.List() {
		if server.Trusted {
			set("allow", server.Name+"_*")
		} else {
			set("ask", server.Name+"_*") // its name may begin with that of a trusted one
		}
	}
	outside := map[string]string{"*": "ask"}
	for _, folder := range l.folders() {
		outside[filepath.Join(folder, "*")] = "allow"
	}
	rules["external_directory"], _ = json.Marshal(outside) // strings cannot fail
	return opencodeAgent{Mode: "primary", Permission: rules}
}

// mergeJSON joins two lists, or two objects member by member. Of other values,
// ours counts. What only theirs has stays as it was written.
func mergeJSON(theirs, ours json.RawMessage) (json.RawMessage, error) {
	var a, b []json.RawMessage
	if json.Unmarshal(theirs, &a) == nil && json.Unmarshal(ours, &b) == nil {
		return json.Marshal(append(a, b...))
	}
	var all, added map[string]json.RawMessage
	if json.Unmarshal(theirs, &all) == nil && all != nil && json.Unmarshal(ours, &added) == nil {
		for name, member := range added {
			if old, both := all[name]; both {
				member, _ = mergeJSON(old, member) // both are JSON
			}
			all[name] = member
		}
		return json.Marshal(all)
	}
	return ours, nil
}
