package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// Remove takes an agent out of the fleet. It gives its workspace, settings and
// private state to discard, which must move each path away, say to the recycle
// bin. If it was the master, the first of the others by name takes its place.
//
// The caller stops the agent first: Remove refuses one that is alive or locked,
// and one whose clones would lose their persona and memory. After a failure it
// can be called again.
func Remove(config fleet.Config, name string, discard func(path string) error) error {
	if err := CheckRemove(config, name); err != nil {
		return err // before the root is made
	}
	unlock, err := lock(config.Root)
	if err != nil {
		return err
	}
	defer unlock()
	if err := CheckRemove(config, name); err != nil {
		return err
	}
	member, _ := config.Member(name) // one with broken settings can be removed too
	agent := member.Agent
	release, err := agent.Lock()
	if err != nil {
		return fmt.Errorf("%s is %w: stop that first", name, err)
	}
	defer release()
	if state, _ := agent.State(); state.Phase == hermit.Alive {
		return fmt.Errorf("%s is still served by process %d: stop that first", name, state.Process.PID)
	}

	// The workspace goes first: without its settings it would be an agent
	// still, with the role of one that has none.
	for _, path := range []string{agent.Dir(), config.Root.TokenPath(name), agent.Private(), config.Path(name)} {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := discard(path); err != nil {
			return err
		}
	}

	settings, _ := config.Settings() // a broken file is the fleet's to report
	others, err := config.Root.Names()
	if err == nil && settings.Master == name && len(others) > 0 {
		_, err = setMaster(config, others[0])
	}
	return err
}

// CheckRemove returns the error with which Remove would refuse an agent even
// once it is stopped. It changes nothing.
func CheckRemove(config fleet.Config, name string) error {
	names, err := config.Root.Names()
	if err != nil {
		return err
	}
	if !slices.Contains(names, name) {
		_, err := config.Member(name) // which says why
		return cmp.Or(err, fmt.Errorf("no agent is called exactly %q: %w", name, fs.ErrNotExist))
	}
	clones := slices.DeleteFunc(names, func(other string) bool {
		member, _ := config.Member(other)
		return other == name || member.Parent != name && !linked(config.Root, other, name)
	})
	if len(clones) > 0 {
		return fmt.Errorf("the persona and memory of %s are shared by %s: remove the clones first", name, strings.Join(clones, ", "))
	}
	return nil
}

// linked finds a clone whose settings are broken or do not say so.
func linked(root hermit.Root, clone, parent string) bool {
	soul := func(name string) string { return filepath.Join(string(root), name, "SOUL.md") }
	theirs, errTheirs := os.Stat(soul(clone))
	ours, errOurs := os.Lstat(soul(parent))
	return errTheirs == nil && errOurs == nil && os.SameFile(theirs, ours)
}
