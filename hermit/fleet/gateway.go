package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Gateway is what a fleet offers to the fleets of other machines, through the
// part that is its [Elsewhere]. It takes nothing on trust: what comes in is
// checked against this machine's allow-lists, roles and limits.
type Gateway struct{ Fleet *Fleet }

// ErrNotHere means that an agent is none of this machine's.
var ErrNotHere = errors.New("the agent is not on this machine")

// A Refusal is why a message will never be taken. Its text is for the sender.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Agents lists the agents that are served here, by name, with no Machine.
func (g Gateway) Agents() []Remote {
	f := g.Fleet
	f.mu.RLock()
	defer f.mu.RUnlock()
	all := make([]Remote, 0, len(f.members))
	for name, m := range f.members {
		all = append(all, Remote{
			Name: name, Role: m.Role, Mode: m.Mode, Allow: m.Allow, AllowOn: m.AllowOn,
			OwnBot: f.bots[botChannel+"/"+name] != nil,
		})
	}
	slices.SortFunc(all, func(a, b Remote) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Deliver stores a message from another machine for an agent of this one, or one
// of this machine's own that waited for the agent to move here, and whose chat so
// has no Machine. Any error but [ErrNotHere] and a [*Refusal] is worth a retry.
func (g Gateway) Deliver(agent string, m hermit.Message) error {
	to, err := g.Fleet.member(agent)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNotHere
	case err != nil:
		return err // such as broken settings, for which the message can wait where it is
	}
	m.Task, m.MovedTo = nil, ""
	if err := g.admit(to, &m); err != nil {
		return &Refusal{err.Error()}
	}
	if m.Chat.Channel == detachedChannel {
		m.Chat.Machine, m.Chat.ID = "", agent // the answer goes to the agent's home chat
	}
	err = g.Fleet.deliver(agent, m)
	if to.Mode == Pane && errors.As(err, new(notServed)) {
		return &Refusal{err.Error()}
	}
	return err
}

func (g Gateway) admit(to *member, m *hermit.Message) error {
	f, agent := g.Fleet, to.Agent.Name
	f.mu.RLock()
	s := f.serviceOfLocked(m.Chat)
	var allow []UserID
	if s != nil {
		allow = orOwnerElsewhere(f.allowedLocked(s, agent), *m)
	}
	f.mu.RUnlock()
	if s != nil {
		m.From.Agent, m.From.Role, m.Hops = "", "", 0
		m.Shared = m.Shared || len(allow) > 1
		if m.From.ID != "" && slices.Contains(allow, UserID(m.From.ID)) {
			return nil
		}
		list := "allow"
		if s.Name != "" {
			list = "allow_on." + s.Name
		}
		return fmt.Errorf("the machine of %s does not admit you. To be heard, add %s to `%s` in its `hermit.toml`", agent, m.From.ID, list)
	}
	if m.From.Agent == "" {
		return nil
	}
	if limit := f.maxHops(); limit != 0 && m.Hops > limit {
		return f.hops.refuse(m.From.Agent, agent, limit)
	}
	f.hops.stopped.Delete(m.From.Agent)
	switch m.From.Role {
	case hermit.FullAccess:
	case hermit.Controller:
		if err := checkWork(agent, to.Role, cmp.Or(m.Button, m.Text)); err != nil {
			return err
		}
	default:
		return fmt.Errorf("a %s session may not send %s", cmp.Or(string(m.From.Role), "restricted"), agent)
	}
	return g.checkCircle(agent, *m)
}

// Channel returns the channel of one of this machine's chats, for an agent of
// another. The error wraps hermit.ErrTopicGone if the agent has no business there,
// so that Relocate sends it home.
func (g Gateway) Channel(agent string, chat hermit.Chat) (hermit.Channel, error) {
	if channel := g.Fleet.route(chat); channel != nil && g.mayUse(agent, chat) {
		return channel, nil
	}
	return nil, fmt.Errorf("that is no chat of %s: %w", agent, hermit.ErrTopicGone)
}

// mayUse admits an agent to its topics, to the home chats outside any other
// agent's, and to the direct chats of those who may write to it.
func (g Gateway) mayUse(agent string, chat hermit.Chat) bool {
	f := g.Fleet
	f.mu.RLock()
	defer f.mu.RUnlock()
	s := f.serviceOfLocked(chat)
	if s == nil {
		return chat.ID == agent && chat.Channel != detachedChannel && chat.Channel != ScheduleChannel
	}
	if chat.Channel != s.channel() {
		return false // an agent's own bot
	}
	r := f.stored.of(s)
	if resident := r.agentIn(chat); resident != "" {
		return resident == agent
	}
	return chat.ID == r.Group || r.Former[chat.ID] != nil || slices.Contains(f.allowedLocked(s, agent), UserID(chat.ID))
}

// Relocate returns where an agent's reply goes after a send to one of this
// machine's chats failed with hermit.ErrTopicGone or a *hermit.MovedError.
func (g Gateway) Relocate(ctx context.Context, agent string, chat hermit.Chat, cause error) (hermit.Chat, error) {
	if _, err := g.Channel(agent, chat); err == nil {
		return g.Fleet.topics().relocate(ctx, agent, chat, cause)
	}
	if home, _ := g.Home(agent); home != (hermit.Chat{}) {
		return home, nil
	}
	return hermit.Chat{}, fmt.Errorf("its chat is gone, and %s has no home chat yet", agent)
}

// Home returns an agent's home among this machine's chats. That is the zero Chat
// while its topic is being made.
func (g Gateway) Home(agent string) (chat hermit.Chat, found bool) {
	if chat, found := g.Fleet.homeChat(agent); found {
		return chat, true
	}
	return hermit.Chat{Channel: localChannel, ID: agent}, g.Fleet.socket.Listening(agent)
}

// Uneditable names the services whose channels are no [hermit.Editor].
func (g Gateway) Uneditable() (channels []string) {
	f := g.Fleet
	f.mu.RLock()
	defer f.mu.RUnlock()
	for name, b := range f.bots {
		if _, ok := b.channel.(hermit.Editor); !ok && b.agent == "" {
			channels = append(channels, name)
		}
	}
	for name, channel := range f.wiring.Channels {
		if _, ok := channel.(hermit.Editor); !ok {
			channels = append(channels, name)
		}
	}
	return channels
}

// Awaited lists the agents for whose answers an agent of this machine waits.
func (g Gateway) Awaited(agent string) []string { return g.Fleet.socket.Awaited(agent) }

// Tell says something about a message that was forwarded for an agent, in the chat
// where it began. An error means that it is worth another try.
func (g Gateway) Tell(ctx context.Context, agent string, r hermit.Reply) error {
	f := g.Fleet
	if r.Chat.Channel == detachedChannel {
		if r.Kind != hermit.Failure {
			return nil // no one waits for it
		}
		r.Text = r.Chat.Topic + "\n\n" + r.Text
		r.Chat, _ = g.Home(agent)
	}
	var err error
	if channel := f.route(r.Chat); channel == nil {
		err = hermit.ErrUndeliverable
	} else {
		_, err = channel.Send(ctx, r)
	}
	gone := errors.Is(err, hermit.ErrUndeliverable) || errors.Is(err, hermit.ErrTopicGone) || errors.As(err, new(*hermit.MovedError))
	switch {
	case err == nil || gone && r.Kind != hermit.Failure:
		return nil
	case !gone && r.Chat.Channel != localChannel:
		return err
	case r.Kind == hermit.Failure && f.Master() != "":
		return f.Notify(f.Master(), hermit.Reply{Text: "About a message to `" + agent + "`:\n\n" + r.Text})
	}
	return nil
}

// NamesChanged tells the fleet that the other machines have other agents now.
func (g Gateway) NamesChanged() {
	f := g.Fleet
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, s := range f.services {
		s.wantTopics()
	}
}

// Reachable tells the fleet that an agent's home has changed, or that a machine
// which it could not reach is back.
func (g Gateway) Reachable(agent string) {
	if b, err := g.Fleet.Bridge(agent); err == nil {
		b.RetrySends()
	}
}

// AwaitBridges returns once every bridge has ended, and so has no more to send.
// Call it only after the fleet's context is done.
func (g Gateway) AwaitBridges() {
	g.Fleet.mu.RLock()
	members := slices.Collect(maps.Values(g.Fleet.members))
	g.Fleet.mu.RUnlock()
	for _, m := range members {
		<-m.done
	}
}

// foreignService stands for a service that only another machine has.
func foreignService(chat hermit.Chat) *service {
	name, ok := strings.CutPrefix(chat.Channel, servicePrefix)
	if !ok || name == "" || chat.Machine == "" {
		return nil
	}
	return &service{Service: Service{Name: name}}
}
