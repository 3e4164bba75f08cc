package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Write streams an archive of config's root to out, and changes nothing in the
// root. The archive holds tokens. After an error it is cut short, and [Restore]
// refuses it. If ctx ends, Write returns without waiting for a blocked out.
func Write(ctx context.Context, out io.Writer, config fleet.Config, o Options) (Report, error) {
	var own []fs.FileInfo
	if f, ok := out.(*os.File); ok {
		if info, err := f.Stat(); err == nil {
			own = append(own, info)
		}
	}
	return write(ctx, out, config, o, own)
}

// WriteFile is [Write] to a file of mode 0600, which appears whole or not at all.
// It replaces an earlier backup or an empty file, and refuses any other.
func WriteFile(ctx context.Context, path string, config fleet.Config, o Options) (Report, error) {
	path = resolved(path)
	own, err := earlierBackup(path)
	if err != nil {
		return Report{}, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".tmp-backup-")
	if err != nil {
		return Report{}, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Report{}, err
	}
	report, err := write(ctx, f, config, o, append(own, info))
	if err != nil {
		return Report{}, err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return Report{}, err
	}
	return report, os.Rename(f.Name(), path)
}

func earlierBackup(path string) ([]fs.FileInfo, error) {
	f, info, err := internal.OpenRegular(os.OpenFile, path, os.O_RDONLY)
	if err != nil {
		return nil, internal.IgnoreMissing(err)
	}
	defer f.Close()
	if _, err := openArchive(f); info.Size() > 0 && errors.Is(err, ErrDamaged) {
		return nil, occupied(path + " is there and is not a backup, so it is not replaced: choose another name")
	}
	return []fs.FileInfo{info}, nil
}

func write(ctx context.Context, out io.Writer, config fleet.Config, o Options, own []fs.FileInfo) (Report, error) {
	p, err := survey(config, o)
	if err != nil {
		return Report{}, err
	}
	defer p.removeScratch()

	// Through a pipe, since nothing else ends a write that is blocked.
	from, to := io.Pipe()
	defer context.AfterFunc(ctx, func() { from.CloseWithError(ctx.Err()) })()
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(out, from)
		from.CloseWithError(err)
		copied <- err
	}()
	buffer := bufio.NewWriterSize(to, 64<<10)
	zip, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed) // the level is a valid one
	p.writer = &writer{ctx: ctx, tar: tar.NewWriter(zip), tally: &tally{tell: o.Progress}, private: p.privacy(), own: own}
	p.Agents = p.manifest.Agents
	if err = p.pack(); err == nil {
		err = cmp.Or(p.tar.Close(), zip.Close(), buffer.Flush())
	}
	to.CloseWithError(err)
	select {
	case errCopy := <-copied:
		err = cmp.Or(err, errCopy)
	case <-ctx.Done():
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Report{}, err
	}
	return p.Report, nil
}

// A packer decides what goes into an archive.
type packer struct {
	*writer
	config   fleet.Config
	manifest manifest
	// top is what the root held before its agents were listed. One that is made
	// later is left out whole.
	top []fs.DirEntry
	// members has every agent of the root, also those that are not taken.
	members map[string]fleet.Member
	scratch string
}

func survey(config fleet.Config, o Options) (*packer, error) {
	root := string(config.Root)
	top, err := os.ReadDir(root)
	if err != nil {
		return nil, fmt.Errorf("there is no fleet: %w", err)
	}
	all, err := config.Root.Names()
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there are no agents in %s", root)
	}
	agents, err := choose(all, o.Agents, root)
	if err != nil {
		return nil, err
	}
	p := &packer{config: config, top: top, members: map[string]fleet.Member{}, manifest: manifest{
		Format: format, Created: time.Now(), Roots: spellings(root), Homes: spellings(userHome()), Whole: len(o.Agents) == 0, Agents: agents,
	}}
	for _, name := range all {
		m, _ := config.Member(name) // broken settings are no reason to lose the agent
		m.Agent.Root = config.Root
		m.Agent.Name = name
		p.members[name] = m
	}
	return p, nil
}

// privacy covers every home that a CLI has, or has had, for any agent.
func (p *packer) privacy() privacy {
	private := privacy{}
	seen := map[string]bool{}
	for _, cli := range p.config.CLIs {
		carrier, err := carrierOf(p.config, cli.Name)
		if err != nil {
			continue
		}
		add := func(env []string, home string) {
			s, err := carrier.Storage(env)
			s.Home = cmp.Or(home, s.Home)
			if key := cli.Name + "\x00" + s.Home; err == nil && !seen[key] {
				seen[key] = true
				private.add(s)
			}
		}
		add(nil, "")
		for _, m := range p.members {
			if len(m.Env) > 0 {
				add(m.Env, "")
			}
			ledger, _ := m.Agent.Ledger() // that is reported with its conversations
			for _, e := range ledger {
				if e.Host == cli.Name && e.Home != "" && !seen[cli.Name+"\x00"+e.Home] {
					add(m.Env, e.Home)
				}
			}
		}
	}
	return private
}

