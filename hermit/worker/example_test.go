package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// A Claude worker that keeps going, in tmux. This one needs a login, so the
// tests only compile it.
func Example() {
	ctx, hooks := context.Background(), []string{"/usr/local/bin/hermitctl", "hook"}
	crew := &worker.Crew{
		Records: "/var/lib/myapp/workers",
		Hosts: map[string]worker.Host{"claude": {
			CLI:    &claude.Host{HookCommand: hooks},
			Hooked: &claude.Host{HookCommand: hooks, Hooks: []string{"keep-going"}},
		}},
	}
	w, err := crew.Spawn(ctx, worker.Spec{
		Name: "Fix login", Repo: "/src/app", Prompt: "Make the login test pass, and commit.",
		Host: "claude", Role: hermit.Impl, KeepGoing: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("working in", w.Dir)

	// Later, and from any process:
	var unsaved *worker.UnsavedError
	if err := crew.Close(ctx, w.Slug); errors.As(err, &unsaved) {
		fmt.Println("merge first:", unsaved.Commits)
	}
}

func ExampleSlug() {
	fmt.Println(worker.Slug("Fix login (again)!"))
	// Output: fix-login-again
}
