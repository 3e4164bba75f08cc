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

	// Drafts and chat actions share limits of their own: 20 in 5 s and 40 in
	// 30 s. Some of that is kept for first words.
	actionBurst, actionBurstWindow = 20, 5100 * time.Millisecond
	actionLimit, actionWindow      = 40, 31 * time.Second
	actionReserve                  = 4
	// A draft changes quickly at first, and then at a pace that can last.
	quickDrafts, quickWindow = 5, 10 * time.Second
	quickGap, draftGap       = 250 * time.Millisecond, time.Second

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
	classAnswer class = iota // waits its turn, for as long as it takes
	classFree                // does not count, but obeys a 429

	// The rest are previews. They take only spare room, and are dropped if there
	// is none.
	classProgress    // an edit of progress
	classNewProgress // a message of progress, which may be first words
	classWithdrawal  // the message that takes a draft away
	classDraft
	classFirstDraft
	classAction // such as typing
)

// patience is how long a preview waits for room.
func (c class) patience() time.Duration {
	switch c {
	case classDraft, classFirstDraft:
		return draftTimeout
	case classAction, classWithdrawal:
		return 0
	}
	return progressPatience
}

// isAction reports whether Telegram counts c as a chat action, not a message.
func (c class) isAction() bool { return c == classDraft || c == classFirstDraft || c == classAction }

var errDropped = errors.New("the chat has no room for a preview")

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
	answered  window
	sent      window // answers and progress
	progress  window
	actions   window
	drafted   time.Time
	previewed bool // progress has gone out since the last answer

	// Until when a 429 holds up all requests, progress and deletions, and
	// actions. Only what an answer has earned holds up an answer.
	blocked, progressBlocked, actionsBlocked time.Time
}

// paced makes a request to a chat when the limits allow, and again after each
// 429. A preview that finds no room is dropped, with errDropped.
func (b *Bot) paced(ctx context.Context, chat string, c class, request func() error) error {
	p := &b.pacer
	l := p.enter(chat, c)
	defer p.leave(l, c)
	giveUp := time.Now().Add(c.patience())
	for {
		var err error
		switch c {
		case classAnswer:
			err = p.admitAnswer(ctx, l, !b.Unpaced)
		case classFree:
			err = sleep(ctx, p.blockedFor(chat))
		default:
			err = p.admitPreview(ctx, l, c, !b.Unpaced, giveUp)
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
		p.block(l, c, wait)
	}
}

func (p *pacer) block(l *lane, c class, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	until := &l.progressBlocked
	switch {
	case c == classAnswer:
		until = &l.blocked
	case c.isAction():
		until = &l.actionsBlocked
	}
	*until = time.Now().Add(max(wait, time.Until(*until)))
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
		if l.users == 0 && l.idle() {
			delete(p.lanes, chat)
		}
	}
	p.sweepAt = max(2*len(p.lanes), 64)
}

func (l *lane) idle() bool {
	blocked := max(time.Until(l.blocked), time.Until(l.progressBlocked), time.Until(l.actionsBlocked))
	return blocked <= 0 && l.sent.wait(1, minuteWindow) == 0 && l.actions.wait(1, actionWindow) == 0
}

func (p *pacer) blockedFor(chat string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[chat]; l != nil {
		return max(time.Until(l.blocked), time.Until(l.progressBlocked))
	}
	return 0
}

// answerWait returns how long it is until the chat has room for an answer.
// Progress does not count in the short run, where Telegram allows bursts.
func (l *lane) answerWait(limited bool) time.Duration {
	wait := time.Until(l.blocked)
	if limited {
		wait = max(wait, l.answered.wait(chatBurst, chatWindow))
		if l.group {
			wait = max(wait, l.sent.wait(groupLimit, minuteWindow))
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
		wait := l.answerWait(limited)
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
	l.answered.add(time.Now(), chatBurst)
	l.previewed = false
	return nil
}

func (p *pacer) admitPreview(ctx context.Context, l *lane, c class, limited bool, giveUp time.Time) error {
	take := p.takeSpareRoom
	if c.isAction() {
		take = p.takeActionRoom
	}
	for ctx.Err() == nil {
		wait := take(l, c, limited)
		if wait <= 0 {
			return nil
		}
		if wait > time.Until(giveUp) {
			return errDropped
		}
		_ = sleep(ctx, wait)
	}
	return ctx.Err()
}

// takeSpareRoom counts one message of progress if no answer waits, and one could
// still follow at once. Otherwise it returns when to ask again.
func (p *pacer) takeSpareRoom(l *lane, c class, limited bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(time.Until(l.blocked), time.Until(l.progressBlocked))
	if !limited {
		return wait
	}
	spare := 1
	if c == classNewProgress && !l.previewed && !l.group {
		spare = 0 // first words are due at once
	}
	wait = max(wait, l.sent.wait(chatBurst-spare, chatWindow))
	if l.group {
		wait = max(wait, l.sent.wait(groupLimit-spare, minuteWindow), l.progress.wait(groupProgress, minuteWindow))
	}
	if l.answers > 0 && l.answerWait(limited) > 0 {
		wait = max(wait, chatWindow) // answers queue, and will take what room comes
	}
	if l.answers > 0 || p.all.Tokens() < 2 {
		wait = max(wait, 20*time.Millisecond)
	}
	if wait <= 0 {
		p.all.Reserve()
		l.sent.add(time.Now(), groupLimit)
		l.progress.add(time.Now(), groupProgress)
		l.previewed = l.previewed || c != classWithdrawal
	}
	return wait
}

// takeActionRoom counts one draft or chat action, or returns when to ask again.
func (p *pacer) takeActionRoom(l *lane, c class, limited bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(time.Until(l.blocked), time.Until(l.actionsBlocked))
	if !limited {
		return wait
	}
	spare := actionReserve
	switch {
	case c == classFirstDraft:
		spare = 0
	case c == classAction: // a growing draft says as much, and needs the room
		wait = max(wait, time.Until(l.drafted.Add(2*draftGap)))
	case l.actions.wait(quickDrafts, quickWindow) == 0:
		wait = max(wait, time.Until(l.drafted.Add(quickGap)))
	default:
		wait = max(wait, time.Until(l.drafted.Add(draftGap)))
	}
	wait = max(wait, l.actions.wait(actionBurst-spare, actionBurstWindow), l.actions.wait(actionLimit-spare, actionWindow))
	if wait <= 0 {
		l.actions.add(time.Now(), actionLimit)
		if c != classAction {
			l.drafted = time.Now()
		}
	}
	return wait
}
