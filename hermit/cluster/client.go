package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// ErrAlone means that a root's settings have no cluster table.
var ErrAlone = errors.New("this fleet is in no cluster")

func errAlone(config fleet.Config) error {
	return fmt.Errorf("%w: add [cluster] with a url to %s", ErrAlone, config.Path(""))
}

// A Client reads from the other machines of a root's cluster. It asks through the
// root's fleet if that runs, in this process or another, and otherwise dials the
// server itself. For a root that is alone, there is nothing to find and no error.
type Client struct {
	// Config is required, unless the Client is given to a [Part].
	Config fleet.Config

	// running is the link of the fleet in this process, unless that is alone.
	running atomic.Pointer[link]
	alone   atomic.Bool
}

// A view is a question about the whole cluster, which a link answers.
type view[Q, A any] struct {
	// op is its name on the fleet's socket.
	op     string
	answer func(context.Context, *link, Q) (A, error)
}

// A limited question is narrowed for a session that lacks full access.
type limited interface{ limitTo(hermit.Role) }

func limit[Q any](question *Q, caller *hermit.Owner) {
	if q, ok := any(question).(limited); ok && caller != nil && caller.Role != hermit.FullAccess {
		q.limitTo(caller.Role)
	}
}

// offer lets other processes on this machine use the fleet's link, which is nil
// if the fleet began alone.
func (v view[Q, A]) offer(l *link, w *fleet.Wiring) {
	w.Ops[v.op] = func(ctx context.Context, call local.Call) (string, error) {
		var question Q
		if l == nil {
			return "", errors.New("the running fleet was started without [cluster]: restart it")
		}
		if len(call.Args) != 1 || json.Unmarshal([]byte(call.Args[0]), &question) != nil {
			return "", fmt.Errorf("%s takes one argument, in JSON", v.op)
		}
		limit(&question, call.Caller)
		answer, err := v.answer(ctx, l, question)
		if err != nil {
			return "", err
		}
		data, err := json.Marshal(answer)
		return string(data), err
	}
}

// read returns the zero answer for a root that is alone.
func (v view[Q, A]) read(ctx context.Context, c *Client, question Q) (answer A, err error) {
	if l := c.running.Load(); l != nil {
		return v.answer(ctx, l, question)
	}
	if c.alone.Load() {
		return answer, nil
	}
	settings, err := ReadSettings(c.Config)
	if err != nil || settings.URL == "" {
		return answer, err
	}
	caller := c.Config.Root.Self()
	limit(&question, caller)
	data, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	var agent string
	if caller != nil {
		agent = caller.Agent
	}
	text, err := local.Client{Root: c.Config.Root, Patience: 3 * time.Second}.Call(ctx, v.op, agent, string(data))
	if err == nil {
		err = json.Unmarshal([]byte(text), &answer)
	}
	if !errors.Is(err, local.ErrNoFleet) {
		return answer, err
	}
	visitor, err := visit(ctx, c.Config)
	if err != nil {
		return answer, err
	}
	defer visitor.close()
	return v.answer(ctx, visitor.link, question)
}

// A visitor is a link for one command. It claims nothing and writes no file. If it
// could not connect, the link says why, and has the names that were last known.
type visitor struct {
	*link
	registry registry
}

func visit(ctx context.Context, config fleet.Config) (visitor, error) {
	settings, err := ReadSettings(config)
	if err != nil {
		return visitor{}, err
	}
	if settings.URL == "" {
		return visitor{}, errAlone(config)
	}
	id, err := readID(config.Root)
	if err != nil {
		return visitor{}, err
	}
	v := visitor{link: loadLink(config, settings, id, slog.New(slog.DiscardHandler))}
	c, err := dial(ctx, config, settings)
	if err != nil {
		v.setConn(nil, err)
		return v, nil
	}
	if err := v.readNames(ctx, c); err != nil {
		c.nc.Close()
		v.setConn(nil, err)
		return v, nil
	}
	v.setConn(c, nil)
	return v, nil
}

func (v *visitor) readNames(ctx context.Context, c *conn) (err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if v.registry, err = openRegistry(ctx, c, &v.dir); err != nil {
		return err
	}
	_, err = v.registry.load(ctx, func(e jetstream.KeyValueEntry) { v.learn(e) }) // ctx ends the watcher
	return err
}

func (v visitor) close() {
	if c, err := v.current(); err == nil {
		c.nc.Close()
	}
}

// A whereabouts says who has an agent, if that is another root.
type whereabouts struct {
	Machine string `json:"machine,omitempty"`
	// Refusal is why this root could not serve an agent of that name.
	Refusal string `json:"refusal,omitempty"`
}

func whereView() view[string, whereabouts] {
	return view[string, whereabouts]{"cluster-where", func(_ context.Context, l *link, agent string) (whereabouts, error) {
		c := l.dir.get(agentKey(agent))
		if !c.holds() || c.ID == l.names.self.ID {
			return whereabouts{}, nil
		}
		return whereabouts{c.Machine, l.names.conflict(agent, c)}, nil
	}}
}

// Find returns the other machine that has an agent, or "" if none does. With the
// server away it goes by what was last known.
func (c *Client) Find(ctx context.Context, agent string) (machine string, err error) {
	found, err := whereView().read(ctx, c, agent)
	return found.Machine, err
}

// ErrTaken is wrapped by the error for a name that another machine has.
var ErrTaken = errors.New("the name is taken")

// CheckFree refuses the name of another machine's agent, before one is made here.
// It reserves nothing: the fleet claims the name when it finds the agent.
func (c *Client) CheckFree(ctx context.Context, agent string) error {
	found, err := whereView().read(ctx, c, agent)
	if found.Machine != "" {
		return fmt.Errorf("%w: %s", ErrTaken, found.Refusal)
	}
	return err
}
