package hermittest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A script in the prompt says how the model answers. The same prompts drive the
// real CLIs on the servers of claudetest and codextest.
func ExampleScript() {
	ctx := context.Background()
	session, _ := new(hermittest.Host).Open(ctx, hermit.Spec{})
	defer session.Close()

	result, _ := session.Turn(ctx, hermit.Prompt{Text: "Which bird? " + hermittest.Script(hermittest.Step{Text: "A heron."})})
	fmt.Println(result.Text)
	_, err := session.Turn(ctx, hermit.Prompt{Text: hermittest.Script(hermittest.Step{Status: 401})})
	fmt.Println(errors.Is(err, hermit.ErrSignedOut))
	// Output:
	// A heron.
	// true
}
