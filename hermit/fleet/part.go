package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/screen"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A Part adds one ability to a fleet, such as hibernation. Parts do not know each
// other: they meet in the [Wiring].
type Part interface {
	// Sections names the tables that it reads in the settings files.
	Sections() []string
	// Join adds what it brings to w. Run calls it once, with the root locked and
	// no agent served yet, and fails with its error.
	Join(ctx context.Context, f *Fleet, w *Wiring) error
}

// A PartFunc is a Part that has no settings.
type PartFunc func(ctx context.Context, f *Fleet, w *Wiring) error

// Sections implements Part.
func (PartFunc) Sections() []string { return nil }

// Join implements Part.
func (p PartFunc) Join(ctx context.Context, f *Fleet, w *Wiring) error { return p(ctx, f, w) }

// Sections lists the tables of the parts, for a Config that is used outside Run.
func Sections(parts ...Part) []string {
	var all []string
	for _, p := range parts {
		all = append(all, p.Sections()...)
	}
	return all
}

// CheckSettings returns the first error with which one of the parts would refuse to
// join, for a program that asks before it ends a running fleet. It hears of those
// that have a method CheckSettings(Config) error.
func CheckSettings(config Config, parts ...Part) error {
	for _, p := range parts {
		if checker, ok := p.(interface{ CheckSettings(Config) error }); ok {
			if err := checker.CheckSettings(config); err != nil {
				return err
			}
		}
	}
	return nil
}

// Wiring is what the parts of a fleet have brought. It starts out with what the
// Fleet's fields of the same names hold. A part changes it only in Join, and may
// keep it to read later, when all have joined.
type Wiring struct {
	// Bot makes the channel for a token.
	Bot func(agent, token string, problem func(error)) hermit.Channel
	// Services are chat services whose senders are checked.
	Services []Service
	// Channels are trusted sources of messages. The map is not nil.
	Channels map[string]hermit.Channel
	// Commands are chat commands.
	Commands []bridge.Command
	// Ops are operations on the socket. The map is not nil.
	Ops map[string]local.Op
	// SelfOps names those that a restricted session may use, on its own agent.
	SelfOps []string
	// ControllerOps names those that a controller may use. Each must itself keep
	// the caller within its role.
	ControllerOps []string

	// Middleware wraps each agent's host after Fleet.Prepare, the first
	// outermost. A func returns nil to leave an agent alone.
	Middleware []func(Member) session.Middleware
	// Before runs once every part has joined, before any agent is served.
	Before []func(context.Context)
	// Admit is asked about each agent whenever the files are read. While one
	// returns an error the agent is not served, and that is reported. It must not
	// block or call the Fleet.
	Admit []func(agent string) error
	// Beside runs for as long as an agent is served, as Fleet.Beside does.
	Beside []func(context.Context, Member)
	// Background runs from the fleet's start until ctx is done. An error before
	// that stops the fleet.
	Background []func(ctx context.Context) error
	// OnWait is told when an agent begins and ceases to wait for another's answer.
	OnWait []func(agent string, waiting bool)
	// OnAct is each agent's bridge.Bridge.OnAct.
	OnAct []func(bridge.Act)
	// OnResume is told of /resume, which asks that what has failed be tried again now.
	OnResume []func()
	// OnReload is told each time that the settings have been looked at, the first
	// time too, once the agents are served. It must not call Reload.
	OnReload []func()

	// OnChange is each agent's [bridge.Bridge.OnChange], and AskIn its AskIn. The
	// part that serves the fleet's page sets them, and Watched, which may name a
	// chat in which the owner is reading an agent that has no home.
	OnChange       func(agent string)
	AskIn, Watched func(agent string) (hermit.Chat, bool)
	// Needs list what waits for the owner, beside what the bridges have.
	Needs []func(context.Context) []Need

	// OnSleep ends what an agent holds beside its session, such as a browser.
	// The part that hibernates agents calls it, perhaps repeatedly.
	OnSleep []func(context.Context, Member) error
	// Screen, if set, returns an agent's browser, for the part that shows it.
	Screen func(Member) screen.Screen
	// OnPhase is told by that part when an agent has hibernated or woken. It must be brief.
	OnPhase []func(agent string, now hermit.Phase)
	// Checks return a line for each problem that they find. The part that
	// reports the fleet's status calls them.
	Checks []func([]Member) []string
	// Jobs are run by the channel called [ScheduleChannel], which they need.
	Jobs []Job
	// MaxAwake is how many agents may be awake at once, or 0 for any number. The
	// part that hibernates agents sets it, and no more tasks than that run at once.
	MaxAwake int
	// SessionAge says how long an earlier conversation is kept, or 0 for no limit.
	// The part that reaps them sets it.
	SessionAge func() time.Duration
	// Elsewhere leads to the agents and chats of other machines. The part that
	// joins a cluster sets it.
	Elsewhere Elsewhere
}

