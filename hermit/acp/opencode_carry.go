package acp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// An opencodeCarrier goes through the program's export and import, since all its
// conversations and logins share one database. A parcel is called ID.UPDATED.json.
type opencodeCarrier struct{ host *Host }

// An opencodeRow is a session in that database.
type opencodeRow struct {
	ID, Parent, Directory string
	Updated               int64
}

// worksIn matters since a session's tools run in its own folder, wherever it is resumed.
func (r opencodeRow) worksIn(dir string) bool { return realPath(r.Directory) == dir }

func (opencodeCarrier) Storage(env []string) (hermit.Storage, error) {
	data := hermit.Getenv(env, "XDG_DATA_HOME")
	if data == "" && userHome(env) == "" {
		return hermit.Storage{}, errors.New("cannot tell where opencode keeps its files: set HOME or XDG_DATA_HOME")
	}
	data = cmp.Or(data, filepath.Join(userHome(env), ".local", "share"))
	return hermit.Storage{Home: filepath.Join(data, "opencode"), Private: []string{"*"}}, nil
}

func (o opencodeCarrier) Pack(ctx context.Context, c hermit.Cargo) (files []hermit.Parcel, found []string, err error) {
	if len(c.Sessions) == 0 {
		return nil, nil, nil
	}
	rows, err := o.rows(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	packed := map[string]bool{}
	for _, row := range rows {
		wanted := slices.Contains(c.Sessions, row.ID)
		if wanted && (!c.FindOnly || row.worksIn(c.Dir)) {
			found = append(found, row.ID)
		}
		if c.FindOnly || !wanted && !packed[row.Parent] {
			continue
		}
		packed[row.ID] = true
		name := fmt.Sprintf("%s.%d.json", row.ID, row.Updated)
		export := filepath.Join(c.Scratch, name)
		if err := o.run(ctx, c, c.Scratch, export, "export", row.ID); err != nil {
			return nil, nil, err
		}
		files = append(files, hermit.Parcel{Name: name, Path: export})
	}
	return files, found, nil
}

func (o opencodeCarrier) Unpack(ctx context.Context, c hermit.Cargo, files []hermit.Parcel) (d hermit.Delivery, err error) {
	if _, err := os.Stat(c.Dir); err != nil {
		return d, fmt.Errorf("opencode needs the folder that the agent works in, so put that there first: %w", err)
	}
	rows, err := o.rows(ctx, c)
	if err != nil {
		return d, err
	}
	_, errHome := os.Stat(c.Home)
	log := filepath.Join(c.Scratch, "output")
	var added []string
	d.Undo = func() error {
		if errors.Is(errHome, fs.ErrNotExist) {
			return os.RemoveAll(c.Home)
		}
		for _, id := range added { // its sub-agents go with it, so a failure may mean nothing
			_ = o.run(context.WithoutCancel(ctx), c, c.Scratch, log, "session", "delete", id)
		}
		return nil
	}
	exports, err := readExports(files)
	if err != nil {
		return d, err
	}
	if slices.ContainsFunc(exports, func(e opencodeExport) bool { return e.usedElsewhere(rows, c.Dir) }) {
		if d.Renamed, err = renameExports(exports, c); err != nil {
			return d, err
		}
	}
	for _, e := range exports {
		if i := slices.IndexFunc(rows, func(r opencodeRow) bool { return r.ID == e.id }); i < 0 {
			added = append(added, e.id)
		} else {
			d.Shared = true
			if rows[i].worksIn(c.Dir) && rows[i].Updated >= e.updated {
				continue
			}
		}
		// It adds the messages that it lacks, and ties the session to the working directory.
		if err := o.run(ctx, c, c.Dir, log, "import", e.path); err != nil {
			return d, err
		}
	}
	return d, nil
}

// rows lists the stored sessions, each after its parent.
func (o opencodeCarrier) rows(ctx context.Context, c hermit.Cargo) ([]opencodeRow, error) {
	if _, err := os.Stat(c.Home); err != nil {
		return nil, internal.IgnoreMissing(err)
	}
	const query = "select id, parent_id as parent, directory, time_updated as updated from session order by time_created"
	list := filepath.Join(c.Scratch, "sessions")
	if err := o.run(ctx, c, c.Scratch, list, "db", query, "--format", "json"); err != nil {
		return nil, err
	}
	return internal.ReadJSON[[]opencodeRow](list)
}

// run sends the output to a file, since the program may exit before a pipe is drained.
func (o opencodeCarrier) run(ctx context.Context, c hermit.Cargo, dir, output string, args ...string) error {
	out, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	var complaint bytes.Buffer
	cmd := exec.Command(o.host.Command[0], args...)
	cmd.Dir = dir
	cmd.Stdout = out
	cmd.Stderr = &complaint
	cmd.Env = hermit.ChildEnv(o.host.Env, "XDG_DATA_HOME="+filepath.Dir(c.Home), "PWD="+dir,
		"OPENCODE_PURE=1", "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "NO_COLOR=1")
	var group hermit.Group
	if err := errors.Join(group.Run(ctx, cmd), group.Kill()); err != nil {
		return fmt.Errorf("opencode %s: %w", args[0], errors.Join(err, ifAny(internal.OneLine(complaint.String()))))
	}
	return nil
}

func ifAny(complaint string) error {
	if complaint == "" {
		return nil
	}
	return errors.New(complaint)
}
