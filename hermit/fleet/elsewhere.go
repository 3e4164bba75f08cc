package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// A Remote is what a fleet needs to know of another machine's agent.
type Remote struct {
	Name    string      `json:"name"`
	Machine string      `json:"machine,omitempty"`
	Role    hermit.Role `json:"role,omitempty"`
	Mode    Mode        `json:"mode,omitempty"`
	// Allow and AllowOn are the agent's own lists, as in [AgentSettings].
	Allow   []UserID            `json:"allow,omitzero"`
	AllowOn map[string][]string `json:"allow_on,omitempty"`
	// OwnBot says that it has a bot on its machine, and so gets no topic.
	OwnBot bool `json:"own_bot,omitempty"`
}

// Elsewhere is a fleet's way to the fleets of other machines. A part sets it in
// the [Wiring], and brings in what they send through a [Gateway].
//
// The methods that take no context are called under the fleet's locks, but for
// Forward. They must neither block nor call the Fleet.
type Elsewhere interface {
	// Self is the name of this machine.
	Self() string
	// Find returns an agent that another machine has, and Names lists them all.
	Find(agent string) (Remote, bool)
	Names() []string
	// Reach says why a machine cannot be reached now, if it cannot.
	Reach(machine string) error
	// Forward stores a message for an agent, wherever that is or comes to be. Any
	// error but a [*Refusal] is worth a retry.
	Forward(agent string, m hermit.Message) error
	// Holds reports whether a message must be forwarded even if Find fails, as
	// when earlier ones for the agent still wait.
	Holds(agent string) bool

	// Channel returns the channel by which an agent of this machine reaches a chat
	// that has a Machine, or nil if there is none.
	Channel(agent string, chat hermit.Chat) hermit.Channel
	// Readdress gives a stored chat the Machine that it has as seen from here, since
	// its agent may have moved.
	Readdress(chat hermit.Chat) hermit.Chat
	// Relocate is [Gateway.Relocate] on the chat's machine.
	Relocate(ctx context.Context, agent string, chat hermit.Chat, cause error) (hermit.Chat, error)
	// Home is [Gateway.Home] as another machine last gave it for an agent of this one.
	Home(agent string) (chat hermit.Chat, found bool)
	// HomeChanged says that Gateway.Home may have a new answer for an agent, or
	// with "" for any.
	HomeChanged(agent string)
	// Awaited is [Gateway.Awaited] on the agent's machine, or nil if that is away.
	Awaited(ctx context.Context, agent string) []string
}

// neighbours is an Elsewhere that may be nil.
type neighbours struct{ Elsewhere }

func (n neighbours) find(agent string) (Remote, bool) {
	if n.Elsewhere == nil {
		return Remote{}, false
	}
	return n.Find(agent)
}

func (n neighbours) names() []string {
	if n.Elsewhere == nil {
		return nil
	}
	return n.Names()
}

func (n neighbours) holds(agent string) bool { return n.Elsewhere != nil && n.Holds(agent) }

func (n neighbours) home(agent string) (hermit.Chat, bool) {
	if n.Elsewhere == nil {
		return hermit.Chat{}, false
	}
	return n.Home(agent)
}

func (n neighbours) homeChanged(agent string) {
	if n.Elsewhere != nil {
		n.HomeChanged(agent)
	}
}

// channel is the Route of an agent's bridge.
func (n neighbours) channel(f *Fleet, agent string, chat hermit.Chat) hermit.Channel {
	switch {
	case chat.Machine == "":
		return f.route(chat)
	case n.Elsewhere == nil:
		return nil
	}
	return n.Channel(agent, chat)
}

// A profile is what decides who may write to an agent, and where it lives.
type profile struct {
	AgentSettings
	known, ownBot bool
}

