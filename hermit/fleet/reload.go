package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

// A loader makes the bridges and bots that run agree with the files.
type loader struct {
	fleet *Fleet

	// mu makes one reload run at a time, and guards the rest.
	mu    sync.Mutex
	files map[string]*memberFile
	// ownVersion is that of hermit.toml at the last reload.
	ownVersion version
	// routed is closed once the last reload has made its agents' bots.
	routed chan struct{}
	// starting lets agents start one after another. A thousand at once would take
	// more memory than they ever need again.
	starting sync.Mutex
}

// A memberFile is the last good reading of an agent's settings.
type memberFile struct {
	member  Member
	host    chosenHost
	good    bool
	err     error
	version version
	parent  version   // of the file from which a clone has its [env] and [mcp]
	leaving time.Time // until when it is being removed
}

// A version tells one content of a file from the next, without reading it. The
// zero value is that of a missing file.
type version struct{ modified, size int64 }

func versionOf(path string) (version, error) {
	info, err := os.Stat(path)
	if err != nil {
		return version{}, err
	}
	return version{info.ModTime().UnixNano(), info.Size()}, nil
}

// Reload looks at the settings and tokens now, as Run does every 25 seconds.
// New agents are served when it returns. A change to an agent's allow-list takes
// effect at once, and any other once its turn has ended.
func (f *Fleet) Reload() error {
	if f.running() == nil {
		return errNotRunning
	}
	f.loader.reload(true)
	return nil
}

// reload makes what runs agree with the files. Unless thorough, it takes a
// settings file of the same size and time to be unchanged.
func (l *loader) reload(thorough bool) {
	f := l.fleet
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routed = make(chan struct{})
	defer close(l.routed)
	all, err := f.Root.Names()
	if f.anchor.check() != nil {
		return
	}
	f.catchUp()
	f.problems.report("root", err)
	if err != nil {
		return
	}
	names, refused := f.wiring.admit(all)
	if now, _ := versionOf(f.Path("")); now != l.ownVersion {
		l.ownVersion = now
		for _, file := range l.files {
			file.version = version{} // its host may have settings there
		}
	}
	settings, err := f.Settings()
	f.mu.Lock()
	if err != nil {
		settings, err = f.settings, fmt.Errorf("%w (the last good settings stay in use)", err)
	}
	reroute := !slices.Equal(settings.Allow, f.settings.Allow) || !sameLists(settings.AllowOn, f.settings.AllowOn)
	f.settings, f.master = settings, settings.Master
	if !slices.Contains(names, f.master) {
		if f.master != "" && len(names) > 0 && refused[f.master] == nil {
			err = errors.Join(err, fmt.Errorf("%s: the master %q is no agent, so %s stands in", f.Path(""), f.master, names[0]))
		}
		f.master = ""
		if len(names) > 0 {
			f.master = names[0]
		}
	}
	f.mu.Unlock()
	f.alarm("settings", err)
	unknown := []error{l.unknownServices(f.Path(""), settings.AllowOn)}

	present := make(map[string]bool, len(names))
	for _, name := range names {
		present[name] = true
		file := l.read(name, thorough)
		problem := file.err
		if file.good {
			unknown = append(unknown, l.unknownServices(f.Path(name), file.member.AllowOn))
			if problem != nil {
				problem = fmt.Errorf("%w (the last good settings stay in use)", problem)
			}
			problem = cmp.Or(l.follow(file.member, settings), problem)
		}
		f.alarm("agent/"+name, problem)
	}
	for name, why := range refused {
		present[name] = true
		l.withhold(name, why)
	}
	f.problems.report("allow_on", errors.Join(unknown...))
	for _, name := range slices.Collect(maps.Keys(l.files)) {
		if !present[name] {
			l.drop(name)
		}
	}
	if l.followTokens() || reroute {
		f.wakeAll()
	}
	for _, s := range f.services {
		f.reception().offerPairing(s)
		s.wantTopics()
	}
	for _, tell := range f.wiring.OnReload {
		tell()
	}
}

func (l *loader) read(name string, thorough bool) *memberFile {
	f := l.fleet
	file := l.files[name]
	if file == nil {
		file = &memberFile{}
		l.files[name] = file
	}
	if !thorough && time.Now().Before(file.leaving) {
		return file
	}
	now, err := versionOf(f.Path(name))
	var parent version
	if file.member.Parent != "" {
		parent, _ = versionOf(f.Path(file.member.Parent)) // it need not have a file
	}
	// A file that was never good may be waiting for its parent's to be mended.
	if err == nil && !thorough && file.good && now == file.version && parent == file.parent {
		return file
	}
	file.version = now
	file.parent = parent
	if errors.Is(err, fs.ErrNotExist) && file.good && !file.member.Bare {
		// Reading it as a bare workspace would change its role and allow-list.
		file.err = fmt.Errorf("%s is missing", f.Path(name))
		return file
	}
	hosts := hostSet{f.Config, f.Hosts}
	m, err := f.readMember(name, hosts.acceptsFromLedger)
	var host chosenHost
	if err == nil {
		host, err = hosts.choose(m)
	}
	file.err = err
	if err == nil {
		file.member, file.host = m, host
		file.good = true
	}
	return file
}

// withhold stops serving an agent whose files stay.
func (l *loader) withhold(name string, why error) {
	f := l.fleet
	if m, err := f.member(name); err == nil {
		l.dismiss(m, fmt.Errorf("%s is no longer served here, so it cannot answer now. What it has not answered stays with its files", name))
	}
	l.files[name] = &memberFile{}
	f.alarm("agent/"+name, why)
}
