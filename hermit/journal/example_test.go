package journal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// A journal needs a folder and a host, and no fleet.
func Example() {
	dir, err := os.MkdirTemp("", "root")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	j := &journal.Journal{Root: hermit.Root(dir)}
	host := j.For("ada", "")(&hermittest.Host{})

	ctx := context.Background()
	s, _ := host.Open(ctx, hermit.Spec{})
	defer s.Close()
	script := hermittest.Script(hermittest.Step{Text: "Hello.", Usage: hermit.Usage{Input: 120, Output: 3}})
	_, _ = s.Turn(ctx, hermit.Prompt{Text: script, Asker: hermit.Asker{Source: hermit.FromTerminal}})

	last, _, _ := j.Read(journal.Query{Agent: "ada", Limit: 1})
	fmt.Println(last[0].Asker.Source, last[0].Outcome, last[0].Text)
	spent, _ := j.Spent("ada")
	fmt.Println(spent.Month.Input, "tokens in,", spent.Month.Output, "out")
	// Output:
	// terminal answered Hello.
	// 120 tokens in, 3 out
}
