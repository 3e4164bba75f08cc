package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	presenceSubject = "hermit.presence"
	beatEvery       = 5 * time.Second
	// awayAfter is how long a machine may be silent and still count as here.
	awayAfter = 3*beatEvery + time.Second
	// recordEvery is how often a machine notes on the server that it is here, for
	// those who start later and ask since when it has been away.
	recordEvery = time.Minute
)

// What a machine says on presenceSubject.
const (
	sayHello   = "hello" // which asks the others to say sayHere now
	sayHere    = "here"
	sayGoodbye = "goodbye"
)

// A presence knows which machines are connected. It goes by this machine's clock alone.
type presence struct {
	changed notifier

	mu       sync.Mutex
	machines map[string]sighting
}

type sighting struct {
	last time.Time
	here bool
}

// of reports whether a machine is here, and when it was last heard, if ever.
func (p *presence) of(machine string) sighting {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.machines[machine]
}

func (p *presence) set(machine string, edit func(*sighting)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines == nil {
		p.machines = map[string]sighting{}
	}
	s := p.machines[machine]
	was := s.here
	edit(&s)
	p.machines[machine] = s
	if s.here != was {
		p.changed.notify()
	}
}

func (p *presence) heard(machine string, here bool) {
	p.set(machine, func(s *sighting) { *s = sighting{time.Now(), here} })
}

// recorded takes in the server's note of when a machine was last connected.
func (p *presence) recorded(machine string, at time.Time) {
	p.set(machine, func(s *sighting) {
		if !s.here && at.After(s.last) {
			s.last = at
		}
	})
}

// expire counts as away those who have been silent for so long.
func (p *presence) expire(silence time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for machine, s := range p.machines {
		if s.here && time.Since(s.last) >= silence {
			p.machines[machine] = sighting{last: s.last}
			p.changed.notify()
		}
	}
}

// run announces this machine and listens for the others until ctx is done.
func (p *presence) run(ctx context.Context, c *conn, names registry) error {
	say := func(word string) error { return c.nc.PublishMsg(c.message(presenceSubject, []byte(word))) }
	var revision uint64
	record := func(ctx context.Context) error {
		next, err := names.kv.Put(ctx, seenPrefix+c.settings.Machine, nil)
		if err == nil && next <= revision {
			return errors.New("the server's names were lost, and another machine has set them up again")
		}
		revision = next
		return err
	}
	_, err := c.nc.Subscribe(presenceSubject, func(m *nats.Msg) {
		from, err := sender(m.Header)
		if err != nil || from == c.settings.Machine {
			return
		}
		p.heard(from, string(m.Data) != sayGoodbye)
		if string(m.Data) == sayHello && ctx.Err() == nil {
			_ = say(sayHere) // the next beat reports a failure
		}
	})
	if err != nil {
		return err
	}
	defer func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if say(sayGoodbye) == nil {
			_ = record(last) // the others have the time of the goodbye
		}
	}()

	beat := time.NewTicker(beatEvery)
	defer beat.Stop()
	var recorded time.Time
	for word := sayHello; ; word = sayHere {
		if err := say(word); err != nil {
			return err
		}
		if time.Since(recorded) >= recordEvery {
			// This also finds a store that was lost under a connection that stayed.
			if err := record(ctx); err != nil {
				return err
			}
			recorded = time.Now()
		}
		select {
		case <-beat.C:
			p.expire(awayAfter)
		case <-ctx.Done():
			return nil
		}
	}
}
