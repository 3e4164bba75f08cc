package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A meter turns the running figures of one turn into what to add to the totals.
// They are counted as they come, so that a budget sees them and a crash loses little.
type meter struct {
	// usage and model are the latest figure's.
	usage hermit.Usage
	model string
	// counted has, for each model, all that was added and the last day that got any.
	counted []Total
}

// read takes a figure that replaces the last. An empty one says nothing: a turn
// that was killed keeps its estimate.
func (m *meter) read(usage hermit.Usage, model string, byModel []hermit.ModelUsage) (changes []Total) {
	if usage == (hermit.Usage{}) {
		return nil
	}
	m.usage = add(usage, hermit.Usage{})
	m.model = model
	rest := usage
	want := map[string]hermit.Usage{}
	for _, part := range byModel {
		want[part.Model] = add(want[part.Model], part.Usage)
		rest = subtract(rest, part.Usage)
	}
	want[model] = add(want[model], rest)
	for name := range want {
		if !slices.ContainsFunc(m.counted, func(t Total) bool { return t.Model == name }) {
			m.counted = append(m.counted, Total{Model: name})
		}
	}
	today := dayOf(time.Now())
	for i := range m.counted {
		counted := &m.counted[i]
		change := subtract(want[counted.Model], counted.Usage)
		if change == (hermit.Usage{}) {
			continue
		}
		// An estimate is taken back from the day that got it.
		if change.Input >= 0 && change.Output >= 0 && change.Cost >= 0 {
			counted.Day = today
		}
		counted.Usage = want[counted.Model]
		changes = append(changes, Total{Day: cmp.Or(counted.Day, today), Model: counted.Model, Usage: change})
	}
	return changes
}

func subtract(u, v hermit.Usage) hermit.Usage {
	return add(u, hermit.Usage{Input: -v.Input, Cached: -v.Cached, Output: -v.Output, Cost: -v.Cost})
}

// withTurn counts one turn for the model that answered.
func withTurn(totals []Total, model string) []Total {
	if i := slices.IndexFunc(totals, func(t Total) bool { return t.Model == model }); i >= 0 {
		totals[i].Turns = 1
		return totals
	}
	return append(totals, Total{Model: model, Turns: 1})
}
