package fleet_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

func Example() {
	dir, _ := os.MkdirTemp("", "fleet")
	defer os.RemoveAll(dir)
	config := fleet.Config{Root: hermit.Root(dir)}
	if _, err := workspace.Create(config, workspace.Spec{Name: "asst"}); err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	f := &fleet.Fleet{
		Config: config,
		Hosts:  map[string]hermit.Host{"claude": &hermittest.Host{}}, // or &claude.Host{}
	}
	f.OnStart = func() {
		go func() {
			defer stop()
			answer, err := local.Client{Root: config.Root}.Send(ctx, "asst", "hello", nil)
			fmt.Println(answer.Text, err)
		}()
	}
	if err := f.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: echo: hello <nil>
}

func ExampleService() {
	dir, _ := os.MkdirTemp("", "fleet")
	defer os.RemoveAll(dir)
	config := fleet.Config{Root: hermit.Root(dir)}
	if _, err := workspace.Create(config, workspace.Spec{Name: "asst"}); err != nil {
		log.Fatal(err)
	}

	matrix := &hermittest.Channel{} // or your own hermit.Channel
	f := &fleet.Fleet{
		Config:   config,
		Hosts:    map[string]hermit.Host{"claude": &hermittest.Host{}},
		Services: []fleet.Service{{Name: "matrix", Channel: matrix, Allow: []string{"@ann:example.org"}}},
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		matrix.Say("@stranger:example.org", "this is not heard")
		answer, err := matrix.Answer(ctx, matrix.Say("@ann:example.org", "hello"))
		fmt.Println(answer.Text, err)
	}()
	if err := f.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: echo: hello <nil>
}
