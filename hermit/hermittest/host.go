package hermittest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// sessionPrefix lets a Host resume what another began, as after a restart.
const sessionPrefix = "scripted-"

// UnknownModel is a name that the scripted models refuse, as a provider does a
// mistyped one.
const UnknownModel = "no-such-model"

// A Host is a hermit.Host with no CLI and no model. It obeys a Script in the
// prompt, and answers any other prompt with "echo: " and its text. It starts a
// process only for a Shell step, and otherwise works in a synctest bubble. The
// zero value is ready.
//
// It takes every [hermit.Feature], and Call.Spec records them. A fork has a new
// id and recalls the original. No MCP server is started, but one whose program
// is an absolute path that does not exist is warned of.
//
// Its sessions are a [hermit.Steerer], a [hermit.Interrupter], a
// [hermit.ModelSetter], a [hermit.ModelLister] and a [hermit.CommandLister].
type Host struct {
	// Models are the names that it offers, and the only ones that it takes. By
	// default it offers none, and takes any but [UnknownModel].
	Models []string
	// Commands are those that it offers. It echoes one as "/name args", after the text.
	Commands []hermit.Command
	// Priced makes it report the Cost in a Step's Usage, and say that it does.
	Priced bool
	// OnOpen, if set, may fail an Open.
	OnOpen func(hermit.Spec) error
	// OnTurn, if set, replaces Call.Play as the way to answer. The Host fills
	// in Result.Session, and fires the events of the turn's start and end. An
	// interrupt ends its context, with the cause hermit.ErrInterrupted.
	OnTurn func(context.Context, Call) (hermit.Result, error)

	mu    sync.Mutex
	calls []Call
	lost  map[string]bool
	open  []*scriptedSession
	// inherited is what each fork's original had heard.
	inherited map[string]string
}

// Check implements hermit.Checker.
func (h *Host) Check(spec hermit.Spec) error {
	return spec.Only(hermit.FeatureInstructions, hermit.FeatureMCP, hermit.FeatureEffort, hermit.FeatureFolders, hermit.FeatureFork)
}

// ReportsCost implements hermit.CostReporter.
func (h *Host) ReportsCost() bool { return h.Priced }

// resolve is Spec.Resolve, except that only Folders need a working directory.
func resolve(spec hermit.Spec) (hermit.Spec, error) {
	if len(spec.Folders) > 0 {
		return spec.Resolve()
	}
	anywhere := spec
	anywhere.Dir = string(os.PathSeparator)
	_, err := anywhere.Resolve()
	return spec, err
}

// Open implements hermit.Host.
func (h *Host) Open(_ context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := h.Check(spec); err != nil {
		return nil, err
	}
	spec, err := resolve(spec)
	if err != nil {
		return nil, err
	}
	if h.OnOpen != nil {
		if err := h.OnOpen(spec); err != nil {
			return nil, err
		}
	}
	if spec.Dir == "" && spec.Agent != nil {
		spec.Dir = spec.Agent.WorkDir()
	}
	id := spec.Resume
	if id == "" {
		id = sessionPrefix + rand.Text()
	}
	var history string
	if spec.Fork {
		history = h.heard(id)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost[id] || !strings.HasPrefix(id, sessionPrefix) {
		return nil, fmt.Errorf("session %s: %w", id, hermit.ErrSessionLost)
	}
	if spec.Fork {
		id = sessionPrefix + rand.Text()
		if h.inherited == nil {
			h.inherited = map[string]string{}
		}
		h.inherited[id] = history
	}
	s := newScriptedSession(h, spec, id)
	h.open = append(h.open, s)
	return s, nil
}

// Calls lists the turns so far, oldest first, the running ones included.
func (h *Host) Calls() []Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

// Opened returns the number of sessions that are open.
func (h *Host) Opened() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open)
}

// Lose makes a session's next Open or Turn fail with hermit.ErrSessionLost.
func (h *Host) Lose(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost == nil {
		h.lost = map[string]bool{}
	}
	h.lost[session] = true
}

// admit lists a call, unless its session is lost.
func (h *Host) admit(c Call) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost[c.Session] {
		return fmt.Errorf("session %s: %w", c.Session, hermit.ErrSessionLost)
	}
	h.calls = append(h.calls, c)
	return nil
}

func (h *Host) answer(ctx context.Context, c Call) (hermit.Result, error) {
	if err := h.checkModel(c.Spec.Model); err != nil {
		return hermit.Result{}, err
	}
	if h.OnTurn != nil {
		return h.OnTurn(ctx, c)
	}
	return c.Play(ctx)
}

func (h *Host) checkModel(name string) error {
	if name == UnknownModel || name != "" && len(h.Models) > 0 && !slices.Contains(h.Models, name) {
		return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, name)
	}
	return nil
}

// heard returns all that a conversation's model has been told, a line before each.
func (h *Host) heard(session string) string {
	var all strings.Builder
	h.mu.Lock()
	all.WriteString(h.inherited[session])
	h.mu.Unlock()
	for _, c := range h.Calls() {
		if c.Session != session || c.Prompt.Compact {
			continue
		}
		all.WriteString("\n" + c.Prompt.Text)
		for _, p := range c.Steers() {
			all.WriteString("\n" + p.Text)
		}
	}
	return all.String()
}

func (h *Host) closed(s *scriptedSession) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = slices.DeleteFunc(h.open, func(o *scriptedSession) bool { return o == s })
}
