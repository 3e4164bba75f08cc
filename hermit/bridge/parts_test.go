package bridge

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

type ignoredDisk struct{}

func (ignoredDisk) failed(hermit.Chat, error) {}
func (ignoredDisk) changed()                  {}
func (ignoredDisk) worked()                   {}

func TestStoreWritesLaterOnlyWhatWasSaved(t *testing.T) {
	is := is.New(t)
	var fault error
	newStore := func(root string) *store {
		return &store{agent: hermit.Agent{Root: hermit.Root(root), Name: "a"}, disk: ignoredDisk{}, beforeWrite: func() error { return fault }}
	}
	root := t.TempDir()
	s := newStore(root)
	tried, saved := s.newRecord(prompt, message("1", "tried")), s.newRecord(prompt, message("2", "saved"))
	fault = syscall.ENOSPC
	is.True(s.try(tried) != nil && s.save(saved) != nil)
	saved.Message.Text = "changed by its owner"
	fault = nil
	s.flush()

	records, _, err := newStore(root).load()
	is.NoErr(err)
	is.Equal(len(records), 1)
	is.Equal(records[0].Message.Text, "saved")
	known, _ := s.has(tried.key)
	is.True(!known) // so it is taken when it comes again

	s.retire(saved)
	known, _ = newStore(root).has(saved.key)
	left, _ := os.ReadDir(s.agent.Private(queueDir))
	is.True(known && len(left) == 0)
}

func TestQueueOrder(t *testing.T) {
	is := is.New(t)
	held := true
	q := &queue{held: func() bool { return held }, draining: func() bool { return false }}
	add := func(seq int64, key string, c content) { q.add(&record{content: c, seq: seq, key: key}) }
	add(1, "welcome", content{Kind: welcome})
	add(6, "newest", content{})
	add(2, "oldest", content{})
	in := func(chat, steers string) content {
		return content{Message: hermit.Message{Chat: hermit.Chat{ID: chat}}, Steers: steers}
	}
	add(3, "missed", in("a", "gone"))
	add(5, "also missed", in("a", "gone"))
	add(7, "cut short", in("b", ""))
	add(8, "meant for the turn before", in("b", "gone"))
	var order []string
	next := func() *turn {
		t, _ := q.next(func(in batch) *turn {
			order = append(order, in.head.key)
			for _, rec := range in.corrections {
				order = append(order, "+"+rec.key)
			}
			return &turn{done: make(chan struct{})}
		})
		return t
	}
	is.True(next() == nil)
	held = false
	reopen := q.shut()
	is.True(next() == nil)
	reopen()
	for next() != nil {
		is.True(next() == nil) // one at a time
		q.finish()
	}
	is.Equal(order, []string{"missed", "+also missed", "cut short", "meant for the turn before", "oldest", "newest", "welcome"})
}

func TestWorkersWaitForWhatTheyStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		w := &workers{ctx: context.Background()}
		var ran atomic.Int32
		count := func() { ran.Add(1) }
		w.start(func() {
			time.Sleep(time.Second)
			w.later("once", time.Second, count)
			w.later("once", time.Second, count)
		})
		w.wait()
		is.Equal(ran.Load(), int32(1))
		is.True(!w.start(count) && !w.enter())
	})
}
