// Package schedule runs agents' prompts and a fleet's jobs by the wall clock.
//
// A task is a file cron/<name>.md in a workspace, or HEARTBEAT.md:
//
//	---
//	cron: 0 8 * * 1-5
//	tz: Europe/Paris
//	---
//	Summarise today's calendar.
//
// A [Scheduler] is a [hermit.Channel]: a task that is due arrives as a message,
// and so is queued, retried and limited like any other. What was missed during
// a suspend or downtime runs once, and nothing overlaps itself.
//
// A [Reminder] is only a text, which is sent on time whatever the agent is doing.
//
// A task with no schedule, or no time zone where it needs one, is listed with the
// reason and not run. A check is run by sh, where the agent works and with its
// environment, four at a time, and what it leaves running is ended. In the file it
// is the rest of its line, with any # and quotes.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	runLimit = 20 * time.Minute
	// rescan bounds a sleep, since a timer stands still while the machine does.
	rescan = 25 * time.Second
	// abandonAfter is when a run that was never answered stops blocking the next.
	abandonAfter = 24 * time.Hour
	// rememberOnce is how long the run of a one-time task outlasts its file.
	rememberOnce = 366 * 24 * time.Hour
)

// A Job is fleet-wide work that is not a prompt.
type Job struct {
	Name string
	When When
	// Run is given 20 minutes. Its text, unless empty, or its error goes to the master.
	Run func(context.Context) (string, error)
}

// A Scheduler serves one root. Hold the root's lock while it receives, as a
// fleet does, and each job runs once for the root. Set its fields before use.
type Scheduler struct {
	Root hermit.Root
	// Agents lists the agents whose tasks run. It is called every 25 seconds.
	Agents func() []hermit.Agent
	// Notify stores a result for an agent's home chat. For a job, agent is
	// empty. Required.
	Notify func(agent string, r hermit.Reply) error
	// Announce replaces Notify for what the agent's conversation has not seen: a
	// reminder, which may name its chat, and the result of a job or of a run in a
	// fresh session. The default is Notify. See bridge.Bridge.Announce.
	Announce func(agent string, r hermit.Reply) error
	// Spec gives the Role, Dir, Env and Agent for an agent's checks. They are run
	// only with hermit.FullAccess, and so by default for no agent.
	Spec func(hermit.Agent) (hermit.Spec, error)
	// Waiting, if set, reports whether a run of the task is still in the agent's
	// queue. Otherwise a run that has had no answer for a day counts as lost.
	Waiting func(agent, task string) bool
	Jobs    []Job
	// Log is silent by default.
	Log *slog.Logger

	mu      sync.Mutex
	store   func(hermit.Message) error // nil outside Receive
	poke    chan struct{}
	agents  map[string]*agentTasks
	waiters map[string]chan hermit.Reply // by message
	checks  *checks
	// unremoved has the paths of reminders that were sent and could not be deleted.
	unremoved sync.Map
	// jobCalls has a *jobCall for each job, by name, while Receive runs.
	jobCalls sync.Map
}

// checks are the tasks' checks that run during one call of Receive.
type checks struct {
	ctx     context.Context
	running *sync.WaitGroup
	slots   chan struct{}
}

// agentTasks is what is known of one agent's tasks.
type agentTasks struct {
	hermit.Agent
	files   map[string]*reading
	history history // nil until it has a task
	// checking has the tasks whose check is under way.
	checking map[string]bool
}

// Receive gives store each task as it falls due, in a message whose Chat has
// the agent's name as ID and the task's as Topic. It also runs the jobs and
// sends the reminders. It returns when ctx is done and jobs and checks have ended.
func (s *Scheduler) Receive(ctx context.Context, store func(hermit.Message) error) error {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	if err := s.startJobs(ctx, &jobs); err != nil {
		return err
	}
	poke := make(chan struct{}, 1)
	s.mu.Lock()
	s.store, s.poke, s.agents, s.waiters = store, poke, map[string]*agentTasks{}, map[string]chan hermit.Reply{}
	s.checks = &checks{ctx: ctx, running: &jobs, slots: make(chan struct{}, maxChecks)}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.store = nil
		s.mu.Unlock()
	}()
	for sleepUntil(ctx, s.scan(), poke) {
	}
	return ctx.Err()
}

