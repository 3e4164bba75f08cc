package hermittest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// isChecker reports whether h, or a host inside it, answers hermit.Check itself.
// Any other may have been written before there were features.
func isChecker(h hermit.Host) bool {
	_, ok := hermit.HostAs[hermit.Checker](h)
	return ok
}

// openIfHonoured requires that Check and Open agree. It returns nil if they
// refuse spec, or the host cannot be asked.
func (h *hostTrial) openIfHonoured(what string, spec hermit.Spec) (hermit.Session, error) {
	h.Helper()
	if !isChecker(h.host) {
		return nil, nil
	}
	refusal := hermit.Check(h.host, spec)
	s, err := h.host.Open(h.Context(), spec)
	if err == nil {
		h.Cleanup(func() { h.must(s.Close()) })
	}
	refused := errors.Is(err, errors.ErrUnsupported)
	h.expect(refused == errors.Is(refusal, errors.ErrUnsupported), "Check and Open disagree on %s: %v, and %v", what, refusal, err)
	if refused {
		return nil, nil
	}
	return s, err
}

func (h *hostTrial) checkAgreesOnRoles() {
	for _, role := range []hermit.Role{"", hermit.Restricted, hermit.Reviewer, hermit.Impl, hermit.Controller, hermit.FullAccess} {
		spec := h.spec("")
		spec.Role = role
		_, _ = h.openIfHonoured("the role "+string(role), spec) // a role may need more set-up than the suite gives
	}
}

// honoursFeatures takes one turn with all the features that are not refused.
func (h *hostTrial) honoursFeatures() {
	folder := h.TempDir()
	all := h.spec("")
	honoured := false
	for feature, set := range map[hermit.Feature]func(*hermit.Spec){
		hermit.FeatureInstructions: func(s *hermit.Spec) { s.Instructions = "--be brief\n\"$(touch ran)\"" },
		hermit.FeatureEffort:       func(s *hermit.Spec) { s.Effort = hermit.LowEffort },
		hermit.FeatureFolders:      func(s *hermit.Spec) { s.Folders = []string{folder} },
		hermit.FeatureMCP: func(s *hermit.Spec) {
			s.MCP = []hermit.MCPServer{{Name: "absent", Command: []string{filepath.Join(folder, "no-such-program")}}}
		},
	} {
		spec := h.spec("")
		set(&spec)
		s, err := h.openIfHonoured(string(feature), spec)
		h.must(err)
		if s != nil {
			h.must(s.Close())
			set(&all)
			honoured = true
		}
	}
	if !honoured {
		return
	}
	s, err := h.openIfHonoured("the features together", all)
	h.must(err)
	h.expect(s != nil, "features that are honoured apart are refused together")
	r := h.say(s, "hi", Step{Text: "hello"})
	h.expect(r.Text == "hello", "the answer is %q, want hello", r.Text)
	_, err = h.agent.ReadFile("ran")
	h.expect(err != nil, "the instructions were run as a command")
	warned := slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, "absent") })
	h.expect(warned || all.MCP == nil, "no warning names the MCP server that cannot start: %q", r.Warnings)

	if all.Folders != nil {
		all.Folders = []string{filepath.Join(folder, "missing")}
		s, err := h.openIfHonoured("a missing folder", all)
		if s != nil && err == nil {
			_, err = h.try(h.Context(), s, "hi")
		}
		h.expect(errors.Is(err, os.ErrNotExist), "a further folder that does not exist gave %v: use Spec.Resolve", err)
	}
}

func (h *hostTrial) forks() {
	if !isChecker(h.host) {
		return
	}
	original := h.open("")
	id := h.say(original, "the trunk").Session
	h.must(original.Close())
	spec := h.spec(id)
	spec.Fork = true
	fork, err := h.openIfHonoured("Fork", spec)
	h.must(err)
	if fork == nil {
		return
	}
	r := h.say(fork, "the branch", Step{Recall: true})
	h.expect(r.Session != "" && r.Session != id, "the fork has no id of its own: %q", r.Session)
	h.expect(strings.Contains(r.Text, "the trunk"), "the fork lacks the original's history:\n%s", r.Text)
	ledger, err := h.agent.Ledger()
	h.must(err)
	h.expect(slices.ContainsFunc(ledger, func(e hermit.LedgerEntry) bool { return e.Session == r.Session }), "the ledger lacks the fork")

	// A cancel makes the host start its CLI again, which must not fork again.
	ctx, cancel := context.WithCancel(h.Context())
	_, wait := h.begin(ctx, fork, "work")
	cancel()
	_, _ = wait() // the checks of cancelling judge this
	h.remembers(fork, r.Session, "the trunk", "the branch")
	h.must(fork.Close())

	after := h.say(h.open(id), "recall", Step{Recall: true})
	unchanged := after.Session == id && strings.Contains(after.Text, "the trunk") && !strings.Contains(after.Text, "the branch")
	h.expect(unchanged, "the fork changed the original, which is now %s:\n%s", after.Session, after.Text)
}

func (h *hostTrial) streams() {
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	s := h.open("")
	var own []hermit.Event
	for e, err := range session.Stream(ctx, s, hermit.Prompt{Text: "first " + Script(Step{Shell: "true"}, Step{Text: "It is done."})}) {
		h.must(err)
		own = append(own, e)
	}
	end := own[len(own)-1]
	h.expect(end.Result.Text == "It is done.", "the loop ended with %+v", end)
	if len(own) == 1 {
		h.Log("the host ignores Prompt.OnEvent")
		return
	}
	var kinds []hermit.EventKind
	var written string
	for _, e := range own {
		switch e.Kind {
		case hermit.EventTurnStart, hermit.EventTool, hermit.EventTurnEnd:
			kinds = append(kinds, e.Kind)
		case hermit.EventDelta:
			written += e.Text
		}
	}
	h.expect(slices.Equal(kinds, []hermit.EventKind{hermit.EventTurnStart, hermit.EventTool, hermit.EventTurnEnd}), "Prompt.OnEvent got %v", kinds)
	h.expect(written == "" || written == end.Result.Text, "the deltas add up to %q", written)
	h.Logf("the deltas are %q", written)

	var busy hermit.Process
	for e, err := range session.Stream(ctx, s, hermit.Prompt{Text: "second " + Script(Step{Shell: `sh -c 'echo $$ > busy.pid; exec sleep 600'`})}) {
		h.must(err)
		if e.Kind == hermit.EventTurnStart {
			busy = h.process("busy.pid")
			break
		}
	}
	h.expect(len(h.seen(hermit.EventTurnEnd)) == 2, "Spec.OnEvent lacks the end of a streamed turn")
	h.expect(ends(busy), "the command outlived the loop")
	h.remembers(s, end.Result.Session, "first")
}
