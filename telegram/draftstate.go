package telegram

import (
	"context"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// draftLife is how long clients show a draft that is not renewed.
	draftLife = 30 * time.Second
	// draftMemory is how long the last draft of a chat is remembered.
	draftMemory = time.Hour
	// headStart is the lead with which a draft that is also answered first is
	// taken to have arrived before a message.
	headStart = 20 * time.Millisecond
	// keptStops is how many of a chat's latest drafts can still be stopped.
	keptStops = 16

	everyChat = ""
)

// drafts is what a Bot knows of its drafts.
type drafts struct {
	mu     sync.Mutex
	byChat map[hermit.Chat]*draft
	used   map[hermit.Chat]time.Time
	tidied time.Time
	off    map[string]time.Time // by chat id: when drafts may be tried again
}

// in returns the draft of a chat or topic.
func (all *drafts) in(chat hermit.Chat) *draft {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byChat == nil {
		all.byChat = map[hermit.Chat]*draft{}
		all.used = map[hermit.Chat]time.Time{}
	}
	if time.Since(all.tidied) > draftMemory {
		all.tidied = time.Now()
		for old, used := range all.used {
			if time.Since(used) > draftMemory {
				delete(all.byChat, old)
				delete(all.used, old)
			}
		}
	}
	chat.Channel = ""
	if all.byChat[chat] == nil {
		all.byChat[chat] = &draft{chat: chat, turn: make(chan struct{}, 1)}
	}
	all.used[chat] = time.Now()
	return all.byChat[chat]
}

func (all *drafts) refuse(chatID string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.off == nil {
		all.off = map[string]time.Time{}
	}
	maps.DeleteFunc(all.off, func(_ string, until time.Time) bool { return time.Until(until) <= 0 })
	all.off[chatID] = time.Now().Add(draftsOff)
}

func (all *drafts) refused(chatID string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return time.Until(all.off[everyChat]) > 0 || time.Until(all.off[chatID]) > 0
}

// A draft follows what may show in one chat or topic. Messages never wait for
// it: it notes them, and finds out afterwards whether one crossed a request.
type draft struct {
	chat hermit.Chat
	// turn is held through the work of one call of Draft, and guards preview.
	turn    chan struct{}
	preview preview

	mu      sync.Mutex
	id      int64  // 0 if the next request begins a new draft
	to      string // the message that it answers
	stopped bool
	stops   []stopButton // the latest last

	initial  rune      // the first character that may show
	fades    time.Time // zero if nothing shows
	replaced bool      // a message has followed, which most clients put in its place

	departed time.Time // of the request on its way, or zero
	crossed  bool      // a message may have arrived before that request
	requests int       // how many have set out

	overtaken context.Context // ends when the next message sets out
	overtake  context.CancelFunc
}

type stopButton struct {
	draftID int64
	data    string
}

// nextMessage returns a context that ends when the next message sets out.
func (d *draft) nextMessage() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.overtaken == nil {
		d.overtaken, d.overtake = context.WithCancel(context.Background())
	}
	return d.overtaken
}

// isNew reports whether a draft in answer to that message would be first words.
func (d *draft) isNew(to string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.id == 0 || d.to != to || d.replaced
}

// depart notes that a request sets out, and returns its draft id. It reports
// false if the request has been overtaken already.
func (d *draft) depart(to, stop string, overtaken context.Context) (id int64, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if overtaken.Err() != nil {
		return 0, false
	}
	if d.id == 0 || d.to != to || d.stops[len(d.stops)-1].data != stop {
		// Random, since clients ignore an id that was ever stopped, also in an earlier run.
		d.id = 1 + rand.Int64N(1<<31-1)
		d.to = to
		d.stopped = false
		d.stops = append(d.stops[max(0, len(d.stops)-keptStops+1):], stopButton{d.id, stop})
	}
	d.departed = time.Now()
	d.crossed = false
	d.requests++
	return d.id, true
}

// arrive notes the end of that request, and reports whether the draft may now
// show below a message that was meant to follow it.
func (d *draft) arrive(initial rune, err error) (crossed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.departed = time.Time{}
	if refusal(err).code != 0 || d.stopped { // after any other error it may show
		d.crossed = false
		return false
	}
	d.initial = initial
	d.fades = time.Now().Add(draftLife)
	d.replaced = false
	return d.crossed
}

// message notes that a message sets out. Call done with its outcome.
func (d *draft) message(text string) (done func(error)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.overtaken != nil {
		d.overtake()
		d.overtaken = nil
	}
	if !d.departed.IsZero() && time.Since(d.departed) < headStart {
		d.crossed = true
	}
	requests := d.requests
	return func(err error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case refusal(err).code != 0, d.requests != requests:
			// It was refused, or a newer draft is meant to show.
		case !d.departed.IsZero():
			d.crossed = true
		case err == nil && !d.crossed && (d.stopped || text != "" && initial(text) == d.initial):
			d.id = 0
			d.fades = time.Time{}
		default:
			d.replaced = true
		}
	}
}

// showing returns the first character of the draft, if any client may show it.
func (d *draft) showing() (initial rune, shows bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.initial, time.Until(d.fades) > 0
}

// end notes that the draft is gone.
func (d *draft) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.id = 0
	d.fades = time.Time{}
}

// stop notes a tap on a draft's Stop button, and returns the button's data.
func (d *draft) stop(id int64) (data string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if id == d.id {
		d.stopped = true
		d.fades = time.Time{}
	}
	for _, s := range d.stops {
		if s.draftID == id {
			return s.data
		}
	}
	return ""
}

func initial(text string) rune {
	r, _ := utf8.DecodeRuneInString(strings.TrimSpace(text))
	return r
}
