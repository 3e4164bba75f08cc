package answer_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/answer"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type Severity string

func (Severity) Enum() []string { return []string{"low", "high"} }

type Finding struct {
	Severity Severity `json:"severity"`
	Line     int      `json:"line" jsonschema:"where the fault is, counting from 1"`
}

func (f Finding) Check() error {
	if f.Line < 1 {
		return errors.New("lines count from 1")
	}
	return nil
}

func Example() {
	ctx := context.Background()
	s, err := new(hermittest.Host).Open(ctx, hermit.Spec{Dir: "."}) // or claude.Host, or any other
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	script := hermittest.Script(hermittest.Step{Text: `{"severity": "high", "line": 12}`})

	finding, _, err := answer.Get[Finding](ctx, s, hermit.Prompt{Text: "Find the worst fault in main.go. " + script})
	fmt.Println(finding.Severity, finding.Line, err)
	// Output: high 12 <nil>
}
