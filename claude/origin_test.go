package claude_test

import (
	"fmt"
	"testing"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
)

// originAfter opens a gate, and returns the origin of the turn that follows.
func (r *rig) originAfter(name string) string {
	n := len(r.seen(hermit.EventTurnEnd))
	r.write(name, "")
	r.awaitEvents(hermit.EventTurnEnd, n+1)
	start := r.seen(hermit.EventTurnStart)[n]
	r.is.True(start.Unprompted)
	return start.Origin
}

func (r *rig) turn(n int) string { return r.seen(hermit.EventTurnStart)[n].Turn }

func TestAnUnpromptedTurnNamesItsOrigin(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.run(s, background(gate("first")))
	r.run(s, claudetest.Subagent(step{Shell: gate("second")}))
	r.run(s, background(gate("third")))
	r.say(s, "one that starts nothing")
	r.is.Equal(r.originAfter("second"), r.turn(1))
	r.is.Equal(r.originAfter("first"), r.turn(0))
	r.is.Equal(r.originAfter("third"), r.turn(2))
}

func TestAnOriginIsNotGuessed(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	r.run(s, background(gate("job")))
	r.run(s, tool("Monitor", fmt.Sprintf(`{"command":%q,"description":"watch","timeout_ms":600000,"persistent":false}`, gate("line")+"; sleep 600")))
	r.say(s, "one that starts nothing")
	r.is.Equal(r.originAfter("line"), r.turn(1))
	r.is.Equal(r.originAfter("job"), "") // the monitor may have spoken first
}
