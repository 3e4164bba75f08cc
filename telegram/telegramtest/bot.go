package telegramtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// A Bot is the server's side of one bot.
type Bot struct {
	ID       int64
	Username string
	// Token is the token that the bot was made with. See [Bot.Revoke].
	Token string

	s       *Server
	token   string
	loaded  time.Time // of the first request
	directs map[int64]*room
	calls   []*Call
	faults  []*Fault
	menus   map[Scope][]Command
	taps    map[string]time.Time // callback queries that wait for an answer
	sends   []send
	actions map[int64][]time.Time // the latest drafts and chat actions, by chat
	queue

	topicsEnabled bool
}

// A Call is a request that a bot made.
type Call struct {
	// Method is a Bot API method, or [Download].
	Method string
	Params url.Values
	Time   time.Time
	// Code is 200 or the error code. It is 0 while a poll waits, and after a
	// fault that gives no Bot API answer.
	Code int
	// Fault is the fault that the call met, if any.
	Fault FaultKind
}

// NewBot makes a bot with a new id and token. The username has no "@".
func (s *Server) NewBot(username string) *Bot {
	defer s.change()()
	b := &Bot{ID: 7_000_000_000 + s.next(), Username: username, s: s, directs: map[int64]*room{}, taps: map[string]time.Time{}}
	b.actions = map[int64][]time.Time{}
	b.menus = map[Scope][]Command{}
	b.nextID = 500_000_000
	b.Token = b.newToken()
	s.bots[b.ID] = b
	return b
}

func (b *Bot) newToken() string {
	b.token = fmt.Sprintf("%d:AA%s", b.ID, (rand.Text() + rand.Text())[:33])
	return b.token
}

// Revoke makes the bot's token fail with 401, a waiting poll included, and
// returns its new one. Chats and queued updates stay.
func (b *Bot) Revoke() (token string) {
	defer b.s.change()()
	b.endPoll(unauthorized(), 0)
	return b.newToken()
}

// EnableTopics lets the bot make topics in its direct chats, as its owner can
// in @BotFather. See [Chat.In].
func (b *Bot) EnableTopics() {
	defer b.s.change()()
	b.topicsEnabled = true
	for _, r := range b.directs {
		if r.topics == nil {
			r.topics = map[int]string{}
		}
	}
}

// DisableTopics undoes EnableTopics. What the bot then sends to a topic lands in
// the chat itself.
func (b *Bot) DisableTopics() {
	defer b.s.change()()
	b.topicsEnabled = false
	for _, r := range b.directs {
		r.topics = nil
	}
}

// Calls returns the bot's calls of the given methods, or of all, in order of
// arrival.
func (b *Bot) Calls(methods ...string) []Call {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	var calls []Call
	for _, c := range b.calls {
		if len(methods) == 0 || slices.Contains(methods, c.Method) {
			calls = append(calls, *c)
		}
	}
	return calls
}

// WaitCalls waits until the bot has called method n times in all.
func (b *Bot) WaitCalls(ctx context.Context, method string, n int) ([]Call, error) {
	var calls []Call
	err := b.s.await(ctx, func() bool {
		calls = b.Calls(method)
		return len(calls) >= n
	})
	if err != nil {
		err = fmt.Errorf("@%s called %s %d times, not %d: %w", b.Username, method, len(calls), n, err)
	}
	return calls, err
}

func (b *Bot) user() User { return User{ID: b.ID, Name: b.Username, Username: b.Username, IsBot: true} }

func unauthorized() *refusal { return &refusal{code: 401, text: "Unauthorized"} }

// admit checks the token, and the rate at which the server meets new ones.
func (b *Bot) admit(token string) *refusal {
	if token != b.token {
		return unauthorized()
	}
	if !b.loaded.IsZero() {
		return nil
	}
	if b.s.limited {
		var loads []time.Time
		for _, other := range b.s.bots {
			loads = append(loads, other.loaded)
		}
		slices.SortFunc(loads, time.Time.Compare)
		if no := overRate(loads, 20, time.Minute); no != nil {
			return no
		}
	}
	b.loaded = time.Now()
	return nil
}

// A send is a message or an edit that counts against the rate limits.
type send struct {
	chat int64
	at   time.Time
}

func (b *Bot) countSend(r *room) *refusal {
	if !b.s.limited {
		return nil
	}
	b.sends = slices.DeleteFunc(b.sends, func(s send) bool { return time.Since(s.at) >= time.Minute })
	var all, here []time.Time
	for _, s := range b.sends {
		all = append(all, s.at)
		if s.chat == r.id {
			here = append(here, s.at)
		}
	}
	if no := overRate(here, 20, time.Minute); no != nil && r.id < 0 {
		return no
	}
	if no := overRate(here, 3, 3*time.Second); no != nil {
		return no
	}
	if no := overRate(all, 30, time.Second); no != nil {
		return no
	}
	b.sends = append(b.sends, send{r.id, time.Now()})
	return nil
}

func (b *Bot) countAction(r *room) *refusal {
	if !b.s.limited {
		return nil
	}
	times := b.actions[r.id]
	if no := cmp.Or(overRate(times, 40, 30*time.Second), overRate(times, 20, 5*time.Second)); no != nil {
		return no
	}
	b.actions[r.id] = append(times[max(0, len(times)-39):], time.Now())
	return nil
}

// overRate refuses one more event if n of the sorted times lie within window.
func overRate(times []time.Time, n int, window time.Duration) *refusal {
	if len(times) < n {
		return nil
	}
	if age := time.Since(times[len(times)-n]); age < window {
		return flood(window - age)
	}
	return nil
}
