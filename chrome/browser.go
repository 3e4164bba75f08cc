package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/chromedp/cdproto/browser"

	"github.com/hermitkit/hermitkit/hermit"
)

// stopGrace is how long Chrome has to save its profile.
const stopGrace = 8 * time.Second

// ErrNotRunning means that the agent has no running Chrome.
var ErrNotRunning = errors.New("chrome is not running")

// A Browser is an agent's Chrome, with a lasting profile in browser/ of its
// workspace. It holds no state: any number of Browsers, in any number of
// processes, may name one agent. Only Agent is required.
type Browser struct {
	// Agent need only be a folder that exists: Root/Name. The other folders of
	// Root are the siblings whose ports it keeps clear of. Records and locks go in
	// Root/.hermit, which is made if need be.
	Agent hermit.Agent
	// Ports is the range. Its Lock defaults to one for the root, and its Taken
	// adds to the siblings' ports.
	Ports Ports
	// Bin is the program. The default is the one that the profile was last used
	// with, else the first Chrome, Chromium or Edge that is installed.
	Bin string
	// Args are more flags for Chrome.
	Args []string
	// Env is Chrome's environment, less bot tokens. The default is the process's.
	Env []string
	// Headless hides the window. The default is to show it if there is a display.
	Headless bool
	// StartTimeout is how long Chrome has to announce its port. The default is
	// one minute.
	StartTimeout time.Duration
}

// An Endpoint is where a running Chrome was proved to listen.
type Endpoint struct {
	// Port is on 127.0.0.1. Do not dial it as localhost.
	Port int `json:"port"`
	PID  int `json:"pid"`
	// URL is the browser's WebSocket. No later Chrome on the port answers to it.
	URL string `json:"url"`
}

func (r record) endpoint() Endpoint { return Endpoint{r.Port, r.Process.PID, r.URL} }

// Port returns the port on record, else the hashed one. It says nothing of who
// listens there: Endpoint does.
func (b *Browser) Port() (int, error) {
	h := findHome(b.Agent)
	r, err := h.record()
	if err = errors.Join(err, b.Ports.Check()); err != nil {
		return 0, err
	}
	n := h.notice()
	port := h.port(r, n)
	if port == 0 && n.broken != nil { // the hashed port might be someone else's
		return 0, fmt.Errorf("%s: %w: correct it, or start Chrome to have it written anew", h.path(noticeFile), n.broken)
	}
	return cmp.Or(port, b.Ports.Hash(h.owner.Name)), nil
}

// Endpoint proves that the agent's own Chrome is what answers on its port. With
// none running, the error wraps ErrNotRunning.
func (b *Browser) Endpoint(ctx context.Context) (Endpoint, error) {
	h := findHome(b.Agent)
	r, err := h.current(ctx)
	if err != nil {
		return Endpoint{}, err
	}
	if !r.Process.Alive() {
		return Endpoint{}, fmt.Errorf("%s: %w", b.Agent.Name, ErrNotRunning)
	}
	if err := r.prove(ctx); err != nil {
		return Endpoint{}, fmt.Errorf("the Chrome of %s (pid %d) runs, but %w: restart it", b.Agent.Name, r.Process.PID, err)
	}
	return r.endpoint(), nil
}

// Start returns the endpoint of the agent's Chrome, and starts it unless it runs
// and answers. Chrome outlives ctx, this process, and the groups that it is in.
func (b *Browser) Start(ctx context.Context) (Endpoint, error) { return b.start(ctx, false) }

// Restart is Stop and Start as one step.
func (b *Browser) Restart(ctx context.Context) (Endpoint, error) { return b.start(ctx, true) }

func (b *Browser) start(ctx context.Context, anew bool) (Endpoint, error) {
	h := findHome(b.Agent)
	_, err := os.Stat(h.owner.Dir())
	if err = errors.Join(err, b.Ports.Check(), checkArgs(b.Args)); err != nil {
		return Endpoint{}, err
	}
	unlock, err := lock(ctx, h.private("lock"))
	if err != nil {
		return Endpoint{}, err
	}
	defer unlock()
	r, _ := h.current(ctx) // a lost record costs only the port: the group has its own
	if !anew && r.Process.Alive() && r.prove(ctx) == nil {
		if stored, _ := h.record(); stored.Process != r.Process {
			err = h.setRecord(r) // so that it can be stopped even if it hangs
		}
		return r.endpoint(), errors.Join(err, h.publish(r))
	}
	if ctx.Err() != nil {
		return Endpoint{}, context.Cause(ctx) // that is why there was no proof
	}
	if r.Bin, err = b.program(r.Bin); err != nil {
		return Endpoint{}, err
	}
	if r, err = h.stop(ctx, r); err == nil {
		r, err = b.launch(ctx, h, r)
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("start the Chrome of %s: %w", b.Agent.Name, err)
	}
	return r.endpoint(), nil
}

// Stop ends the agent's Chrome so that a login made a moment ago is kept, and
// leaves none of its processes. The port stays on record. If Chrome does not
// run, that is no error.
func (b *Browser) Stop(ctx context.Context) error {
	h := findHome(b.Agent)
	if _, err := os.Stat(h.private("lock")); err != nil && h.notice().PID == nil {
		return nil // it never had one
	}
	unlock, err := lock(ctx, h.private("lock"))
	if err != nil {
		return err
	}
	defer unlock()
	r, _ := h.current(ctx)
	if r, err = h.stop(ctx, r); err != nil {
		return fmt.Errorf("stop the Chrome of %s: %w", b.Agent.Name, err)
	}
	if n := h.notice(); n.PID == nil || n.running() {
		return nil // a pid that we could not prove ours stays, for whoever wrote it
	}
	return h.publish(r)
}

// current returns the record, brought up to date with chrome.json as far as
// that can be trusted or proved.
func (h home) current(ctx context.Context) (record, error) {
	r, err := h.record()
	if r.Process.Alive() {
		return r, nil
	}
	n := h.notice()
	r.Port = h.port(r, n)
	if !h.owner.Sandboxed {
		r.Bin = cmp.Or(n.Bin, r.Bin)
		if process, url, ok := h.recognise(ctx, n); ok {
			r.Process, r.URL = process, url
		}
	}
	return r, err
}

// stop ends whatever runs of the browser, and returns the record after that.
func (h home) stop(ctx context.Context, r record) (record, error) {
	// Closing over DevTools works on every system, and no page can put it off.
	signal := os.Interrupt
	if r.Process.Alive() {
		if _, err := call[struct{}](ctx, r.URL, browser.CommandClose); err == nil {
			signal = syscall.Signal(0)
		}
	}
	// The group has no record of a Chrome that another launcher started.
	if err := errors.Join(r.Process.Kill(signal, stopGrace), h.group().Kill()); err != nil {
		return r, err
	}
	if r.Process.PID == 0 {
		return r, nil
	}
	r = record{Port: r.Port, Bin: r.Bin, Stopped: time.Now()}
	return r, h.setRecord(r)
}
