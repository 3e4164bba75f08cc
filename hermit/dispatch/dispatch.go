// Package dispatch joins workers and the coordinator's runs to a fleet's chats.
// Whoever started one hears when it is done, blocked or asking, and can answer
// with a button, a reply, /worker or /task.
//
// Any process may start the work, with or without a fleet running. It records a
// [hermit.Origin], which [Origin] finds. The [Part] watches the records, so what
// happened while the fleet was down is told when it is back.
//
// A button or reply is void once the work has moved on. Only a text reply answers
// a notice, and of a notice in several messages only the last. An edit answers
// nothing, and a forward, a file or a voice message goes to the agent.
package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

const originOp = "origin"

// A Part tells a fleet's chats about its workers and runs.
type Part struct {
	// Crew, if set, brings the workers, /worker and /diff NAME.
	Crew *worker.Crew
	// Coordinator, if set, brings the runs under its Root, and /task. A run that is
	// answered in a chat goes on in the fleet's process, and is interrupted with it.
	Coordinator *coord.Coordinator
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return nil }

// Join implements fleet.Part.
func (p Part) Join(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	log := cmp.Or(f.Log, slog.New(slog.DiscardHandler))
	watch := &watcher{fleet: f, log: log}
	var driving sync.WaitGroup
	if p.Crew != nil {
		ws := workers{fleet: f, crew: p.Crew, log: log}
		watch.sources = append(watch.sources, ws.notices)
		w.Needs = append(w.Needs, ws.needs)
		w.Commands = append(w.Commands, bridge.Command{Name: "worker", Help: "List the workers, or /worker send NAME TEXT", Reply: ws.command, Claim: claimFor("worker")},
			bridge.Command{Name: "diff", Help: "Show the uncommitted change in the agent's repository, or with a NAME that worker's change", Reply: ws.diff})
	}
	if p.Coordinator != nil {
		rs := &runs{fleet: f, coordinator: p.Coordinator, life: ctx, driving: &driving, log: log}
		watch.sources = append(watch.sources, rs.notices)
		w.Needs = append(w.Needs, rs.needs)
		w.Commands = append(w.Commands, bridge.Command{Name: "task", Help: "List the coordinator's runs, or /task RUN ANSWER", Reply: rs.command, Claim: claimFor("task")})
	}
	w.Background = append(w.Background, func(ctx context.Context) error {
		watch.run(ctx)
		driving.Wait()
		return nil
	})
	w.ControllerOps = append(w.ControllerOps, originOp)
	w.Ops[originOp] = func(_ context.Context, c local.Call) (string, error) {
		data, err := json.Marshal(f.Origin(c))
		return string(data), err
	}
	return nil
}

// Origin returns who is to hear of work that this process starts: the agent that
// it is part of, in the chat whose turn that is. With no fleet to ask, it is the
// agent's home chat.
func Origin(ctx context.Context, root hermit.Root) (origin hermit.Origin) {
	self := root.Self()
	if self == nil {
		return origin
	}
	answer, err := local.Client{Root: root}.Call(ctx, originOp, "")
	if err != nil || json.Unmarshal([]byte(answer), &origin) != nil {
		return hermit.Origin{Agent: self.Agent}
	}
	return origin
}

var errNotAPerson = errors.New("only a person can give this command")

// mayHandle reports whether the sender of m may see and steer work of that origin.
// Someone whom only one agent admits has that agent's work alone.
func mayHandle(f *fleet.Fleet, b *bridge.Bridge, m hermit.Message, origin *hermit.Origin) bool {
	return f.MayCommand(m) || origin != nil && origin.Agent == b.Agent.Name
}
