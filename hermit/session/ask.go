package session

import (
	"context"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// The options of a permission request, by their place.
const (
	allowOnce = iota
	deny
	allowAlways
)

// ask is Spec.Ask as a driver sees it.
func (s *session) ask(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
	s.out.beforeQuestion()
	if err := ctx.Err(); err != nil { // it was withdrawn while the events were delivered
		return hermit.Choice{}, err
	}
	conversation := s.out.conversation()
	offered := s.spec.Grants && conversation != "" && q.Permission && q.Scope != "" && len(q.Options) == allowAlways
	tool := q.Tool
	if s.spec.InProject() { // in another project, the same command does something else
		tool += "\x00" + s.spec.Dir
	}
	if offered && s.grants.Has(conversation, tool, q.Scope) {
		return hermit.Choice{Options: []int{allowOnce}}, nil
	}
	if offered {
		q.Options = append(slices.Clip(q.Options), hermit.Option{Label: "Allow for this conversation"})
	}

	s.mu.Lock()
	limit := s.limit
	s.mu.Unlock()
	resume := limit.Pause()
	choice, err := s.spec.Ask(ctx, q)
	resume()

	switch {
	case err != nil || !q.Permission || !slices.Equal(choice.Options, []int{allowAlways}):
	case offered:
		s.warn("a grant will not outlast this session", s.grants.Add(conversation, tool, q.Scope))
		choice.Options = []int{allowOnce}
	default:
		choice.Options = []int{deny}
	}
	return choice, err
}
