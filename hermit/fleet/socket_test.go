package fleet_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// callFleet is the test binary as an agent's tool.
func callFleet(op, agent, text string) {
	client := local.Client{Root: hermit.Root(os.Getenv("HERMIT_ROOT"))}
	var reply hermit.Reply
	var err error
	switch op {
	case local.OpSend:
		reply, err = client.Send(context.Background(), agent, text, nil)
	case "file":
		_, err = client.Call(context.Background(), "notify", agent, "", text)
	default:
		_, err = client.Call(context.Background(), op, agent, text)
	}
	if err != nil || reply.Kind == hermit.Failure {
		fmt.Println("refused:", reply.Text, err)
		return
	}
	fmt.Println("done:", reply.Text)
}

func TestARestrictedCallerDoesNoMoreThanItsRole(t *testing.T) {
	r := newRig(t, "me")
	r.set("boss", "role = 'full-access'")
	r.set("worker", "role = 'impl'")
	r.start()
	self, err := os.Executable()
	r.NoErr(err)
	secret, own, link := r.root.Private("format"), r.root.Private("..", "me", "own"), r.root.Private("..", "me", "link")
	r.NoErr(os.WriteFile(own, []byte("x"), 0o600))
	r.NoErr(os.Symlink(secret, link))
	for _, c := range []struct {
		role                  hermit.Role
		op, agent, text, want string
	}{
		{hermit.FullAccess, "send", "boss", "hi", "done: boss heard"},
		{hermit.FullAccess, "send", "me", "hi", "would wait for itself"},
		{hermit.Reviewer, "send", "worker", "hi", "a reviewer session may not send"},
		{hermit.Restricted, "remove", "worker", "", "a restricted session may not remove"},
		{hermit.Impl, "notify", "me", "hi", "done:"},
		{hermit.Impl, "notify", "boss", "hi", "may not notify boss"},
		{hermit.Impl, "file", "me", own, "done:"},
		{hermit.Impl, "file", "me", secret, "only files in its workspace"},
		{hermit.Impl, "file", "me", link, "only files in its workspace"},
		{hermit.FullAccess, "file", "me", secret, "done:"},
		{hermit.Controller, "send", "worker", "hi", "done: worker heard"},
		{hermit.Controller, "send", "worker", "/reset", "may not give chat commands"},
		{hermit.Controller, "send", "boss", "hi", "has full access"},
	} {
		var out strings.Builder
		cmd := exec.Command(self, c.agent, c.text)
		cmd.Env, cmd.Stdout = []string{"CALL_FLEET=" + c.op, "HERMIT_ROOT=" + string(r.root), "GORACE=atexit_sleep_ms=0"}, &out
		group := hermit.Spec{Agent: &hermit.Agent{Root: r.root, Name: "me"}, Role: c.role}.Group()
		r.NoErr(group.Run(r.ctx, cmd))
		r.NoErr(group.Kill())
		if !strings.Contains(out.String(), c.want) {
			t.Errorf("%+v: got %q", c, out.String())
		}
	}
}
