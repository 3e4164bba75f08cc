package journal

import "github.com/hermitkit/hermitkit/hermit/fleet"

func (j *Journal) PruneAll(c fleet.Config) error { return j.pruneAll(c) }
