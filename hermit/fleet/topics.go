package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

// setHome is /home: it makes the chat in which it is said the fleet's.
func (f *Fleet) setHome(ctx context.Context, _ *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	if err := f.ownerOnly(m); err != nil {
		return "", err
	}
	if m.Chat.Channel != botChannel {
		return "", errors.New("send /home to the fleet's bot, in your direct chat with it or in a group")
	}
	f.making.Lock()
	defer f.making.Unlock()
	f.mu.RLock()
	due := f.lackTopicsLocked(f.stored.withHome(m))
	f.mu.RUnlock()
	// The first topic shows whether the chat takes any, before the old home is
	// given up. The rest may take minutes.
	made := map[string]string{}
	if len(due) > 0 {
		topic, err := f.createTopic(ctx, m.Chat.ID, due[0])
		if errors.Is(err, hermit.ErrUndeliverable) {
			return "", err
		}
		if err == nil {
			made[due[0]] = topic
		}
	}
	err := f.remember(func(s *stored) {
		*s = s.withHome(m)
		maps.Copy(s.Topics, made)
		f.noTopics = false
	})
	if err != nil {
		return "", err
	}
	f.report("topics", nil)
	f.wantTopics()
	f.wakeAll()
	if m.Group {
		return "This group is now the fleet's home. Each agent without a bot of its own gets a topic here.", nil
	}
	return "This chat is now the fleet's home. Each of your agents without a bot of its own gets a topic here.", nil
}

// withHome returns s as it is after the /home that m is. It changes no map of s.
func (s stored) withHome(m hermit.Message) stored {
	homes := map[string]map[string]string{}
	maps.Copy(homes, s.Former)
	if len(s.Topics) > 0 {
		homes[s.Group] = s.Topics
	}
	s.Group, s.Direct = m.Chat.ID, !m.Group
	s.Topics = map[string]string{}
	maps.Copy(s.Topics, homes[s.Group])
	delete(homes, s.Group)
	s.Former = homes
	// Or agents without a list of their own would hear no one in their topics.
	s.Owner = cmp.Or(s.Owner, UserID(m.From.ID))
	return s
}

// agentIn returns the agent whose topic a chat of the fleet's bot is, or "".
func (s stored) agentIn(chat hermit.Chat) string {
	topics := s.Former[chat.ID]
	if chat.ID == s.Group {
		topics = s.Topics
	}
	for agent, topic := range topics {
		if topic == chat.Topic {
			return agent
		}
	}
	return ""
}

// suits reports whether the home can be that of an agent with this allow-list.
// A direct chat cannot, if the agent does not hear its one person.
func (s stored) suits(allow []UserID) bool {
	return s.Group != "" && (!s.Direct || slices.Contains(allow, UserID(s.Group)))
}

// lacksTopicLocked reports whether an agent should have a topic in the home of s,
// and has none.
func (f *Fleet) lacksTopicLocked(s stored, agent string) bool {
	m, b := f.members[agent], f.bots[""]
	if m == nil || b == nil || m.Mode == Pane || f.bots[agent] != nil {
		return false
	}
	_, isForum := b.channel.(hermit.Forum)
	return isForum && s.suits(allowed(m.Allow, f.settings, s)) && s.Topics[agent] == ""
}

func (f *Fleet) lackTopicsLocked(s stored) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.members)), func(name string) bool { return !f.lacksTopicLocked(s, name) })
}

func (f *Fleet) topicsDue() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.noTopics {
		return nil
	}
	return f.lackTopicsLocked(f.stored)
}

func (f *Fleet) wantTopics() {
	select {
	case f.topicDue <- struct{}{}:
	default:
	}
}

// keepTopics makes the topics that are missing. What fails is tried again
// after the next reload.
func (f *Fleet) keepTopics(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.topicDue:
		}
		for _, agent := range f.topicsDue() {
			if _, err := f.topicFor(ctx, agent); err != nil {
				break
			}
		}
	}
}

// topicFor returns an agent's topic, made if it has none.
func (f *Fleet) topicFor(ctx context.Context, agent string) (hermit.Chat, error) {
	f.making.Lock()
	defer f.making.Unlock()
	f.mu.RLock()
	chat := hermit.Chat{Channel: botChannel, ID: f.stored.Group, Topic: f.stored.Topics[agent]}
	f.mu.RUnlock()
	if chat.Topic != "" {
		return chat, nil
	}
	topic, err := f.createTopic(ctx, chat.ID, agent)
	if moved := new(*hermit.MovedError); errors.As(err, moved) {
		return chat, errors.Join(err, f.followMove(chat, (*moved).To))
	}
	if errors.Is(err, hermit.ErrUndeliverable) {
		f.mu.Lock()
		f.noTopics = true
		f.mu.Unlock()
		f.report("topics", fmt.Errorf("%s gets no topic: %w", agent, err))
		f.wakeAll() // those that waited for a topic now use the direct chat
	}
	if err != nil {
		return chat, err
	}
	f.report("topics", nil)
	f.learn(func(s *stored) {
		if s.Group == chat.ID {
			s.Topics[agent] = topic
		}
	})
	f.wake(agent)
	chat.Topic = topic
	return chat, nil
}

func (f *Fleet) createTopic(ctx context.Context, chatID, name string) (string, error) {
	chat := hermit.Chat{Channel: botChannel, ID: chatID}
	forum, ok := f.route(chat).(hermit.Forum)
	if !ok {
		return "", fmt.Errorf("the fleet's bot cannot make topics: %w", hermit.ErrUndeliverable)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	topic, err := forum.CreateTopic(ctx, chat, name)
	if errors.Is(err, hermit.ErrUndeliverable) {
		err = fmt.Errorf("%w. Then send /home again", err)
	}
	return topic, err
}

func (f *Fleet) followMove(from hermit.Chat, to string) error {
	f.mu.RLock()
	ours := from.Channel == botChannel && from.ID == f.stored.Group
	f.mu.RUnlock()
	if !ours {
		return nil
	}
	defer f.wantTopics()
	// Turning Topics on is what makes a plain group migrate.
	return f.remember(func(s *stored) { s.Group, f.noTopics = to, false })
}

// relocate finds the new place of a reply whose chat has moved or lost its topic.
func (f *Fleet) relocate(ctx context.Context, agent string, chat hermit.Chat, cause error) (hermit.Chat, error) {
	if moved := new(*hermit.MovedError); errors.As(cause, moved) {
		err := f.followMove(chat, (*moved).To)
		chat.ID = (*moved).To
		return chat, err
	}
	f.mu.RLock()
	ours := chat.Channel == botChannel && chat.ID == f.stored.Group
	f.mu.RUnlock()
	if ours {
		f.learn(func(s *stored) {
			if s.Topics[agent] == chat.Topic {
				delete(s.Topics, agent)
			}
		})
		if again, err := f.topicFor(ctx, agent); !errors.Is(err, hermit.ErrUndeliverable) {
			return again, err
		}
	}
	chat.Topic = ""
	return chat, nil
}
