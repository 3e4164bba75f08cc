package claude_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
)

// A host needs only a directory. With no role named, the agent reads and
// changes nothing without asking.
func ExampleHost_Open() {
	ctx := context.Background()
	session, err := new(claude.Host).Open(ctx, hermit.Spec{
		Dir: ".",
		OnEvent: func(e hermit.Event) {
			if e.Kind == hermit.EventTurnEnd && e.Unprompted {
				fmt.Println("after a background task:", e.Result.Text)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	result, err := session.Turn(ctx, hermit.Prompt{Text: "What does this package do?"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Printf("%s\n$%.2f; resume with %s\n", result.Text, result.Usage.Cost, result.Session)
}

func ExampleHost_Launch() {
	host := claude.Host{Attended: true}
	launch, err := host.Launch(context.Background(), hermit.Spec{Dir: ".", Role: hermit.Impl}, hermit.Prompt{Text: "Make the tests pass."})
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(launch.Argv[0], launch.Argv[1:]...)
	cmd.Dir, cmd.Env = launch.Dir, launch.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}

func ExampleHost_Clauses() {
	for _, clause := range new(claude.Host).Clauses(hermit.Controller) {
		fmt.Println(clause.Name, clause.Layer)
	}
	// Output:
	// no-edits wording
	// no-publish harness
	// no-subagents harness
	// no-writes-outside wording
}

func ExampleProjectKey() {
	fmt.Println(claude.ProjectKey("/srv/fleet/a_b"), claude.ProjectKey("/srv/fleet/a.b"))
	// Output: -srv-fleet-a-b -srv-fleet-a-b
}

func ExampleReadScreen() {
	screen := claude.ReadScreen(`
  1. Resume from summary (recommended)
❯ 2. Resume full session as-is
  3. Don't ask me again`)
	fmt.Println(screen.State, screen.Keys)
	// Output: resume [Up Enter]
}
