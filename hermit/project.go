package hermit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// WorkspaceVar names the variable that holds the path of the workspace, in a
// session that runs in its agent's [Agent.Project].
const WorkspaceVar = "HERMIT_WORKSPACE"

// WorkDir returns the folder in which the agent works: Project, or else its workspace.
func (a Agent) WorkDir() string { return cmp.Or(a.Project, a.Dir()) }

// InProject reports whether the session runs in its agent's [Agent.Project]. A
// host then gives the model [Agent.Persona], lets the role apply to the workspace
// too, and writes nothing in Dir.
func (s Spec) InProject() bool {
	if s.Agent == nil || s.Agent.Project == "" {
		return false
	}
	return s.Dir == "" || s.Dir == s.Agent.Project || sameFile(s.Dir, s.Agent.Project)
}

func projectMissing(cause error) error {
	const retry = 5 * time.Second
	return &HoldError{
		Reason: fmt.Sprintf("The folder that the agent works in cannot be used (%v). Restore it, or change the agent's `dir`.", cause),
		Until:  time.Now().Add(retry), Cause: cause,
	}
}

// Persona returns the whole of the agent's instructions, for a CLI that starts
// outside the workspace and so would not find them. They begin by saying where
// the workspace is. file is as for [Agent.Brief].
func (a Agent) Persona(file string) (string, error) {
	preferred, from := a.briefFor(file)
	text, err := a.ReadFile(preferred)
	if errors.Is(err, fs.ErrNotExist) || bytes.HasPrefix(text, []byte(generated)) {
		file, text, err = a.instructions(from, file)
	}
	if internal.IgnoreMissing(err) != nil {
		return "", fmt.Errorf("read the instructions of %s: %w", a.Name, err)
	}
	var whole bytes.Buffer
	fmt.Fprintf(&whole, "Your workspace is %s. Where the instructions below speak of your folder, or name a file such as "+
		"MEMORY.md, they mean the one there. You may keep your memory and notes there wherever you may write in your working directory.\n"+
		"A working directory outside the workspace is the person's project. Follow its own instructions too, and leave no notes of yours in it.\n\n", a.Dir())
	a.inline(&whole, ".", text, map[string]bool{file: true, preferred: true})
	return whole.String(), nil
}
