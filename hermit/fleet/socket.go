package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// listen serves the socket. A disk that has no room for it does not stop the
// fleet, which through its bots can still tell the owner.
func (f *Fleet) listen(ctx context.Context, onStart func()) error {
	started := sync.OnceFunc(onStart)
	f.socket.OnReady = func() {
		f.report("socket", nil)
		started()
	}
	for {
		err := f.socket.Receive(ctx, f.trusted(localChannel))
		errno, _ := errors.AsType[syscall.Errno](err)
		if errno != syscall.EROFS && errno != syscall.ENOSPC && errno != syscall.EDQUOT {
			return err
		}
		f.alarm("socket", fmt.Errorf("the disk of %s cannot be written (%w): messages wait, and no command can reach the fleet, until that is mended", f.Root, errno))
		if started(); !internal.Sleep(ctx, 2*time.Second, nil) {
			return nil
		}
	}
}

func (f *Fleet) ops() map[string]local.Op {
	ops := map[string]local.Op{
		"notify": f.notifyOp,
		"reload": func(context.Context, local.Call) (string, error) { return "", f.Reload() },
		"remove": f.removeOp,
	}
	maps.Copy(ops, f.wiring.Ops)
	return ops
}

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

// removeOp lets go of an agent whose files are about to be removed. If they are
// still there at the next reload, or after a minute, it is served again.
func (f *Fleet) removeOp(_ context.Context, c local.Call) (string, error) {
	f.loading.Lock()
	defer f.loading.Unlock()
	f.drop(c.Agent)
	f.files[c.Agent] = &memberFile{leaving: time.Now().Add(time.Minute)}
	f.followTokens()
	return "", nil
}

// permit lets a restricted session do no more through the socket than its role may.
func (f *Fleet) permit(c local.Call) error {
	talk := c.Op == local.OpSend || c.Op == local.OpChat
	var to *member
	if talk {
		var err error
		if to, err = f.member(c.Agent); err != nil {
			f.reload(false) // it may have been made by hand just now
			if to, err = f.member(c.Agent); err != nil {
				return err
			}
		}
	}
	if c.Caller == nil || c.Caller.Role == hermit.FullAccess {
		return nil
	}
	role := cmp.Or(string(c.Caller.Role), "restricted")
	switch {
	case c.Op == "notify" && c.Agent == c.Caller.Agent:
		return nil
	case !talk || c.Caller.Role != hermit.Controller:
		return fmt.Errorf("a %s session may not %s: it may only notify its own chat", role, strings.TrimSpace(c.Op+" "+c.Agent))
	case to.Role == hermit.FullAccess:
		return fmt.Errorf("a controller may not give work to %s, which has full access", c.Agent)
	case len(c.Args) > 0 && strings.HasPrefix(strings.TrimSpace(c.Args[0]), "/"):
		return errors.New("a controller may not give chat commands: start the message with a word")
	}
	return nil
}
