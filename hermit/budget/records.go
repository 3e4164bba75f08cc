package budget

import (
	"maps"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A record is what has been allowed and said of an agent's budgets, or the fleet's.
type record struct {
	Budgets map[Kind]period `json:"budgets,omitempty"`
	// Reserved has, by account, until when the owner knows that scheduled work waits.
	Reserved map[string]time.Time `json:"reserved,omitempty"`
	// Uncounted is what the owner was last told of the agents that are not counted.
	Uncounted string `json:"uncounted,omitempty"`
}

// A period is one budget's part of a record.
type period struct {
	// Name is the day or the month. A date, unlike a time, survives a change of zone.
	Name  string  `json:"period"`
	Extra float64 `json:"extra,omitempty"`
	// ToldNearly is the limit, and ToldUsedUp the total, of which the owner has been told.
	ToldNearly float64 `json:"told_nearly,omitempty"`
	ToldUsedUp float64 `json:"told_used_up,omitempty"`
	// Chats are those that know it to be used up, the latest last.
	Chats []toldChat `json:"chats,omitempty"`
}

// maxToldChats bounds a record, since each terminal is a chat of its own.
const maxToldChats = 200

// A toldChat says when a chat last heard that Total was used up.
type toldChat struct {
	Chat  hermit.Chat `json:"chat"`
	Total float64     `json:"total"`
	At    time.Time   `json:"at"`
}

// noteChat notes that chat hears now of b being used up, and returns when it last did.
func (r *record) noteChat(b Budget, chat hermit.Chat) (last time.Time) {
	p := r.current(b)
	p.Chats = slices.DeleteFunc(p.Chats, func(c toldChat) bool { return c.Total != b.total() })
	for _, c := range p.Chats {
		if reaches(c.Chat, chat) {
			last = c.At
		}
	}
	p.Chats = slices.DeleteFunc(p.Chats, func(c toldChat) bool { return c.Chat == chat })
	p.Chats = append(p.Chats[max(0, len(p.Chats)+1-maxToldChats):], toldChat{chat, b.total(), time.Now()})
	r.set(b.Kind, p)
	return last
}

// reaches reports whether what is sent to one chat is read in another.
func reaches(to, in hermit.Chat) bool {
	if to.Channel == "local" && to.Topic == "" { // it stands for every open terminal
		in.Topic = ""
	}
	return to == in
}

// current returns the period that b is in.
func (r record) current(b Budget) period {
	layout := "2006-01"
	if b.Kind.daily() {
		layout = time.DateOnly
	}
	name := b.Reset.Add(-time.Second).Format(layout)
	if p := r.Budgets[b.Kind]; p.Name == name {
		return p
	}
	return period{Name: name}
}

func (r *record) set(kind Kind, p period) {
	if r.Budgets == nil {
		r.Budgets = map[Kind]period{}
	}
	r.Budgets[kind] = p
}

func (r *record) reserve(account string, until time.Time) {
	if r.Reserved == nil {
		r.Reserved = map[string]time.Time{}
	}
	maps.DeleteFunc(r.Reserved, func(_ string, t time.Time) bool { return t.Before(time.Now()) })
	r.Reserved[account] = until
}

// records are the files of a root's records.
type records struct{ root hermit.Root }

func (r records) path(agent, ext string) string {
	if agent == "" {
		return r.root.Private("budget" + ext)
	}
	return hermit.Agent{Root: r.root, Name: agent}.Private("budget" + ext)
}

// read takes a damaged record for an empty one, which allows nothing extra.
func (r records) read(agent string) record {
	rec, err := internal.ReadJSON[record](r.path(agent, ".json"))
	if err != nil {
		return record{}
	}
	return rec
}

// update stores what change makes of a record, unless it fails.
func (r records) update(agent string, change func(*record) error) error {
	unlock, err := internal.Lock(r.path(agent, ".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	rec := r.read(agent)
	if err := change(&rec); err != nil {
		return err
	}
	return internal.WriteJSON(r.path(agent, ".json"), rec, internal.Flushed)
}
