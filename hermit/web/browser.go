package web

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/screen"
)

const (
	maxViews = 8
	// framePatience is how long a viewer may take to read a frame.
	framePatience = 30 * time.Second
)

// views shows agents' browsers. A view is one request, whose answer has a line of
// JSON for each change. Its inputs come in requests of their own.
type views struct {
	fleet  *fleet.Fleet
	wiring *fleet.Wiring

	mu   sync.Mutex
	open map[string]*view
}

type view struct {
	// key is the hash of the only key that may operate it.
	key    string
	inputs chan screen.Input
	over   <-chan struct{}
}

// A viewLine has one of its fields set. The first has View.
type viewLine struct {
	View  string        `json:"view,omitempty"`
	Frame *screen.Frame `json:"frame,omitempty"`
	Off   bool          `json:"off,omitempty"`
	Error string        `json:"error,omitempty"`
}

func (v *views) routes() []route {
	return []route{
		{pattern: "POST /api/agents/{agent}/browser", right: mayAll, serve: v.watch},
		{pattern: "POST /api/agents/{agent}/browser/{view}", right: mayAll, serve: v.operate},
	}
}

func (v *views) screenOf(agent string) (screen.Screen, error) {
	members := v.fleet.Members()
	i := slices.IndexFunc(members, func(m fleet.Member) bool { return m.Agent.Name == agent })
	switch {
	case v.wiring.Screen == nil:
		return nil, refuse(http.StatusNotImplemented, "this fleet gives its agents no browser")
	case i < 0:
		return nil, refuse(http.StatusNotFound, "%s is no agent of this machine, so its browser cannot be shown here", agent)
	}
	return v.wiring.Screen(members[i]), nil
}

func (v *views) add(added *view) (id string, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.open) >= maxViews {
		return "", refuse(http.StatusTooManyRequests, "%d views of browsers are open already: close one", maxViews)
	}
	id = rand.Text()
	v.open[id] = added
	return id, nil
}

func (v *views) remove(id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.open, id)
}

func (v *views) watch(w http.ResponseWriter, r *http.Request, k Key) error {
	asked, err := readJSON[struct {
		Start bool `json:"start"`
	}](r)
	if err != nil {
		return err
	}
	shown, err := v.screenOf(r.PathValue("agent"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	inputs := make(chan screen.Input)
	id, err := v.add(&view{key: k.hash, inputs: inputs, over: ctx.Done()})
	if err != nil {
		return err
	}
	defer v.remove(id)

	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	write := func(line viewLine) error {
		_ = control.SetWriteDeadline(time.Now().Add(framePatience)) // a program's own server may have none
		return errors.Join(json.NewEncoder(w).Encode(line), control.Flush())
	}
	if err = write(viewLine{View: id}); err == nil {
		show := func(f screen.Frame) error { return write(viewLine{Frame: &f}) }
		err = shown.Watch(ctx, screen.Viewer{Start: asked.Start, Show: show, Inputs: inputs})
	}
	if errors.Is(err, screen.ErrOff) {
		_ = write(viewLine{Off: true})
	} else if err != nil {
		_ = write(viewLine{Error: err.Error()})
	}
	return nil
}

func (v *views) operate(w http.ResponseWriter, r *http.Request, k Key) error {
	inputs, err := readJSON[[]screen.Input](r)
	if err != nil {
		return err
	}
	v.mu.Lock()
	found := v.open[r.PathValue("view")]
	v.mu.Unlock()
	gone := refuse(http.StatusGone, "that view has ended")
	if found == nil || found.key != k.hash {
		return gone
	}
	for _, in := range inputs {
		select {
		case found.inputs <- in:
		case <-found.over:
			return gone
		case <-r.Context().Done():
			return gone
		}
	}
	return writeJSON(w, struct{}{})
}
