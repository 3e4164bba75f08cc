package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// A memberFile is the last good reading of an agent's settings.
type memberFile struct {
	member   Member
	good     bool
	err      error
	modified time.Time
	size     int64
	leaving  time.Time // until when it is being removed
}

// Reload looks at the settings and tokens now, as Run does every 25 seconds.
// New agents are served when it returns. A change to an agent's allow-list takes
// effect at once, and any other once its turn has ended.
func (f *Fleet) Reload() error {
	if f.running() == nil {
		return errNotRunning
	}
	f.reload(true)
	return nil
}

// reload makes what runs agree with the files. Unless thorough, it takes a
// settings file of the same size and time to be unchanged.
func (f *Fleet) reload(thorough bool) {
	f.loading.Lock()
	defer f.loading.Unlock()
	f.routed = make(chan struct{})
	defer close(f.routed)
	f.catchUp()
	names, err := f.Root.Names()
	if f.report("root", err); err != nil {
		return
	}
	settings, err := f.Settings()
	f.mu.Lock()
	if err != nil {
		settings, err = f.settings, fmt.Errorf("%w (the last good settings stay in use)", err)
	}
	reroute := !slices.Equal(settings.Allow, f.settings.Allow)
	f.settings, f.master = settings, settings.Master
	if !slices.Contains(names, f.master) {
		if f.master != "" && len(names) > 0 {
			err = errors.Join(err, fmt.Errorf("%s: the master %q is no agent, so %s stands in", f.Path(""), f.master, names[0]))
		}
		if f.master = ""; len(names) > 0 {
			f.master = names[0]
		}
	}
	f.mu.Unlock()
	f.alarm("settings", err)

	present := make(map[string]bool, len(names))
	for _, name := range names {
		present[name] = true
		file := f.read(name, thorough)
		problem := file.err
		if file.good {
			if problem != nil {
				problem = fmt.Errorf("%w (the last good settings stay in use)", problem)
			}
			problem = cmp.Or(f.follow(file.member, settings), problem)
		}
		f.alarm("agent/"+name, problem)
	}
	for _, name := range slices.Collect(maps.Keys(f.files)) {
		if !present[name] {
			f.drop(name)
		}
	}
	if f.followTokens() || reroute {
		f.wakeAll()
	}
	f.offerPairing()
	f.wantTopics()
}

func (f *Fleet) read(name string, thorough bool) *memberFile {
	file := f.files[name]
	if file == nil {
		file = &memberFile{}
		f.files[name] = file
	}
	if !thorough && time.Now().Before(file.leaving) {
		return file
	}
	info, err := os.Stat(f.Path(name))
	if err == nil {
		if !thorough && info.ModTime().Equal(file.modified) && info.Size() == file.size {
			return file
		}
		file.modified, file.size = info.ModTime(), info.Size()
	} else if errors.Is(err, fs.ErrNotExist) && file.good && !file.member.Bare {
		// Reading it as a bare workspace would change its role and allow-list.
		file.err, file.size = fmt.Errorf("%s is missing", f.Path(name)), -1
		return file
	}
	m, err := f.Member(name)
	if err == nil && f.Hosts[m.Host] == nil {
		err = fmt.Errorf("%s: unknown host %q: use %s", f.Path(name), m.Host, strings.Join(slices.Sorted(maps.Keys(f.Hosts)), " or "))
	}
	if file.err = err; err == nil {
		file.member, file.good = m, true
	}
	return file
}
