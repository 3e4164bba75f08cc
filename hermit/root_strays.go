package hermit

import (
	"context"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// strayAge is far longer than any write takes.
const strayAge = time.Hour

// RemoveStrays deletes the temporary files that this module's writes left when
// their process was killed, once they are an hour old. It looks in the root, in
// .hermit, and in the folders of each workspace that hold state or tasks. It goes
// on past a failure, and reports all.
func (r Root) RemoveStrays(ctx context.Context) error {
	names, err := r.Names()
	all := multierror.Append(nil, err, removeStrays(ctx, string(r), ".", ".hermit"))
	for _, name := range names {
		workspace := Agent{Root: r, Name: name}.Dir()
		all = multierror.Append(all, removeStrays(ctx, workspace, ".", ".claude", ".claude/state", "state", "cron"))
	}
	return all.ErrorOrNil()
}

// removeStrays looks in some folders of top, and below .hermit. It follows no
// link out of top.
func removeStrays(ctx context.Context, top string, folders ...string) error {
	dir, err := os.OpenRoot(top)
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	defer dir.Close()
	var all *multierror.Error
	for i := 0; i < len(folders) && ctx.Err() == nil; i++ {
		entries, _ := fs.ReadDir(dir.FS(), folders[i]) // we cannot have written where we cannot read
		for _, e := range entries {
			name := path.Join(folders[i], e.Name())
			if isStray(name, e) {
				all = multierror.Append(all, dir.RemoveAll(name))
			} else if e.IsDir() && strings.HasPrefix(name, ".hermit/") {
				folders = append(folders, name)
			}
		}
	}
	return all.ErrorOrNil()
}

func isStray(name string, e fs.DirEntry) bool {
	suffix, ours := strings.CutPrefix(e.Name(), ".tmp-")
	if e.IsDir() { // named by os.MkdirTemp
		ours = ours && path.Dir(name) == ".hermit" && strings.Trim(suffix, "0123456789") == ""
	} else { // by rand.Text
		ours = ours && len(suffix) == 26 && strings.Trim(suffix, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
	}
	if !ours {
		return false
	}
	info, err := e.Info()
	return err == nil && time.Since(info.ModTime()) > strayAge
}
