package workspace_test

import (
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

func ExampleCreate() {
	dir, err := os.MkdirTemp("", "fleet")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	config := fleet.Config{Root: hermit.Root(dir)}

	scout := workspace.Spec{Name: "scout", Persona: "You follow the news on batteries."}
	scout.Host, scout.Role = "codex", hermit.Impl
	if _, err := workspace.Create(config, scout); err != nil {
		log.Fatal(err)
	}

	twin := workspace.Spec{Name: "twin"}
	twin.Parent = "scout"
	clone, err := workspace.Create(config, twin)
	if err != nil {
		log.Fatal(err)
	}
	settings, _ := config.Settings()
	fmt.Printf("%s runs on %s, and the master is %s\n", clone.Agent.Name, clone.Host, settings.Master)
	// Output: twin runs on codex, and the master is scout
}
