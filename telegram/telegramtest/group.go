package telegramtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"
)

// A room is the server's side of a direct chat or a group.
type room struct {
	s        *Server
	id       int64
	kind     string
	bots     []*Bot
	messages []*Message     // a message's id is its place here, from 1
	history  []Message      // what bots sent, and each edit of it
	topics   map[int]string // nil unless a forum
	drafts   []Draft
	stopped  []int64 // the ids of drafts whose Stop was tapped

	movedTo      *room
	blocked      bool
	topicsDenied bool
}

func (r *room) add(m *Message) {
	m.ID, m.Time = len(r.messages)+1, time.Now()
	if m.File != nil {
		r.s.register(m.File)
		m.File.unique = m.File.id
	}
	r.messages = append(r.messages, m)
	if r.fromBot(m) {
		r.history = append(r.history, *m)
	}
}

// register gives a file a new id. Its earlier ones stay good.
func (s *Server) register(f *File) {
	f.id = fmt.Sprint("file", s.next())
	s.files[f.id] = f
}

// fromBot reports whether one of the server's bots sent m with a send method.
func (r *room) fromBot(m *Message) bool { return r.s.bots[m.From.ID] != nil && m.post.Fields == nil }

func (r *room) find(id int) *Message {
	if id < 1 || id > len(r.messages) || r.messages[id-1].deleted {
		return nil
	}
	return r.messages[id-1]
}

// shown returns the history of one topic.
func (r *room) shown(topic int) (history []Message) {
	for _, m := range r.history {
		if m.Topic == topic {
			history = append(history, m)
		}
	}
	return history
}

// current follows a migration.
func (r *room) current() *room {
	if r.movedTo != nil {
		return r.movedTo.current()
	}
	return r
}

func (r *room) tell(kind string, m *Message) {
	for _, b := range r.bots {
		b.push(kind, r.wire(m))
	}
}

// tellEdited tells of m anew. One file may have another id each time.
func (r *room) tellEdited(m *Message) {
	if m.File != nil {
		again := *m.File
		r.s.register(&again)
		m.File = &again
	}
	r.tell("edited_message", m)
}

// announce adds a service message, and tells the bots.
func (r *room) announce(from User, topic int, field string, value any) {
	raw, _ := json.Marshal(value)
	m := &Message{From: from, Topic: topic, post: Post{Fields: map[string]json.RawMessage{field: raw}}}
	r.add(m)
	r.tell("message", m)
}

func (r *room) newTopic(by User, name string) int {
	id := len(r.messages) + 1
	r.topics[id] = name
	r.announce(by, id, "forum_topic_created", object{"name": name, "icon_color": 7322096})
	return id
}

// A Group is a chat of several people. Its bots are administrators, and so see
// every message in it.
type Group struct{ room *room }

// NewGroup makes a plain group.
func (s *Server) NewGroup(bots ...*Bot) *Group {
	defer s.change()()
	return &Group{s.newGroup("group", bots)}
}

// NewForum makes a supergroup with topics.
func (s *Server) NewForum(bots ...*Bot) *Group {
	defer s.change()()
	r := s.newGroup("supergroup", bots)
	r.topics = map[int]string{}
	r.messages = []*Message{{ID: 1, deleted: true}} // 1 is General, which is no topic to the API
	return &Group{r}
}

func (s *Server) newGroup(kind string, bots []*Bot) *room {
	r := &room{s: s, id: -4_000_000_000 - s.next(), kind: kind, bots: bots}
	if kind == "supergroup" {
		r.id -= 1_000_000_000_000
	}
	s.groups[r.id] = r
	return r
}

// ID returns the group's present id, as a hermit.Chat holds it.
func (g *Group) ID() string {
	g.room.s.mu.Lock()
	defer g.room.s.mu.Unlock()
	return strconv.FormatInt(g.room.current().id, 10)
}

// As returns the group, or a forum's General, as a member sees it.
func (g *Group) As(u User) *Chat { return &Chat{room: g.room, user: u} }

// AsAnonymous is like As, for an administrator who writes as the group.
func (g *Group) AsAnonymous() *Chat {
	return &Chat{room: g.room, user: groupAnonymousBot(), anonymous: true}
}

func groupAnonymousBot() User {
	return User{ID: 1087968824, Name: "Group", Username: "GroupAnonymousBot", IsBot: true}
}

// Migrate gives the group a new id as a supergroup, and tells its bots. A forum
// keeps its topics. Each Chat of the group follows it.
func (g *Group) Migrate() {
	defer g.room.s.change()()
	old := g.room.current()
	r := old.s.newGroup("supergroup", old.bots)
	r.topics, r.history = old.topics, old.history
	old.announce(groupAnonymousBot(), 0, "migrate_to_chat_id", r.id)
	r.messages, old.movedTo = old.messages, r
	r.announce(groupAnonymousBot(), 0, "migrate_from_chat_id", old.id)
}

// NewTopic makes a topic as a person would, and returns its id. The group must
// be a forum.
func (g *Group) NewTopic(name string) int {
	defer g.room.s.change()()
	return g.room.current().newTopic(groupAnonymousBot(), name)
}

// DeleteTopic deletes a topic. Telegram does not tell bots of that.
func (g *Group) DeleteTopic(id int) {
	defer g.room.s.change()()
	delete(g.room.current().topics, id)
}

// DenyTopics takes from the bots the right to make topics, or gives it back.
func (g *Group) DenyTopics(denied bool) {
	defer g.room.s.change()()
	g.room.current().topicsDenied = denied
}

// Topics returns the names of the forum's topics by id.
func (g *Group) Topics() map[int]string {
	g.room.s.mu.Lock()
	defer g.room.s.mu.Unlock()
	return maps.Clone(g.room.current().topics)
}

// WaitTopic waits for a topic of that name, and returns its id.
func (g *Group) WaitTopic(ctx context.Context, name string) (id int, err error) {
	err = g.room.s.await(ctx, func() bool {
		for topic, n := range g.Topics() {
			if n == name {
				id = max(id, topic)
			}
		}
		return id != 0
	})
	if err != nil {
		err = fmt.Errorf("no topic %q among %v: %w", name, g.Topics(), err)
	}
	return id, err
}
