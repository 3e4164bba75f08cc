package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Service puts a fleet on a chat service, such as Slack or Matrix. It is served
// as the fleet's bot is: the master answers in a direct chat, /home chooses the
// home chat, and if the channel is a [hermit.Forum] each agent gets a topic there.
//
// Its allow-lists, owner and home chat are its own. An ID that is admitted on
// one service means nothing on another.
type Service struct {
	// Name is its key under allow_on in the settings, and in what the fleet
	// stores. It has lower-case letters, digits, "-" and "_". A chat there has
	// the Channel "service/" and the name.
	Name string
	// Channel must set each message's From.ID, and Group in a chat of several.
	Channel hermit.Channel
	// Allow lists who is heard, the owner first, unless [Settings.AllowOn] has a
	// list for the service. If it is nil, only an owner who has paired is.
	Allow []string
	// OnPair is given the code with which a first user becomes the owner, and a
	// link if the channel is a [hermit.Introducer]. If nil, there is no pairing.
	OnPair func(code, link string)
}

// A service is a set of people's IDs, with its state while the fleet runs. The
// bots that are made from tokens share one, which has no Name and no Channel.
type service struct {
	Service
	pairing pairing
	// making keeps an agent from getting two topics.
	making sync.Mutex
	// topicDue has room for one signal.
	topicDue chan struct{}
	noTopics bool // the home chat refuses to make them; under roster.mu
}

// channel is the Chat.Channel of the service's bot that all agents share.
func (s *service) channel() string {
	if s.Name == "" {
		return botChannel
	}
	return servicePrefix + s.Name
}

// newServices returns the service of the tokens, and then those of the wiring.
func newServices(w *Wiring, onPair func(code, link string)) ([]*service, error) {
	all := []*service{{Service: Service{OnPair: onPair}, topicDue: make(chan struct{}, 1)}}
	for _, given := range w.Services {
		s := &service{Service: given, topicDue: make(chan struct{}, 1)}
		switch {
		case s.Name == "" || strings.Trim(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
			return nil, fmt.Errorf(`%q is no name for a service: use lower-case letters, digits, "-" and "_"`, s.Name)
		case s.Channel == nil:
			return nil, fmt.Errorf("the service %s has no Channel", s.Name)
		case slices.Contains(s.Allow, ""):
			return nil, fmt.Errorf("the service %s has an empty ID in Allow", s.Name)
		case w.Channels[s.channel()] != nil || slices.ContainsFunc(all, func(o *service) bool { return o.Name == s.Name }):
			return nil, fmt.Errorf("two channels are called %s: give each its own name", s.channel())
		}
		all = append(all, s)
	}
	return all, nil
}

// serviceBots returns the bot of each service that brings its own channel.
func serviceBots(services []*service) map[string]*bot {
	bots := map[string]*bot{}
	for _, s := range services {
		if s.Channel != nil {
			bots[s.channel()] = &bot{service: s, channel: s.Channel, polled: true, menuChanged: make(chan struct{}, 1)}
		}
	}
	return bots
}

// runServices starts what each service does until ctx is done.
func (rc reception) runServices(ctx context.Context) {
	f := rc.fleet
	for _, s := range f.services {
		f.spawn(func() { f.topics().keepTopics(ctx, s) })
		if s.Channel != nil {
			f.mu.RLock()
			b := f.bots[s.channel()]
			f.mu.RUnlock()
			f.spawn(func() { rc.poll(ctx, b) })
		}
	}
}

// serviceOfLocked returns the service that a chat is on, or nil.
func (ro *roster) serviceOfLocked(chat hermit.Chat) *service {
	name := chat.Channel
	if strings.HasPrefix(name, botChannel+"/") {
		name = botChannel
	}
	for _, s := range ro.services {
		if s.channel() == name {
			return s
		}
	}
	return foreignService(chat)
}

// allowed lists who may talk to an agent on s, the owner first. It is nil if no
// one has said, which leaves room for pairing.
func (s *service) allowed(agent AgentSettings, settings Settings, paired string) []UserID {
	own, fleets := agent.Allow, settings.Allow
	if s.Name != "" {
		own, fleets = userIDs(agent.AllowOn[s.Name]), userIDs(s.Allow)
		if own == nil && agent.Allow != nil {
			own = []UserID{} // it is kept for certain people, and none of them is here
		}
		if listed, ok := settings.AllowOn[s.Name]; ok {
			fleets = userIDs(listed)
		}
	}
	switch {
	case own != nil:
		return own
	case fleets != nil || paired == "":
		return fleets
	}
	return []UserID{UserID(paired)}
}

// userIDs keeps nil apart from empty.
func userIDs(ids []string) []UserID {
	if ids == nil {
		return nil
	}
	users := make([]UserID, len(ids))
	for i, id := range ids {
		users[i] = UserID(id)
	}
	return users
}

func sameLists(a, b map[string][]string) bool { return maps.EqualFunc(a, b, slices.Equal) }

func checkLists(allowOn map[string][]string) error {
	for _, name := range slices.Sorted(maps.Keys(allowOn)) {
		for _, id := range allowOn[name] {
			if id == "" || id != strings.TrimSpace(id) {
				return fmt.Errorf("allow_on.%s: %q is not a user id", name, id)
			}
		}
	}
	return nil
}

// unknownServices names the lists of a settings file that apply to no service.
func (l *loader) unknownServices(path string, allowOn map[string][]string) error {
	f := l.fleet
	if f.wiring.Elsewhere != nil {
		return nil // another machine may have it
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(allowOn)) {
		if !slices.ContainsFunc(f.wiring.Services, func(s Service) bool { return s.Name == name }) {
			errs = append(errs, fmt.Errorf("%s: allow_on.%s admits no one, because the fleet has no service of that name", path, name))
		}
	}
	return errors.Join(errs...)
}
