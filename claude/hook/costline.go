package hook

import (
	"context"
	"encoding/json"

	"github.com/hermitkit/hermitkit/claude"
)

// costLine is run as a status line, which shows nothing, and before each tool: see [claude.Host.CostLine].
func costLine(_ context.Context, in *Input) (Output, error) {
	if in.Tool != "" {
		return Output{}, claude.AwaitCost(in.Transcript)
	}
	var status struct {
		Cost struct {
			Total float64 `json:"total_cost_usd"`
		}
	}
	if err := json.Unmarshal(in.Raw, &status); err != nil {
		return Output{}, err
	}
	return Output{}, claude.NoteCost(in.Transcript, status.Cost.Total)
}
