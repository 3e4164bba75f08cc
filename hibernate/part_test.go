package hibernate_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/hibernate"
)

func ExamplePart() {
	dir, _ := os.MkdirTemp("", "fleet")
	defer os.RemoveAll(dir)
	config := fleet.Config{
		Root: hermit.Root(dir),
		CLIs: fleet.CLIs{{Name: "scripted", Host: &hermittest.Host{}}}, // or claudefleet.CLI(&claude.Host{})
	}
	if _, err := workspace.Create(config, workspace.Spec{Name: "asst"}); err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	f := &fleet.Fleet{Config: config, Parts: []fleet.Part{hibernate.Part{}}}
	f.OnStart = func() {
		go func() {
			defer stop()
			control := hibernate.Control{Config: config} // as any other process would
			fmt.Println(control.Hibernate(ctx, "asst"))
			fmt.Println(control.Wake(ctx, "asst"))
		}()
	}
	if err := f.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// asst is hibernated. A message wakes it on a new conversation. <nil>
	// asst is awake on a new conversation. <nil>
}
