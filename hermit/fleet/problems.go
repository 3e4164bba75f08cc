package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// problemScope is that of the problems that last only as long as this run.
const problemScope = "fleet"

// report records a standing problem, or with nil its end. A new one is logged,
// and report says whether it was new.
func (f *Fleet) report(key string, problem error) (isNew bool) {
	text := ""
	if problem != nil {
		text = problem.Error()
	}
	f.mu.Lock()
	old := f.problems[key]
	if f.problems[key] = text; text == "" {
		delete(f.problems, key)
	}
	f.mu.Unlock()
	if old == text {
		return false
	}
	if text != "" {
		f.log().Error(text)
	}
	if err := f.record(key); err != nil {
		f.log().Error("cannot record a problem", "error", err)
	}
	return text != ""
}

// record brings the file of a problem up to date, or notes that it is behind.
func (f *Fleet) record(key string) error {
	f.mu.Lock() // through the write, so that an older text cannot land last
	defer f.mu.Unlock()
	err := f.Root.SetProblem(problemScope+"/"+key, f.problems[key])
	if f.unrecorded[key] = true; err == nil {
		delete(f.unrecorded, key)
	}
	return err
}

// catchUp writes what the disk has refused.
func (f *Fleet) catchUp() {
	f.mu.RLock()
	keys, unstored := slices.Collect(maps.Keys(f.unrecorded)), f.unstored
	f.mu.RUnlock()
	for _, key := range keys {
		_ = f.record(key) // logged the first time
	}
	if unstored {
		f.learn(func(*stored) {})
	}
}

// alarm reports a problem, and tells the master's chat of a new one.
func (f *Fleet) alarm(key string, problem error) {
	if f.report(key, problem) {
		// Errors quote files, which are not Markdown.
		text := "⚠️ A problem in the fleet:\n\n    " + strings.ReplaceAll(problem.Error(), "\n", "\n    ")
		f.spawn(func() {
			f.loading.Lock() // the master may be yet to start
			master := f.Master()
			f.loading.Unlock()
			_ = f.tell(master, hermit.Reply{Text: text})
		})
	}
}

func (f *Fleet) forgetProblems() {
	if err := f.Root.ClearProblems(problemScope); err != nil {
		f.log().Error("cannot clear old problems", "error", err)
	}
}
