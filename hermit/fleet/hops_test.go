package fleet_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// sendAs runs `send` as a background job of an agent would, and returns its output.
func (r *rig) sendAs(from, to string) string {
	self, err := os.Executable()
	r.NoErr(err)
	var out strings.Builder
	cmd := exec.Command(self, to, "your turn")
	cmd.Env, cmd.Stdout = []string{"CALL_FLEET=send", "HERMIT_ROOT=" + string(r.root), "GORACE=atexit_sleep_ms=0"}, &out
	group := hermit.Spec{Agent: &hermit.Agent{Root: r.root, Name: from}, Role: hermit.FullAccess}.Group()
	r.NoErr(group.Run(r.ctx, cmd))
	r.NoErr(group.Kill())
	return out.String()
}

func TestAgentsInALoopAreStoppedUntilAPersonSpeaks(t *testing.T) {
	r := newRig(t, "ada", "bea")
	r.host.OnTurn = func(context.Context, hermittest.Call) (hermit.Result, error) { return hermit.Result{Text: "ok"}, nil }
	chat := r.bot("").Direct(owner)
	r.start()
	rally := func(most int) (delivered int) {
		r.send("ada", "begin")
		for from, to := "ada", "bea"; delivered < most && strings.HasPrefix(r.sendAs(from, to), "done"); from, to = to, from {
			delivered++
		}
		return delivered
	}
	r.Equal(rally(30), 20)
	r.expect(chat, "message 21, from ada to bea")
	r.True(strings.Contains(r.sendAs("ada", "bea"), "no person involved"))

	r.set("hermit", "allow = [1]\nmax_hops = 3")
	r.NoErr(r.fleet.Reload())
	r.Equal(rally(30), 3)
	r.expect(chat, "message 4, from bea to ada")
	r.Equal(count(chat, "kept messaging"), 2) // once for each loop

	r.set("hermit", "allow = [1]\nmax_hops = 0")
	r.NoErr(r.fleet.Reload())
	r.Equal(rally(22), 22)
}
