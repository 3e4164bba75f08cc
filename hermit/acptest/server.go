// Package acptest drives agents that speak the Agent Client Protocol, with no
// login and at no cost. It has a scripted model on loopback for the real Gemini
// CLI and opencode, and a stand-in agent for a machine that has neither.
//
// A prompt that carries a [hermittest.Script] is answered by it, and any other
// by the server's own script. What a CLI asks for its own ends, such as a title
// or the choice of a model, uses up no step.
//
// The model writes in pieces and leaves arguments at their defaults. A
// [hermittest.Step] names a Tool as the CLI offers it, which [Request.Tools]
// shows. The tool "add" of the MCP server "calc" is "mcp_calc_add" to Gemini CLI
// and "calc_add" to the others; "mcp__calc__add" stands for either.
package acptest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const madeUpKey = "made-up-key"

// A Server stands in for the Gemini API and for an OpenAI-compatible chat
// service. It has every model but [hermittest.UnknownModel].
type Server struct {
	// URL is where it listens, such as http://127.0.0.1:40123.
	URL string

	http *httptest.Server
	stop context.CancelFunc

	mu       sync.Mutex
	queue    []hermittest.Step
	requests []Request
	// failed has the step that broke each place, for the CLI's retry.
	failed map[place]hermittest.Step
}

// An api is one service's way to ask and to answer.
type api interface {
	key(r *http.Request) string
	parse(r *http.Request, body []byte) (Request, error)
	// fail refuses a request with an HTTP status, as Step.Status describes it.
	fail(w http.ResponseWriter, status int, text string)
	// aside answers a request that the CLI makes for its own ends.
	aside(out stream)
	text(out stream, piece string)
	// finish ends a reply, with the step's tool call if it has one.
	finish(out stream, step hermittest.Step)
}

// NewServer starts a server that answers "ok". The caller must Close it.
func NewServer() *Server {
	life, stop := context.WithCancel(context.Background())
	s := &Server{stop: stop, failed: map[place]hermittest.Step{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1beta/models/{call}", s.handler(geminiAPI{}))
	mux.HandleFunc("POST /v1/chat/completions", s.handler(chatAPI{}))
	s.http = httptest.NewUnstartedServer(mux)
	s.http.Config.BaseContext = func(net.Listener) context.Context { return life }
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close stops the server, and cuts the requests that hang.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
}

// Script sets the replies to the next requests whose prompt carries no script
// of its own. Each step is used once, and then the answer is "ok" again.
func (s *Server) Script(steps ...hermittest.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = slices.Clone(steps)
	clear(s.failed)
}

// Requests returns what the model has been asked so far, oldest first, less
// what a CLI asks for its own ends, and its retries of a step's Status.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) handler(service api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		req, err := service.parse(r, body)
		out := stream{w, r.Context()}
		switch {
		case service.key(r) != madeUpKey:
			service.fail(w, http.StatusUnauthorized, "API key not valid.")
		case err != nil:
			service.fail(w, http.StatusBadRequest, err.Error())
		case req.Model == hermittest.UnknownModel:
			service.fail(w, http.StatusNotFound, "The model "+req.Model+" is not found.")
		case req.aside:
			service.aside(out)
		default:
			play(service, out, s.next(req), req)
		}
	}
}

// next notes a request, and returns the step that answers it.
func (s *Server) next(req Request) hermittest.Step {
	steps, scripted := hermittest.ParseScript(req.Prompt)
	at := place{strings.Join(req.Prompts, "\x00"), len(req.ToolResults)}
	s.mu.Lock()
	defer s.mu.Unlock()
	step, again := s.failed[at]
	if step.Status == 0 {
		s.requests = append(s.requests, req)
	}
	switch {
	case again:
		step.Drop = ""
	case !scripted && len(s.queue) > 0:
		step = s.queue[0]
		s.queue = s.queue[1:]
	default:
		step = hermittest.StepAt(steps, at.step)
	}
	delete(s.failed, at)
	if step.Status != 0 || step.Drop != "" {
		s.failed[at] = step
	}
	return step
}
