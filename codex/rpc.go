package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// helloPatience is how long an app server may take to answer at all.
	helloPatience = 30 * time.Second
	// stopPatience is how long it may take to exit once its input is closed.
	stopPatience = 2 * time.Second

	methodNotFound = -32601
)

// errServerEnded is the failure of a call that the server never answered.
var errServerEnded = errors.New("the app server ended")

// A message is a line of JSON-RPC: a request, a notification or a reply.
type message struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *refusal        `json:"error,omitempty"`
}

// A refusal is the error in a reply.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

// A client talks to one "codex app-server".
type client struct {
	*process
	// handle gets the server's requests and notifications, or the error for a
	// line that was lost. It must not wait for a reply.
	handle func(message, error)
	// key, unless empty, is to sign in with.
	key string

	mu      sync.Mutex
	calls   int
	waiting map[string]func(json.RawMessage, error)
}

// startClient starts a server in the working directory.
func (p plan) startClient(group *hermit.Group, settings []string, handle func(message, error)) (*client, error) {
	c := &client{handle: handle, key: p.ownKey(), waiting: map[string]func(json.RawMessage, error){}}
	var err error
	if c.process, err = p.startProcess(group, slices.Concat([]string{"app-server"}, p.args, settings, p.keySettings()), c.read); err != nil {
		return nil, err
	}
	return c, nil
}

// withClient runs an app server for as long as talk takes.
func (p plan) withClient(ctx context.Context, settings []string, handle func(message, error), talk func(context.Context, *client) error) error {
	return p.withBareClient(ctx, append(p.roleSettings(), settings...), handle, talk)
}

// withBareClient is withClient without the role's settings.
func (p plan) withBareClient(ctx context.Context, settings []string, handle func(message, error), talk func(context.Context, *client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, hermit.ErrTimeout)
	defer cancel()
	group := p.Group()
	c, err := p.startClient(group, settings, handle)
	if err != nil {
		return err
	}
	if err = c.initialize(ctx); err == nil {
		err = talk(ctx, c)
	}
	c.shutDown()
	return errors.Join(err, group.Kill())
}

// ignore is the handler of a client that wants only replies.
func ignore(message, error) {}

// initialize greets the server, and asks not to be sent the notifications named.
func (c *client) initialize(ctx context.Context, unwanted ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, helloPatience, errors.New("the app server does not answer"))
	defer cancel()
	hello := fmt.Sprintf(`{"clientInfo":{"name":"hermitkit","version":"1"},`+
		`"capabilities":{"experimentalApi":true,"optOutNotificationMethods":%s}}`, toJSON(unwanted))
	if _, err := call[struct{}](ctx, c, "initialize", json.RawMessage(hello)); err != nil {
		return err
	}
	c.Send(toJSON(message{Method: "initialized"}))
	return c.signIn(ctx)
}

func (c *client) read(line []byte, err error) {
	var m message
	if err == nil && json.Unmarshal(line, &m) != nil {
		return // a wrapper script may print anything
	}
	if err != nil || m.Method != "" {
		c.handle(m, err)
		return
	}
	c.mu.Lock()
	then := c.waiting[string(m.ID)]
	delete(c.waiting, string(m.ID))
	c.mu.Unlock()
	switch {
	case then == nil:
	case m.Error != nil:
		then(nil, m.Error)
	default:
		then(m.Result, nil)
	}
}

// send makes a request and does not wait. then is called in order with handle,
// and never if the server ends first.
func send[Result, Params any](c *client, method string, params Params, then func(Result, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	id := toJSON(c.calls)
	c.waiting[string(id)] = func(data json.RawMessage, err error) {
		var result Result
		_ = json.Unmarshal(data, &result) // a field of a new shape spoils only itself
		then(result, err)
	}
	c.Send(toJSON(message{ID: id, Method: method, Params: toJSON(params)}))
}

// call makes a request and waits for its reply.
func call[Result, Params any](ctx context.Context, c *client, method string, params Params) (Result, error) {
	type reply struct {
		result Result
		err    error
	}
	replied := make(chan reply, 1)
	send(c, method, params, func(result Result, err error) { replied <- reply{result, err} })
	var r reply
	select {
	case r = <-replied:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	case <-c.Done():
		if len(replied) > 0 {
			r = <-replied
			break
		}
		stderr, exit := c.Wait()
		r.err = fmt.Errorf("%w (%w): %s", errServerEnded, exitStatus(exit), cmp.Or(lastError(stderr), "it gave no reason"))
	}
	return r.result, r.err
}

// shutDown ends the server, and with it the commands that are not detached.
func (c *client) shutDown() {
	c.Finish(nil)
	c.stop(stopPatience)
}
