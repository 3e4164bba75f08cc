package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// With [cluster] in its hermit.toml, this fleet joins the others, and /fleet shows them all.
func ExamplePart() {
	others := new(cluster.Client)
	report := status.Part{Elsewhere: others.AddTo}
	f := &fleet.Fleet{
		Config: fleet.Config{Root: "/srv/hermits"},
		Parts:  []fleet.Part{report, cluster.Part{Client: others, Status: report}},
	}
	log.Fatal(f.Run(context.Background()))
}

// Any program can read the whole cluster's status, with or without a fleet on its machine.
func ExampleClient() {
	config := fleet.Config{Root: "/srv/hermits", Sections: cluster.Part{}.Sections()}
	others := &cluster.Client{Config: config}
	report, err := status.Reader{Config: config, Elsewhere: others.AddTo}.Read(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(report.Table())
}
