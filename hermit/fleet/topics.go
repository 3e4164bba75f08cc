package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// topics keeps each service's home chat, and makes the agents' topics there. It
// alone takes service.making.
type topics struct{ fleet *Fleet }

func (f *Fleet) topics() topics { return topics{f} }

// setHome is /home: it makes the chat in which it is said the fleet's.
func (t topics) setHome(ctx context.Context, _ *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	f := t.fleet
	if err := f.ownerOnly(m); err != nil {
		return "", err
	}
	f.mu.RLock()
	b := f.bots[m.Chat.Channel]
	f.mu.RUnlock()
	if b == nil || b.agent != "" || m.Chat.Machine != "" {
		return "", errors.New("send /home to the fleet's bot, in your direct chat with it or in a group")
	}
	s := b.service
	_, isForum := b.channel.(hermit.Forum)
	s.making.Lock()
	defer s.making.Unlock()
	f.mu.RLock()
	due := f.lackTopicsLocked(s, f.stored.of(s).withHome(m))
	f.mu.RUnlock()
	// The first topic shows whether the chat takes any, before the old home is
	// given up. The rest may take minutes.
	made := map[string]string{}
	if len(due) > 0 {
		topic, err := t.createTopic(ctx, s, m.Chat.ID, due[0])
		if errors.Is(err, hermit.ErrUndeliverable) {
			return "", err
		}
		if err == nil {
			made[due[0]] = topic
		}
	}
	move := s.change(func(r *record) {
		*r = r.withHome(m)
		r.Plain = !isForum
		maps.Copy(r.Topics, made)
	})
	err := f.remember(func(all *stored) {
		move(all)
		all.HomeOn = s.Name
		s.noTopics = false
	})
	if err != nil {
		return "", err
	}
	f.problems.report(s.topicsProblem(), nil)
	s.wantTopics()
	f.wakeAll()
	switch {
	case !isForum:
		return "This chat is now the fleet's home. Your agents' notices come here, and " + f.Master() + " answers.", nil
	case s.Name != "":
		return "This chat is now the fleet's home. Each agent that hears someone on this service gets a topic here.", nil
	case m.Group:
		return "This group is now the fleet's home. Each agent without a bot of its own gets a topic here.", nil
	}
	return "This chat is now the fleet's home. Each of your agents without a bot of its own gets a topic here.", nil
}

// withHome returns r as it is after the /home that m is. It changes no map of r.
func (r record) withHome(m hermit.Message) record {
	homes := copyOf(r.Former)
	if len(r.Topics) > 0 {
		homes[r.Group] = r.Topics
	}
	r.Group, r.Direct = m.Chat.ID, !m.Group
	r.Topics = copyOf(homes[r.Group])
	delete(homes, r.Group)
	r.Former = homes
	// Or agents without a list of their own would hear no one in their topics.
	r.Owner = cmp.Or(r.Owner, m.From.ID)
	return r
}

// agentIn returns the agent whose topic a chat of the shared bot is, or "".
func (r record) agentIn(chat hermit.Chat) string {
	topics := r.Former[chat.ID]
	if chat.ID == r.Group {
		topics = r.Topics
	}
	for agent, topic := range topics {
		if topic == chat.Topic {
			return agent
		}
	}
	return ""
}

// livesInLocked reports whether the home of r, on s, can be an agent's.
func (ro *roster) livesInLocked(s *service, r record, agent string) bool {
	own := ro.profileLocked(s, agent)
	allow := s.allowed(own.AgentSettings, ro.settings, r.Owner)
	switch {
	case r.Group == "" || own.ownBot:
		return false
	case r.Direct:
		return slices.Contains(allow, UserID(r.Group))
	}
	// One that hears no one anywhere still reports to the group of the fleet's bot.
	return len(allow) > 0 || s.Name == "" && len(own.AllowOn) == 0
}

// lacksTopicLocked reports whether an agent should have a topic in the home of r,
// and has none.
func (ro *roster) lacksTopicLocked(s *service, r record, agent string) bool {
	b := ro.bots[s.channel()]
	if b == nil || r.Topics[agent] != "" {
		return false
	}
	p := ro.profileLocked(s, agent)
	_, isForum := b.channel.(hermit.Forum)
	return isForum && p.known && p.Mode != Pane && ro.livesInLocked(s, r, agent)
}

func (ro *roster) lackTopicsLocked(s *service, r record) []string {
	if r.Group == "" {
		return nil
	}
	names := slices.AppendSeq(ro.neighbours().names(), maps.Keys(ro.members))
	names = slices.DeleteFunc(names, func(name string) bool { return !ro.lacksTopicLocked(s, r, name) })
	slices.Sort(names)
	return slices.Compact(names)
}

