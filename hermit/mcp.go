package hermit

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// An MCPServer gives an agent more tools: a program, or a server at a URL. It
// runs outside any sandbox, so unless it is Trusted the role decides its use: a
// Reviewer gets none, a Restricted agent must ask before each call, and the others
// call it freely.
//
// In each value, ${NAME} stands for that variable of the session's environment,
// and ${NAME:-text} for text if the variable is empty. No value goes on the
// CLI's command line.
type MCPServer struct {
	// Name is what the tools are known by: letters, digits, - and _.
	Name string
	// Command is a program that speaks MCP on its standard streams, and its
	// arguments. The program is a name on PATH or an absolute path. It starts in
	// the working directory, with the session's environment and then Env.
	Command []string
	Env     map[string]string
	// URL, in place of Command, is a server on streamable HTTP. Each request to
	// it has the Headers.
	URL     string
	Headers map[string]string
	// Trusted gives its tools to every role, with no question before a call. The
	// model sees them without searching, and a call may last as long as the turn.
	Trusted bool
}

// Check returns an error if no host could use s. It repeats no value.
func (s MCPServer) Check() error {
	const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	var err error
	switch {
	case s.Name == "" || len(s.Name) > maxNameBytes || strings.Trim(s.Name, nameBytes) != "":
		err = fmt.Errorf("its name takes 1 to %d of A-Z, a-z, 0-9, - and _", maxNameBytes)
	case len(s.Command) > 0 && s.URL != "":
		err = errors.New("it has both a command and a url: keep one")
	case len(s.Command) > 0:
		err = s.checkCommand()
	case s.URL != "":
		err = s.checkURL(nameBytes)
	default:
		err = errors.New("it needs a command or a url")
	}
	if err != nil {
		return fmt.Errorf("the MCP server %q: %w", s.Name, err)
	}
	return nil
}

func (s MCPServer) checkCommand() error {
	program := s.Command[0]
	anchored := filepath.IsAbs(program) || strings.HasPrefix(program, "${")
	switch {
	case len(s.Headers) > 0:
		return errors.New("headers go with a url: give a command its secrets in env")
	case program == "":
		return errors.New("the first word of its command is empty")
	case !anchored && strings.Contains(program, " "):
		return errors.New(`give each word of its command apart, like ["tracker-mcp", "--stdio"]`)
	case !anchored && filepath.Base(program) != program:
		return errors.New("its program must be a name on PATH or an absolute path, since the agent could replace one in its own folder")
	case strings.Contains(strings.Join(s.Command, ""), "\x00"):
		return errors.New("its command has a NUL byte")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if err := CheckVariable(name, s.Env[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s MCPServer) checkURL(nameBytes string) error {
	scheme, rest, _ := strings.Cut(s.URL, "://")
	switch {
	case len(s.Env) > 0:
		return errors.New("env goes with a command: give a url its secrets in headers")
	case strings.HasPrefix(s.URL, "${"):
	case scheme != "http" && scheme != "https" || rest == "":
		return errors.New("its url must start with https:// or http://")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if name == "" || strings.Trim(name, nameBytes+".") != "" {
			return errors.New(`a header's name has only letters, digits and -: write it like { Authorization = "Bearer …" }`)
		}
		if strings.ContainsAny(s.Headers[name], "\r\n\x00") {
			return fmt.Errorf("the header %s must be one line", name)
		}
	}
	return nil
}
