package hermit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Spec says which conversation to open, and with what rights. A host refuses
// a [Feature] that it cannot honour, and [Check] asks it beforehand.
type Spec struct {
	// Dir is the working directory. The default is [Agent.WorkDir].
	Dir string
	// Agent, if set, gets the session in its ledger and its processes on
	// record, so that they can be swept after a crash.
	Agent *Agent
	// Resume is the id of the session to continue. Empty starts a new one, as a
	// Reviewer must.
	Resume string
	// Fork makes the session a new conversation that begins with the history of
	// Resume, which stays as it is. Its id comes with the first turn.
	Fork bool
	// Folders are further folders in which the agent may do what its role allows
	// in Dir. A relative one is taken from Dir.
	Folders []string
	// Aside marks a session beside the agent's conversation, such as a
	// scheduled run. It is never the active session or the wake target.
	Aside bool
	// Role is what the agent may do. The zero value is Restricted.
	Role Role
	// Model is passed to the CLI. The default is the CLI's own.
	Model string
	// Effort is how hard the model thinks. The default is the CLI's own.
	Effort Effort
	// Instructions are added to the CLI's own, the agent's persona and the role's
	// wording, and replace none of them. They hold for this session, a resumed
	// one too, and are never on a command line.
	Instructions string
	// Env holds KEY=value pairs to add to the environment of the CLI.
	Env []string
	// MCP lists servers whose tools the agent gets, as far as its role allows.
	// One that does not start is left out, with a warning in the Result.
	MCP []MCPServer
	// OnEvent, if set, is called for one event at a time, during turns and
	// between them. It must not call the Session.
	OnEvent func(Event)
	// Ask, if set, puts the agent's questions and permission requests to a
	// person. An error is a refusal, and the agent is given its text, except
	// over the Agent Client Protocol.
	Ask func(context.Context, Question) (Choice, error)
	// Grants adds a third option to permission requests, which allows the same
	// tool and [Question.Scope] for the rest of the conversation. With an Agent,
	// a grant outlasts the session. It is never written to the CLI's settings.
	Grants bool
	// Stream asks for [EventDelta] and [EventRetract], where the CLI has them.
	Stream bool
}

// Resolve returns s with Dir filled in, and it and Folders absolute and free of
// links. It refuses what no host may open, such as an unknown role, a Reviewer
// that resumes, and a folder that does not exist. For a missing [Agent.Project],
// which may come back, the error is a [*HoldError].
func (s Spec) Resolve() (Spec, error) {
	if err := s.validate(); err != nil {
		return s, err
	}
	if s.Dir == "" && s.Agent != nil {
		s.Dir = s.Agent.WorkDir()
	}
	if s.Dir == "" {
		return s, errors.New("no working directory: set Spec.Dir or Spec.Agent")
	}
	if info, err := os.Stat(s.Dir); err != nil && s.Agent != nil && s.Agent.Project != "" {
		return s, projectMissing(err)
	} else if err != nil {
		return s, fmt.Errorf("the working directory cannot be used: %w", err)
	} else if !info.IsDir() {
		return s, fmt.Errorf("the working directory %s is not a folder", s.Dir)
	}
	dir, err := filepath.Abs(s.Dir)
	if err == nil {
		s.Dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return s, err
	}
	s.Folders = slices.Clone(s.Folders)
	for i, folder := range s.Folders {
		s.Folders[i], err = resolveFolder(s.Dir, folder)
		if err != nil {
			return s, fmt.Errorf("a further folder cannot be used: %w", err)
		}
	}
	return s, nil
}

func (s Spec) validate() error {
	switch {
	case s.Role == Reviewer && s.Resume != "":
		return errors.New("a reviewer is always a fresh session, and cannot resume one")
	case s.Fork && s.Resume == "":
		return errors.New("there is nothing to fork: set Spec.Resume")
	case strings.Contains(s.Instructions, "\x00"):
		return errors.New("the instructions have a NUL byte")
	}
	named := map[string]bool{}
	for _, server := range s.MCP {
		if err := server.Check(); err != nil {
			return err
		}
		if named[server.Name] {
			return fmt.Errorf("two MCP servers have the same name, %q", server.Name)
		}
		named[server.Name] = true
	}
	return s.Role.Check()
}

func resolveFolder(dir, folder string) (string, error) {
	if folder == "" {
		return "", errors.New("its path is empty")
	}
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(dir, folder)
	}
	info, err := os.Stat(folder)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", folder)
	}
	return filepath.EvalSymlinks(folder)
}
