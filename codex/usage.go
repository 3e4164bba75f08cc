package codex

import (
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// tokens are a count as exec and the rollout give it.
type tokens struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_input_tokens"`
	Output int64 `json:"output_tokens"`
	Total  int64 `json:"total_tokens"`
}

// serverTokens are the same in the app server's spelling.
type serverTokens struct {
	Input  int64 `json:"inputTokens"`
	Cached int64 `json:"cachedInputTokens"`
	Output int64 `json:"outputTokens"`
	Total  int64 `json:"totalTokens"`
}

func (t tokens) usage() hermit.Usage {
	return hermit.Usage{Input: t.Input, Cached: t.Cached, Output: t.Output}
}

// since returns what was used between two totals of a thread.
func since(before, after hermit.Usage) hermit.Usage {
	if after.Input < before.Input || after.Output < before.Output {
		return after // the count began again
	}
	return after.Since(before)
}

// rateLimits are the windows of the account's plan, as the app server gives them.
type rateLimits struct {
	Primary, Secondary *rateWindow
}

type rateWindow struct {
	UsedPercent        float64
	WindowDurationMins int64
	ResetsAt           int64
}

// A storedWindow is the same in a rollout's spelling.
type storedWindow struct {
	UsedPercent        float64 `json:"used_percent"`
	WindowDurationMins int64   `json:"window_minutes"`
	ResetsAt           int64   `json:"resets_at"`
}

func (r rateLimits) limits() (all []hermit.Limit) {
	for _, w := range []*rateWindow{r.Primary, r.Secondary} {
		if w == nil {
			continue
		}
		limit := hermit.Limit{Window: time.Duration(w.WindowDurationMins) * time.Minute, Used: min(1, w.UsedPercent/100)}
		if w.ResetsAt != 0 {
			limit.Reset = time.Unix(w.ResetsAt, 0)
		}
		all = append(all, limit)
	}
	return all
}
