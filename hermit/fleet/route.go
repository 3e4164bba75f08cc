package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// reception polls the bots, and takes each message to its agent, to pairing or
// nowhere. It alone uses service.pairing.
type reception struct{ fleet *Fleet }

func (f *Fleet) reception() reception { return reception{f} }

// hear takes a message from a bot. An error leaves it unacknowledged.
func (rc reception) hear(ctx context.Context, b *bot, m hermit.Message) error {
	f := rc.fleet
	m.Chat.Channel, m.Chat.Machine = b.name(), ""
	m.From.Agent, m.From.Owner, m.Task, m.Hops = "", false, nil, 0 // only the fleet's own channels may set these
	if m.MovedTo != "" {
		return f.topics().followMove(m.Chat, m.MovedTo)
	}
	if f.pairedBy(b.service, m) {
		return nil
	}
	f.topics().awaitKnown(ctx, b.service, m.Chat)
	agent, addressed, allow := f.addressee(b, m)
	m.Addressed = addressed
	m.Shared = slices.ContainsFunc(allow, func(id UserID) bool { return id != UserID(m.From.ID) }) || f.heardElsewhere(b.service, agent)
	if allow == nil && !m.Group && m.From.ID != "" {
		return rc.pair(b.service, agent, m)
	}
	if agent == "" || m.From.ID == "" || !slices.Contains(allow, UserID(m.From.ID)) {
		if !m.Group {
			f.log().Info("ignored a sender who is not on the allow-list", "bot", b.String(), "user", m.From.ID)
		}
		return nil
	}
	err := Gateway{f}.pass(agent, m)
	if refusal := (notServed{}); errors.As(err, &refusal) {
		if m.Group && !m.Addressed {
			return nil
		}
		// It cannot wait unacknowledged: that would deafen the bot for all.
		rc.refuse(ctx, b, hermit.Reply{Chat: m.Chat, Kind: hermit.Failure, To: m.ID, Text: "This message was not delivered: " + err.Error()})
		return nil
	}
	return err
}

// refuse sends the last word on a message that no bridge has. The master's
// outbox keeps it through faults and restarts; with no master it is only retried.
func (rc reception) refuse(ctx context.Context, b *bot, r hermit.Reply) {
	f := rc.fleet
	if f.tell(f.Master(), r) == nil {
		return
	}
	f.spawn(func() {
		for pause := time.Second; pause < 10*time.Minute; pause *= 2 {
			if _, err := b.channel.Send(ctx, r); err == nil || errors.Is(err, hermit.ErrUndeliverable) || !internal.Sleep(ctx, pause, nil) {
				return
			}
		}
	})
}

// addressee returns the agent that a message would be for, whether in a group it
// is addressed to that agent, and who may write to it.
func (ro *roster) addressee(b *bot, m hermit.Message) (agent string, addressed bool, allow []UserID) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	agent, addressed = cmp.Or(b.agent, ro.master), m.Addressed
	switch resident := ro.stored.of(b.service).agentIn(m.Chat); {
	case resident == "":
	case b.agent == "":
		agent, addressed = resident, m.Group
	case m.Group && isCommand(m) && (resident != agent || ro.bots[b.service.channel()] != nil):
		// Every bot in a group gets a command. The fleet's takes it to the
		// topic's agent, and no other may obey it.
		addressed = false
	}
	return agent, addressed, ro.allowedLocked(b.service, agent)
}

// isCommand reports whether m starts with "/name", and not with a longer path.
func isCommand(m hermit.Message) bool {
	word := m.Text
	if i := strings.IndexFunc(word, unicode.IsSpace); i >= 0 {
		word = word[:i]
	}
	return m.ForwardedFrom == "" && strings.LastIndex(word, "/") == 0
}

func (ro *roster) allowedLocked(s *service, agent string) []UserID {
	return s.allowed(ro.profileLocked(s, agent).AgentSettings, ro.settings, ro.stored.of(s).Owner)
}

// heardElsewhere reports whether anyone can write to an agent on another service
// than s. Nothing says whether that is the same person.
func (ro *roster) heardElsewhere(s *service, agent string) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	for _, b := range ro.bots {
		if b.service != s && (b.agent == "" || b.agent == agent) && len(ro.allowedLocked(b.service, agent)) > 0 {
			return true
		}
	}
	return false
}

// trusted returns the store func for a channel whose chats name agents.
func (f *Fleet) trusted(channel string) func(hermit.Message) error {
	return func(m hermit.Message) error {
		m.Chat.Channel = channel
		return Gateway{f}.pass(m.Chat.ID, m)
	}
}

func (f *Fleet) deliver(agent string, m hermit.Message) error {
	return f.withBridge(agent, func(to *member) error {
		if to.Mode == Pane && !f.forPane(m) {
			return notServed{fmt.Errorf("%s runs in a pane, so write to its own bot, or attach to it%s", agent, f.Hint("attach "+agent))}
		}
		return to.bridge.Store(m)
	})
}

