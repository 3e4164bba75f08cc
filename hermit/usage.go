package hermit

import (
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Usage counts tokens and money.
type Usage struct {
	// Input counts all input tokens, and Cached those of them read from a cache.
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached_tokens"`
	Output int64 `json:"output_tokens"`
	// Cost is in US dollars, and 0 where the CLI reports none.
	Cost float64 `json:"cost_usd"`
}

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Cached + v.Cached, u.Output + v.Output, u.Cost + v.Cost}
}

// Since returns what u has beyond an earlier figure. No field is negative.
func (u Usage) Since(earlier Usage) Usage {
	const rounding = 1e-12 // what sums of the same prices can differ by
	rest := Usage{Input: max(0, u.Input-earlier.Input), Cached: max(0, u.Cached-earlier.Cached), Output: max(0, u.Output-earlier.Output)}
	if u.Cost-earlier.Cost > rounding {
		rest.Cost = u.Cost - earlier.Cost
	}
	return rest
}

// A ModelUsage is the part of a Usage that one model used.
type ModelUsage struct {
	Model string `json:"model"`
	Usage
}

// A CostReporter is a Host that can say whether it fills in [Usage.Cost].
type CostReporter interface {
	ReportsCost() bool
}

// ReportsCost reports whether h fills in [Usage.Cost]. A host in which [HostAs]
// finds no [CostReporter] is taken not to.
func ReportsCost(h Host) bool {
	reporter, ok := HostAs[CostReporter](h)
	return ok && reporter.ReportsCost()
}

// Spending is what an agent has used.
type Spending struct {
	// Today covers the local day, aside sessions included.
	Today Usage `json:"today"`
	// Conversation and Context are those of Session, the last one used.
	Session      string `json:"session"`
	Conversation Usage  `json:"conversation"`
	Context      int64  `json:"context"`
}

type usageFile struct {
	Day string `json:"day"`
	Spending
}

// Spending returns what Spend has counted.
func (a Agent) Spending() (Spending, error) {
	f, err := a.usage()
	return f.Spending, err
}

func (a Agent) usage() (usageFile, error) {
	f, err := internal.ReadJSON[usageFile](a.Private("usage.json"))
	if today := time.Now().Format(time.DateOnly); f.Day != today {
		f.Day, f.Today = today, Usage{}
	}
	return f, err
}

// Spend counts a turn. A Result with no Session counts only towards the day,
// which is how to count a turn of an aside session.
func (a Agent) Spend(r Result) error {
	unlock, err := internal.Lock(a.Private("usage.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	f, _ := a.usage() // a broken count starts again
	f.Today = f.Today.Add(r.Usage)
	if r.Session != "" {
		if r.Session != f.Session {
			f.Spending = Spending{Today: f.Today, Session: r.Session}
		}
		f.Conversation = f.Conversation.Add(r.Usage)
		if r.Context > 0 {
			f.Context = r.Context
		}
	}
	return internal.WriteJSON(a.Private("usage.json"), f, internal.Cached)
}
