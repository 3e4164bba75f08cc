package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The names of channels, as stored in Chat.Channel. An agent's own bot is
// botChannel, a slash and its name, and a Service is servicePrefix and its name.
const (
	localChannel  = "local"
	botChannel    = "bot"
	servicePrefix = internal.ServicePrefix
)

// A bot is a channel whose senders are checked: that of a token, or of a Service.
type bot struct {
	service *service
	agent   string // empty for the fleet's
	token   string
	polled  bool // false if the agent's pane polls it
	channel hermit.Channel
	cancel  context.CancelFunc
	done    chan struct{}
	// menuChanged has room for one signal.
	menuChanged chan struct{}
}

func (b *bot) name() string { return strings.TrimSuffix(b.service.channel()+"/"+b.agent, "/") }

func (b *bot) String() string {
	if b.service.Name != "" {
		return "the service " + b.service.Name
	}
	if b.agent == "" {
		return "the fleet's bot"
	}
	return b.agent + "'s bot"
}

// wantedBots reads the tokens of the fleet and of the agents that it serves.
// Of two that are one bot, only the first counts, and a pane's comes first.
func (l *loader) wantedBots() (map[string]*bot, error) {
	f := l.fleet
	if f.wiring.Bot == nil {
		return nil, nil
	}
	entries, err := os.ReadDir(f.Root.Private("tokens"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var panes, others []*bot
	for _, e := range entries {
		switch m, _ := f.member(e.Name()); {
		case m != nil && m.Mode == Pane:
			panes = append(panes, &bot{agent: e.Name()})
		case m != nil:
			others = append(others, &bot{agent: e.Name(), polled: true})
		}
	}
	wanted, first := map[string]*bot{}, map[string]*bot{}
	var clashes []error
	for _, b := range slices.Concat(panes, others, []*bot{{polled: true}}) {
		b.service = f.services[0]
		if b.token, err = f.Root.Token(b.agent); err != nil {
			return nil, err
		}
		if other := first[b.token]; other != nil {
			clashes = append(clashes, fmt.Errorf("%s is not polled, because it has the token of %s: give each its own", b, other))
		} else if b.token != "" {
			wanted[b.name()], first[b.token] = b, b
		}
	}
	f.alarm("tokens/shared", errors.Join(clashes...))
	return wanted, nil
}

// followTokens starts and stops bots, and reports whether any changed.
func (l *loader) followTokens() (changed bool) {
	f := l.fleet
	wanted, err := l.wantedBots()
	ctx := f.running()
	f.problems.report("tokens", err)
	if err != nil || ctx == nil {
		return false
	}
	f.mu.RLock()
	current := maps.Clone(f.bots)
	f.mu.RUnlock()
	for name, b := range current {
		if b.token == "" {
			continue // a Service lasts as long as the fleet
		}
		if w := wanted[name]; w != nil && w.token == b.token && w.polled == b.polled {
			delete(wanted, name)
			continue
		}
		b.cancel()
		<-b.done
		f.problems.report(b.name(), nil)
		changed = true
		if wanted[name] == nil {
			f.mu.Lock()
			delete(f.bots, name)
			f.mu.Unlock()
		}
	}
	for name, b := range wanted {
		b.channel = f.wiring.Bot(b.agent, b.token, func(problem error) {
			if problem != nil {
				problem = fmt.Errorf("%s: %w", b, problem)
			}
			f.problems.report(b.name(), problem)
		})
		var polling context.Context
		polling, b.cancel = context.WithCancel(ctx)
		b.done = make(chan struct{})
		b.menuChanged = make(chan struct{}, 1)
		f.mu.Lock()
		f.bots[name] = b
		f.mu.Unlock()
		changed = true
		if !b.polled || !f.spawn(func() { defer close(b.done); f.reception().poll(polling, b) }) {
			close(b.done)
		}
	}
	return changed
}

func (rc reception) poll(ctx context.Context, b *bot) {
	f := rc.fleet
	if menu, ok := b.channel.(hermit.Menu); ok {
		f.spawn(func() { rc.serveMenu(ctx, b, menu) })
	}
	for {
		err := b.channel.Receive(ctx, func(m hermit.Message) error { return rc.hear(ctx, b, m) })
		if ctx.Err() != nil {
			return
		}
		err, pause := cmp.Or(err, errors.New("it stopped receiving")), time.Minute
		if errors.Is(err, hermit.ErrBadToken) {
			pause = time.Hour
			if b.token != "" {
				err = fmt.Errorf("%w: set a new one%s", err, f.Hint("token "+b.agent))
			}
		}
		f.alarm(b.name(), fmt.Errorf("%s: %w", b, err))
		if !internal.Sleep(ctx, pause, nil) {
			return
		}
		f.problems.report(b.name(), nil)
	}
}

// route returns the channel that a chat is on, or nil if that is gone.
func (f *Fleet) route(chat hermit.Chat) hermit.Channel {
	if chat.Channel == localChannel {
		return &f.socket
	}
	if chat.Channel == detachedChannel {
		return detachedReplies{f}
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if b := f.bots[chat.Channel]; b != nil {
		return b.channel
	}
	return f.wiring.Channels[chat.Channel]
}