// forPane reports whether a message can be served without the conversation.
func (f *Fleet) forPane(m hermit.Message) bool {
	if m.Task != nil {
		return m.Task.Aside
	}
	word, _, _ := strings.Cut(cmp.Or(m.Button, m.Text), " ")
	return slices.Contains([]string{"/stop", "/help", "/pause", "/resume"}, word) ||
		slices.ContainsFunc(f.commands, func(c bridge.Command) bool { return "/"+c.Name == word })
}

// Home returns where an agent's unprompted words go, if anywhere yet: its topic,
// else its owner's direct chat, else an open terminal chat. Its own bot comes
// first, then the service on which /home was last said, then the fleet's bot,
// then the Services in order, then those of other machines.
func (f *Fleet) Home(agent string) (hermit.Chat, bool) {
	if chat, found := f.homeChat(agent); found {
		return chat, chat != hermit.Chat{}
	}
	listening := f.socket.Listening(agent)
	if chat, found := f.neighbours().home(agent); found && (chat.Channel != localChannel || !listening) {
		return chat, chat != hermit.Chat{}
	}
	if !listening && f.wiring.Watched != nil {
		if chat, watched := f.wiring.Watched(agent); watched {
			return chat, true
		}
	}
	return hermit.Chat{Channel: localChannel, ID: agent}, listening
}

// homeChat finds an agent's home on a service. That is the zero Chat while its
// topic is being made.
func (ro *roster) homeChat(agent string) (chat hermit.Chat, found bool) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	own := ro.bots[botChannel+"/"+agent]
	bots := []*bot{own, ro.bots[servicePrefix+ro.stored.HomeOn]}
	for _, s := range ro.services {
		bots = append(bots, ro.bots[s.channel()])
	}
	for _, b := range bots {
		if b == nil {
			continue
		}
		s, r := b.service, ro.stored.of(b.service)
		inHome := hermit.Chat{Channel: b.name(), ID: r.Group, Topic: r.Topics[agent]}
		switch allow := ro.allowedLocked(s, agent); {
		case b != own && (inHome.Topic != "" || r.Plain) && ro.livesInLocked(s, r, agent):
			return inHome, true
		case b != own && !s.noTopics && ro.lacksTopicLocked(s, r, agent):
			return hermit.Chat{}, true
		case len(allow) > 0:
			return hermit.Chat{Channel: b.name(), ID: string(allow[0])}, true
		}
	}
	return hermit.Chat{}, false
}

// ownerOnly refuses a fleet-wide command from someone whom only one agent admits.
func (ro *roster) ownerOnly(m hermit.Message) error {
	if ro.rankOf(m) < 0 {
		return errors.New("only the fleet's owner can do that")
	}
	return nil
}

func (ro *roster) standsIn(agent string, m hermit.Message) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	s := ro.serviceOfLocked(m.Chat)
	if s == nil || m.Chat.Machine != "" {
		return false
	}
	owned := slices.ContainsFunc(ro.services, func(s *service) bool {
		return ro.allowedLocked(s, "") != nil || ro.allowedLocked(s, ro.master) != nil
	})
	return !owned && slices.Index(ro.allowedLocked(s, agent), UserID(m.From.ID)) == 0
}

// rankOf returns the sender's place on the fleet's allow-list, or -1. A trusted
// channel's senders have the first.
func (ro *roster) rankOf(m hermit.Message) int {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	s := ro.serviceOfLocked(m.Chat)
	if s == nil {
		if strings.HasPrefix(m.Chat.Channel, servicePrefix) && ro.wiring.Channels[m.Chat.Channel] == nil {
			return -1 // it was stored while the fleet had that service
		}
		return 0
	}
	owners := ro.allowedLocked(s, "")
	if owners == nil {
		owners = ro.allowedLocked(s, ro.master)
	}
	return slices.Index(orOwnerElsewhere(owners, m), UserID(m.From.ID))
}

// orOwnerElsewhere has the owner of the chat's machine stand in for a list that no
// one has given, as a paired owner does. A machine without the bot cannot pair.
func orOwnerElsewhere(allow []UserID, m hermit.Message) []UserID {
	if allow == nil && m.Chat.Machine != "" && m.From.Owner {
		return []UserID{UserID(m.From.ID)}
	}
	return allow
}

func (f *Fleet) listCommands() []bridge.Command {
	return slices.Clip(append([]bridge.Command{
		{Name: "home", Help: "Give each agent a topic in this chat", Run: f.topics().setHome},
		{Name: "diff", Help: "Show the uncommitted change in the agent's repository", Reply: showDiff},
	}, f.wiring.Commands...))
}