// ScheduleChannel is the scheduler's name among the channels.
const ScheduleChannel = "schedule"

// A Job is fleet-wide work that is done by the clock.
type Job struct {
	Name string
	// Cron says when, in local time.
	Cron string
	// Run's text, unless empty, or its error goes to the master's chat.
	Run func(context.Context) (string, error)
}

// join fills w from the fleet's fields and then from its parts.
func (w *Wiring) join(ctx context.Context, f *Fleet) error {
	w.Bot = f.Bot
	w.Services = slices.Clone(f.Services)
	w.Commands = slices.Clone(f.Commands)
	w.Channels = map[string]hermit.Channel{}
	maps.Copy(w.Channels, f.Channels)
	w.Ops = map[string]local.Op{}
	maps.Copy(w.Ops, f.Ops)
	if f.Beside != nil {
		w.Beside = append(w.Beside, f.Beside)
	}
	if f.OnWait != nil {
		w.OnWait = append(w.OnWait, f.OnWait)
	}
	for _, section := range Sections(f.Parts...) {
		if !slices.Contains(f.Sections, section) {
			f.Sections = append(slices.Clip(f.Sections), section)
		}
	}
	for _, p := range f.Parts {
		if err := p.Join(ctx, f, w); err != nil {
			return err
		}
	}
	if len(w.Jobs) > 0 && w.Channels[ScheduleChannel] == nil {
		return fmt.Errorf("nothing would run the job %s: add schedule.Part to the fleet", w.Jobs[0].Name)
	}
	for _, prepare := range w.Before {
		prepare(ctx)
	}
	return nil
}

// admit returns the agents that may be served, and for each of the others why not.
func (w *Wiring) admit(names []string) (admitted []string, refused map[string]error) {
	refused = map[string]error{}
	for _, name := range names {
		for _, check := range w.Admit {
			if err := check(name); err != nil {
				refused[name] = fmt.Errorf("%s is not served here: %w", name, err)
			}
		}
		if refused[name] == nil {
			admitted = append(admitted, name)
		}
	}
	return admitted, refused
}

func (w *Wiring) wrap(m Member, host hermit.Host) hermit.Host {
	for _, choose := range slices.Backward(w.Middleware) {
		if middleware := choose(m); middleware != nil {
			host = middleware(host)
		}
	}
	return host
}

// announceResume adds OnResume to the func that stores a /pause or /resume.
func (w *Wiring) announceResume(save func(paused bool) error) func(paused bool) error {
	return func(paused bool) error {
		if err := save(paused); err != nil || paused {
			return err
		}
		for _, tell := range w.OnResume {
			tell()
		}
		return nil
	}
}

func (w *Wiring) onAct(a bridge.Act) {
	for _, tell := range w.OnAct {
		tell(a)
	}
}

func (w *Wiring) onWait(agent string, waiting bool) {
	for _, tell := range w.OnWait {
		tell(agent, waiting)
	}
}
