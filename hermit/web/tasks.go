package web

import (
	"net/http"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// runPatience is how long a request waits to see whether a task is refused, or is done at once.
const runPatience = time.Second

func (a *api) listTasks(w http.ResponseWriter, _ *http.Request, k Key) error {
	v, err := a.board.look(a.ctx, k)
	if err != nil {
		return err
	}
	list := taskList{Tasks: append([]schedule.Entry{}, v.tasks...)}
	for _, m := range a.fleet.Members() {
		reminders, _ := schedule.Reminders(m.Agent) // the list is good on error too
		for _, reminder := range reminders {
			list.Tasks = append(list.Tasks, reminder.Entry(m.Agent.Name))
		}
	}
	return writeJSON(w, list)
}

func (a *api) runTask(w http.ResponseWriter, r *http.Request, _ Key) error {
	body, err := readJSON[taskRequest](r)
	if err != nil {
		return err
	}
	run := a.wiring.Ops["cron-run"]
	jobs, ok := a.wiring.Channels[fleet.ScheduleChannel].(interface{ StartJob(string) error })
	if run == nil || !ok {
		return refuse(http.StatusNotImplemented, "this fleet has no scheduler")
	}
	defer a.board.wake()
	begun := result{Text: literal(body.Task) + " has begun. Its result goes where it always does."}
	if body.Agent == "" {
		if err := jobs.StartJob(body.Task); err != nil {
			return refusal{http.StatusConflict, err}
		}
		return writeStatus(w, http.StatusAccepted, begun)
	}
	if err := a.checkAgent(body.Agent); err != nil {
		return err
	}

	var text string
	ended := make(chan error, 1)
	go func() { // it outlasts the request, which must not cut its check short
		var err error
		text, err = run(a.ctx, local.Call{Op: "cron-run", Agent: body.Agent, Args: []string{body.Task}})
		ended <- err
		a.board.wake()
	}()
	select {
	case err := <-ended:
		if err != nil {
			return refusal{http.StatusConflict, err}
		}
		return writeResult(w, r, literal(body.Task)+" has run.\n\n"+text, nil)
	case <-time.After(runPatience):
		return writeStatus(w, http.StatusAccepted, begun)
	}
}
