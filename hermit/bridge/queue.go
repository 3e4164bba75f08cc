package bridge

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxQueued      = 1000
	maxQueuedBytes = 64 << 20
)

// A queue holds the messages that wait for a turn, and decides which runs next.
// It does no I/O: a record is on disk before it is added.
type queue struct {
	// held reports whether a hold keeps turns from beginning.
	held func() bool
	// draining reports whether only a turn that another waits for may begin.
	draining func() bool

	mu      sync.Mutex
	waiting []*record // oldest first
	turn    *turn
	// shutters counts the things that must end before the next turn begins.
	shutters int
}

// A batch is the records that make one prompt.
type batch struct {
	head *record
	// parts are the rest of head's album, paste or forward.
	parts []*record
	// corrections were meant to steer an earlier turn, which head either was or
	// missed as they did.
	corrections []*record
}

// add puts records in the queue, or back, each in its place by age.
func (q *queue) add(records ...*record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, rec := range records {
		at, _ := slices.BinarySearchFunc(q.waiting, rec.seq, func(r *record, seq int64) int { return cmp.Compare(r.seq, seq) })
		q.waiting = slices.Insert(q.waiting, at, rec)
		if q.turn != nil && rec.Steers == q.turn.key {
			q.turn.steering.wake()
		}
	}
}

// take removes the waiting records that match, and gives them to the caller.
func (q *queue) take(match func(*record) bool) []*record {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.extract(match)
}

// takeLast is take for the newest that matches, or nil.
func (q *queue) takeLast(match func(*record) bool) *record {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i, rec := range slices.Backward(q.waiting) {
		if match(rec) {
			q.waiting = slices.Delete(q.waiting, i, i+1)
			return rec
		}
	}
	return nil
}

func (q *queue) extract(match func(*record) bool) (taken []*record) {
	q.waiting = slices.DeleteFunc(q.waiting, func(rec *record) bool {
		if match(rec) {
			taken = append(taken, rec)
			return true
		}
		return false
	})
	if len(q.waiting) == 0 {
		q.waiting = nil
	}
	return taken
}

// list returns copies of the waiting records, oldest first.
func (q *queue) list() (copies []*record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, rec := range q.waiting {
		copies = append(copies, rec.copy())
	}
	return copies
}

// shut keeps turns from beginning until reopen is called.
func (q *queue) shut() (reopen func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.shutters++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.shutters--
	}
}

// current returns the turn that is running, or nil.
func (q *queue) current() *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.turn
}

func (q *queue) free() bool { return q.turn == nil && q.shutters == 0 && !q.held() }

// next makes a turn of the message that is due, if one may begin. If that only
// waits for its parts, next says how long.
func (q *queue) next(begin func(batch) *turn) (t *turn, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 || !q.free() {
		return nil, 0
	}
	due := q.due()
	if due == nil {
		return nil, 0
	}
	in, wait := q.assemble(due)
	if wait > 0 {
		return nil, wait
	}
	inOrder := true // no correction overtakes another message of its chat
	in.corrections = q.extract(func(rec *record) bool {
		if rec.Message.Chat != in.head.Message.Chat {
			return rec.Steers == in.head.key
		}
		inOrder = inOrder && (rec.Steers == in.head.key || rec.Steers != "" && rec.Steers == in.head.Steers)
		return inOrder
	})
	q.turn = begin(in)
	return q.turn, 0
}

// due picks what runs next: the chat of a correction that has not been answered,
// else the oldest message, then scheduled prompts, and last of all the welcome. In
// a drain there may be none.
func (q *queue) due() *record {
	if q.draining() {
		if i := slices.IndexFunc(q.waiting, (*record).outlastsDrain); i >= 0 {
			return q.waiting[i]
		}
		return nil
	}
	if i := slices.IndexFunc(q.waiting, func(rec *record) bool { return rec.Steers != "" }); i >= 0 {
		if j := slices.IndexFunc(q.waiting, func(rec *record) bool { return rec.key == q.waiting[i].Steers }); j >= 0 {
			i = j // what it corrects waits too, perhaps in another chat
		}
		return q.firstIn(q.waiting[i].Message.Chat)
	}
	return slices.MinFunc(q.waiting, func(x, y *record) int { return cmp.Compare(x.rank(), y.rank()) })
}

