package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A status keeps an agent's status and usage files true.
type status struct {
	agent   hermit.Agent
	warn    func(doing string, err error)
	changed func()
}

func statusOf(b *Bridge) status { return status{b.agent(), b.warn, b.changed} }

func now() hermit.UnixTime { return hermit.UnixTime(time.Now().Unix()) }

func (s status) update(change func(*hermit.Status)) {
	s.warn("update the status", s.agent.UpdateStatus(change))
	s.changed()
}

// noteEnd records the end of a turn. One that never began leaves a hibernated
// agent's "paused" as it is.
func (s status) noteEnd(err error) {
	if held, ok := errors.AsType[*hermit.HoldError](err); ok && !held.Begun {
		return
	}
	s.update(func(st *hermit.Status) {
		if st.Activity == hermit.Running {
			st.Activity = hermit.Idle
			st.LastStop = now()
		}
		st.WaitingFor = ""
		st.LastError = ""
		st.SignedOut = errors.Is(err, hermit.ErrSignedOut)
		if err != nil && !endedByUs(err) {
			st.LastError = clip(internal.OneLine(err.Error()), 500)
		}
	})
}

// lastFailed reports whether the last turn that was noted failed.
func (s status) lastFailed() bool {
	state, _ := s.agent.State()
	return state.Status.LastError != ""
}

func endedByUs(err error) bool {
	return errors.As(err, new(stopped)) || errors.Is(err, context.Canceled) || errors.Is(err, hermit.ErrInterrupted) || stoppedMidway(err)
}

// settle makes the status true of an agent with no session open.
func (s status) settle() {
	state, _ := s.agent.State() // a broken file is replaced
	settled := func(st hermit.Status) hermit.Status {
		if st.Activity == hermit.Running || st.Activity == "" && state.Paused == nil {
			st.Activity = hermit.Idle
		}
		st.WaitingFor = ""
		st.Tasks = 0
		return st
	}
	if settled(state.Status) != state.Status {
		s.update(func(st *hermit.Status) { *st = settled(*st) })
	}
}

// count adds a turn to the agent's usage.
func (s status) count(res hermit.Result, aside bool) {
	if aside {
		res.Session = ""
	}
	if res.Usage != (hermit.Usage{}) || res.Context > 0 {
		s.warn("count the usage", s.agent.Spend(res))
	}
}

// contextNotice says so if a turn that is yet to be counted took the context past a mark.
func (s status) contextNotice(res hermit.Result) string {
	for _, mark := range []int64{950e3, 800e3, 600e3, 400e3, 200e3, 100e3} {
		if res.Context < mark {
			continue
		}
		before, _ := s.agent.Spending() // a broken count starts again
		if before.Session == res.Session && before.Context >= mark {
			break
		}
		return fmt.Sprintf("The context has passed %dk tokens, and every turn pays for it. %s", mark/1000, contextAdvice(res))
	}
	return ""
}

func contextAdvice(res hermit.Result) string {
	if res.NoCompact {
		return "Send /reset to start a new conversation."
	}
	return "Send /compact to summarise it, or /reset to start a new conversation."
}
