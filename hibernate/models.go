package hibernate

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Models implements hermit.ModelLister. It wakes nothing.
func (s *keptSession) Models(ctx context.Context) (names []string, err error) {
	err = s.withLister(ctx, func(ctx context.Context, lister hermit.ModelLister) (err error) {
		names, err = lister.Models(ctx)
		return err
	})
	return names, err
}

// CheckModel implements hermit.ModelLister. It wakes nothing.
func (s *keptSession) CheckModel(ctx context.Context, name string) error {
	return s.withLister(ctx, func(ctx context.Context, lister hermit.ModelLister) error {
		return lister.CheckModel(ctx, name)
	})
}

// withLister asks a session of its own, since the agent's may be asleep, or fall
// asleep during the call.
func (s *keptSession) withLister(ctx context.Context, ask func(context.Context, hermit.ModelLister) error) error {
	return s.beside(ctx, func(ctx context.Context, side hermit.Session) error {
		lister, ok := session.As[hermit.ModelLister](side)
		if !ok {
			return errors.ErrUnsupported
		}
		return ask(ctx, lister)
	})
}

// beside lends use a side session, which Close ends too.
func (s *keptSession) beside(ctx context.Context, use func(context.Context, hermit.Session) error) error {
	spec := hermit.Spec{Dir: s.spec.Dir, Agent: s.spec.Agent, Aside: true, Role: s.spec.Role, Env: s.spec.Env}
	if s.life.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	side, err := s.h.inner.Open(ctx, spec)
	if err != nil {
		return err
	}
	err = use(ctx, side)
	return errors.Join(err, side.Close())
}
