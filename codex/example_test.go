package codex_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
)

// A host needs no fleet, only a folder. This one uses your own Codex login.
func Example() {
	ctx := context.Background()
	session, err := new(codex.Host).Open(ctx, hermit.Spec{Dir: ".", Role: hermit.Reviewer})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	result, err := session.Turn(ctx, hermit.Prompt{Text: "What is wrong with the last commit?"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(result.Text, result.Usage.Output)
}

func ExampleHost_Clauses() {
	for _, clause := range new(codex.Host).Clauses(hermit.Impl) {
		fmt.Println(clause.Name, clause.Layer)
	}
	// Output:
	// no-publish wording
	// no-writes-outside os
	// no-subagents wording
}
