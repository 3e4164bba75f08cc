package codex

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// savePatience is how long a cancelled turn may take to store its prompt. Codex
// names a thread some time before it stores anything, and a conversation cut in
// between could not be continued.
const savePatience = 5 * time.Second

// A driver connects one session to Codex.
type driver struct {
	plan     plan
	protocol Protocol
	idle     time.Duration
	log      *slog.Logger
	thread   *thread
}

// A link is all that a connection needs, on either protocol.
type link struct {
	plan
	processes *hermit.Group
	brief     func() error
	thread    *thread
	out       *session.Output
	log       *slog.Logger
}

// Dial leaves no process: each connection starts one when a turn needs it.
func (d *driver) Dial(ctx context.Context, p *session.Plan, out *session.Output) (session.Conn, error) {
	l := link{plan: d.plan, processes: p.Processes, brief: p.Brief, out: out, log: d.log}
	l.Spec = p.Spec
	if d.thread != nil { // which knows of a fork before the session does
		l.Resume = d.thread.id()
		l.Fork = false
	}
	err := l.prepare(ctx)
	if d.thread == nil && !l.Fork {
		d.thread = &thread{out: out, home: d.plan.home, current: l.Resume, warned: map[string]bool{}}
	}
	if err != nil {
		return nil, err
	}
	l.thread = d.thread
	if d.protocol == AppServer {
		return newServerConn(l, d.idle), nil
	}
	return &execConn{link: l}, nil
}

// retrying logs a failure that need not be the end of the turn.
func (l link) retrying(message string) {
	if l.log != nil {
		l.log.Warn("codex reports a failure", "session", l.thread.id(), "message", message)
	}
}

// A thread is what a session knows of its conversation, whichever process has it.
type thread struct {
	out  *session.Output
	home string

	mu        sync.Mutex
	current   string
	announced bool
	knowsRole bool
	warned    map[string]bool
	warnings  []string
}

// id is "" until Codex has named the thread.
func (t *thread) id() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

func (t *thread) rollout() string { return findRollout(t.home, t.id()) }

// announce reports the id that Codex has given, if it is news.
func (t *thread) announce(id string) {
	t.mu.Lock()
	known := t.announced
	t.current = id
	t.announced = true
	t.mu.Unlock()
	if !known {
		t.out.Emit(hermit.Event{Kind: hermit.EventSession, Session: id})
	}
}

// forgetIfUnsaved lets the next turn start afresh if a process that has ended
// named a new thread and never stored it.
func (t *thread) forgetIfUnsaved() {
	if t.rollout() != "" {
		return
	}
	t.mu.Lock()
	t.current = ""
	t.announced = false
	t.mu.Unlock()
	t.out.Forget()
}

// roleNote returns what goes before a prompt until the model has had one.
func (t *thread) roleNote(role hermit.Role) string {
	t.mu.Lock()
	known := t.knowsRole
	t.mu.Unlock()
	if known {
		return ""
	}
	return roleNote(t.rollout(), role)
}

func (t *thread) markRoleKnown() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.knowsRole = true
}

// warn adds a sentence to the next turn's result.
func (t *thread) warn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnings = append(t.warnings, text)
}

// warnOnce is warn for what would otherwise be repeated on every turn.
func (t *thread) warnOnce(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.warned[text] {
		t.warned[text] = true
		t.warnings = append(t.warnings, text)
	}
}

func (t *thread) warnLost(line error) {
	t.warn("Part of what Codex printed was lost: " + line.Error() + ".")
}

// endTurn reports the end of a turn, with the warnings so far.
func (t *thread) endTurn(e hermit.Event) {
	t.mu.Lock()
	e.Result.Warnings = t.warnings
	e.Result.Standing = slices.Sorted(maps.Keys(t.warned))
	t.warnings = nil
	t.mu.Unlock()
	e.Kind = hermit.EventTurnEnd
	t.out.Emit(e)
}