func (p *packer) pack() error {
	if err := addJSON(p.writer, manifestEntry, p.manifest); err != nil {
		return err
	}
	if err := p.addRecord("format", nil); err != nil {
		return err
	}
	if p.manifest.Whole {
		for _, name := range beforeQueues() {
			if err := p.addRecord(name, nil); err != nil {
				return err
			}
		}
	}
	end := ending{Loads: map[string][]load{}}
	for _, name := range p.Agents {
		p.turnTo(name)
		m := p.members[name]
		sessions, err := p.packAgent(m)
		if err != nil {
			return err
		}
		if end.Loads[name], err = p.packConversations(m, sessions); err != nil {
			return err
		}
		p.remarkOn(m)
	}
	p.turnTo("")
	rest := p.packTotals
	if p.manifest.Whole {
		rest = p.packFleet
	}
	if err := rest(); err != nil {
		return err
	}
	end.Entries = p.entries
	return addJSON(p.writer, endEntry, end)
}

// addRecord takes a file or folder of .hermit, less the paths in the root that skip names.
func (p *packer) addRecord(name string, skip func(string) bool) error {
	return p.add(rootPrefix+path.Join(privateDir, name), p.config.Root.Private(name), walk{follow: true, skip: skipping(skip)})
}

func skipping(also func(name string) bool) func(string) bool {
	return func(entry string) bool {
		name := strings.TrimPrefix(entry, rootPrefix)
		return transient(name) || also != nil && also(name)
	}
}

// packFleet takes all that is no agent's. It comes after them, since a reply may
// go from a queue into one of its records.
func (p *packer) packFleet() error {
	root := resolved(string(p.config.Root))
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, e := range p.top {
		name := e.Name()
		if name == privateDir || ownerOf(name, p.Agents) != "" || exists(filepath.Join(root, name, internal.Unfinished)) {
			continue
		}
		if err := p.addChild(rootPrefix+name, dir, root, name, walk{follow: name == "hermit.toml", skip: skipping(nil)}); err != nil {
			return err
		}
	}
	workers, _ := os.ReadDir(p.config.Root.Private("workers")) // there may be none
	if slices.ContainsFunc(workers, fs.DirEntry.IsDir) {
		p.note("Workers are not in the backup. Their work is in their worktrees and branches.")
	}
	return p.addRecord("", func(name string) bool {
		if matches(name, privateDir+"/runs/*") && exists(filepath.Join(root, ".tasks", path.Base(name))) {
			p.note("The run %s is not in the backup, since it has not delivered and is tied to its repositories.", path.Base(name))
			return true
		}
		record := strings.TrimPrefix(name, privateDir+"/")
		return record == "format" || slices.Contains(beforeQueues(), record) || ownerOf(name, p.Agents) != ""
	})
}

// packAgent returns the conversations that the files which it took may name as current.
func (p *packer) packAgent(m fleet.Member) (sessions []string, err error) {
	a := m.Agent
	own := "agents/" + a.Name
	for _, name := range beforeQueue() {
		if err := p.addRecord(own+"/"+name, nil); err != nil {
			return nil, err
		}
	}
	before, _ := a.State() // the best reading is what the next turn goes by
	q, err := readQueue(p.ctx, a)
	if err != nil {
		return nil, err
	}
	defer q.close()
	if err := q.addTo(p.writer, rootPrefix+privateDir+"/"+own+"/", a); err != nil {
		return nil, err
	}
	taken := slices.Concat(beforeQueue(), withQueue())
	isTaken := func(name string) bool {
		return slices.Contains(taken, strings.TrimPrefix(name, privateDir+"/"+own+"/"))
	}
	folders, err := os.ReadDir(a.Root.Private())
	p.miss(a.Root.Private(), err)
	for _, folder := range folders {
		name := folder.Name()
		if isFleetsOwn(name) || transientRecord(name) || !isFolder(a.Root.Private(name)) {
			continue
		}
		if err := p.addRecord(name+"/"+a.Name, isTaken); err != nil {
			return nil, err
		}
	}
	if err := p.add(rootPrefix+a.Name+".toml", p.config.Path(a.Name), walk{}); err != nil {
		return nil, err
	}
	if err := p.add(rootPrefix+a.Name, a.Dir(), walk{skip: skipping(nil)}); err != nil {
		return nil, err
	}
	after, _ := a.State()
	return slices.Compact([]string{before.Session, after.Session}), nil
}

// remarkOn says what an agent needs that no archive has.
func (p *packer) remarkOn(m fleet.Member) {
	a := m.Agent
	taken := p.manifest.Whole && contains(string(a.Root), a.Project)
	if a.Project != "" && !taken {
		p.note("%s works in %s, which is not in the backup.", a.Name, a.Project)
	}
	if m.Parent != "" && !slices.Contains(p.Agents, m.Parent) {
		p.note("%s is a clone, and can be restored only where %s is.", a.Name, m.Parent)
	}
	link, _ := a.ReadFile(".git") // it is a folder, or missing, in all but a worktree
	if repo, ok := strings.CutPrefix(strings.TrimSpace(string(link)), "gitdir: "); ok && !contains(resolved(string(a.Root)), repo) {
		p.note("The workspace of %s is a git worktree. Its files are in the backup, and its repository (%s) is not.", a.Name, repo)
	}
	if exists(filepath.Join(a.Dir(), "browser", "user-data", "SingletonLock")) {
		p.note("The Chrome of %s is running or was killed, so its latest logins may not be in the backup.", a.Name)
	}
}
