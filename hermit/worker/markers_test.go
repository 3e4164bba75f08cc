package worker_test

import (
	"testing"

	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestMarkersAreNeverCommitted(t *testing.T) {
	r := newRig(t, "stand-in")
	r.sh(r.repo, "mkdir .claude; echo old >"+worker.StopFile+"; git add .; git commit -qm 'an earlier marker'")
	w := r.spawn(r.spec("job", idles))
	r.NoErr(worker.Goal{Dir: w.Dir, ID: "one"}.Begin())
	r.NoErr(worker.Goal{Dir: w.Dir, ID: "two"}.Begin())
	r.Equal(r.sh(w.Dir, "echo new | tee work "+worker.DoneFile+" >"+worker.StopFile+"; git add -A; git commit -qam work; git diff --name-only HEAD~"), "work")
	r.Equal(r.sh(r.repo, "grep -c goal-done .git/info/exclude"), "1")
}
