package hermittest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Commands implements hermit.CommandLister.
func (s *scriptedSession) Commands(context.Context) ([]hermit.Command, error) {
	return slices.Clone(s.host.Commands), nil
}

func (h *Host) checkCommand(name string) error {
	if name == "" || slices.ContainsFunc(h.Commands, func(c hermit.Command) bool { return c.Name == name && c.Refusal == "" }) {
		return nil
	}
	return fmt.Errorf("the agent has no command /%s to run: %w", name, errors.ErrUnsupported)
}

// withCommand returns p's text, and after it its command as a person would type it.
func withCommand(p hermit.Prompt) string {
	if p.Command == "" {
		return p.Text
	}
	return strings.TrimSpace(p.Text + "\n/" + p.Command + " " + p.Args)
}

func (h *hostTrial) knowsCommands() {
	s := h.open("")
	lister, ok := ability[hermit.CommandLister](h, s)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(h.Context(), turnPatience)
	defer cancel()
	all, err := lister.Commands(ctx)
	if !errors.Is(err, errors.ErrUnsupported) {
		h.must(err)
	}
	refused := []string{"no-such-command"}
	if i := slices.IndexFunc(all, func(c hermit.Command) bool { return c.Refusal != "" }); i >= 0 {
		refused = append(refused, all[i].Name)
	}
	for _, name := range refused {
		_, err := s.Turn(ctx, hermit.Prompt{Command: name, Text: "not for the model"})
		h.expect(errors.Is(err, errors.ErrUnsupported), "the command %s gave %v, want ErrUnsupported", name, err)
	}
	ledger, err := h.agent.Ledger()
	h.must(err)
	h.expect(len(ledger) == 0, "asking about commands began a session")
}
