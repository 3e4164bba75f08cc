package schedule

import (
	"context"

	"github.com/hermitkit/hermitkit/hermit"
)

// A boundedHost has each scheduled run of one agent take a slot. A person's turn
// takes none.
type boundedHost struct {
	inner hermit.Host
	agent string
	slots *slots
}

func (h boundedHost) Unwrap() hermit.Host { return h.inner }

func (h boundedHost) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if !spec.Aside {
		s, err := h.inner.Open(ctx, spec)
		if err != nil {
			return nil, err
		}
		return mainSession{s, h}, nil
	}
	release, err := h.slots.take(h.agent)
	if err != nil {
		return nil, err
	}
	s, err := h.inner.Open(ctx, spec)
	if err != nil {
		release()
		return nil, err
	}
	return asideSession{s, release}, nil
}

// An asideSession has its slot for as long as it has processes.
type asideSession struct {
	hermit.Session
	release func()
}

func (s asideSession) Unwrap() hermit.Session { return s.Session }

func (s asideSession) Close() error {
	defer s.release()
	return s.Session.Close()
}

// A mainSession has a slot during each scheduled turn.
type mainSession struct {
	hermit.Session
	host boundedHost
}

func (s mainSession) Unwrap() hermit.Session { return s.Session }

func (s mainSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	if p.Scheduled {
		release, err := s.host.slots.take(s.host.agent)
		if err != nil {
			return hermit.Result{}, err
		}
		defer release()
	}
	return s.Session.Turn(ctx, p)
}
