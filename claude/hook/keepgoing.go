package hook

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit/worker"
)

func keepGoing(_ context.Context, in *Input) (Output, error) {
	spawned := in.Getenv(worker.GoalEnv)
	goal := worker.Goal{Dir: in.Project(), ID: cmp.Or(spawned, in.Session)}
	switch {
	case goal.ID == "" || in.Subagent != "":
	case in.Event == SessionStart && spawned == "" && in.Source != "resume" && in.Source != "compact":
		return Output{}, goal.Begin()
	case in.Event == Stop:
		var out Output
		var err error
		if goal.Max, err = worker.GoalMax(in.Getenv("KEEP_GOING_MAX")); err != nil {
			out.Warning = err.Error()
		}
		before, _ := goal.State()
		out.Block, err = goal.Continue(in.Session)
		if after, n := goal.State(); after == worker.GoalExhausted && before != after {
			out.Warning = fmt.Sprintf("keep-going: stopped after %d continuations without %s.", n, worker.DoneFile)
		}
		return out, err
	}
	return Output{}, nil
}
