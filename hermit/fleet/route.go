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

// hear takes a message from a bot. An error leaves it unacknowledged.
func (f *Fleet) hear(ctx context.Context, b *bot, m hermit.Message) error {
	m.Chat.Channel = b.name()
	m.From.Agent, m.Task, m.Hops = "", nil, 0 // only the fleet's own channels may set these
	if m.MovedTo != "" {
		return f.followMove(m.Chat, m.MovedTo)
	}
	agent, addressed, allow := f.addressee(b, m)
	m.Addressed = addressed
	m.Shared = slices.ContainsFunc(allow, func(id UserID) bool { return id != UserID(m.From.ID) })
	if allow == nil && !m.Group && m.From.ID != "" {
		return f.pair(agent, m)
	}
	if agent == "" || m.From.ID == "" || !slices.Contains(allow, UserID(m.From.ID)) {
		if !m.Group {
			f.log().Info("ignored a sender who is not on the allow-list", "bot", b.String(), "user", m.From.ID)
		}
		return nil
	}
	err := f.deliver(agent, m)
	if refusal := (notServed{}); errors.As(err, &refusal) {
		if m.Group && !m.Addressed {
			return nil
		}
		// It cannot wait unacknowledged: that would deafen the bot for all.
		f.refuse(ctx, b, hermit.Reply{Chat: m.Chat, Kind: hermit.Failure, To: m.ID, Text: "This message was not delivered: " + err.Error()})
		return nil
	}
	return err
}

// refuse sends the last word on a message that no bridge has. The master's
// outbox keeps it through faults and restarts; with no master it is only retried.
func (f *Fleet) refuse(ctx context.Context, b *bot, r hermit.Reply) {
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
func (f *Fleet) addressee(b *bot, m hermit.Message) (agent string, addressed bool, allow []UserID) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	agent, addressed = cmp.Or(b.agent, f.master), m.Addressed
	switch resident := f.stored.agentIn(m.Chat); {
	case resident == "":
	case b.agent == "":
		agent, addressed = resident, m.Group
	case m.Group && isCommand(m) && (resident != agent || f.bots[""] != nil):
		// Every bot in a group gets a command. The fleet's takes it to the
		// topic's agent, and no other may obey it.
		addressed = false
	}
	return agent, addressed, f.allowedLocked(agent)
}

// isCommand reports whether m starts with "/name", and not with a longer path.
func isCommand(m hermit.Message) bool {
	word := m.Text
	if i := strings.IndexFunc(word, unicode.IsSpace); i >= 0 {
		word = word[:i]
	}
	return m.ForwardedFrom == "" && strings.LastIndex(word, "/") == 0
}

func (f *Fleet) allowedLocked(agent string) []UserID {
	var own []UserID
	if m := f.members[agent]; m != nil {
		own = m.Allow
	}
	return allowed(own, f.settings, f.stored)
}

// trusted returns the store func for a channel whose chats name agents.
func (f *Fleet) trusted(channel string) func(hermit.Message) error {
	return func(m hermit.Message) error {
		m.Chat.Channel = channel
		return f.deliver(m.Chat.ID, m)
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
		slices.ContainsFunc(f.commands(), func(c bridge.Command) bool { return "/"+c.Name == word })
}

// Home returns where an agent's unprompted words go, if anywhere yet: its topic,
// else its owner's direct chat, else an open terminal chat.
func (f *Fleet) Home(agent string) (hermit.Chat, bool) {
	f.mu.RLock()
	b := cmp.Or(f.bots[agent], f.bots[""])
	allow := f.allowedLocked(agent)
	inHome := hermit.Chat{Channel: botChannel, ID: f.stored.Group, Topic: f.stored.Topics[agent]}
	hasTopic := inHome.Topic != "" && f.stored.suits(allow)
	topicDue := !f.noTopics && f.lacksTopicLocked(f.stored, agent)
	f.mu.RUnlock()
	switch {
	case b != nil && b.agent == "" && hasTopic:
		return inHome, true
	case topicDue:
		return hermit.Chat{}, false
	case b != nil && len(allow) > 0:
		return hermit.Chat{Channel: b.name(), ID: string(allow[0])}, true
	}
	return hermit.Chat{Channel: localChannel, ID: agent}, f.socket.Listening(agent)
}

// ownerOnly refuses a fleet-wide command from someone whom only one agent admits.
func (f *Fleet) ownerOnly(m hermit.Message) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	_, fromBot := botOwner(m.Chat.Channel)
	owners := f.allowedLocked("")
	if owners == nil {
		owners = f.allowedLocked(f.master)
	}
	if fromBot && !slices.Contains(owners, UserID(m.From.ID)) {
		return errors.New("only the fleet's owner can do that")
	}
	return nil
}

func (f *Fleet) commands() []bridge.Command {
	return append([]bridge.Command{
		{Name: "home", Help: "Give each agent a topic in this chat", Run: f.setHome},
		{Name: "diff", Help: "Show the uncommitted change in the agent's repository", Reply: showDiff},
	}, f.wiring.Commands...)
}
