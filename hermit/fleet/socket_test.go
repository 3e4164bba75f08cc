package fleet_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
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
		{hermit.Impl, "notify-home", "me", "hi", "done:"},
		{hermit.Controller, "notify-home", "worker", "hi", "may not notify-home worker"},
		{hermit.Impl, "reload", "", "", "may not reload"},
		{hermit.Controller, "reload", "", "", "done:"},
		{hermit.Controller, "remove", "worker", "", "may not remove"},
		{hermit.Controller, "a-parts-own", "me", "", "may not a-parts-own"},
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

func TestEveryOperationOfTheFleetHasARow(t *testing.T) {
	if missing := new(fleet.Fleet).OpsWithNoRight(); missing != nil {
		t.Errorf("say in rightTo who may use %q", missing)
	}
}

func TestWhoeverWaitsOnARemovedAgentIsTold(t *testing.T) {
	for name, remove := range map[string]func(*rig){
		"by the socket": func(r *rig) {
			_, err := r.client.Call(r.ctx, "remove", "ada")
			r.NoErr(err)
		},
		"by hand": func(r *rig) {
			r.NoErr(os.Remove(r.fleet.Path("ada")))
			r.NoErr(os.Rename(r.root.Private("..", "ada"), r.root.Private("elsewhere")))
			r.fleet.Rescan()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "ada", "bob")
			chat := r.bot("ada").Direct(owner)
			began := make(chan struct{})
			r.adjust = func(f *fleet.Fleet) {
				f.Ops = map[string]local.Op{"wait": func(ctx context.Context, _ local.Call) (string, error) {
					close(began)
					<-ctx.Done()
					return "", ctx.Err()
				}}
			}
			r.start()
			chat.Say("slow " + hermittest.Script(hermittest.Step{Hang: true}))
			r.until("the turn runs", func() bool { return r.heard("slow") })
			chat.Say("next")
			r.expect(chat, "Queued")

			endings := make(chan string, 2)
			queued := make(chan struct{}, 8)
			go func() {
				reply, err := r.client.Send(r.ctx, "ada", "hello", func(hermit.Reply) { queued <- struct{}{} })
				endings <- fmt.Sprint(reply.Text, err)
			}()
			go func() {
				_, err := r.client.Call(r.ctx, "wait", "ada")
				endings <- fmt.Sprint(err)
			}()
			idle, err := r.client.Chat(r.ctx, "ada")
			r.NoErr(err)
			defer idle.Close()
			other, err := r.client.Chat(r.ctx, "bob")
			r.NoErr(err)
			defer other.Close()
			<-began
			<-queued

			remove(r)
			for err == nil {
				_, err = idle.Next()
			}
			for _, ending := range []string{<-endings, <-endings, err.Error()} {
				r.True(strings.Contains(ending, "ada has been removed"))
			}
			r.expect(chat, "ada has been removed")
			r.Equal(count(chat, "ada has been removed"), 1)
			_, err = other.Say("hi")
			for reply := (hermit.Reply{}); err == nil && reply.Kind != hermit.Answer; {
				reply, err = other.Next()
			}
			r.NoErr(err)
		})
	}
}