func (rec *record) rank() int {
	switch {
	case rec.Kind == welcome:
		return 2
	case rec.Message.Task != nil:
		return 1
	}
	return 0
}

// awaited reports whether a message waits whose sender wants its answer.
func (q *queue) awaited() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.waiting, func(rec *record) bool { return rec.rank() == 0 })
}

// firstIn returns the oldest waiting message of a chat, or nil.
func (q *queue) firstIn(chat hermit.Chat) *record {
	if i := slices.IndexFunc(q.waiting, func(rec *record) bool { return rec.Message.Chat == chat }); i >= 0 {
		return q.waiting[i]
	}
	return nil
}

// bypass makes a turn of a message that is not in the queue, if it would be due
// at once. That saves writing it as queued first.
func (q *queue) bypass(rec *record, begin func(batch) *turn) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 || !q.free() || q.draining() || mayContinue(rec.Message) {
		return nil
	}
	q.turn = begin(batch{head: rec})
	return q.turn
}

// finish ends the running turn.
func (q *queue) finish() {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.turn.done)
	q.turn = nil
}

// refusal says why there is no room for m, if there is none.
func (q *queue) refusal(m hermit.Message) string {
	q.mu.Lock()
	defer q.mu.Unlock()
	bytes := size(m)
	for _, rec := range q.waiting {
		bytes += size(rec.Message)
	}
	switch {
	case m.Task != nil && q.hasTask(m.Task.Name):
		return fmt.Sprintf("Skipped: the last run of %s has not finished.", m.Task.Name)
	case len(q.waiting) >= maxQueued || bytes > maxQueuedBytes:
		return fmt.Sprintf("The queue is full: %d messages are waiting. This one was not kept; send it again later.", len(q.waiting))
	}
	return ""
}

func (q *queue) hasTask(name string) bool {
	is := func(m hermit.Message) bool { return m.Task != nil && m.Task.Name == name }
	return q.turn != nil && is(q.turn.m) || slices.ContainsFunc(q.waiting, func(rec *record) bool { return is(rec.Message) })
}

// isQueued is hasTask for a caller that lacks the lock.
func (q *queue) isQueued(task string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hasTask(task)
}

func size(m hermit.Message) int { return len(m.Text) + len(m.Quote) }

// steerable returns the key of the running turn if m may steer it, or "". A
// message never overtakes an earlier one of its chat.
func (q *queue) steerable(m hermit.Message) string {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := q.turn
	if t == nil || !t.steering.admits(m) || q.held() {
		return ""
	}
	if slices.ContainsFunc(q.waiting, func(rec *record) bool { return rec.Message.Chat == m.Chat && rec.Steers != t.key }) {
		return ""
	}
	return t.key
}

// correction takes the next message of a chat, if it is meant for t. If it only
// waits for its parts, correction says how long.
func (q *queue) correction(t *turn) (in batch, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(rec *record) bool { return rec.Steers == t.key && rec == q.firstIn(rec.Message.Chat) })
	if i < 0 || q.held() {
		return batch{}, 0
	}
	in, wait = q.assemble(q.waiting[i])
	if wait > 0 {
		return batch{}, wait
	}
	return in, 0
}

// unsteer makes ordinary messages of those that are meant for a turn.
func (q *queue) unsteer(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, rec := range q.waiting {
		if rec.Steers == key {
			rec.Steers = ""
		}
	}
}

// untold returns a notice with that text for each chat that has messages whose
// senders do not know yet that they wait. Those count as told from then on.
func (q *queue) untold(text string) (notices []hermit.Reply) {
	q.mu.Lock()
	defer q.mu.Unlock()
	told := map[hermit.Chat]bool{}
	for _, rec := range slices.Backward(q.waiting) {
		steers := q.turn != nil && rec.Steers == q.turn.key && q.turn.steering.admits(rec.Message) && !q.held()
		if steers || rec.told != "" || rec.Kind == welcome || rec.Kind == sequel || rec.Message.Task != nil {
			continue
		}
		rec.told = text
		if !told[rec.Message.Chat] {
			notices = append(notices, rec.notice(text))
		}
		told[rec.Message.Chat] = true
	}
	return notices
}

// retell makes it news if a message is held again, even for the same reason.
func (q *queue) retell() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, rec := range q.waiting {
		if rec.told != "" {
			rec.told = toldToWait
		}
	}
}