// sleepUntil waits until t, if it is not zero, for 25 seconds at most. It
// reports whether ctx still lasts.
func sleepUntil(ctx context.Context, t time.Time, poke <-chan struct{}) bool {
	wait := rescan
	if !t.IsZero() {
		wait = min(wait, time.Until(t.Round(0)))
	}
	return internal.Sleep(ctx, wait, poke)
}

// Reload has the files looked at now.
func (s *Scheduler) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake()
}

func (s *Scheduler) wake() {
	select {
	case s.poke <- struct{}{}:
	default:
	}
}

// scan starts what is due, and returns when the next task is.
func (s *Scheduler) scan() (soonest time.Time) {
	var agents []hermit.Agent
	if s.Agents != nil {
		agents = s.Agents()
	}
	for _, a := range agents {
		soonest = earlier(soonest, s.remind(a))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	present := make(map[string]bool, len(agents))
	for _, a := range agents {
		present[a.Name] = true
		soonest = earlier(soonest, s.scanAgent(s.tasksOf(a)))
	}
	maps.DeleteFunc(s.agents, func(name string, _ *agentTasks) bool { return !present[name] })
	return soonest
}

// earlier takes the zero time for never.
func earlier(x, y time.Time) time.Time {
	if x.IsZero() || !y.IsZero() && y.Before(x) {
		return y
	}
	return x
}

func (s *Scheduler) tasksOf(a hermit.Agent) *agentTasks {
	t := s.agents[a.Name]
	if t == nil {
		t = &agentTasks{files: map[string]*reading{}, checking: map[string]bool{}}
		s.agents[a.Name] = t
	}
	t.Agent = a
	return t
}

func (s *Scheduler) historyOf(t *agentTasks) history {
	if t.history == nil {
		var err error
		t.history, err = loadHistory(t.Private(historyFile))
		s.warn(err)
	}
	return t.history
}

func (s *Scheduler) scanAgent(t *agentTasks) (soonest time.Time) {
	names, _ := taskNames(t.Agent) // List reports it
	maps.DeleteFunc(t.files, func(name string, _ *reading) bool { return !slices.Contains(names, name) })
	dirty := false
	for _, name := range names {
		task, exists := read(t.Agent, name, t.files[name])
		if t.files[name] = task; !exists || task.next == nil {
			continue
		}
		r, changed := s.historyOf(t).follow(name, task.When, task.modified)
		due := task.next(r.From)
		failure := r.Failure
		switch {
		case due.IsZero() || due.After(time.Now()):
		case task.Check != "" && !s.busy(t, name, r):
			s.startCheck(t, task.Task, due)
			due = time.Time{}
		case s.queue(t, task.Task, r, due):
			r.pass(due)
			changed, due = true, task.next(r.From)
		default:
			due = time.Time{}
		}
		dirty = dirty || changed || r.Failure != failure
		soonest = earlier(soonest, due)
	}
	for name, r := range t.history {
		// A single time is due however long ago it was, so a file that an editor
		// or git took away for a moment would run again without its record.
		done := r.When.At != "" && time.Since(r.Started) < rememberOnce
		if task := t.files[name]; (task == nil || errors.Is(task.problem, errEmpty)) && r.Running == "" && !done {
			delete(t.history, name)
			dirty = true
		}
	}
	if dirty {
		s.warn(t.history.save(t.Private(historyFile)))
	}
	return soonest
}

// pass marks due as dealt with. Runs on time keep to their grid, and missed
// ones become one.
func (r *record) pass(due time.Time) {
	if r.From = due; time.Since(due) > 500*time.Millisecond {
		r.From = time.Now().Round(0)
	}
}

var (
	errRunning    = errors.New("its last run has not finished")
	errNotRunning = errors.New("the scheduler is not running")
)

func (s *Scheduler) busy(t *agentTasks, task string, r *record) bool {
	return r.Running != "" && (time.Since(r.Started) < abandonAfter || s.Waiting != nil && s.Waiting(t.Name, task))
}

// queue begins the run that is due, and reports whether that time is dealt with.
func (s *Scheduler) queue(t *agentTasks, task Task, r *record, due time.Time) bool {
	// The id is the same after a crash, so that the run is not queued twice.
	err := s.begin(t, task, r, fmt.Sprint(task.Name, "@", due.Unix()))
	if err != nil && !errors.Is(err, errRunning) {
		r.Failure = "it could not be queued: " + err.Error()
		return false
	}
	return true
}

func (s *Scheduler) begin(t *agentTasks, task Task, r *record, id string) error {
	switch {
	case s.busy(t, task.Name, r):
		return errRunning
	case s.store == nil:
		return errNotRunning
	}
	err := s.store(hermit.Message{
		ID: id, Time: time.Now(), Chat: hermit.Chat{ID: t.Name, Topic: task.Name},
		Task: &hermit.Task{Name: task.Name, Aside: !task.Main, Timeout: runLimit, Silence: silence + " " + heartbeatSilence},
		Text: fmt.Sprintf("[This is the scheduled task %q. Your answer goes to the user. If there is nothing worth telling them, answer exactly %s.]\n\n%s",
			task.Name, silence, task.Prompt),
	})
	if err == nil {
		r.Running, r.Started = id, time.Now().Round(0)
		r.Declined = false
	}
	return err
}

// RunNow runs a task out of turn, also one that has no schedule, and waits for
// its result. That is logged and sent as usual too. If the task's check says no,
// the result says only that.
func (s *Scheduler) RunNow(ctx context.Context, a hermit.Agent, name string) (hermit.Reply, error) {
	if err := checkName(name); err != nil {
		return hermit.Reply{}, err
	}
	task, _ := read(a, name, nil)
	if task == nil {
		return hermit.Reply{}, fmt.Errorf("%s has no task %q", a.Name, name)
	}
	if task.problem != nil && !errors.Is(task.problem, errNoSchedule) {
		return hermit.Reply{}, fmt.Errorf("%s: %w", taskFile(name), task.problem)
	}
	run := task.Task
	if task.Check != "" {
		v, err := s.check(ctx, a, run)
		if err != nil {
			return hermit.Reply{}, fmt.Errorf("%s was not run: %w", name, err)
		}
		if v.status != 0 {
			return hermit.Reply{Kind: hermit.Answer, Text: fmt.Sprintf("The check ended with status %d, so the model was not run.", v.status)}, nil
		}
		run = v.prompted(run)
	}
	id, result := fmt.Sprint(name, "@now-", time.Now().UnixNano()), make(chan hermit.Reply, 1)
	s.mu.Lock()
	err := errNotRunning
	if s.store != nil {
		t := s.tasksOf(a)
		r, _ := s.historyOf(t).follow(name, task.When, task.modified)
		if err = s.begin(t, run, r, id); err == nil {
			s.waiters[id] = result
			s.warn(t.history.save(t.Private(historyFile)))
		}
	}
	s.mu.Unlock()
	if err != nil {
		return hermit.Reply{}, fmt.Errorf("%s was not run: %w", name, err)
	}
	select {
	case reply := <-result:
		return reply, nil
	case <-ctx.Done():
		return hermit.Reply{}, ctx.Err()
	}
}

func (s *Scheduler) warn(err error) {
	if err != nil {
		cmp.Or(s.Log, slog.New(slog.DiscardHandler)).Warn("schedule: " + err.Error())
	}
}
