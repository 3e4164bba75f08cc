package dispatch_test

import (
	"context"
	"log"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/dispatch"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A fleet puts the questions of held runs to its chats, whichever process started them.
func ExamplePart() {
	root := hermit.Root("/srv/hermits")
	hosts := map[string]hermit.Host{"scripted": &hermittest.Host{}}
	f := fleet.Fleet{
		Config: fleet.Config{Root: root},
		Hosts:  hosts,
		Parts:  []fleet.Part{dispatch.Part{Coordinator: &coord.Coordinator{Root: root, Hosts: hosts}}},
	}
	if err := f.Run(context.Background()); err != nil {
		log.Print(err)
	}
}
