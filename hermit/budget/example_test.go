package budget_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// A budget needs a journal and a host, and no fleet.
func Example() {
	dir, err := os.MkdirTemp("", "root")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	j := &journal.Journal{Root: hermit.Root(dir)}
	k := &budget.Keeper{
		Journal: j,
		Limits:  func(string) (budget.Limits, error) { return budget.Limits{MonthlyTokens: 1000}, nil },
	}
	host := k.Middleware("")(j.Middleware()(&hermittest.Host{}))

	ctx := context.Background()
	s, _ := host.Open(ctx, hermit.Spec{})
	defer s.Close()
	long := hermittest.Script(hermittest.Step{Text: "A long answer.", Usage: hermit.Usage{Input: 200, Output: 900}})
	res, _ := s.Turn(ctx, hermit.Prompt{Text: long})
	fmt.Println(res.Text)

	_, err = s.Turn(ctx, hermit.Prompt{Text: "And another?"})
	fmt.Println(errors.Is(err, budget.ErrUsedUp))

	raised, _ := k.Allow("", budget.MonthlyTokens, 500)
	fmt.Println(raised)
	res, _ = s.Turn(ctx, hermit.Prompt{Text: "And another?"})
	fmt.Println(res.Text)
	// Output:
	// A long answer.
	// true
	// The fleet: 1.1k of 1.6k tokens this month, raised from 1k
	// echo: And another?
}
