package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
)

// Models implements hermit.ModelLister.
func (s *session) Models(ctx context.Context) (names []string, err error) {
	err = s.withLister(ctx, func(ctx context.Context, lister hermit.ModelLister) (err error) {
		names, err = lister.Models(ctx)
		return err
	})
	return names, err
}

// CheckModel implements hermit.ModelLister.
func (s *session) CheckModel(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	return s.withLister(ctx, func(ctx context.Context, lister hermit.ModelLister) error {
		return lister.CheckModel(ctx, name)
	})
}

func (s *session) withLister(ctx context.Context, ask func(context.Context, hermit.ModelLister) error) error {
	lister, ok := s.host.Driver.(hermit.ModelLister)
	if !ok {
		return fmt.Errorf("list the models: %w", errors.ErrUnsupported)
	}
	return s.query(ctx, func(ctx context.Context) error { return ask(ctx, lister) })
}

// query asks the driver in such a way that Close ends the call and waits for it.
func (s *session) query(ctx context.Context, ask func(context.Context) error) error {
	s.listing.RLock()
	defer s.listing.RUnlock()
	if s.life.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	return ask(ctx)
}

// SetModel implements hermit.ModelSetter.
func (s *session) SetModel(ctx context.Context, model string) error {
	s.turning.Lock()
	defer s.turning.Unlock()
	if err := s.CheckModel(ctx, model); errors.Is(err, hermit.ErrUnknownModel) {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)() // or Close would wait for a CLI that is stuck
	switch conn := s.current().(type) {
	case nil:
	case hermit.ModelSetter:
		if err := conn.SetModel(ctx, model); err != nil && !errors.Is(err, ErrGone) {
			return err
		}
	default:
		return fmt.Errorf("change the model: %w", errors.ErrUnsupported)
	}
	s.model = model
	return nil
}
