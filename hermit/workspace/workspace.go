// Package workspace creates, clones and removes the agents of a fleet.
//
// An agent is a folder of persona files made from embedded templates, a
// settings file beside it, and perhaps a bot token. Each change holds one lock
// on the root, so calls may race, also from several processes.
//
// A Create that is killed leaves a folder with a file .unfinished, which is no
// agent and can be removed. What an earlier agent of the same name left behind
// when it was deleted by hand is set aside in .hermit/agents, and its token is
// dropped.
package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A Spec describes an agent to create.
type Spec struct {
	Name string
	// AgentSettings become <name>.toml, where what is zero keeps its default.
	//
	// With Parent the agent is a clone, which shares that agent's persona and
	// memory. It takes the parent's Host, and its Model, Dir and allow-lists
	// unless they are given. Role is never inherited. A clone of a clone is one more
	// clone of the original.
	fleet.AgentSettings
	// Persona says what the agent is for. It goes in SOUL.md, or for a clone in
	// IDENTITY.md. The default is a general assistant.
	Persona string
	// Token is that of the agent's own bot. The default is to have none.
	Token string
}

// Create makes an agent, which is the master if it is the first. A running
// fleet sees all of it or nothing. If the name is taken the error wraps
// fs.ErrExist, and any failure leaves the root's agents and settings as they were.
func Create(config fleet.Config, spec Spec) (_ fleet.Member, err error) {
	if err := Check(config, spec); err != nil {
		return fleet.Member{}, err // before the root is made
	}
	unlock, err := lock(config.Root)
	if err != nil {
		return fleet.Member{}, err
	}
	defer unlock()
	if spec, err = resolve(config, spec); err != nil {
		return fleet.Member{}, err
	}

	var undo []func() error
	defer func() {
		for _, step := range slices.Backward(undo) {
			if err != nil {
				err = errors.Join(err, step())
			}
		}
	}()
	agent := hermit.Agent{Root: config.Root, Name: spec.Name, Parent: spec.Parent}
	if err := os.Mkdir(agent.Dir(), 0o700); err != nil {
		return fleet.Member{}, err
	}
	undo = append(undo, func() error { return os.RemoveAll(agent.Dir()) })
	// Unmarked, the folder would count as an agent before its role is on disk.
	if err := agent.WriteFile(internal.Unfinished, nil); err != nil {
		return fleet.Member{}, err
	}
	if err := furnish(agent, spec, config.CLIs); err != nil {
		return fleet.Member{}, err
	}

	// An earlier agent of this name, deleted by hand, must not pass on its
	// conversation, queue or bot.
	oldToken, err := config.Root.Token(spec.Name)
	if err != nil {
		return fleet.Member{}, err
	}
	undo = append(undo, func() error { return config.Root.SetToken(spec.Name, oldToken) })
	if err := config.Root.SetToken(spec.Name, spec.Token); err != nil {
		return fleet.Member{}, err
	}
	aside := agent.Private() + time.Now().Format(".20060102-150405.") + rand.Text()[:6]
	if err := os.Rename(agent.Private(), aside); err == nil {
		undo = append(undo, func() error { return os.Rename(aside, agent.Private()) })
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fleet.Member{}, err
	}

	restore, err := keepMaster(config, spec.Name)
	if err != nil {
		return fleet.Member{}, err
	}
	undo = append(undo, restore, func() error { return os.RemoveAll(config.Path(spec.Name)) })
	if err := hermit.WriteFile(config.Path(spec.Name), settingsFile(spec, config.CLIs.Names())); err != nil {
		return fleet.Member{}, err
	}
	member, err := config.Member(spec.Name)
	if err != nil {
		return fleet.Member{}, err
	}
	return member, os.Remove(filepath.Join(agent.Dir(), internal.Unfinished))
}

// Check returns the error with which Create would refuse spec now. It changes nothing.
func Check(config fleet.Config, spec Spec) error {
	_, err := resolve(config, spec)
	return err
}

// resolve checks spec, and fills in what a clone inherits.
func resolve(config fleet.Config, spec Spec) (Spec, error) {
	if err := cmp.Or(hermit.CheckName(spec.Name), spec.Role.Check(), checkFree(config, spec.Name)); err != nil {
		return spec, err
	}
	if _, err := config.Settings(); err != nil {
		return spec, err
	}
	for _, id := range spec.Allow {
		if err := id.UnmarshalText([]byte(id)); err != nil {
			return spec, err
		}
	}
	if err := checkUnused(config, spec.Name, spec.Token); err != nil {
		return spec, err
	}
	spec, err := inherit(config, spec)
	if err != nil {
		return spec, err
	}
	return spec, cmp.Or(checkRole(config, spec), checkProject(config, spec))
}

// checkRole refuses a role that the host cannot enforce.
func checkRole(config fleet.Config, spec Spec) error {
	cli, _ := config.CLIs.Find(cmp.Or(spec.Host, config.DefaultHost)) // it may be one of Fleet.Hosts
	if err := hermit.Check(cli.Host, hermit.Spec{Role: spec.Role}); errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// checkProject refuses a Dir that the agent could not work in.
func checkProject(config fleet.Config, spec Spec) error {
	dir, err := config.Project(spec.Name, spec.AgentSettings)
	if dir == "" {
		return err
	}
	_, err = hermit.Spec{Dir: dir}.Resolve()
	return err
}

func inherit(config fleet.Config, spec Spec) (Spec, error) {
	if spec.Parent == "" {
		return spec, nil
	}
	parent, err := config.Member(spec.Parent)
	if err != nil {
		return spec, fmt.Errorf("cannot clone: %w", err)
	}
	if spec.Host != "" && spec.Host != parent.Host {
		return spec, fmt.Errorf("a clone runs on its parent's host, and %s runs on %s: leave the host out", spec.Parent, parent.Host)
	}
	spec.Parent, spec.Host, spec.Model = cmp.Or(parent.Parent, spec.Parent), parent.Host, cmp.Or(spec.Model, parent.Model)
	spec.Dir = cmp.Or(spec.Dir, parent.Dir)
	if spec.Allow == nil && spec.AllowOn == nil {
		spec.Allow, spec.AllowOn = parent.Allow, parent.AllowOn
	}
	if _, err := os.Stat(hermit.Agent{Root: config.Root, Name: spec.Parent}.Dir()); err != nil {
		return spec, fmt.Errorf("cannot clone an agent that has no workspace: %w", err)
	}
	return spec, nil
}

// checkFree ignores case, as the filesystems of macOS and Windows do.
func checkFree(config fleet.Config, name string) error {
	entries, err := os.ReadDir(string(config.Root))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if !strings.EqualFold(strings.TrimSuffix(e.Name(), ".toml"), name) {
			continue
		}
		path, mend := filepath.Join(string(config.Root), e.Name()), "choose another"
		if _, err := os.Lstat(filepath.Join(path, internal.Unfinished)); err == nil {
			mend = "it is half made, so remove it unless it is being made just now"
		}
		return fmt.Errorf("the name is taken (%s: %w): %s", path, fs.ErrExist, mend)
	}
	return nil
}

func lock(root hermit.Root) (unlock func(), err error) {
	if err := root.Init(); err != nil {
		return nil, err
	}
	return internal.Lock(root.Private("provision.lock"))
}
