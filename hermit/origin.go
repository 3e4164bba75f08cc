package hermit

// An Origin says who started work that outlasts a turn, and so who is to hear
// how it went. The zero value is the fleet's owner, in the master's home chat.
type Origin struct {
	// Agent is the agent that started it, if one did.
	Agent string `json:"agent,omitempty"`
	// Chat is where a person began that agent's turn. The zero Chat is its home.
	Chat Chat `json:"chat,omitzero"`
}
