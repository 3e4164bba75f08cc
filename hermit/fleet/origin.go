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

// MayCommand reports whether a message that the fleet has admitted is from someone
// who may give fleet-wide commands, and not only write to one agent.
func (f *Fleet) MayCommand(m hermit.Message) bool { return f.ownerOnly(m) == nil }

// FromOwner reports whether the fleet's owner wrote a message: the first person on
// the allow-list, or any person on a trusted channel.
func (f *Fleet) FromOwner(m hermit.Message) bool { return byPerson(m) && f.rankOf(m) == 0 }

// StandsIn reports whether the fleet has no owner, and the first person on that
// agent's own allow-list wrote a message.
func (f *Fleet) StandsIn(agent string, m hermit.Message) bool {
	return byPerson(m) && f.standsIn(agent, m)
}

func byPerson(m hermit.Message) bool { return m.From.Agent == "" && m.Task == nil && !m.Unattended }
