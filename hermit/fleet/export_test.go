package fleet

import "time"

// Rescan is what Run does every 25 seconds.
func (f *Fleet) Rescan() { f.loader.reload(false) }

// AgeCode makes the pairing code older.
func (f *Fleet) AgeCode(d time.Duration) {
	p := &f.services[0].pairing
	p.Lock()
	defer p.Unlock()
	p.expires = p.expires.Add(-d)
}

// OpsWithNoRight lists the fleet's own operations that rightTo does not know.
func (f *Fleet) OpsWithNoRight() (missing []string) {
	for op := range f.operations().table() {
		if _, listed := rightTo(op); !listed {
			missing = append(missing, op)
		}
	}
	return missing
}
