package tool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

func Example() {
	type query struct {
		Item string `json:"item" jsonschema:"the name of a product"`
	}
	shelves := map[string]int{"tea": 12}
	stock := tool.New("stock", "Says how many of an item are in stock.", func(_ context.Context, q query) (int, error) {
		count, sold := shelves[q.Item]
		if !sold {
			return 0, fmt.Errorf("we do not sell %q", q.Item)
		}
		return count, nil
	})

	ctx := context.Background()
	s, err := tool.Offer(&claude.Host{}, stock).Open(ctx, hermit.Spec{Dir: "."})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	result, err := s.Turn(ctx, hermit.Prompt{Text: "Do we have tea?"})
	fmt.Println(result.Text, err)
}

// Every agent of a fleet gets the tool, and the func decides whom it serves.
func ExampleCallerOf() {
	deploy := tool.New("deploy", "Deploys the main branch.", func(ctx context.Context, _ struct{}) (string, error) {
		caller := tool.CallerOf(ctx)
		if caller.Role != hermit.FullAccess {
			return "", errors.New("only an agent with full access may deploy")
		}
		return "deploying for " + caller.Agent, nil
	})
	f := &fleet.Fleet{
		Config:  fleet.Config{Root: "/srv/agents"},
		Hosts:   map[string]hermit.Host{"claude": &claude.Host{}},
		Prepare: func(_ fleet.Member, b *bridge.Bridge) { b.Host = tool.Offer(b.Host, deploy) },
	}
	log.Fatal(f.Run(context.Background()))
}
