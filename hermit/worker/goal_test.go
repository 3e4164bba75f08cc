package worker_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestGoalDiscountsEarlierMarkers(t *testing.T) {
	for marker, want := range map[string]worker.GoalState{worker.DoneFile: worker.GoalDone, worker.StopFile: worker.GoalStopped} {
		is, goal := is.New(t), worker.Goal{Dir: t.TempDir(), ID: "../any text"}
		path := filepath.Join(goal.Dir, marker)
		is.NoErr(hermit.WriteFile(path, nil))
		is.NoErr(os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour))) // no clock is trusted
		is.NoErr(goal.Begin())
		prompt, err := goal.Continue("s")
		is.NoErr(err)
		is.True(strings.Contains(prompt, path))

		is.NoErr(hermit.WriteFile(path, nil))
		prompt, err = goal.Continue("s")
		state, n := goal.State()
		is.True(err == nil && prompt == "" && state == want && n == 1)
	}
}

func TestGoalMax(t *testing.T) {
	for value, want := range map[string]int{"": 40, " 3\r": 3, "0": 0} {
		is, goal := is.New(t), worker.Goal{Dir: t.TempDir()}
		var err error
		goal.Max, err = worker.GoalMax(value)
		is.NoErr(err)
		for range want + 2 {
			_, err = goal.Continue("s")
			is.NoErr(err)
		}
		state, n := goal.State()
		is.True(state == worker.GoalExhausted && n == want)
	}
	_, err := worker.GoalMax("-1")
	is.New(t).True(err != nil)
}

// A loop that resumes a CLI until the goal ends.
func ExampleGoal() {
	dir, err := os.MkdirTemp("", "goal")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	goal := worker.Goal{Dir: dir, ID: "fix-login"}
	err = goal.Begin()
	for turn, prompt := 1, "Fix the login page."; prompt != "" && err == nil; turn++ {
		if turn == 3 { // what the agent does when it has finished
			_ = os.WriteFile(filepath.Join(dir, worker.DoneFile), nil, 0o644)
		}
		prompt, err = goal.Continue("session-1")
	}
	fmt.Println(goal.State())
	// Output: done 2
}
