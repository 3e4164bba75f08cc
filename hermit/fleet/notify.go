package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// notifyOp takes a text and then the absolute paths of files.
func (f *Fleet) notifyOp(_ context.Context, c local.Call) (string, error) {
	if len(c.Args) == 0 {
		return "", errors.New("there is nothing to send")
	}
	files := c.Args[1:]
	if len(files) > 0 && c.Caller != nil && c.Caller.Role != hermit.FullAccess {
		m, err := f.member(c.Agent)
		if err != nil {
			return "", err
		}
		staging, err := os.MkdirTemp(f.Root.Private(), ".tmp-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(staging)
		for i, path := range files {
			files[i] = filepath.Join(staging, strconv.Itoa(i), filepath.Base(path))
			if err := copyOut(files[i], m.Agent, path); err != nil {
				return "", fmt.Errorf("a sandboxed session may send only files in its workspace: %w", err)
			}
		}
	}
	if err := f.Notify(c.Agent, hermit.Reply{Text: c.Args[0], Files: files}); err != nil {
		return "", err
	}
	if _, known := f.Home(c.Agent); !known {
		return c.Agent + " has no home chat yet, so this is kept until it has one.", nil
	}
	return "", nil
}

// copyOut copies a file of an agent's workspace, following no link out of it.
// The fleet can read what a sandbox hides, such as the tokens.
func copyOut(to string, a hermit.Agent, path string) error {
	name, err := filepath.Rel(a.Dir(), path)
	if resolved, _ := filepath.EvalSymlinks(a.Dir()); err == nil && !filepath.IsLocal(name) && resolved != "" {
		name, err = filepath.Rel(resolved, path)
	}
	if err != nil {
		return err
	}
	dir, err := a.Workspace(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	in, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > hermit.MaxFile {
		return cmp.Or(err, fmt.Errorf("%s is not a regular file of at most %d MiB", path, hermit.MaxFile>>20))
	}
	if err := os.Mkdir(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, hermit.MaxFile))
	return errors.Join(err, out.Close())
}
