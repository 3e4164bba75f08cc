package reaper

import (
	"cmp"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// Age returns how long a session is kept after its last change. It is 0 if the
// part moves nothing, as in a dry run or with broken settings.
func (p Part) Age(config fleet.Config) time.Duration {
	f := Fleet{Config: config}
	if p.configure(&f) != nil || f.DryRun {
		return 0
	}
	return cmp.Or(f.Reaper.Age, DefaultAge)
}
