// Package acp runs any coding agent that speaks the Agent Client Protocol as a
// [hermit.Host]. [Gemini] and [Opencode] are ready-made.
//
// The protocol lets a client neither steer a turn nor compact a conversation, so
// both give errors.ErrUnsupported. Nor can it make an agent ask before it acts,
// so a role is taken only where a preset knows how to keep it.
//
// A refusal has no room for words, so a person's follow once the agent has
// stopped, in the same turn. Nor is there a mark for a reply that starts again,
// so from a program with no preset that text shows twice.
//
// Gemini CLI sends no tool's input: it is rebuilt for commands and edits, and
// missing from other events. Restricted, it gets only the MCP servers of the Spec.
// opencode always opens a loopback port, with a random password for each run.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A Host is one program that speaks the protocol on its standard streams. One
// that is not from a preset takes only [hermit.FullAccess], and of the features
// only MCP servers; it gets an agent's persona with a conversation's first prompt.
// A Host may be copied, and used concurrently.
type Host struct {
	// Name names the program in a ledger and in errors. The default is the name of
	// its file.
	Name string
	// Command is the program and its arguments. A preset adds further flags.
	Command []string
	// Env is the environment to start from. The default is the process's.
	Env []string
	// Timeout bounds a turn whose context has no deadline, less the time that it
	// waits for Spec.Ask. The default is no bound.
	Timeout time.Duration
	// Log gets what is no use to the caller of a turn. The default is silence.
	Log *slog.Logger

	preset preset
}

// A preset is what is known of a program before it starts.
type preset struct {
	title, install string
	// instructions is the file in which the program looks for them.
	instructions string
	// features are those that it honours beside MCP servers.
	features []hermit.Feature
	// gap says what gets past Restricted. It is empty if that role cannot be kept.
	gap string
	// endsCommands says that a cancel ends all of the running command.
	endsCommands bool
	reportsCost  bool
	// check, if set, refuses further specs.
	check   func(hermit.Spec) error
	dialect func() dialect
	// carrier knows its storage. Its Storage takes a whole environment.
	carrier func(*Host) hermit.Carrier
}

var (
	_ hermit.Host    = (*Host)(nil)
	_ hermit.Checker = (*Host)(nil)
)

// Check implements [hermit.Checker].
func (h *Host) Check(spec hermit.Spec) error {
	if err := spec.Role.Check(); err != nil {
		return err
	}
	restricts := h.preset.gap != ""
	if spec.Role == hermit.FullAccess || spec.Role == hermit.Restricted && restricts {
		if err := spec.Only(h.features()...); err != nil || h.preset.check == nil {
			return err
		}
		return h.preset.check(spec)
	}
	advice := "use the role " + string(hermit.FullAccess)
	if restricts {
		advice += ", or none for an agent that asks before it changes anything"
	}
	role := cmp.Or(string(spec.Role), "restricted")
	return internal.Unsupported(fmt.Sprintf("%s cannot be held to the %s role: %s", h.cli().Title, role, advice))
}

// ReportsCost implements [hermit.CostReporter]. It is true of opencode, which
// has prices for the models that it lists. Another program may report a cost too,
// but cannot be relied on to.
func (h *Host) ReportsCost() bool { return h.preset.reportsCost }

// Clauses says what a role rules out on this host, by which layer, and what gets
// past it. FullAccess has none, and nor has a role that Check refuses.
func (h *Host) Clauses(role hermit.Role) []hermit.Clause {
	if role != hermit.Restricted || h.preset.gap == "" {
		return nil
	}
	var all []hermit.Clause
	for _, name := range []string{"no-edits", "no-commit", "no-publish", "no-subagents", "no-writes-outside"} {
		all = append(all, hermit.Clause{Name: name, Layer: hermit.ByHarness, Gap: h.preset.gap})
	}
	return all
}

// Open implements [hermit.Host]. The program starts with the first turn.
func (h *Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if len(h.Command) == 0 || h.Command[0] == "" {
		return nil, errors.New("there is no program to run: set Host.Command")
	}
	if err := h.Check(spec); err != nil {
		return nil, err
	}
	spec, err := spec.Resolve()
	if err != nil {
		return nil, err
	}
	d := &driver{
		cli: h.cli(), command: slices.Clone(h.Command), preset: h.preset, env: spec.Environ(h.Env),
		log: cmp.Or(h.Log, slog.New(slog.DiscardHandler)),
	}
	d.servers = session.NewServers(spec, d.env)
	host := session.Host{CLI: d.cli, Driver: d, Features: h.features(), Servers: d.servers, Timeout: h.Timeout, Log: h.Log}
	return host.Open(ctx, spec)
}

func (h *Host) features() []hermit.Feature {
	return append([]hermit.Feature{hermit.FeatureMCP}, h.preset.features...)
}

func (h *Host) cli() session.CLI {
	name := h.Name
	if name == "" && len(h.Command) > 0 {
		name = filepath.Base(h.Command[0])
	}
	return session.CLI{Name: name, Title: cmp.Or(h.preset.title, name, "the agent"), Install: h.preset.install}
}
