package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// self checks that agents can run hermitctl, as their instructions tell them to.
func (e *exam) self(ctx context.Context) {
	if len(e.members) == 0 {
		return
	}
	e.selfCopy(ctx)
	var faults []shellFault
	agents := map[shellFault][]string{}
	for _, m := range e.members {
		if fault, found := e.shellFault(m); found {
			if agents[fault] == nil {
				faults = append(faults, fault)
			}
			agents[fault] = append(agents[fault], m.Agent.Name)
		}
	}
	for _, f := range faults {
		who, setting := strings.Join(agents[f], ", "), f.Key+" in "+f.File
		if f.variable == "PATH" {
			e.add("hermitctl", Fail, fmt.Sprintf("%s cannot run hermitctl: %s takes it off the PATH", who, setting),
				"remove that setting, or have it leave "+filepath.Dir(e.Self)+" on the PATH")
		} else {
			e.add("hermitctl", Warn, fmt.Sprintf("the commands of %s get no %s, because of %s, so hermitctl may miss this fleet", who, f.variable, setting),
				"remove that setting, or have it let HERMIT_* through")
		}
	}
	if e.findings == nil {
		e.add("hermitctl", OK, "it is on each agent's PATH", "")
	}
}

func (e *exam) selfCopy(ctx context.Context) {
	const again = "run `hermitctl up` or `hermitctl service install` again"
	if strings.ContainsRune(e.Self, os.PathListSeparator) && !hasSelf(os.Getenv("PATH"), "") {
		e.add("hermitctl", Fail, fmt.Sprintf("no agent can run hermitctl: %s has a %q, so it cannot be on a PATH", filepath.Dir(e.Self), os.PathListSeparator),
			"move the root, or install hermitctl in a folder on your own PATH")
	}
	if _, err := os.Stat(e.Self); errors.Is(err, fs.ErrNotExist) {
		// Whatever starts an agent makes the copy.
		if slices.ContainsFunc(e.members, isAlive) {
			e.add("hermitctl", Fail, "no agent can run hermitctl: "+e.Self+" is missing", "stop the fleet, and "+again)
		}
		return
	}
	if out, err := run(ctx, "", e.Self, "version"); err != nil || !strings.HasPrefix(out, "hermitctl ") {
		e.add("hermitctl", Fail, fmt.Sprintf("no agent can run hermitctl: %s: %v", e.Self, cause(cmp.Or(err, errors.New("it is another program")))),
			"remove it, and "+again+"; the root must not be mounted noexec")
	}
}

func isAlive(m fleet.Member) bool {
	state, _ := m.Agent.State()
	return state.Phase == hermit.Alive
}

// A shellFault is a setting of a CLI that keeps a variable from hermitctl.
type shellFault struct {
	hosts.Override
	variable string
}

func (e *exam) shellFault(m fleet.Member) (shellFault, bool) {
	override := e.Hosts.Get(m.Host).Override
	if override == nil {
		return shellFault{}, false
	}
	if o, found := override(environ(m), m.Agent.WorkDir(), "PATH"); found && !hasSelf(o.Value, filepath.Dir(e.Self)) {
		return shellFault{o, "PATH"}, true
	}
	for _, variable := range []string{"HERMIT_ROOT", "HERMIT_AGENT"} {
		if o, found := override(environ(m), m.Agent.WorkDir(), variable); found && o.Value == "" {
			return shellFault{o, variable}, true
		}
	}
	return shellFault{}, false
}

// hasSelf reports whether a PATH has the folder of our copy, or another hermitctl.
func hasSelf(path, ours string) bool {
	return slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, "hermitctl"))
		return filepath.IsAbs(dir) && (err == nil || filepath.Clean(dir) == ours)
	})
}
