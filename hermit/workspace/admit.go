package workspace

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// Admit lets in agents that were made elsewhere, given by name with the token of
// each one's bot or "". It refuses a name or a bot that is taken, and then calls
// put, which brings their files, while no other agent is made or removed. The
// master stays who it was.
func Admit(config fleet.Config, tokens map[string]string, put func() error) error {
	unlock, err := lock(config.Root)
	if err != nil {
		return err
	}
	defer unlock()
	present, err := config.Root.Names()
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(tokens))
	for _, name := range names {
		if err := cmp.Or(hermit.CheckName(name), checkFree(config, name), checkUnused(config, name, tokens[name])); err != nil {
			return err
		}
	}
	if len(present) == 0 || len(names) == 0 || present[0] < names[0] {
		return put()
	}
	restore, err := keepMaster(config, names[0])
	if err != nil {
		return err
	}
	if err := put(); err != nil {
		return errors.Join(err, restore())
	}
	return nil
}
