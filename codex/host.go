package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	defaultTimeout = 30 * time.Minute
	defaultIdle    = 5 * time.Minute
)

// A Protocol is a way to run Codex headless. Both use the same conversations.
type Protocol string

const (
	// Exec runs "codex exec" for each turn. It cannot stream, ask, or be steered,
	// interrupted or told to compact.
	Exec Protocol = "exec"
	// AppServer keeps a "codex app-server" for each session, which can do all that.
	// Turns fall back to Exec, with a warning, if the server cannot be started, and
	// while a rules file could let a command out of the role's sandbox.
	AppServer Protocol = "app-server"
)

// Check returns an error if p is neither empty nor one of the protocols.
func (p Protocol) Check() error {
	if p != "" && p != Exec && p != AppServer {
		return fmt.Errorf("unknown Codex protocol %q: use %s or %s", string(p), AppServer, Exec)
	}
	return nil
}

// A Host runs Codex. The zero value uses the codex on PATH with the user's own
// login and settings. It may be used concurrently, and must not be copied.
// Any number of Hosts may share a Home, with either protocol.
type Host struct {
	// Bin is the program. The default is "codex", from PATH.
	Bin string
	// Home is where Codex keeps its login, settings and sessions. The default
	// is CODEX_HOME of the environment, else .codex in its home folder.
	Home string
	// Env is the environment to start from, less what [hermit.ChildEnv] drops.
	// The default is that of this process.
	Env []string
	// Args are more flags for every run of Codex: -c key=value, --enable, --disable
	// and --strict-config, which are all that exec, the app server and the terminal
	// have in common. Any other is refused, and so is a setting that could change
	// what the role allows. Where the Spec or the Host sets the same key, that holds.
	Args []string
	// Protocol is how headless sessions run. The default is Exec.
	Protocol Protocol
	// Idle is how long an app server is kept with no turn and no job. The next
	// turn starts it again. The default is 5 minutes, and a negative value keeps it.
	Idle time.Duration
	// Timeout bounds a turn whose context has no deadline, less the time that it
	// waits for Spec.Ask. The default is 30 minutes, and a negative value sets no bound.
	Timeout time.Duration
	// Log gets the failures that Codex retries. The default is no log.
	Log *slog.Logger

	index index
	// elsewhere has a *Host for each other home that Relocate was asked for.
	elsewhere sync.Map
}

var (
	_ hermit.Host     = (*Host)(nil)
	_ hermit.Terminal = (*Host)(nil)
	_ hermit.Archive  = (*Host)(nil)
	_ hermit.History  = (*Host)(nil)
	_ hermit.Checker  = (*Host)(nil)
)

func features() []hermit.Feature {
	return []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureMCP, hermit.FeatureEffort, hermit.FeatureFolders, hermit.FeatureFork}
}

// Check implements [hermit.Checker], for Open and Launch. It also checks Args
// against the role. Beside the usual efforts it takes "none", "minimal", "xhigh",
// "max" and "ultra", which not every model has.
//
// It cannot foresee two refusals that only a running Codex reveals, so the first
// turn or Launch gives their errors.ErrUnsupported. Only [AppServer] takes
// Spec.Instructions where a trusted project or the organisation sets
// developer_instructions. And a conversation's instructions cannot change while
// it has a prompt queued.
func (h *Host) Check(spec hermit.Spec) error {
	efforts := []hermit.Effort{"none", "minimal", hermit.LowEffort, hermit.MediumEffort, hermit.HighEffort, "xhigh", "max", "ultra"}
	if spec.Effort != "" && !slices.Contains(efforts, spec.Effort) { // Codex itself checks no name
		return fmt.Errorf("the effort %q is none of Codex's, which are %s: %w", spec.Effort, efforts, errors.ErrUnsupported)
	}
	return cmp.Or(spec.Role.Check(), spec.Only(features()...), checkArgs(h.Args, spec.Role))
}

// Open checks spec and returns a session. No process starts before the first
// turn, which is also where a fork is made and a lost conversation usually shows.
// While Codex is not installed, the error is a [hermit.HoldError].
//
// Only the app server uses Spec.Ask, and it asks for permission only under the
// Restricted role. Under exec, Codex cannot wait for an answer, so its questions
// arrive as [hermit.EventMessage].
func (h *Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := cmp.Or(ctx.Err(), h.Protocol.Check()); err != nil {
		return nil, err
	}
	p, err := h.plan(spec)
	if err != nil {
		return nil, cmp.Or(cliAt("").HoldFor(err, ""), err)
	}
	host := session.Host{
		CLI:      p.cli(),
		Features: features(),
		Driver:   &driver{plan: p, protocol: h.Protocol, idle: cmp.Or(h.Idle, defaultIdle), log: h.Log},
		Timeout:  cmp.Or(h.Timeout, defaultTimeout),
		Servers:  p.servers,
		Log:      h.Log,
	}
	return host.Open(ctx, p.Spec)
}
