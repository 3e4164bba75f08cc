package backup

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func (p *packer) removeScratch() {
	if p.scratch != "" {
		_ = os.RemoveAll(p.scratch)
	}
}

// A keeper is a host that has a copy, among the agent's records, of a transcript
// that its CLI has cleaned up.
type keeper interface {
	Kept(a hermit.Agent, session string) bool
}

// packConversations takes the current ones and those that people can go back to.
func (p *packer) packConversations(m fleet.Member, current []string) ([]load, error) {
	loads := p.loadsOf(m, current)
	var packed []load
	for _, l := range loads {
		found, err := p.packLoad(m, &l, cargoDir(m.Agent.Name, len(packed)))
		if err != nil {
			return nil, err
		}
		if l.Home == "" {
			continue
		}
		carrier, _ := carrierOf(p.config, l.Host)
		k, keeps := carrier.(keeper)
		for _, id := range l.Sessions {
			switch {
			case slices.Contains(found, id), keeps && k.Kept(m.Agent, id):
				p.Conversations++
			case slices.Contains(current, id):
				p.note("The conversation of %s is not in the backup, since %s does not have it.", m.Agent.Name, l.Home)
			}
		}
		l.Sessions = found
		packed = append(packed, l)
	}
	return packed, nil
}

// loadsOf goes by the ledger, since the fleet may run with another environment
// than this program.
func (p *packer) loadsOf(m fleet.Member, current []string) []load {
	ledger, err := m.Agent.Ledger()
	p.miss("the ledger of "+m.Agent.Name, err)
	var unrecorded []hermit.LedgerEntry
	for _, id := range current {
		unrecorded = append(unrecorded, hermit.LedgerEntry{Session: id, Host: m.Host})
	}
	var loads []load
	seen := map[string]bool{"": true}
	for _, e := range slices.Backward(append(unrecorded, ledger...)) {
		if seen[e.Session] || e.Aside && !slices.Contains(current, e.Session) {
			continue
		}
		seen[e.Session] = true
		i := slices.IndexFunc(loads, func(l load) bool { return l.Host == e.Host && l.Home == e.Home })
		if i < 0 {
			i = len(loads)
			loads = append(loads, load{Host: e.Host, Home: e.Home})
		}
		loads[i].Sessions = append(loads[i].Sessions, e.Session)
	}
	return loads
}

// packLoad fills in l.Home, or empties it if nothing could be taken.
func (p *packer) packLoad(m fleet.Member, l *load, dir string) (found []string, err error) {
	p.removeScratch()
	p.scratch, err = os.MkdirTemp("", "hermit-backup-")
	if err != nil {
		return nil, err
	}
	parcels, found, err := p.parcelsOf(m, l)
	if err != nil {
		l.Home = ""
	}
	if errors.Is(err, errors.ErrUnsupported) {
		p.note("The conversations of %s are not in the backup, since it is not known where the host %s keeps them.", m.Agent.Name, l.Host)
	} else if err != nil {
		p.Missing = append(p.Missing, fmt.Sprintf("the conversations of %s: %v", m.Agent.Name, err))
	}
	taken := map[string]bool{} // Restore refuses a name that comes twice
	for _, parcel := range parcels {
		if taken[parcel.Name] {
			continue
		}
		taken[parcel.Name] = true
		if err := p.add(dir+"/"+parcel.Name, parcel.Path, walk{cargo: true}); err != nil {
			return nil, err
		}
	}
	return found, p.ctx.Err()
}

func (p *packer) parcelsOf(m fleet.Member, l *load) (parcels []hermit.Parcel, found []string, err error) {
	carrier, err := carrierOf(p.config, l.Host)
	if err != nil {
		return nil, nil, err
	}
	if l.Home == "" {
		storage, err := carrier.Storage(m.Env)
		if err != nil {
			return nil, nil, err
		}
		l.Home = storage.Home
	}
	parcels, found, err = carrier.Pack(p.ctx, hermit.Cargo{Home: l.Home, Dir: resolved(m.Agent.WorkDir()), Sessions: l.Sessions, Scratch: p.scratch})
	if err != nil {
		return nil, nil, err
	}
	return parcels, found, nil
}
