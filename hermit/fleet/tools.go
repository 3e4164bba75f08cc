package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
)

// An agentFile is all that the fleet itself reads in <name>.toml.
type agentFile struct {
	AgentSettings
	toolTables
}

// toolTables are [env] and [mcp] as they were written. They are checked here and
// not by the parser, whose errors repeat values.
type toolTables struct {
	Env any `toml:"env"`
	MCP any `toml:"mcp"`
}

func isToolTable(name string) bool { return name == "env" || name == "mcp" }

// withoutSecrets rewords a syntax error in or near those tables.
func withoutSecrets(err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	table, _, _ := strings.Cut(syntax.LastKey, ".")
	if !ok || !isToolTable(table) || strings.Contains(syntax.Message, "has already been defined") {
		return err
	}
	return fmt.Errorf(`line %d, in [%s], cannot be read: write NAME = "value", with the value in quotes, and in single quotes if it has a backslash`,
		syntax.Position.Line, table)
}

// tools are an agent's variables and servers, by name.
type tools struct {
	env     map[string]string
	servers map[string]hermit.MCPServer
}

// equip fills in m.Env and m.MCP.
func (c Config) equip(m *Member, own toolTables) error {
	all := tools{env: map[string]string{}, servers: map[string]hermit.MCPServer{}}
	if m.Parent != "" {
		if err := c.inherit(*m, all); err != nil {
			return fmt.Errorf("%s is a clone, and %s: %w", m.Agent.Name, c.Path(m.Parent), err)
		}
	}
	err := c.readTools(own, m.Host, all)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Path(m.Agent.Name), err)
	}
	for _, name := range slices.Sorted(maps.Keys(all.env)) {
		m.Env = append(m.Env, name+"="+all.env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(all.servers)) {
		m.MCP = append(m.MCP, all.servers[name])
	}
	return nil
}

// inherit adds the tools of a clone's parent.
func (c Config) inherit(clone Member, into tools) error {
	var parent struct {
		Role hermit.Role `toml:"role"`
		toolTables
	}
	if _, err := decodeFile(c.Path(clone.Parent), &parent); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A server was allowed to one role, and would be a way out of another's sandbox.
	// A restricted agent asks before each call.
	if clone.Role != parent.Role && clone.Role != hermit.FullAccess && clone.Role != hermit.Restricted {
		parent.MCP = nil
	}
	return c.readTools(parent.toolTables, clone.Host, into)
}

func (c Config) readTools(tables toolTables, host string, into tools) error {
	if tables.Env != nil && !c.readElsewhere("env") {
		env, err := readValues(tables.Env, "env")
		if err != nil {
			return err
		}
		cli, _ := c.CLIs.Find(host) // an unknown host is reported when it is chosen
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if err := checkVariable(cli, name, env[name]); err != nil {
				return fmt.Errorf("[env]: %w", err)
			}
		}
		maps.Copy(into.env, env)
	}
	if tables.MCP == nil || c.readElsewhere("mcp") {
		return nil
	}
	servers, ok := tables.MCP.(map[string]any)
	if !ok {
		return errors.New("mcp is a table for each server: write [mcp.NAME] on a line, and its command or url below")
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server, err := readServer(name, servers[name])
		if err != nil {
			return err
		}
		into.servers[name] = server
	}
	return nil
}

func checkVariable(cli CLI, name, value string) error {
	if name == "TELEGRAM_BOT_TOKEN" {
		return errors.New("TELEGRAM_BOT_TOKEN is kept from agents: take it out")
	}
	// A line that is added to the end of the file lands in its last table.
	if slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[AgentSettings]()), func(f reflect.StructField) bool { return f.Tag.Get("toml") == name }) {
		return fmt.Errorf("%s is a setting of the agent's: move it above the first [table]", name)
	}
	if name != "" && name == cli.HomeVar && value != "" && !filepath.IsAbs(value) {
		return fmt.Errorf("%s must be an absolute path, or start with ~/", name)
	}
	return hermit.CheckVariable(name, value)
}

func readServer(name string, written any) (s hermit.MCPServer, err error) {
	s.Name = name
	table, ok := written.(map[string]any)
	if !ok {
		return s, fmt.Errorf("mcp.%s is not a server: write [mcp.NAME] on a line, and its command or url below", name)
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		where := "mcp." + name + "." + key
		switch value := table[key]; key {
		case "command":
			s.Command, err = readCommand(value, where)
		case "env":
			s.Env, err = readValues(value, where)
		case "url":
			s.URL, err = readValue(value, where)
			s.URL = strings.TrimSpace(s.URL)
		case "headers":
			s.Headers, err = readValues(value, where)
		case "args":
			err = fmt.Errorf(`unknown key %q: put the arguments in command, like ["tracker-mcp", "--stdio"]`, where)
		default:
			err = fmt.Errorf("unknown key %q: a server has command and env, or url and headers", where)
		}
		if err != nil {
			return s, err
		}
	}
	return s, s.Check()
}

func readCommand(written any, where string) (command []string, err error) {
	words, ok := written.([]any)
	if !ok {
		return nil, fmt.Errorf(`%s is a list of words: write it like ["tracker-mcp", "--stdio"]`, where)
	}
	command = make([]string, len(words))
	for i, word := range words {
		if command[i], err = readValue(word, where); err != nil {
			return nil, err
		}
	}
	return command, nil
}

func readValues(written any, where string) (values map[string]string, err error) {
	table, ok := written.(map[string]any)
	if !ok {
		return nil, fmt.Errorf(`%s is a table: write [%[1]s] on a line, and NAME = "value" below`, where)
	}
	values = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if values[name], err = readValue(table[name], where+"."+name); err != nil {
			return nil, err
		}
		if name == "PATH" {
			values[name], err = readPath(values[name], where)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// readValue takes a whole number or a truth value for its spelling.
func readValue(written any, where string) (string, error) {
	switch v := written.(type) {
	case string:
		return withHome(v)
	case int64:
		return strconv.FormatInt(v, 10), nil
	case bool:
		return strconv.FormatBool(v), nil
	}
	return "", fmt.Errorf("%s must be text in quotes", where)
}

// readPath leaves out $PATH in [env], where the usual folders follow anyway.
func readPath(list, where string) (_ string, err error) {
	var dirs []string
	for _, dir := range filepath.SplitList(list) {
		if where == "env" && (dir == "$PATH" || dir == "${PATH}") {
			continue
		}
		if dir, err = withHome(dir); err != nil {
			return "", err
		}
		dirs = append(dirs, dir)
	}
	return strings.Join(dirs, string(os.PathListSeparator)), nil
}

// withHome keeps the rest as it is spelt: Claude Code files a login under that.
func withHome(value string) (string, error) {
	if value != "~" && !strings.HasPrefix(value, "~/") {
		return value, nil
	}
	home, err := os.UserHomeDir()
	return home + value[1:], err
}
