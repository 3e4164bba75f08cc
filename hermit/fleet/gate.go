package fleet

import (
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// blindRetry is how long an outage holds when no reset time is known.
const blindRetry = 15 * time.Minute

// setUpGate makes /pause and /resume the owner's, for the whole fleet, and each
// outage a standing problem.
func (f *Fleet) setUpGate(paused bool) {
	f.gate.Paused = paused
	f.gate.Retry = blindRetry
	if others := f.wiring.Elsewhere; others != nil {
		f.gate.Machine = others.Self()
	}
	f.gate.Permit = f.ownerOnly
	f.gate.Save = func(paused bool) error { return f.remember(func(s *stored) { s.Paused = paused }) }
	f.gate.OnOutage = func(account string, cause error) {
		if cause != nil {
			cause = fmt.Errorf("agents on %s are on hold: %w", f.describeAccount(account), cause)
		}
		f.problems.report("outage/"+account, cause)
	}
}

// outageOf is the gate's answer to an outage, saying whom else it holds.
func (f *Fleet) outageOf(account string) func(hermit.Message, error) *hermit.HoldError {
	return func(m hermit.Message, cause error) *hermit.HoldError {
		held := f.gate.Outage(m, cause)
		held.Reason = "Agents on " + f.describeAccount(account) + " are on hold. " + held.Reason
		return held
	}
}
