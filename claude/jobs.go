package claude

import (
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A task is a job that the CLI runs in the background.
type task struct {
	ID string `json:"task_id"`
	// Run is new each time that a sub-agent is set to work.
	Run    string `json:"run_id"`
	Type   string `json:"task_type"`
	Parent string `json:"parent_task_id"`
	// Ambient marks the CLI's own watchers, which are not work.
	Ambient bool `json:"ambient"`
}

func (t task) isAgent() bool { return t.Type == "local_agent" || t.Type == "local_workflow" }

func (t task) in(list []task) bool {
	return slices.ContainsFunc(list, func(u task) bool { return u.ID == t.ID && u.Run == t.Run })
}

// jobs follows what would end with the process: its tasks and timers.
type jobs struct {
	out *session.Output

	tasks   []task
	timers  timers
	origins origins
	// started holds the sub-agents of the running turn that are at work.
	started []task
	// unheard holds those that have ended, until the agent has been told.
	unheard []task
	// own holds the ids of all the turn's sub-agents, for telling their children.
	own []string

	reportedTasks, reportedTimers int
}

func (j *jobs) handle(e *event) {
	switch {
	case e.Subtype == "background_tasks_changed":
		j.setTasks(e.Tasks)
	case e.Subtype == "session_state_changed" && e.State == "idle":
		j.unheard = nil
	case e.Type == "result" && e.Origin != nil:
		j.unheard = slices.DeleteFunc(j.unheard, func(t task) bool { return t.Run == e.Origin.Run })
	case e.Type == "user" && e.Parent == "" && e.Message.Content.hasToolResult():
		j.unheard = nil // the CLI folds the news in with a tool's result
	}
	j.timers.handle(e, j.out.Turn)
	j.origins.handle(e)
	j.report()
}

func (j *jobs) setTasks(now []task) {
	now = slices.DeleteFunc(now, func(t task) bool { return t.Ambient })
	j.origins.tasksChanged(j.tasks, now, j.out.Turn())
	for _, t := range j.started {
		if !t.in(now) && t.Parent == "" { // any other reports to its parent
			j.unheard = append(j.unheard, t)
		}
	}
	j.started = slices.DeleteFunc(j.started, func(t task) bool { return !t.in(now) })
	for _, t := range now {
		if t.isAgent() && !t.in(j.tasks) && (t.Parent == "" || slices.Contains(j.own, t.Parent)) {
			j.started = append(j.started, t)
			j.own = append(j.own, t.ID)
		}
	}
	j.tasks = now
}

// beginTurn forgets the sub-agents of earlier turns.
func (j *jobs) beginTurn() {
	j.started = nil
	j.unheard = nil
	j.own = nil
}

// working reports whether a sub-agent of the turn is at work.
func (j *jobs) working() bool { return len(j.started) > 0 }

// outstanding reports whether the agent has yet to hear from one.
func (j *jobs) outstanding() bool { return j.working() || len(j.unheard) > 0 }

func (j *jobs) none() bool { return len(j.tasks) == 0 && len(j.timers.set) == 0 }

// fire notes that the CLI has begun a command of its own, as a timer's is.
func (j *jobs) fire(now time.Time) {
	j.origins.fired = j.timers.fire(now)
	j.report()
}

func (j *jobs) clear() {
	j.tasks = nil
	j.timers = timers{}
	j.report()
}

func (j *jobs) report() {
	if len(j.tasks) == j.reportedTasks && len(j.timers.set) == j.reportedTimers {
		return
	}
	j.reportedTasks = len(j.tasks)
	j.reportedTimers = len(j.timers.set)
	j.out.Emit(hermit.Event{Kind: hermit.EventTasks, Tasks: j.reportedTasks, Timers: j.reportedTimers})
}
