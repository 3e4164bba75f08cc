package codex

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// This file delivers a prompt that cannot be an argument. Codex keeps a durable
// queue for each thread, and its interface starts on it after a resume. Only
// "codex app-server" can add to the queue from a pipe. No model is called.

type textPart struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	Path string `json:"path,omitempty"`
}

type threadItem struct {
	Type    string     `json:"type"`
	Role    string     `json:"role"`
	Content []textPart `json:"content"`
}

// params has the fields of the three calls that we make.
type params struct {
	Dir     string       `json:"cwd,omitempty"`
	Model   string       `json:"model,omitempty"`
	Sandbox string       `json:"sandbox,omitempty"`
	Thread  string       `json:"threadId,omitempty"`
	Items   []threadItem `json:"items,omitempty"`
	Message string       `json:"clientUserMessageId,omitempty"`
	Input   []textPart   `json:"input,omitempty"`
}

// newThread stores a thread that has had no turn.
func (p plan) newThread(ctx context.Context) (id string, err error) {
	err = p.serve(ctx, func(s *appServer) error {
		if id, err = s.call("thread/start", params{Dir: p.Dir, Model: p.Model, Sandbox: "read-only"}); err != nil {
			return err
		}
		// A thread with nothing in it is not stored.
		note := threadItem{"message", "developer", []textPart{{Type: "input_text", Text: "The user's first message follows."}}}
		_, err = s.call("thread/inject_items", params{Thread: id, Items: []threadItem{note}})
		return err
	})
	return id, err
}

// enqueue needs a server of its own: one that has the thread open would run the
// prompt at once.
func (p plan) enqueue(ctx context.Context, id, text string, images []string) error {
	input := []textPart{{Type: "text", Text: text}}
	for _, path := range images {
		input = append(input, textPart{Type: "localImage", Path: path})
	}
	return p.serve(ctx, func(s *appServer) error {
		_, err := s.call("thread/queue/add", params{Thread: id, Message: rand.Text(), Input: input})
		return err
	})
}

type appServer struct {
	in    io.Writer
	out   *json.Decoder
	calls int
}

// serve runs an app server for as long as talk takes.
func (p plan) serve(ctx context.Context, talk func(*appServer) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, hermit.ErrTimeout)
	defer cancel()
	var stderr tail
	cmd := exec.CommandContext(ctx, p.bin, append([]string{"app-server"}, p.roleSettings()...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.Dir, p.env, &stderr
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return err
	}
	group := p.Group()
	if err := group.Start(cmd); err != nil {
		return err
	}
	s := &appServer{in: in, out: json.NewDecoder(bufio.NewReader(out))}
	_, err := s.send("initialize", []byte(`{"clientInfo":{"name":"hermitkit","version":"1"},"capabilities":{"experimentalApi":true}}`))
	if err == nil {
		err = talk(s)
	}
	in.Close()
	_, _ = io.Copy(io.Discard, out)
	_ = cmd.Wait()
	if err != nil {
		err = fmt.Errorf("queue the prompt with `codex app-server`: %w %s", errors.Join(context.Cause(ctx), err), lastError(string(stderr)))
	}
	return errors.Join(err, group.Kill())
}

// call returns the id of the thread in the result, if it has one.
func (s *appServer) call(method string, p params) (thread string, err error) {
	data, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	return s.send(method, data)
}

func (s *appServer) send(method string, params []byte) (thread string, err error) {
	s.calls++
	if _, err := fmt.Fprintf(s.in, `{"id":%d,"method":%q,"params":%s}`+"\n", s.calls, method, params); err != nil {
		return "", fmt.Errorf("%s: %w", method, err)
	}
	for {
		var reply struct {
			Method string // set if it is not a reply
			Error  *struct{ Message string }
			Result struct{ Thread struct{ ID string } }
		}
		switch err := s.out.Decode(&reply); {
		case err != nil:
			return "", fmt.Errorf("%s: %w", method, err)
		case reply.Error != nil:
			return "", fmt.Errorf("%s: %s", method, reply.Error.Message)
		case reply.Method == "":
			return reply.Result.Thread.ID, nil
		}
	}
}
