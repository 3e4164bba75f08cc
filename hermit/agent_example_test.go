package hermit_test

import (
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
)

func ExampleAgent() {
	dir, err := os.MkdirTemp("", "fleet")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	agent := hermit.Agent{Root: hermit.Root(dir), Name: "asst"}
	if err := os.Mkdir(agent.Dir(), 0o700); err != nil {
		log.Fatal(err)
	}

	if err := agent.SetSession("5e1f0c9a"); err != nil {
		log.Fatal(err)
	}
	// Any process can read this from the files, with no fleet running.
	state, err := agent.State()
	fmt.Println(state.Phase, state.Session, err)
	// Output: down 5e1f0c9a <nil>
}
