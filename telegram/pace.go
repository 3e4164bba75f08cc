package telegram

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Telegram's limits. The windows are a little long, as requests do not arrive
// at the spacing at which they leave.
const (
	chatBurst  = 3 // about one a second
	chatWindow = 3100 * time.Millisecond

	groupLimit    = 20
	groupProgress = groupLimit / 4
	minuteWindow  = 61 * time.Second

	botRate, botBurst = 24, 5 // under 30 in any second

	newTokens = 20 // a minute, from one address

	// progressPatience is how long progress waits for room before it is dropped.
	progressPatience = 2 * time.Second
)

// A Stagger spaces out the first requests of the Bots that share it. Telegram
// takes on only 20 new tokens a minute from one address, so the first 20 start
// at once, and each later one a minute after the one 20 places before it. The
// zero value is ready.
type Stagger struct {
	mu     sync.Mutex
	starts window
}

func (s *Stagger) reserve() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := time.Now().Add(s.starts.wait(newTokens, minuteWindow))
	s.starts.add(at, newTokens)
	return at
}

// A window holds the times of the latest events, oldest first.
type window []time.Time

// wait returns how long it is until fewer than n events lie in the last span.
func (w window) wait(n int, span time.Duration) time.Duration {
	if len(w) < n {
		return 0
	}
	return max(0, time.Until(w[len(w)-n].Add(span)))
}

func (w *window) add(t time.Time, keep int) { *w = append((*w)[max(0, len(*w)-keep+1):], t) }

// A class says how a request counts against the limits.
type class int

const (
	classAnswer   class = iota // waits its turn, for as long as it takes
	classProgress              // takes only spare room
	classFree                  // does not count, but obeys a 429
)

var errDropped = errors.New("no room for progress")

// A pacer keeps one bot within the sending limits.
type pacer struct {
	mu      sync.Mutex
	all     *rate.Limiter
	lanes   map[string]*lane
	sweepAt int
}

// A lane is one chat's share of a pacer. A forum's topics are one chat.
type lane struct {
	group     bool
	turnstile chan struct{} // answers pass it in order of arrival
	users     int           // requests that hold the lane
	answers   int           // those of them that are answers
	sent      window
	progress  window
	blocked   time.Time // by a 429, until then
}

// paced makes a request to a chat when the limits allow, and again after each
// 429. Progress that finds no room is dropped, with errDropped.
func (b *Bot) paced(ctx context.Context, chat string, c class, request func() error) error {
	p := &b.pacer
	l := p.enter(chat, c)
	defer p.leave(l, c)
	giveUp := time.Now().Add(progressPatience)
	for {
		var err error
		switch c {
		case classAnswer:
			err = p.admitAnswer(ctx, l, !b.Unpaced)
		case classProgress:
			err = p.admitProgress(ctx, l, !b.Unpaced, giveUp)
		case classFree:
			err = sleep(ctx, p.blockedFor(chat))
		}
		if err != nil {
			return err
		}
		err = request()
		wait := refusal(err).retryAfter
		if wait == 0 {
			return err
		}
		b.warn("telegram: told to slow down", err)
		p.mu.Lock()
		l.blocked = time.Now().Add(max(wait, time.Until(l.blocked)))
		p.mu.Unlock()
	}
}

func (p *pacer) enter(chat string, c class) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes == nil {
		p.lanes, p.all = map[string]*lane{}, rate.NewLimiter(botRate, botBurst)
	}
	l := p.lanes[chat]
	if l == nil {
		p.sweep()
		l = &lane{group: isGroup(chat), turnstile: make(chan struct{}, 1)}
		p.lanes[chat] = l
	}
	l.users++
	if c == classAnswer {
		l.answers++
	}
	return l
}

func (p *pacer) leave(l *lane, c class) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.users--
	if c == classAnswer {
		l.answers--
	}
}

// sweep forgets the chats whose past no longer matters, each time that their
// number has doubled.
func (p *pacer) sweep() {
	if len(p.lanes) < p.sweepAt {
		return
	}
	for chat, l := range p.lanes {
		if l.users == 0 && l.sent.wait(1, minuteWindow) == 0 && time.Until(l.blocked) <= 0 {
			delete(p.lanes, chat)
		}
	}
	p.sweepAt = max(2*len(p.lanes), 64)
}

func (p *pacer) blockedFor(chat string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[chat]; l != nil {
		return time.Until(l.blocked)
	}
	return 0
}

// wait returns how long it is until the chat has room for a message, and for
// spare more.
func (l *lane) wait(limited bool, spare int) time.Duration {
	wait := time.Until(l.blocked)
	if limited {
		wait = max(wait, l.sent.wait(chatBurst-spare, chatWindow))
		if l.group {
			wait = max(wait, l.sent.wait(groupLimit-spare, minuteWindow))
		}
	}
	return wait
}

func (p *pacer) admitAnswer(ctx context.Context, l *lane, limited bool) error {
	select {
	case l.turnstile <- struct{}{}:
		defer func() { <-l.turnstile }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		p.mu.Lock()
		wait := l.wait(limited, 0)
		p.mu.Unlock()
		if wait <= 0 {
			break
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	if !limited {
		return nil
	}
	// The bot's own limit comes last, so that a chat that waits holds up no other.
	if err := sleep(ctx, p.all.Reserve().Delay()); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l.sent.add(time.Now(), groupLimit)
	return nil
}

func (p *pacer) admitProgress(ctx context.Context, l *lane, limited bool, giveUp time.Time) error {
	for {
		wait := p.takeSpareRoom(l, limited)
		if wait <= 0 {
			return nil
		}
		if wait > time.Until(giveUp) {
			return errDropped
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// takeSpareRoom counts one progress message if no answer waits, and one could
// still follow at once. Otherwise it returns when to ask again.
func (p *pacer) takeSpareRoom(l *lane, limited bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := l.wait(limited, 1)
	if !limited {
		return wait
	}
	if l.group {
		wait = max(wait, l.progress.wait(groupProgress, minuteWindow))
	}
	if l.answers > 0 || p.all.Tokens() < 2 {
		wait = max(wait, 100*time.Millisecond)
	}
	if wait <= 0 {
		p.all.Reserve()
		l.sent.add(time.Now(), groupLimit)
		l.progress.add(time.Now(), groupProgress)
	}
	return wait
}
