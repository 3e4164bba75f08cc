package claude

import (
	"cmp"
	"context"
	"slices"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Open prepares a headless conversation. Its process starts with the first
// turn and serves the later ones; if it dies between two, the next resumes.
// While Claude Code is not installed, the error is a [hermit.HoldError].
//
// The session is a [hermit.Steerer], a [hermit.Interrupter], a [hermit.ModelSetter],
// a [hermit.ModelLister] and a [hermit.CommandLister].
func (h *Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	p, err := h.plan(spec)
	if err != nil {
		return nil, err
	}
	if err := p.prepare(ctx); err != nil {
		return nil, cmp.Or(p.cli().HoldFor(err, ""), err)
	}
	host := session.Host{CLI: p.cli(), Features: features(), Timeout: h.Timeout, Driver: &driver{plan: *p, fresh: newID(), stored: spec.Resume}, Servers: p.servers, Log: h.Log}
	return host.Open(ctx, p.spec)
}

// prepare finds what would keep any process of the session from starting.
func (p *plan) prepare(ctx context.Context) error {
	defer p.removeTemps()
	if _, err := p.flags(internal.Document{}, nil, true); err != nil {
		return err
	}
	if p.spec.Resume != "" {
		if err := p.resume(p.spec.Resume); err != nil {
			return err
		}
	}
	return p.allowLinks(ctx)
}

// A driver starts the processes of one session, one after another.
type driver struct {
	plan plan
	// fresh is the id for a new conversation, or a fork.
	fresh string
	// stored is the conversation of which the CLI is known to have had a
	// transcript. While a process lives, only its conn touches it.
	stored string
}

// Dial implements session.Driver.
func (d *driver) Dial(_ context.Context, sp *session.Plan, out *session.Output) (session.Conn, error) {
	p := d.plan
	p.spec = sp.Spec
	p.removeOldTemps()
	args, err := d.args(&p)
	if err != nil {
		p.removeTemps()
		return nil, err
	}
	return startConn(&p, args, sp.Processes, out, func(id string) { d.stored = id })
}

func (d *driver) args(p *plan) ([]string, error) {
	flags, err := p.flags(internal.Document{}, nil, true)
	if err != nil {
		return nil, err
	}
	servers, err := p.serverFlags()
	if err != nil {
		return nil, err
	}
	args := slices.Concat(headlessFlags(), flags, servers)
	if p.spec.Ask != nil {
		args = append(args, "--permission-prompt-tool", "stdio")
	}
	if p.spec.Stream {
		args = append(args, "--include-partial-messages")
	}
	id := cmp.Or(p.spec.Resume, d.fresh)
	if p.spec.Fork {
		id = d.fresh
	}
	if id != d.stored && p.store.find(p.dir, id) == "" { // a first turn that was cut short may have left none
		begin, err := p.beginFlags(id)
		return append(args, begin...), err
	}
	d.stored = id
	return append(args, "--resume", id), p.resume(id)
}

func headlessFlags() []string {
	return []string{"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"}
}
