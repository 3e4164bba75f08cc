package acptest_test

import (
	"context"
	"fmt"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// In a test, [acptest.StandIn] does the setting up in one call.
func Example() {
	home, _ := os.MkdirTemp("", "home")
	defer os.RemoveAll(home)
	model := acptest.NewServer()
	defer model.Close()
	model.Script(hermittest.Step{Text: "Hello from the script."})
	env, _ := model.SetupStandIn(home)
	command, _ := acptest.StandInCommand() // TestMain calls acptest.ServeStandIn

	ctx := context.Background()
	host := &acp.Host{Command: command, Env: append(env, "HOME="+home)}
	session, err := host.Open(ctx, hermit.Spec{Dir: home, Role: hermit.FullAccess})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()
	result, err := session.Turn(ctx, hermit.Prompt{Text: "Say hello."})
	fmt.Println(result.Text, err)
	fmt.Println(model.Requests()[0].Prompt)
	// Output:
	// Hello from the script. <nil>
	// Say hello.
}
