package fleet

import (
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// Origin returns the agent that makes a call, and the chat in which a person began
// its turn. It is the zero Origin if the caller is no agent of the fleet.
func (f *Fleet) Origin(c local.Call) hermit.Origin {
	if c.Caller == nil {
		return hermit.Origin{}
	}
	c.Agent = c.Caller.Agent
	if _, err := f.member(c.Agent); err != nil {
		return hermit.Origin{}
	}
	return hermit.Origin{Agent: c.Agent, Chat: f.AskingChat(c)}
}

// IsOwner reports whether a message that the fleet has admitted is from someone
// who may give fleet-wide commands, and not only write to one agent.
func (f *Fleet) IsOwner(m hermit.Message) bool { return f.ownerOnly(m) == nil }
