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

const topicsMend = "turn on Topics in the group's settings, make the bot an admin who can manage them, and send /home again"

// setHome is /home: it makes the group in which it is said the fleet's.
func (f *Fleet) setHome(ctx context.Context, _ *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	if err := f.ownerOnly(m); err != nil {
		return "", err
	}
	if m.Chat.Channel != botChannel || !m.Group {
		return "", errors.New("send /home to the fleet's bot, in a group that has Topics turned on")
	}
	err := f.remember(func(s *stored) {
		if s.Group != m.Chat.ID {
			s.Group, s.Topics = m.Chat.ID, nil
		}
		// Or agents without a list of their own would hear no one in their topics.
		s.Owner = cmp.Or(s.Owner, UserID(m.From.ID))
		f.noTopics = false
	})
	if err != nil {
		return "", err
	}
	defer f.wantTopics()
	// The first shows whether the group takes topics. The rest may take minutes.
	if due := f.topicsDue(); len(due) > 0 {
		if _, err := f.topicFor(ctx, due[0]); errors.Is(err, hermit.ErrUndeliverable) {
			return "", err
		}
	}
	return "This group is now the fleet's home. Each agent without a bot of its own gets a topic here.", nil
}

func (f *Fleet) needsTopicLocked(agent string) bool {
	m, b := f.members[agent], f.bots[""]
	if m == nil || b == nil || m.Mode == Pane || f.bots[agent] != nil {
		return false
	}
	_, isForum := b.channel.(hermit.Forum)
	return isForum && f.stored.Group != "" && !f.noTopics && f.stored.Topics[agent] == ""
}

func (f *Fleet) topicsDue() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	due := slices.DeleteFunc(slices.Collect(maps.Keys(f.members)), func(name string) bool { return !f.needsTopicLocked(name) })
	slices.Sort(due)
	return due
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
	forum, ok := f.route(chat).(hermit.Forum)
	if chat.Topic != "" {
		return chat, nil
	} else if !ok {
		return chat, fmt.Errorf("the fleet's bot cannot make topics: %w", hermit.ErrUndeliverable)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	topic, err := forum.CreateTopic(ctx, chat, agent)
	if moved := new(*hermit.MovedError); errors.As(err, moved) {
		return chat, errors.Join(err, f.followMove(chat, (*moved).To))
	}
	if errors.Is(err, hermit.ErrUndeliverable) {
		err = fmt.Errorf("no topic can be made (%w): %s", err, topicsMend)
		f.mu.Lock()
		f.noTopics = true
		f.mu.Unlock()
		f.report("topics", err)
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
