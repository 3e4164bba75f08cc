package hibernate

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Commands implements hermit.CommandLister. It wakes nothing, and is cancelled
// if the agent falls asleep meanwhile.
func (s *keptSession) Commands(ctx context.Context) (all []hermit.Command, err error) {
	list := func(ctx context.Context, from hermit.Session) (err error) {
		lister, ok := session.As[hermit.CommandLister](from)
		if !ok {
			return errors.ErrUnsupported
		}
		all, err = lister.Commands(ctx)
		return err
	}
	if inner := s.Unwrap(); inner != nil {
		err = list(ctx, inner)
	} else {
		err = s.beside(ctx, list)
	}
	return all, err
}
