// Package claudetest drives the real Claude Code with a scripted model on
// loopback, at no cost and with no login.
package claudetest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A Server stands in for the Anthropic Messages API. It answers a prompt by
// the [hermittest.Script] that it carries, else by the steps queued with
// Script, else with "ok". What a Stop hook tells the model is no new prompt: the
// script goes on.
type Server struct {
	// URL is the value for ANTHROPIC_BASE_URL.
	URL string

	http   *httptest.Server
	closed chan struct{}
	once   sync.Once

	mu       sync.Mutex
	queue    []hermittest.Step
	requests []Request
}

// NewServer starts a server. The caller must close it.
func NewServer() *Server {
	s := &Server{closed: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.serve)
	mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, usage{Input: 100})
	})
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close stops the server, and ends the replies that hang. It may be repeated.
func (s *Server) Close() {
	s.once.Do(func() { close(s.closed) })
	s.http.Close()
}

// Script queues steps, one for each request whose prompt has no script.
func (s *Server) Script(steps ...hermittest.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, steps...)
}

// Requests returns the requests so far, oldest first, less those in which the
// CLI asks for a title or a summary.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req, err := parseRequest(body)
	if err != nil {
		writeFailure(w, hermittest.Step{Status: http.StatusBadRequest, Text: err.Error()})
		return
	}
	req.Session = r.Header.Get("X-Claude-Code-Session-Id")
	step := s.next(req)
	if step.Recall {
		step.Text = strings.TrimSpace(step.Text + "\n" + strings.Join(req.Prompts, "\n"))
	}
	switch {
	case step.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		panic(http.ErrAbortHandler)
	case step.Status != 0:
		writeFailure(w, step)
	default:
		writeReply(w, req, step)
	}
}

func (s *Server) next(req Request) hermittest.Step {
	switch {
	case strings.Contains(req.Prompt, "create a detailed summary") && strings.Contains(req.Prompt, "<summary>"):
		return hermittest.Step{Text: "<summary>A scripted summary.</summary>"}
	case len(req.Tools) == 0:
		return hermittest.Step{Text: `{"title":"A scripted title"}`}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	if steps, ok := hermittest.ParseScript(req.Prompt); ok {
		return hermittest.StepAt(steps, req.replies)
	}
	step := hermittest.StepAt(s.queue, 0)
	if len(s.queue) > 0 {
		s.queue = s.queue[1:]
	}
	return step
}

func writeJSON[T any](w http.ResponseWriter, status int, v T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}
