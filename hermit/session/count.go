package session

import (
	"maps"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Count is usage by the name of the model. Its methods leave it unchanged, and
// the zero value is empty.
type Count map[string]hermit.Usage

// Plus returns the sum of c and d.
func (c Count) Plus(d Count) Count {
	sum := Count{}
	maps.Copy(sum, c)
	for model, used := range d {
		if used != (hermit.Usage{}) {
			sum[model] = sum[model].Add(used)
		}
	}
	return sum
}

// Since returns what c has beyond an earlier count.
func (c Count) Since(earlier Count) Count {
	rest := Count{}
	for model, used := range c {
		if more := used.Since(earlier[model]); more != (hermit.Usage{}) {
			rest[model] = more
		}
	}
	return rest
}

// Total returns what all models have used.
func (c Count) Total() (total hermit.Usage) {
	for _, part := range c.split() {
		total = total.Add(part.Usage)
	}
	return total
}

// Event returns c as an EventUsage. model is the one that answers.
func (c Count) Event(model string) hermit.Event {
	return hermit.Event{Kind: hermit.EventUsage, Usage: c.Total(), Model: model, ByModel: c.split()}
}

// Fill makes c the usage of r. model is the one that answered.
func (c Count) Fill(r *hermit.Result, model string) {
	r.Usage = c.Total()
	r.Model = model
	r.ByModel = c.split()
}

func (c Count) split() (parts []hermit.ModelUsage) {
	for _, model := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, hermit.ModelUsage{Model: model, Usage: c[model]})
	}
	return parts
}