func (ro *roster) topicsDue(s *service) []string {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	if s.noTopics {
		return nil
	}
	return ro.lackTopicsLocked(s, ro.stored.of(s))
}

func (s *service) wantTopics() {
	select {
	case s.topicDue <- struct{}{}:
	default:
	}
}

// topicsProblem is the key of the problem that s makes no topics.
func (s *service) topicsProblem() string { return path.Join("topics", s.Name) }

// keepTopics makes the topics that are missing. What fails is tried again
// after the next reload.
func (t topics) keepTopics(ctx context.Context, s *service) {
	f := t.fleet
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.topicDue:
		}
		for _, agent := range f.topicsDue(s) {
			if _, err := t.topicFor(ctx, s, agent); err != nil {
				break
			}
		}
	}
}

// awaitKnown waits a second at most while chat may be a topic that is being made.
// It shows on the phone before the service has told us its id.
func (t topics) awaitKnown(ctx context.Context, s *service, chat hermit.Chat) {
	f := t.fleet
	for range 50 {
		f.mu.RLock()
		known := chat.Topic == "" || f.stored.of(s).agentIn(chat) != ""
		f.mu.RUnlock()
		if known {
			return
		}
		if s.making.TryLock() {
			s.making.Unlock()
			return
		}
		internal.Sleep(ctx, 20*time.Millisecond, nil)
	}
}

// topicFor returns an agent's topic, made if it has none.
func (t topics) topicFor(ctx context.Context, s *service, agent string) (hermit.Chat, error) {
	f := t.fleet
	s.making.Lock()
	defer s.making.Unlock()
	f.mu.RLock()
	r := f.stored.of(s)
	chat := hermit.Chat{Channel: s.channel(), ID: r.Group, Topic: r.Topics[agent]}
	f.mu.RUnlock()
	if chat.Topic != "" {
		return chat, nil
	}
	topic, err := t.createTopic(ctx, s, chat.ID, agent)
	if moved := new(*hermit.MovedError); errors.As(err, moved) {
		return chat, errors.Join(err, t.followMove(chat, (*moved).To))
	}
	if errors.Is(err, hermit.ErrUndeliverable) {
		f.mu.Lock()
		s.noTopics = true
		f.mu.Unlock()
		where := ""
		if s.Name != "" {
			where = " on " + s.Name
		}
		f.problems.report(s.topicsProblem(), fmt.Errorf("%s gets no topic%s: %w", agent, where, err))
		f.wakeAll() // those that waited for a topic now use the direct chat
	}
	if err != nil {
		return chat, err
	}
	f.problems.report(s.topicsProblem(), nil)
	f.learn(s.change(func(r *record) {
		if r.Group == chat.ID {
			r.Topics[agent] = topic
		}
	}))
	f.wake(agent)
	chat.Topic = topic
	return chat, nil
}

func (t topics) createTopic(ctx context.Context, s *service, chatID, name string) (string, error) {
	f := t.fleet
	chat := hermit.Chat{Channel: s.channel(), ID: chatID}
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

// homedIn returns the service whose home a chat is, or nil.
func (ro *roster) homedIn(chat hermit.Chat) *service {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	s := ro.serviceOfLocked(chat)
	if s == nil || chat.Channel != s.channel() || chat.ID != ro.stored.of(s).Group {
		return nil
	}
	return s
}

func (t topics) followMove(from hermit.Chat, to string) error {
	f := t.fleet
	s := f.homedIn(from)
	if s == nil {
		return nil
	}
	defer s.wantTopics()
	defer f.neighbours().homeChanged("")
	return f.remember(s.change(func(r *record) {
		r.Group = to
		s.noTopics = false // turning topics on may be what moved it
	}))
}

// relocate finds the new place of a reply whose chat has moved or lost its topic.
func (t topics) relocate(ctx context.Context, agent string, chat hermit.Chat, cause error) (hermit.Chat, error) {
	f := t.fleet
	if chat.Machine != "" {
		return f.wiring.Elsewhere.Relocate(ctx, agent, chat, cause)
	}
	if moved := new(*hermit.MovedError); errors.As(cause, moved) {
		err := t.followMove(chat, (*moved).To)
		chat.ID = (*moved).To
		return chat, err
	}
	s := f.homedIn(chat)
	if _, isForum := f.route(chat).(hermit.Forum); s != nil && isForum {
		f.learn(s.change(func(r *record) {
			if r.Topics[agent] == chat.Topic {
				delete(r.Topics, agent)
			}
		}))
		if again, err := t.topicFor(ctx, s, agent); !errors.Is(err, hermit.ErrUndeliverable) {
			return again, err
		}
	}
	chat.Topic = ""
	return chat, nil
}
