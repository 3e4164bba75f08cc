package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	pauseKey    = "pause"
	pauseReason = "The fleet is paused. /resume goes on."

	// spacing keeps held agents from all starting at the same moment.
	spacing = 2 * time.Second
	// blindRetry is how long to hold when no reset time is known.
	blindRetry = 15 * time.Minute
)

// outages are the usage limits and lost logins that hold agents.
type outages struct {
	sync.Mutex
	waiting []waiter
	// told holds, by host, until when its outage is old news.
	told map[string]time.Time
	next time.Time // the earliest moment for the next release
}

type waiter struct {
	host     string
	until    time.Time
	released chan struct{}
}

// outage holds an agent whose host has hit a limit or lost its login. The
// owner hears of it once, however many agents share the account.
func (f *Fleet) outage(agent, host string, m hermit.Message, cause error) *hermit.HoldError {
	now := time.Now().Round(0) // by the wall clock, which goes on during a suspend
	w := waiter{host: host, until: now.Add(blindRetry), released: make(chan struct{})}
	when := "Messages are kept, and tried again every 15 minutes or on /resume."
	if limit := new(*hermit.LimitError); errors.As(cause, limit) && (*limit).Reset.After(now) {
		w.until = (*limit).Reset.Round(0)
		when = "Messages are kept, and work goes on at " + w.until.Local().Format("15:04 on Mon 2 Jan") + " or on /resume."
	}
	text := fmt.Sprintf("Agents on %s are on hold: %v\n\n%s", host, cause, when)

	o := &f.outages
	o.Lock()
	news := now.After(o.told[host])
	if o.told == nil {
		o.told = map[string]time.Time{}
	}
	if old := w.until.Add(blindRetry); old.After(o.told[host]) {
		o.told[host] = old
	}
	o.waiting = append(o.waiting, w)
	o.Unlock()
	f.report("outage/"+host, fmt.Errorf("agents on %s are on hold: %w", host, cause))
	f.after(w.until.Sub(now), f.releaseDue)

	hold := &hermit.HoldError{Released: w.released}
	_, fromBot := botOwner(m.Chat.Channel)
	if fromBot && news || m.Chat.Channel == localChannel {
		hold.Reason = text
	}
	if home, _ := f.Home(agent); news && !fromBot && (home.Channel != localChannel || hold.Reason == "") {
		f.spawn(func() { _ = f.tell(agent, hermit.Reply{Text: text}) })
	}
	return hold
}

func (f *Fleet) after(d time.Duration, do func()) {
	if ctx := f.running(); ctx != nil {
		f.spawn(func() {
			if internal.Sleep(ctx, d, nil) {
				do()
			}
		})
	}
}

func (f *Fleet) releaseDue() {
	now := time.Now()
	f.release(func(w waiter) bool { return !w.until.After(now) })
}

// release lets the chosen waiters try again, one by one.
func (f *Fleet) release(chosen func(waiter) bool) {
	o := &f.outages
	o.Lock()
	defer o.Unlock()
	o.waiting = slices.DeleteFunc(o.waiting, func(w waiter) bool {
		if !chosen(w) {
			return false
		}
		wait := max(0, time.Until(o.next))
		o.next = time.Now().Add(wait + spacing)
		f.report("outage/"+w.host, nil)
		f.after(wait, func() { close(w.released) })
		return true
	})
}

func (f *Fleet) pause(_ context.Context, _ *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	if err := f.setPaused(m, true); err != nil {
		return "", err
	}
	return "The fleet is paused. Running turns finish, and messages are kept until /resume.", nil
}

func (f *Fleet) resume(_ context.Context, _ *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	if err := f.setPaused(m, false); err != nil {
		return "", err
	}
	f.outages.Lock()
	clear(f.outages.told) // if it fails again, that is news
	f.outages.Unlock()
	f.release(func(waiter) bool { return true })
	return "Work goes on.", nil
}

func (f *Fleet) setPaused(m hermit.Message, paused bool) error {
	if err := f.ownerOnly(m); err != nil {
		return err
	}
	f.pausing.Lock()
	defer f.pausing.Unlock()
	if err := f.remember(func(s *stored) { s.Paused = paused }); err != nil {
		return err
	}
	for _, b := range f.bridges() {
		if paused {
			b.Hold(pauseKey, pauseReason)
		} else {
			b.Release(pauseKey)
		}
	}
	return nil
}
