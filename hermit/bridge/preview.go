package bridge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// draftGap is the least time between two drafts, and draftLife the most.
	draftGap  = 100 * time.Millisecond
	draftLife = 20 * time.Second
	// instant is how long a turn runs before anything shows. An answer that comes
	// sooner needs no preview, and gets there faster without.
	instant = 100 * time.Millisecond
	// answerPatience is how long a preview stays for the answer that replaces it.
	answerPatience = 3 * time.Second
)

// previews are those that still show: the running turn's, and any before it that
// waits to be replaced by its answer.
type previews struct {
	mu   sync.Mutex
	live []*preview
}

// add returns a channel that is closed when the previews before p have left its chat.
func (all *previews) add(p *preview) (free <-chan struct{}) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, other := range all.live {
		if other.t.m.Chat == p.t.m.Chat {
			free = other.cleared
		}
	}
	all.live = append(all.live, p)
	return free
}

func (all *previews) remove(p *preview) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.live = slices.DeleteFunc(all.live, func(other *preview) bool { return other == p })
	close(p.cleared)
}

// sentTo notes that a message has gone to a chat, which takes its draft away.
func (all *previews) sentTo(chat hermit.Chat) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, p := range all.live {
		if p.t.m.Chat == chat {
			p.update(func() { p.buried = true })
		}
	}
}

// A preview shows a turn's chat that the agent is at work, and what it is
// writing: as a draft where the channel has them, and else in the progress line.
type preview struct {
	t       *turn
	changed chan struct{}
	cleared chan struct{}

	mu       sync.Mutex
	messages []*unfinished
	// buried says that something has been sent to the chat since the last look.
	buried bool

	// These belong to the goroutine that shows it.
	streams   bool
	line      progressLine
	drafter   hermit.Drafter
	drafted   string
	draftedAt time.Time
}

// unfinished is a message that has not been delivered yet.
type unfinished struct {
	id   string
	text strings.Builder
}

func newPreview(t *turn) *preview {
	return &preview{t: t, changed: make(chan struct{}, 1), cleared: make(chan struct{})}
}

func (p *preview) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	signal(p.changed)
}

func (p *preview) follow(e hermit.Event) {
	switch e.Kind {
	case hermit.EventDelta:
		p.update(func() {
			if n := len(p.messages); n == 0 || p.messages[n-1].id != e.ID {
				p.messages = append(p.messages, &unfinished{id: e.ID})
			}
			p.messages[len(p.messages)-1].text.WriteString(e.Text)
		})
	case hermit.EventRetract:
		p.update(func() {
			p.messages = slices.DeleteFunc(p.messages, func(m *unfinished) bool { return m.id == e.ID })
		})
	case hermit.EventText:
		p.update(func() { p.messages = nil })
	}
}

// look returns the text so far, and whether the chat has moved on since the last look.
func (p *preview) look() (text string, buried bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	buried = p.buried
	p.buried = false
	if !p.streams {
		return "", buried
	}
	var texts []string
	for _, m := range p.messages {
		texts = append(texts, m.text.String())
	}
	if text = join(texts...); !visible(text) {
		text = ""
	}
	return text, buried
}

// start shows the preview until hide is called. What it left in the chat goes
// after clear is called, once the turn's last words are in the outbox.
func (p *preview) start() (hide, clear func()) {
	t := p.t
	var ch hermit.Channel
	if t.m.Task == nil && t.kind != welcome && t.kind != sequel {
		ch = routes{t.b}.channel(t.m.Chat)
	}
	if ch == nil {
		return func() {}, func() {}
	}
	direct := t.b.Stream && !t.m.Group && !t.m.Unattended
	p.streams = direct && !t.voice.holdsText
	p.line = newProgressLine(t, ch, direct)
	if p.streams {
		p.drafter, _ = ch.(hermit.Drafter)
	}

	ctx, cancel := context.WithCancel(t.run.work.ctx)
	var typing sync.WaitGroup
	if typer, ok := ch.(hermit.Typer); ok {
		typing.Go(func() {
			if internal.Sleep(ctx, instant, nil) {
				typer.Typing(ctx, t.m.Chat)
			}
		})
	}
	answered := make(chan struct{})
	free := t.b.previews.add(p)
	t.run.mail.start(func() {
		if free != nil {
			<-free
		}
		internal.Sleep(ctx, instant, nil)
		for ctx.Err() == nil {
			internal.Sleep(ctx, p.step(ctx), p.changed)
		}
		<-answered
		p.withdraw()
		t.b.previews.remove(p)
		p.line.erase()
	})
	hide = func() {
		cancel()
		typing.Wait()
		p.line.stopNoting()
	}
	return hide, func() { close(answered) }
}

// step brings the chat up to date, and returns when to look again if nothing changes.
func (p *preview) step(ctx context.Context) time.Duration {
	t := p.t
	if t.b.outbox.busy(t.m.Chat) || t.b.questions.isOpen() {
		return progressEvery // what waits to be sent comes first
	}
	text, buried := p.look()
	if p.drafter != nil {
		stale := text != "" && (buried || time.Since(p.draftedAt) >= draftLife)
		if text != p.drafted || stale {
			p.draft(ctx, text)
			return 0
		}
		if text != "" && !p.line.shows() {
			return time.Until(p.draftedAt.Add(draftLife)) // a new message would take the draft away
		}
		text = ""
	}
	return min(p.line.update(ctx, text, buried), draftLife/4)
}

func (p *preview) draft(ctx context.Context, text string) {
	err := p.drafter.Draft(ctx, p.t.progress(text, true))
	p.drafted = text
	p.draftedAt = time.Now()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		p.drafter = nil
		p.drafted = ""
	case err != nil:
		p.drafted += "…" // so that it is tried again
		internal.Sleep(ctx, time.Second, nil)
	default:
		internal.Sleep(ctx, draftGap, nil)
	}
}

// withdraw lets the answer arrive, and then takes away a draft that is left.
func (p *preview) withdraw() {
	t := p.t
	if p.drafted == "" && p.line.text == "" {
		return
	}
	ctx, cancel := context.WithTimeout(t.run.mail.ctx, answerPatience)
	defer cancel()
	for t.b.outbox.busy(t.m.Chat) && internal.Sleep(ctx, answerPatience, p.changed) {
	}
	if p.drafted != "" {
		ctx, cancel := context.WithTimeout(t.run.mail.ctx, answerPatience)
		defer cancel()
		t.b.warn("withdraw a draft", p.drafter.Draft(ctx, t.progress("", false)))
	}
}

// progress is a reply that shows how the turn is going.
func (t *turn) progress(text string, stop bool) hermit.Reply {
	reply := hermit.Reply{Chat: t.m.Chat, Kind: hermit.Progress, To: t.m.ID, Text: text}
	if stop {
		reply.Buttons = []hermit.Button{{Label: "Stop", Data: stopButton + t.key}}
	}
	return reply
}
