package doctor

import (
	"context"

	"github.com/hermitkit/hermitkit/hermit/cluster"
)

func (e *exam) cluster(ctx context.Context) {
	if _, err := e.Config.Settings(); err != nil {
		return // reported with the settings
	}
	for _, f := range cluster.Examine(ctx, e.Config) {
		level := OK
		if f.Fatal {
			level = Fail
		} else if f.Mend != "" {
			level = Warn
		}
		e.add(f.Check, level, f.Detail, f.Mend)
	}
}
