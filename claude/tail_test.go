package claude

import (
	"encoding/json"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// A row that is stored again, as each block of a reply is, adds no usage.
func FuzzTailRow(f *testing.F) {
	f.Add([]byte(`{"type":"assistant","entrypoint":"cli","message":{"id":"m","usage":{"input_tokens":5},"content":[{"type":"tool_use","input":{}}]}}`))
	f.Add([]byte(`{"type":"user","message":{"content":"[Request interrupted by user]"}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var reader tail
		var mark tailMark
		reader.row(line, &mark, false, func(hermit.Event) {})
		reader.row(line, &mark, false, func(e hermit.Event) { is.New(t).True(e.Kind != hermit.EventUsage) })
	})
}

func TestTailCountsTheCostAcrossProcesses(t *testing.T) {
	var reader tail
	var cost float64
	// The second process takes up the total. The third follows a kill, and starts lower.
	for _, total := range []float64{1, 1, 3, 3, 4, 3, 5} {
		line, _ := json.Marshal(costNote{Total: total})
		reader.cost(line, func(e hermit.Event) { cost += e.Usage.Cost })
	}
	is.New(t).Equal(cost, 6.0)
}