// profileLocked knows the agents of this machine and of the others.
func (ro *roster) profileLocked(s *service, agent string) profile {
	if m := ro.members[agent]; m != nil {
		return profile{m.AgentSettings, true, ro.bots[s.channel()+"/"+agent] != nil}
	}
	r, known := ro.neighbours().find(agent)
	return profile{AgentSettings{Role: r.Role, Mode: r.Mode, Allow: r.Allow, AllowOn: r.AllowOn}, known, r.OwnBot && s.Name == ""}
}

// pass gives a message that began on this machine to its agent, on whichever.
func (g Gateway) pass(agent string, m hermit.Message) error {
	f, others := g.Fleet, g.Fleet.neighbours()
	if others.Elsewhere == nil {
		return f.deliver(agent, m)
	}
	_, absent := f.member(agent)
	_, remote := others.find(agent)
	remote = remote && absent != nil
	word, _, _ := strings.Cut(m.Text, " ")
	switch {
	case m.Task != nil:
		return f.deliver(agent, m)
	case remote && word == "/home" && isCommand(m) && m.Chat.Channel != localChannel:
		return f.deliver(f.Master(), m) // the topics are this machine's
	case remote || others.holds(agent): // an agent that has moved here gets its messages in order
		if err := f.anchor.check(); err != nil {
			return err
		}
		m.From.Owner = f.FromOwner(m)
		err := others.Forward(agent, m)
		if errors.As(err, new(*Refusal)) {
			return notServed{err}
		}
		return err
	}
	if err := g.checkCircle(agent, m); err != nil {
		return err
	}
	return f.deliver(agent, m)
}

// checkCircle refuses a message whose sender waits for an agent that, on whatever
// machines, waits for the sender. Every wait is noted before its message is sent,
// so the one that closes a circle finds it.
func (g Gateway) checkCircle(agent string, m hermit.Message) error {
	ctx, from := g.Fleet.running(), m.From.Agent
	if ctx == nil || from == "" || m.Chat.Channel != localChannel || m.Button != "" {
		return nil
	}
	awaited := func(name string) []string {
		if _, err := g.Fleet.member(name); err == nil {
			return g.Awaited(name)
		}
		return g.Fleet.wiring.Elsewhere.Awaited(ctx, name)
	}
	visited := map[string]bool{}
	var chain func(at string) []string
	chain = func(at string) []string {
		if at == from {
			return []string{at}
		}
		if visited[at] {
			return nil
		}
		visited[at] = true
		for _, next := range awaited(at) {
			if rest := chain(next); rest != nil {
				return append([]string{at}, rest...)
			}
		}
		return nil
	}
	circle := chain(agent)
	if circle == nil || !slices.Contains(awaited(from), agent) { // it may have stopped waiting
		return nil
	}
	return fmt.Errorf("%s would wait for itself (%[1]s → %s): answer first, or use notify", from, strings.Join(circle, " → "))
}

// roleOf returns the role of the agent that a call on the socket would talk to.
func (g Gateway) roleOf(c local.Call) (hermit.Role, error) {
	f := g.Fleet
	to, err := f.member(c.Agent)
	if err != nil {
		if r, ok := f.neighbours().find(c.Agent); ok {
			return r.Role, nil
		}
		f.loader.reload(false) // it may have been made by hand just now
		if to, err = f.member(c.Agent); errors.Is(err, fs.ErrNotExist) && f.neighbours().holds(c.Agent) {
			return hermit.Restricted, nil // it is being moved, and its next machine checks the role
		} else if err != nil {
			return "", err
		}
	}
	return to.Role, nil
}

// checkWork says whether a controller may give text to an agent that has this role.
func checkWork(agent string, role hermit.Role, text string) error {
	switch {
	case role == hermit.FullAccess:
		return fmt.Errorf("a controller may not give work to %s, which has full access", agent)
	case strings.HasPrefix(strings.TrimSpace(text), "/"):
		return errors.New("a controller may not give chat commands: start the message with a word")
	}
	return nil
}
