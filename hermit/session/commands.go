package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Commands implements hermit.CommandLister.
func (s *session) Commands(ctx context.Context) (all []hermit.Command, err error) {
	lister, ok := s.host.Driver.(hermit.CommandLister)
	if !ok {
		return nil, fmt.Errorf("list the commands: %w", errors.ErrUnsupported)
	}
	err = s.query(ctx, func(ctx context.Context) (err error) {
		all, err = lister.Commands(ctx)
		return err
	})
	return all, err
}

// checkCommand keeps from the CLI a command that it does not offer now. It could
// take the name for text, or for one that changes the session.
func (s *session) checkCommand(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	all, err := s.Commands(ctx)
	switch i := slices.IndexFunc(all, func(c hermit.Command) bool { return c.Name == name }); {
	case err != nil:
		return err
	case i < 0:
		return internal.Unsupported("the agent has no command /" + name)
	case all[i].Refusal != "":
		return internal.Unsupported("the command /" + name + " is not run, because " + all[i].Refusal)
	}
	return nil
}
