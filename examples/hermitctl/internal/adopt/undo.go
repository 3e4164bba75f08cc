package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// Undo gives the adopted agents back to the old kit, each on the conversation
// that it has now.
func (ad Adoption) Undo(ctx context.Context) (agents int, err error) {
	return ad.perform(ctx, "hermitctl adopt --undo", func(ctx context.Context) (all []work, err error) {
		s, err := look(ad.Config)
		for _, m := range s.members {
			if r := s.records[m.Agent.Name]; r != nil {
				all = append(all, work{m.Agent.Name, ad.undo(ctx, m.Agent, r)})
			}
		}
		return all, err
	})
}

func (ad Adoption) undo(ctx context.Context, a hermit.Agent, r *record) (steps []step) {
	note := func(format string, args ...any) { ad.Say(a.Name, "note: "+fmt.Sprintf(format, args...)) }
	if backlog, _ := bridge.ReadBacklog(a); backlog.Waiting > 0 {
		steps = append(steps, step{what: fmt.Sprintf("note: the old kit does not see its %d queued messages, which wait for the next adoption", backlog.Waiting)})
	}
	// Only after a whole adoption can the fleet have served it.
	if r.Stage == adopted && onOldBridge(r.Host) {
		steps = append(steps, step{"hand its present thread to the old bridge", func() error { return handBack(a) }})
	}
	steps = append(steps, step{do: func() error { return errors.Join(a.HandOver(), r.save(a, undoing)) }})
	steps = append(steps, step{"remove " + a.Name + ".toml", func() error {
		path := ad.Config.Path(a.Name)
		if text, err := os.ReadFile(path); err != nil || string(text) == r.Settings {
			return ignoreMissing(os.Remove(path))
		}
		kept := a.Private("settings-before-undo.toml")
		note("it had been edited, and is kept as %s", kept)
		return os.Rename(path, kept)
	}})
	for _, e := range r.Edits {
		steps = append(steps, step{"restore " + e.File, func() error {
			clean, err := e.revert(a.Root)
			if !clean && err == nil {
				note("the top of %s has been edited, so it is left as it is", e.File)
			}
			return err
		}})
	}
	steps = append(steps, step{do: func() error { return errors.Join(r.restoreAccess(), ignoreMissing(os.Remove(offsetPath(a)))) }})
	if r.Token != "" {
		steps = append(steps, step{"remove the copy of its bot token", func() error {
			token, err := a.Root.Token(a.Name)
			if err == nil && token != "" && fingerprint(token) != r.Token {
				note("its token has been replaced, so it stays in %s: give it to the old kit yourself", a.Root.TokenPath(a.Name))
			} else if err == nil {
				err = a.Root.SetToken(a.Name, "")
			}
			return err
		}})
	}
	for _, t := range r.Timers {
		if _, err := os.Stat(t.File); err != nil {
			steps = append(steps, step{what: "note: " + t.File + " is gone, so that job stays off"})
		} else {
			steps = append(steps, step{"turn on " + t.Name, func() error { return t.Restore(ctx, t.Was) }})
		}
	}
	if r.Bridge {
		steps = append(steps, step{"start its old bridge", func() error {
			if err := startBridge(ctx, a); err != nil {
				note("start.sh failed, so start it yourself: %v", err)
			}
			return nil
		}})
	}
	return append(steps, step{do: func() error { return os.Remove(recordPath(a)) }})
}

func handBack(a hermit.Agent) error {
	if err := hermit.Sweep(a.Root.Groups()); err != nil { // a fleet that crashed may have left a turn running
		return err
	}
	state, err := a.State()
	path := filepath.Join(a.Dir(), threadFile)
	old, errOld := readText(path)
	if err := errors.Join(err, errOld); err != nil {
		return err
	}
	if strings.TrimSpace(string(old)) != state.Session {
		err = hermit.RewriteFile(path, []byte(state.Session+"\n"))
	}
	// The old bridge does not hibernate, and its tools would signal the pid of a fleet that crashed.
	return errors.Join(err, a.SetPaused(nil), ignoreMissing(a.SetProcess(hermit.Process{})))
}

// restoreAccess puts back the plugin's list, if it is still the one that a launch
// made of ours.
func (r *record) restoreAccess() error {
	var access map[string]json.RawMessage
	var now, before []fleet.UserID
	if r.Listed == nil {
		return nil
	}
	if exists, err := readJSON(r.Access, &access); err != nil || !exists {
		return err
	}
	if json.Unmarshal(access["allowFrom"], &now) != nil || !slices.Equal(now, r.Allow) ||
		json.Unmarshal(r.Listed, &before) == nil && slices.Equal(now, before) {
		return nil
	}
	access["allowFrom"] = r.Listed
	return writeJSON(r.Access, access)
}
