package backup

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// usageDir is the folder of .hermit in which the journal keeps the totals of all
// agents together. Named agents take only their own from it.
const usageDir = "usage"

// packTotals takes those of the named agents, laid out as a whole fleet's are.
func (p *packer) packTotals() error {
	p.removeScratch()
	var err error
	if p.scratch, err = os.MkdirTemp("", "hermit-backup-"); err != nil {
		return err
	}
	theirs := hermit.Root(p.scratch)
	p.miss("the totals of usage", addTotals(theirs, p.config.Root, p.Agents))
	return p.add(rootPrefix+privateDir+"/"+usageDir, theirs.Private(usageDir), walk{skip: skipping(nil)})
}

// addTotals adds only what the root lacks, so that an agent which comes back to it
// is not counted twice.
func addTotals(to, from hermit.Root, agents []string) error {
	incoming, err := totalsOf(from, agents)
	if err != nil || len(incoming) == 0 {
		return err
	}
	missing, err := lacking(to, incoming, agents)
	if err != nil {
		return err
	}
	target := &journal.Journal{Root: to}
	for _, t := range missing {
		target.Count(t)
	}
	// Count reports no failure.
	if missing, err = lacking(to, incoming, agents); err == nil && len(missing) > 0 {
		return fmt.Errorf("the totals of usage cannot be written in %s", to.Private(usageDir))
	}
	return err
}

func totalsOf(root hermit.Root, agents []string) ([]journal.Total, error) {
	all, err := (&journal.Journal{Root: root}).Totals("", time.Time{}, time.Time{})
	return slices.DeleteFunc(all, func(t journal.Total) bool {
		_, wanted := slices.BinarySearch(agents, t.Agent)
		return !wanted
	}), err
}

func lacking(root hermit.Root, incoming []journal.Total, agents []string) ([]journal.Total, error) {
	present, err := totalsOf(root, agents)
	key := func(t journal.Total) journal.Total {
		return journal.Total{Day: t.Day, Agent: t.Agent, Model: t.Model, Source: t.Source}
	}
	have := map[journal.Total]journal.Total{}
	for _, t := range present {
		have[key(t)] = t
	}
	var missing []journal.Total
	for _, t := range incoming {
		old := have[key(t)]
		t.Turns = max(0, t.Turns-old.Turns)
		t.Usage = t.Since(old.Usage)
		if t != key(t) {
			missing = append(missing, t)
		}
	}
	return missing, err
}
