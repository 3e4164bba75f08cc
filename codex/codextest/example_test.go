package codextest_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// The real Codex runs a command and answers, with no login. In a test, Start
// does the setting up.
func Example() {
	model := codextest.NewServer()
	defer model.Close()
	model.Script(hermittest.Step{Shell: "echo hello"}, hermittest.Step{Text: "Done."})

	home, _ := os.MkdirTemp("", "codex")
	defer os.RemoveAll(home)
	env, err := model.Setup(home)
	if err != nil {
		log.Print(err)
		return
	}
	host := &codex.Host{Env: append(env, "HOME="+home, "PATH="+os.Getenv("PATH"))}
	session, err := host.Open(context.Background(), hermit.Spec{Dir: home})
	if err != nil {
		log.Print(err)
		return
	}
	defer session.Close()
	result, err := session.Turn(context.Background(), hermit.Prompt{Text: "Say hello."})
	fmt.Println(result.Text, err, len(model.Requests()))
}
