package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestAMessageNeverAnswersARequestForPermission(t *testing.T) {
	r := newRig(t, "claude")
	spec := r.spec("job", hermittest.Script(hermittest.Step{Shell: "touch made"}, hermittest.Step{Text: "Made."}))
	spec.Role = hermit.Restricted
	w := r.spawn(spec)
	s, err := r.crew.Wait(t.Context(), "job")
	r.NoErr(err)
	r.True(s.State == worker.Asking && s.Dialog && strings.Contains(s.Reason, "touch made"))
	r.True(r.crew.Send(t.Context(), "job", "yes") != nil)
	_, err = os.Stat(filepath.Join(w.Dir, "made"))
	r.True(os.IsNotExist(err))
}

func TestAWorkerIsFollowedFromAnotherLogin(t *testing.T) {
	r := newRig(t, "codex")
	r.crew.Hosts["codex"] = worker.Host{CLI: r.crew.Hosts["codex"].CLI, HomeVar: "CODEX_HOME"}
	r.spawn(r.spec("job", hermittest.Script(hermittest.Step{Text: "All done."})))
	elsewhere := &codex.Host{Env: []string{"HOME=" + r.home, "CODEX_HOME=" + t.TempDir()}}
	other := &worker.Crew{Records: r.crew.Records, Hosts: map[string]worker.Host{"codex": {CLI: elsewhere}}}
	r.eventually("it is seen to be done", func() bool {
		all, _ := other.Look(t.Context())
		return all[0].State == worker.Done && all[0].Said == "All done."
	})
}
