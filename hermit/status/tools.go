package status

import (
	"context"
	"log/slog"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A toolCounter is a host that keeps Status.Tools true of an agent's conversation.
type toolCounter struct {
	hermit.Host
	agent hermit.Agent
	log   *slog.Logger // may be nil
}

func (h toolCounter) Unwrap() hermit.Host { return h.Host }

func (h toolCounter) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if spec.Aside {
		return h.Host.Open(ctx, spec)
	}
	next := spec.OnEvent
	live := map[string]bool{}
	stale := true // the file may be from a crash
	spec.OnEvent = func(e hermit.Event) {
		before := len(live)
		switch e.Kind {
		case hermit.EventTool:
			live[e.ID] = true
		case hermit.EventToolResult:
			delete(live, e.ID)
		case hermit.EventTurnStart, hermit.EventTurnEnd:
			clear(live)
		}
		if len(live) != before || stale && e.Kind == hermit.EventTurnStart {
			stale = !h.record(len(live), e.Kind == hermit.EventToolResult)
		}
		if next != nil {
			next(e)
		}
	}
	return h.Host.Open(ctx, spec)
}

// record reports whether it wrote the count. The end of a call is progress.
func (h toolCounter) record(tools int, callEnded bool) bool {
	err := h.agent.UpdateStatus(func(s *hermit.Status) {
		s.Tools = tools
		if callEnded {
			s.LastTool = hermit.UnixTime(time.Now().Unix())
		}
	})
	if err != nil && h.log != nil {
		h.log.Warn("could not count the tool calls", "agent", h.agent.Name, "error", err)
	}
	return err == nil
}
