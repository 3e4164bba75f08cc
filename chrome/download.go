package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/browser"
)

const (
	downloadDir = "downloads"
	// downloadLimit is how long an action waits for a download. It goes on after that.
	downloadLimit = 20 * time.Second
)

// downloads follows those that begin during a call. Chrome would overwrite a
// file of the same name, so it saves each under its id, and collect renames it.
type downloads struct {
	home    home
	running map[string]bool
	begun   bool
	failure error
}

// folder opens browser/downloads, which may not lead out of the workspace.
func (d *downloads) folder() (*os.Root, error) {
	within, dir := d.home.place()
	root, err := within.Workspace(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Join(dir, downloadDir), 0o700); err != nil {
		return nil, fmt.Errorf("make %s: %w", d.home.path(downloadDir), err)
	}
	return root.OpenRoot(filepath.Join(dir, downloadDir))
}

// allow lasts until any connection that has called it ends.
func (d *downloads) allow(ctx context.Context, s session) error {
	folder, err := d.folder()
	if err != nil {
		return err
	}
	defer folder.Close()
	path, err := filepath.Abs(d.home.path(downloadDir))
	if err != nil {
		return err
	}
	return tell(ctx, s, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllowAndName, DownloadPath: path, EventsEnabled: new(true),
	})
}

func (d *downloads) hear(m *cdproto.Message, mem *memory) {
	on(m, browser.DownloadWillBegin, func(e browser.EventDownloadWillBegin) {
		d.running[e.GUID], d.begun = true, true
		mem.Downloads[e.GUID] = filepath.Base(cmp.Or(e.SuggestedFilename, "download"))
	})
	on(m, browser.DownloadProgress, func(e browser.EventDownloadProgress) {
		if e.State == browser.DownloadProgressStateInProgress || !d.running[e.GUID] {
			return
		}
		delete(d.running, e.GUID)
		if e.State == browser.DownloadProgressStateCanceled {
			d.fail(mem, e.GUID)
		}
	})
}

func (d *downloads) fail(mem *memory, id string) {
	d.failure = errors.Join(d.failure, fmt.Errorf("the download of %q failed", mem.Downloads[id]))
	delete(mem.Downloads, id)
}

func (d *downloads) takeFailure() error {
	err := d.failure
	d.failure = nil
	return err
}

// collect waits for this call's downloads, and names every one that is whole.
func (d *downloads) collect(ctx context.Context, c *conn, mem *memory) (paths []string, err error) {
	if len(mem.Downloads) == 0 {
		return nil, nil
	}
	limit := downloadLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if err := c.until(ctx, time.After(limit), func() bool { return len(d.running) == 0 }); err != nil {
		return nil, err
	}
	folder, err := d.folder()
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	exists := func(name string) bool {
		_, err := folder.Lstat(name)
		return err == nil
	}
	for _, id := range slices.Sorted(maps.Keys(mem.Downloads)) {
		if d.running[id] || exists(id+".crdownload") {
			continue
		}
		name := mem.Downloads[id]
		extension := filepath.Ext(name)
		stem := strings.TrimSuffix(name, extension)
		for n := 1; exists(name); n++ {
			name = fmt.Sprintf("%s (%d)%s", stem, n, extension)
		}
		switch err := folder.Rename(id, name); {
		case errors.Is(err, fs.ErrNotExist):
			d.fail(mem, id)
			continue
		case err != nil:
			name = id // a name that the file system refuses must not cost the file
		}
		delete(mem.Downloads, id)
		paths = append(paths, d.home.path(downloadDir, name))
	}
	return paths, nil
}
