// Package cluster joins the fleets of several machines into one, through a NATS
// server with JetStream that their owner runs.
//
// Each machine runs an ordinary fleet with its own root, and adds a [Part]. It
// only dials out, and its own agents go on while the server is away. A name, of an
// agent or a machine, belongs to one machine until that gives it up or the owner
// releases it. A root is known by .hermit/cluster/id, and keeps a copy of all names
// in names.json beside that. Until it reaches the server it cannot know of a release,
// and goes on serving that agent to its own terminal and schedule.
//
// # Delivery
//
// A message stays in .hermit/cluster/outbox until the agent's machine confirms it.
// It is sent again on each new connection, and when the confirmation is overdue:
// after 2 seconds, doubling up to a minute. The agent's received.json has the number
// of the last one from each machine, so a repeat starts no turn, even after a move.
// A reply shows twice only if the fleet with the chat crashes during it, or the
// agent's does during any but a turn's last.
//
// The stream HERMIT-MAIL holds 128 MiB for 7 days; what it drops is sent again.
// Files, and texts over 256 KiB, cross through the object store hermit-files, whose
// 4 GiB are halved, down to 32 MiB, until the server has room. They are deleted
// after use, or after a crash within a day. A draft stops growing at 128 KiB.
//
// An agent can write only to its own topic, to the home chat outside other agents'
// topics, and to the direct chats of those who may write to it. Credentials are read
// at each connection, and put in no environment, argument, log or error.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/status"
)

const (
	// firstContact is how long a starting fleet waits to hear which names are still its own.
	firstContact = 3 * time.Second
	problemScope = "cluster"
)

