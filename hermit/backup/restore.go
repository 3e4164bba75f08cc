package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// Restore reads an archive into config's root, and gives each conversation to its
// CLI, in the home that the agent has here.
//
// A whole fleet needs a root with no agents. Named agents, whether named here or to
// [Write], join any root, and a fleet that runs there sees each whole or not at all.
//
// It overwrites nothing: the error then wraps fs.ErrExist. A transcript of which
// the CLI has only the start gets the rest added. After any error, and if ctx ends,
// all that it wrote is taken back; it does not wait for a blocked in.
func Restore(ctx context.Context, in io.Reader, config fleet.Config, o Options) (Report, error) {
	// Through a pipe, since nothing else ends a read that is blocked.
	from, to := io.Pipe()
	defer from.Close()
	defer context.AfterFunc(ctx, func() { to.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(to, in)
		to.CloseWithError(err)
	}()
	archive, err := openArchive(from)
	if err != nil {
		return Report{}, err
	}
	r := &restorer{
		ctx: ctx, config: config, archive: archive, tally: tally{tell: o.Progress}, brought: map[string]bool{},
		whole: archive.Whole && len(o.Agents) == 0,
		move:  move{from: archive.manifest, root: string(config.Root), home: userHome(), clis: config.CLIs},
	}
	if r.Agents, err = choose(archive.Agents, o.Agents, "the backup"); err != nil {
		return Report{}, err
	}
	if err := r.restore(); err != nil {
		return Report{}, errors.Join(cmp.Or(ctx.Err(), err), r.takeBack(0))
	}
	return r.Report, nil
}

// A restorer is one call of Restore.
type restorer struct {
	tally
	placer
	ctx     context.Context
	config  fleet.Config
	archive *reader
	whole   bool
	move    move
	// stage is the folder into which the archive is unpacked.
	stage string
	// brought has the names at the top of the root that came from the archive.
	brought map[string]bool
}

func (r *restorer) restore() error {
	if err := r.checkRoom(); err != nil { // now, and not after hours of reading
		return err
	}
	if err := r.makeStage(); err != nil {
		return err
	}
	defer os.RemoveAll(r.stage)
	if err := r.unpack(); err != nil {
		return err
	}
	members, tokens, err := r.readAgents()
	if err != nil {
		return err
	}
	if r.whole {
		unlock, err := r.config.Root.Lock()
		if err != nil {
			return fmt.Errorf("%s is %w: stop its fleet first", r.config.Root, err)
		}
		defer unlock()
	}
	return workspace.Admit(r.config, tokens, func() error {
		before := len(r.undo)
		if err := r.place(members); err != nil {
			return errors.Join(err, r.takeBack(before))
		}
		return nil
	})
}

func (r *restorer) checkRoom() error {
	present, err := r.config.Root.Names()
	if err != nil {
		return err
	}
	if r.whole && len(present) > 0 {
		return occupied(fmt.Sprintf("%s already has agents, and the backup is of a whole fleet: restore it to another root, or name the agents to add (it has: %s)",
			r.config.Root, listed(r.Agents)))
	}
	for _, name := range r.Agents {
		for _, path := range []string{r.config.Path(name), r.member(name).Dir()} {
			if exists(path) {
				return occupied(fmt.Sprintf("%s is already there, and a restore overwrites nothing: remove %s first, or restore to another root", path, name))
			}
		}
	}
	return nil
}

func (r *restorer) member(name string) hermit.Agent {
	return hermit.Agent{Root: r.config.Root, Name: name}
}

// makeStage puts it on the root's disk, where no agent can write, and names it so
// that hermit.Root.RemoveStrays finds it after a kill.
func (r *restorer) makeStage() (err error) {
	root := r.config.Root
	isNew := !exists(root.Private())
	if err := r.makeFolder(root.Private()); err != nil {
		return err
	}
	r.did(func() error {
		if names, _ := root.Names(); isNew && len(names) == 0 {
			for _, name := range []string{"format", "provision.lock", "fleet.lock"} {
				_ = os.Remove(root.Private(name)) // it may not have come to these
			}
		}
		return nil
	})
	r.stage, err = os.MkdirTemp(root.Private(), ".tmp-")
	return err
}

// staged returns where a path of the root is on the stage.
func (r *restorer) staged(elem ...string) string {
	return filepath.Join(r.stage, rootPrefix, filepath.Join(elem...))
}

func (r *restorer) unpack() error {
	s, err := openStage(r.stage)
	if err != nil {
		return err
	}
	defer s.leave(0)
	for {
		h, err := r.archive.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err = cmp.Or(err, r.ctx.Err()); err != nil {
			return err
		}
		if !r.wants(h.Name) {
			continue
		}
		if name, inRoot := strings.CutPrefix(h.Name, rootPrefix); inRoot {
			top, _, _ := strings.Cut(name, "/")
			r.brought[top] = true
		}
		content, err := r.adapt(h)
		if err == nil {
			err = s.add(h, content)
		}
		if err != nil {
			return err
		}
		if h.Typeflag != tar.TypeDir {
			r.count(1, 0)
		}
	}
}

func (r *restorer) wants(entry string) bool {
	name, inRoot := strings.CutPrefix(entry, rootPrefix)
	owner := ownerOf(strings.TrimPrefix(entry, cargoPrefix), r.Agents)
	if inRoot {
		owner = ownerOf(name, r.Agents)
	}
	r.turnTo(owner)
	// A record of a process, which Write leaves out, could have one signalled here.
	if inRoot && strings.HasPrefix(name, privateDir+"/") {
		for at := name; at != privateDir; at = at[:strings.LastIndexByte(at, '/')] {
			if transient(at) {
				return false
			}
		}
	}
	return owner != "" || inRoot && (r.whole || name == privateDir+"/format" || matches(name, privateDir+"/"+usageDir+"/*"))
}

// adapt returns an entry's content, with its paths changed to those of this place.
func (r *restorer) adapt(h *tar.Header) (io.Reader, error) {
	h.Linkname = r.move.inRoot(h.Linkname)
	content := io.TeeReader(r.archive, &r.tally)
	name, inRoot := strings.CutPrefix(h.Name, rootPrefix)
	rewrite := r.move.rewriter(name)
	if !inRoot || rewrite == nil || h.Typeflag != tar.TypeReg || h.Size > maxRewrite {
		return content, nil
	}
	old, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	now := rewrite(old)
	if !bytes.Equal(old, now) && !strings.Contains(name, "/") {
		r.note("The paths in %s that led into the old root or home now lead into the new.", name)
	}
	return bytes.NewReader(now), nil
}

// readAgents reads the staged settings, as they will apply in the root.
func (r *restorer) readAgents() (members []fleet.Member, tokens map[string]string, err error) {
	staged := r.config
	staged.Root = hermit.Root(r.staged())
	if err := staged.Root.Init(); err != nil {
		return nil, nil, fmt.Errorf("the backup's records: %w", err)
	}
	present, err := staged.Root.Names()
	if err != nil {
		return nil, nil, err
	}
	// One may have been removed while the backup was made.
	r.Agents = slices.DeleteFunc(slices.Clone(r.Agents), func(name string) bool { return !slices.Contains(present, name) })
	tokens = map[string]string{}
	for _, name := range r.Agents {
		m, err := r.readAgent(staged, name)
		if err != nil {
			return nil, nil, err
		}
		members = append(members, m)
		if tokens[name], err = staged.Root.Token(name); err != nil {
			return nil, nil, err
		}
	}
	return members, tokens, nil
}

func (r *restorer) readAgent(staged fleet.Config, name string) (fleet.Member, error) {
	m, err := staged.Member(name)
	if parent := m.Parent; !r.whole && hermit.CheckName(parent) == nil && !slices.Contains(r.Agents, parent) {
		if !exists(r.member(parent).Dir()) {
			return m, fmt.Errorf("%s is a clone of %s, whose persona and memory it shares: restore %[2]s too, or first", name, parent)
		}
		// It has the [env] of the parent that is here.
		if settings, errParent := os.ReadFile(r.config.Path(parent)); errParent == nil && !exists(staged.Path(parent)) {
			if err := internal.WriteFile(staged.Path(parent), settings, internal.Cached); err != nil {
				return m, err
			}
		}
		m, err = staged.Member(name)
	}
	m.Agent = r.member(name)
	if err == nil {
		m.Agent.Project, err = r.config.Project(name, m.AgentSettings)
	}
	if err != nil {
		r.note("The settings of %s need mending: %s", name, strings.ReplaceAll(err.Error(), string(staged.Root), string(r.config.Root)))
	}
	return m, nil
}

// place puts the settings last, and until then marks each workspace as unfinished,
// so that a running fleet serves no agent before it has its role and conversation.
func (r *restorer) place(members []fleet.Member) error {
	if err := r.checkRoom(); err != nil {
		return err
	}
	root := string(r.config.Root)
	for _, m := range members {
		if err := r.placeWorkspace(m.Agent); err != nil {
			return err
		}
	}
	if r.whole {
		entries, err := os.ReadDir(r.staged())
		if err != nil {
			return err
		}
		for _, e := range entries {
			if name := e.Name(); name != privateDir && ownerOf(name, r.Agents) == "" {
				if err := r.merge(r.staged(name), filepath.Join(root, name)); err != nil {
					return err
				}
			}
		}
	}
	for _, m := range members {
		r.turnTo(m.Agent.Name)
		if err := r.deliver(m); err != nil {
			return fmt.Errorf("the conversations of %s: %w", m.Agent.Name, err)
		}
	}
	if err := r.placeRecords(); err != nil {
		return err
	}
	for _, name := range r.Agents {
		if err := r.merge(r.staged(name+".toml"), r.config.Path(name)); err != nil {
			return err
		}
	}
	for _, m := range members {
		if err := os.Remove(filepath.Join(m.Agent.Dir(), internal.Unfinished)); internal.IgnoreMissing(err) != nil {
			return err
		}
		if project := m.Agent.Project; project != "" && !exists(project) {
			r.note("%s works in %s, which is not there. Its messages wait until you put it there.", m.Agent.Name, project)
		}
	}
	return flush(root)
}

// placeRecords is the last step that heeds a cancel, since totals that have been
// added to a fleet's stay.
func (r *restorer) placeRecords() error {
	records, err := os.ReadDir(r.staged(privateDir))
	if err != nil {
		return err
	}
	for _, e := range records {
		if name := e.Name(); name != "format" && (r.whole || name != usageDir) {
			if err := r.merge(r.staged(privateDir, name), r.config.Root.Private(name)); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(flush(string(r.config.Root)), r.ctx.Err()); err != nil || r.whole {
		return err
	}
	return addTotals(r.config.Root, hermit.Root(r.staged()), r.Agents)
}

func (r *restorer) placeWorkspace(a hermit.Agent) error {
	from := r.staged(a.Name)
	if !exists(from) {
		return nil
	}
	if err := internal.WriteFile(filepath.Join(from, internal.Unfinished), nil, internal.Cached); err != nil {
		return err
	}
	return r.merge(from, a.Dir())
}
