package coord_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

func ExampleRoute() {
	fmt.Println(coord.Route(coord.Facts{}))
	fmt.Println(coord.Route(coord.Facts{Writers: 1, Consult: []string{"schema"}}))
	fmt.Println(coord.Route(coord.Facts{Writers: 3, Dependencies: true, Ask: []string{"cost"}}))
	// Output:
	// DIRECT (nothing is written)
	// SINGLE + CONSULT (one outcome with one owner; consult on schema)
	// ORCHESTRATE + ASK_USER (3 writers; dependencies; ask about cost)
}

// A receipt needs no agent: it judges a change, whoever made it.
func ExampleInspection_Take() {
	ctx := context.Background()
	r, err := coord.Inspection{Repo: "/src/app", Base: "main", Own: []string{"api"}, Checks: []coord.Check{{Run: "go test ./api"}}}.Take(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Passed, r.Changed, r.Findings)
	// Later, just before relying on it:
	if err := r.Verify(ctx); err != nil {
		log.Fatal(err)
	}
}

func ExampleCoordinator() {
	c := &coord.Coordinator{Root: "/var/lib/tasks", Hosts: map[string]hermit.Host{"codex": &codex.Host{}}}
	run, err := c.Start(context.Background(), coord.Job{
		Request: "Accept dates with a time zone", Repos: []string{"/src/app"}, Worker: coord.Model{Host: "codex"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(run.Report()) // if run.State is coord.Held, c.Resume takes the answer
}