// A Part joins a fleet to the cluster that hermit.toml names: see
// [Settings]. Without that table it does nothing.
type Part struct {
	// Client, if set, reads through this fleet's connection while that runs. Give
	// its AddTo to the parts that show the fleet's status.
	Client *Client
	// Status is how this machine reads its own status for the others.
	Status status.Part
	// Journal is the one that records this fleet's turns, in which the credentials
	// are then hidden. By default the root's files are read.
	Journal *journal.Journal
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

// Join implements fleet.Part.
func (p Part) Join(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if err := f.Root.ClearProblems(problemScope); err != nil {
		logOf(f).Error("cannot clear old problems", "error", err)
	}
	settings, err := ReadSettings(f.Config)
	if err != nil {
		return err
	}
	w.OnReload = append(w.OnReload, watchSettings(f, settings))
	w.Background = append(w.Background, func(ctx context.Context) error {
		<-ctx.Done()
		_ = f.Root.SetProblem(problemScope+"/settings", "") // the next start tries again
		return nil
	})
	if settings.URL == "" {
		if p.Client != nil {
			p.Client.alone.Store(true)
		}
		offerViews(nil, w)
		return nil
	}
	l, err := newLink(f.Config, settings, logOf(f))
	if err != nil {
		return err
	}
	wire(l, f, w)
	p.show(l, f, w)
	return joinRelay(ctx, l, f, w)
}

// show lets the other machines, and this one's other parts and processes, read through l.
func (p Part) show(l *link, f *fleet.Fleet, w *fleet.Wiring) {
	if p.Client != nil {
		p.Client.running.Store(l)
	}
	offerViews(l, w)
	reader := p.Status.Reader(f, w)
	reader.Elsewhere = nil
	handle(l, opStatus, func(ctx context.Context, _ string, _ struct{}) (status.Report, error) { return reader.Read(ctx) })
	records := cmp.Or(p.Journal, &journal.Journal{Root: f.Root})
	serveJournal(l, records)
	w.OnReload = append(w.OnReload, func() { records.Hide(secretsOf(f.Root)...) })
}

func offerViews(l *link, w *fleet.Wiring) {
	statusView().offer(l, w)
	whereView().offer(l, w)
	entriesView().offer(l, w)
	totalsView().offer(l, w)
	w.SelfOps = append(w.SelfOps, statusView().op, whereView().op, totalsView().op)
	w.ControllerOps = append(w.ControllerOps, entriesView().op)
}

// watchSettings returns a func that reports an edit of [cluster], which takes a restart.
func watchSettings(f *fleet.Fleet, inUse Settings) func() {
	var last string
	return func() {
		if _, err := f.Settings(); err != nil {
			return // the fleet reports it
		}
		var text string
		if now, err := ReadSettings(f.Config); err != nil {
			text = err.Error() + " (the last good settings stay in use)"
		} else if now != inUse {
			text = "[cluster] has changed in " + f.Path("") + ": restart the fleet to use it"
		}
		if text == last {
			return
		}
		last = text
		if text != "" {
			logOf(f).Warn(text)
		}
		if err := f.Root.SetProblem(problemScope+"/settings", text); err != nil {
			logOf(f).Error("cannot record a problem", "error", err)
		}
	}
}

func logOf(f *fleet.Fleet) *slog.Logger { return cmp.Or(f.Log, slog.New(slog.DiscardHandler)) }

// wire runs a link beside a fleet, and lets it say which agents are served.
func wire(l *link, f *fleet.Fleet, w *fleet.Wiring) {
	l.report = (&outage{fleet: f, link: l}).report
	w.Admit = append(w.Admit, l.names.admit)
	w.OnReload = append(w.OnReload, func() {
		if has, err := readRoster(f, w); err == nil { // the fleet reports the error
			l.names.set(has)
		}
	})
	var running sync.WaitGroup
	w.Before = append(w.Before, func(ctx context.Context) {
		lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
		context.AfterFunc(ctx, func() {
			defer stop()
			if l.linger != nil {
				l.linger()
			}
		})
		running.Go(func() { l.run(lasting) })
		select {
		case <-l.informed:
		case <-time.After(firstContact):
		}
	})
	w.Background = append(w.Background, func(ctx context.Context) error {
		close(l.started)
		followNames(ctx, l, f)
		running.Wait()
		_ = f.Root.ClearProblems(problemScope) // the next start tries again
		return nil
	})
}

func readRoster(f *fleet.Fleet, w *fleet.Wiring) (*roster, error) {
	names, errNames := f.Root.Names()
	botToken, errToken := f.Root.Token("")
	has := &roster{agents: map[string]*fleet.Remote{}, bot: botToken != "" && w.Bot != nil || len(w.Services) > 0}
	for _, name := range names {
		has.agents[name] = nil
	}
	for _, served := range (fleet.Gateway{Fleet: f}).Agents() {
		if len(served.AllowOn) == 0 {
			served.AllowOn = nil // as it comes back from the server
		}
		has.agents[served.Name] = &served
	}
	return has, cmp.Or(errNames, errToken)
}

// followNames has the fleet look again whenever one of its agents loses or gains
// the right to its name.
func followNames(ctx context.Context, l *link, f *fleet.Fleet) {
	refused := map[string]string{}
	for ctx.Err() == nil {
		theirs, ours := l.dir.changed.next(), l.names.changed.next()
		stale := false
		for agent, profile := range cmp.Or(l.names.wanted(), &roster{}).agents {
			why := ""
			if err := l.names.admit(agent); err != nil {
				why = err.Error()
			}
			last, looked := refused[agent]
			if why == "" && profile != nil {
				delete(refused, agent)
			} else if !looked || why != last {
				refused[agent] = why
				stale = true
			}
		}
		if stale {
			_ = f.Reload() // fails only as the fleet stops
		}
		select {
		case <-theirs:
			settle(ctx)
		case <-ours:
		case <-ctx.Done():
		}
	}
}

// An outage tells the owner why the link is down. Only the link's goroutines use
// it, one at a time.
type outage struct {
	fleet *fleet.Fleet
	link  *link
	last  string
	// told is the last refusal that the master's chat has heard.
	told string
}

func (o *outage) report(failure error) {
	text := ""
	if failure != nil {
		text = cutOff(failure)
	}
	// An absent server may be back in a moment, but a refusal waits for a person.
	if failure != nil && text != o.told && !errors.Is(failure, ErrUnreachable) && !errors.Is(failure, context.DeadlineExceeded) && text == o.last {
		if o.fleet.Notify(o.fleet.Master(), hermit.Reply{Text: "⚠️ A problem in the fleet:\n\n    " + text}) == nil {
			o.told = text
		}
	}
	if failure == nil {
		o.link.log.Info("joined the cluster", "machine", o.link.settings.Machine, "server", o.link.settings.URL)
	} else if text != o.last {
		o.link.log.Warn(text)
	}
	if text == o.last {
		return
	}
	o.last = text
	if err := o.fleet.Root.SetProblem(problemScope+"/link", text); err != nil {
		o.link.log.Error("cannot record a problem", "error", err)
	}
}
