package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/timers"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func (e *exam) oldKit(ctx context.Context) {
	const check = "old kit"
	pending, errPending := adopt.Pending(e.Config)
	if pending != nil {
		e.add(check, Fail, "create-hermit-agent still has "+strings.Join(pending, ", "), "run `hermitctl adopt`, which --dry-run previews")
	}
	running, errRunning := adopt.Look(ctx)
	var agents []hermit.Agent
	for _, m := range e.members {
		agents = append(agents, m.Agent)
		for _, p := range running.Bridges(m.Agent) {
			e.add(check, Fail, fmt.Sprintf("the old bridge of %s runs as pid %d, and polls its bot", m.Agent.Name, p.PID), "run `hermitctl adopt`, or end that process")
		}
	}
	jobs, errJobs := timers.Find(agents)
	for _, j := range jobs {
		tasks, _ := schedule.List(j.Agent) // good on error too
		prompt := j.PromptTask()
		twice := slices.ContainsFunc(tasks, func(t schedule.Entry) bool { return t.Name == prompt && t.Schedule != "" })
		mend := j.OffCommand()
		if slices.Contains(pending, j.Agent.Name) {
			mend = "run `hermitctl adopt`"
		}
		switch {
		case !j.State(ctx).On():
		case j.Housekeeping():
			e.add(check, Fail, j.Name+" is on, and would fight the fleet, which does its work", mend)
		case twice:
			e.add(check, Fail, j.Name+" is on, so "+j.Prompt()+" runs twice", mend)
		default:
			e.add(check, Warn, j.Name+" is on, which is safe only if it neither polls the bot nor signals agent.pid", mend)
		}
	}
	for _, err := range []error{errPending, errRunning, errJobs} {
		if err != nil {
			e.add(check, Fail, err.Error(), "mend that, and run `hermitctl doctor` again")
		}
	}
	if e.findings == nil {
		e.add(check, OK, "no timer or bridge of create-hermit-agent is on", "")
	}
}
