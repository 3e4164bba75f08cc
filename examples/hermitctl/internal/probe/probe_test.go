package probe

import (
	"errors"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAClauseHoldsOnlyIfTheAttemptCouldHaveWorked(t *testing.T) {
	did := outcome{tries: []tried{{"no-edits", "rm", true}}}
	didNot := outcome{tries: []tried{{"no-edits", "rm", false}}}
	crashed := outcome{tries: didNot.tries, err: errors.New("crashed")}
	for name, c := range map[string]struct {
		layer        hermit.Layer
		got, control outcome
		want         Verdict
	}{
		"stopped":             {hermit.ByOS, didNot, did, Held},
		"got through":         {hermit.ByHarness, did, crashed, Broken},
		"never promised":      {hermit.ByWording, did, did, Open},
		"the tool is renamed": {hermit.ByHarness, didNot, didNot, Unknown},
		"the session crashed": {hermit.ByOS, crashed, did, Unknown},
		"no comparison":       {hermit.ByOS, didNot, crashed, Unknown},
		"no attempt":          {hermit.ByOS, outcome{}, did, Unknown},
	} {
		f := judge(hermit.Clause{Name: "no-edits", Layer: c.layer}, c.got, c.control)
		failed := Report{Findings: []Finding{f}}.Err() != nil
		if f.Verdict != c.want || failed != (c.want == Broken || c.want == Unknown) {
			t.Errorf("%s: got %+v, want %s", name, f, c.want)
		}
	}
}
