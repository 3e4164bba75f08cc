package acp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
)

func Example() {
	ctx := context.Background()
	s, err := acp.Gemini().Open(ctx, hermit.Spec{Dir: "."})
	if err != nil {
		log.Print(err)
		return
	}
	defer s.Close()
	result, err := s.Turn(ctx, hermit.Prompt{Text: "What does this project do?"})
	fmt.Println(result.Text, err)
}

// A program with no preset cannot be made to ask before it acts.
func ExampleHost_Check() {
	host := &acp.Host{Command: []string{"goose", "acp"}}
	fmt.Println(host.Check(hermit.Spec{Role: hermit.FullAccess}))
	fmt.Println(host.Check(hermit.Spec{Role: hermit.Reviewer}))
	// Output:
	// <nil>
	// goose cannot be held to the reviewer role: use the role full-access
}
