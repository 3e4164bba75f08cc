package claude

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// hostName is this CLI's name in a ledger.
const hostName = "claude"

// A Host is one installation of Claude Code. The zero value runs the claude on
// PATH as the user has set it up. A Host may be copied, and used concurrently.
type Host struct {
	// Bin is the program. The default is "claude" on PATH.
	Bin string
	// Home is where the CLI keeps its login, settings and conversations. The
	// default is CLAUDE_CONFIG_DIR of the environment, else ~/.claude.
	Home string
	// Env is the environment to start from. The default is the process's.
	Env []string
	// Args are more flags for every launch, such as --channels and its value. A
	// --settings among them is merged with ours. The Telegram plugin is switched
	// off unless they name it, and always in a session that is Aside.
	Args []string

	// HookCommand runs a hook of package hook once its name is appended, for
	// instance {"/usr/local/bin/hermitctl", "hook"}. With it, a role gets
	// role-guard, and a terminal gets block-ask, state and path-guard, and on the
	// Telegram plugin reply-check, strip-markdown and image-guard. The default
	// is to run no hooks of ours.
	HookCommand []string
	// Hooks names more hooks for every launch, such as "keep-going".
	Hooks []string
	// CostLine has Launch put the hook cost-line before the user's status line, so that
	// Tail reports the cost. It needs HookCommand.
	CostLine bool
	// Attended says that a person watches the terminal and can answer a
	// question there, so block-ask is left out.
	Attended bool

	// Timeout bounds a turn whose context has no deadline, less the time that it
	// waits for Spec.Ask. The default, like a negative value, sets no bound.
	Timeout time.Duration
	// Log gets what is no use to the caller of a turn. The default is silence.
	Log *slog.Logger
}

var (
	_ hermit.Host     = (*Host)(nil)
	_ hermit.Checker  = (*Host)(nil)
	_ hermit.History  = (*Host)(nil)
	_ hermit.Terminal = (*Host)(nil)
	_ hermit.Archive  = (*Host)(nil)
)

func features() []hermit.Feature {
	return []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureMCP, hermit.FeatureEffort, hermit.FeatureFolders, hermit.FeatureFork}
}

// ReportsCost implements [hermit.CostReporter].
func (h *Host) ReportsCost() bool { return true }

// Check implements [hermit.Checker], for Open and Launch alike. Besides the
// efforts of every host, it takes "xhigh" and "max".
func (h *Host) Check(spec hermit.Spec) error {
	if err := cmp.Or(spec.Role.Check(), spec.Only(features()...)); err != nil {
		return err
	}
	switch spec.Effort {
	case "", hermit.LowEffort, hermit.MediumEffort, hermit.HighEffort, "xhigh", "max":
	default:
		return fmt.Errorf("the effort %q is unknown to Claude Code, so use low, medium, high, xhigh or max: %w", spec.Effort, errors.ErrUnsupported)
	}
	return checkTrustedNames(spec.MCP)
}
