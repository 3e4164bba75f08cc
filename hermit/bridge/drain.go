package bridge

import (
	"maps"
	"slices"
)

// Drain keeps turns from beginning until undo is called, so that the program can
// stop without cutting one short: [Gate.Busy] says when. Messages are stored, and
// their senders are given the reason, which is a sentence.
//
// Unlike a hold, it lets through what a running turn needs: a correction, and a
// message from an agent that waits for the answer.
func (g *Gate) Drain(reason string) (undo func()) {
	g.draining.Store(&reason)
	return func() {
		g.draining.CompareAndSwap(&reason, nil)
		for _, b := range g.members() {
			b.advance()
		}
	}
}

// Busy lists the agents that are in a turn, by name.
func (g *Gate) Busy() (names []string) {
	for _, b := range g.members() {
		if _, own := b.conversation.listeners(); own != nil || b.queue.current() != nil {
			names = append(names, b.Agent.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (g *Gate) members() []*Bridge {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.bridges))
}

// draining returns the reason that was given to the gate's Drain, or "".
func (h *holds) draining() string {
	if gate := h.currentGate(); gate != nil {
		if reason := gate.draining.Load(); reason != nil {
			return *reason
		}
	}
	return ""
}

// outlastsDrain reports whether a running turn waits for the answer to rec.
func (rec *record) outlastsDrain() bool {
	return rec.Message.From.Agent != "" && rec.Message.Chat.Channel == localChannel
}
