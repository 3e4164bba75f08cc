package budget

import (
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Notice is something for the owner to hear.
type Notice struct {
	// Agent is the one that it is about, or empty for the fleet.
	Agent string
	// Reply has its text, and perhaps a button for [Keeper.Command].
	Reply hermit.Reply

	// shownIn, unless zero, is a chat that a bridge is about to tell the same.
	shownIn hermit.Chat
	// usedUp is the budget, if the notice is that it is used up.
	usedUp Budget
}

// A teller has each thing said once, by the records.
type teller struct {
	mu sync.Mutex
	// unstored stands in for the records that the disk refused.
	unstored map[string]record
}

// tellOnce passes on n if mark, which notes it in a record, says that it is news.
func (k *Keeper) tellOnce(n Notice, mark func(*record) (news bool)) {
	if k.Tell != nil && k.isNews(n.Agent, mark) {
		k.log().Warn(n.Reply.Text)
		k.Tell(n)
	}
}

func (k *Keeper) isNews(agent string, mark func(*record) bool) bool {
	t := &k.teller
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored := k.records().read(agent); !mark(&stored) {
		return false
	}
	fallback, refused := t.unstored[agent]
	news := true
	err := k.records().update(agent, func(rec *record) error {
		news = mark(rec) // another process may have been first
		return nil
	})
	if err == nil && !refused {
		return news
	}
	news = mark(&fallback) && news
	if t.unstored == nil {
		t.unstored = map[string]record{}
	}
	t.unstored[agent] = fallback
	return news
}

// tellNearly tells of the budgets that have passed 80%, unless one is used up.
func (k *Keeper) tellNearly(budgets []Budget) {
	if k.Tell == nil || blocking(budgets) != (Budget{}) {
		return
	}
	for _, b := range budgets {
		if !b.nearlyUsedUp() {
			continue
		}
		k.tellOnce(Notice{Agent: b.Agent, Reply: hermit.Reply{Text: b.nearlyText()}}, func(rec *record) bool {
			p := rec.current(b)
			news := p.ToldNearly != b.Limit
			p.ToldNearly = b.Limit
			rec.set(b.Kind, p)
			return news
		})
	}
}

func (k *Keeper) tellUsedUp(b Budget, shownIn hermit.Chat) {
	reply := hermit.Reply{Text: b.usedUpText(), Buttons: []hermit.Button{b.button()}}
	k.tellOnce(Notice{Agent: b.Agent, Reply: reply, shownIn: shownIn, usedUp: b}, func(rec *record) bool {
		p := rec.current(b)
		news := p.ToldUsedUp != b.total()
		p.ToldUsedUp = b.total()
		p.ToldNearly = b.Limit
		rec.set(b.Kind, p)
		return news
	})
}

// noteChat is [record.noteChat] on the stored record. If the disk refuses it, the
// chat is told again.
func (k *Keeper) noteChat(b Budget, chat hermit.Chat) (last time.Time) {
	if b == (Budget{}) || chat == (hermit.Chat{}) {
		return last
	}
	_ = k.records().update(b.Agent, func(rec *record) error {
		last = rec.noteChat(b, chat)
		return nil
	})
	return last
}

func (k *Keeper) tellReserved(r reserve) {
	k.tellOnce(Notice{Reply: hermit.Reply{Text: r.text()}}, func(rec *record) bool {
		news := !rec.Reserved[r.account].After(time.Now())
		rec.reserve(r.account, r.until)
		return news
	})
}

// review tells what there is to tell of an agent's budgets and the fleet's.
func (k *Keeper) review(agent string) {
	if k.Tell == nil {
		return
	}
	budgets, _ := k.applying(agent) // the next turn is held for that
	k.tellNearly(budgets)
	if b := blocking(budgets); b != (Budget{}) {
		k.tellUsedUp(b, hermit.Chat{})
	}
}
