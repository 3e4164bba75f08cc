// Package claudetest drives the real Claude Code with a scripted model on
// loopback, at no cost and with no login.
package claudetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A Server stands in for the Anthropic Messages API. It answers a prompt by
// the [hermittest.Script] that it carries, else by the steps queued with
// Script, else with "ok". What a Stop hook tells the model is no new prompt: the
// script goes on. So it does after a steered message, unless that has a script,
// which is then obeyed from its first step.
//
// Like a real model, it thinks first and sends text and tool input in pieces.
// Under a subscription it reports a quarter of the five-hour window as used, and
// a tenth of the week. It has every model but [hermittest.UnknownModel].
type Server struct {
	// URL is the value for ANTHROPIC_BASE_URL.
	URL string

	http   *httptest.Server
	cancel context.CancelFunc

	mu       sync.Mutex
	queue    []hermittest.Step
	requests []Request
	dropped  map[place]bool
}

// A place is one step of one script in one conversation.
type place struct {
	session, script  string
	prompts, replies int
}

// NewServer starts a server. The caller must close it.
func NewServer() *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{cancel: cancel, dropped: map[place]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.serve)
	mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, usage{Input: 100})
	})
	s.http = httptest.NewUnstartedServer(mux)
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close stops the server, and ends the replies that hang. It may be repeated.
func (s *Server) Close() {
	s.cancel()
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
	if req.Model == hermittest.UnknownModel {
		writeFailure(w, hermittest.Step{Status: http.StatusNotFound, Text: "model: " + req.Model})
		return
	}
	req.Session = r.Header.Get("X-Claude-Code-Session-Id")
	req.Subagent = r.Header.Get("X-Claude-Code-Agent-Id") != ""
	step := s.next(req)
	if step.Recall {
		step.Text = strings.TrimSpace(step.Text + "\n" + strings.Join(req.Prompts, "\n"))
	}
	switch {
	case step.Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case step.Status != 0:
		writeFailure(w, step)
	case req.stream:
		writePlanUsage(w.Header(), time.Now())
		stream{w: w, ctx: r.Context(), pace: step.Pace, drop: step.Drop}.write(compose(req, step))
	case step.Drop != "":
		panic(http.ErrAbortHandler)
	default:
		writeJSON(w, http.StatusOK, compose(req, step))
	}
}

func (s *Server) next(req Request) hermittest.Step {
	switch {
	case strings.Contains(req.Prompt, "create a detailed summary") && strings.Contains(req.Prompt, "<summary>"):
		return hermittest.Step{Text: "<summary>A scripted summary." + focus(req.Prompt) + "</summary>"}
	case len(req.Tools) == 0:
		return hermittest.Step{Text: `{"title":"A scripted title"}`}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	if steps, ok := hermittest.ParseScript(req.script); ok {
		step := hermittest.StepAt(steps, req.replies)
		at := place{req.Session, req.script, len(req.Prompts), req.replies}
		if s.dropped[at] {
			step.Drop = ""
		} else if step.Drop != "" {
			s.dropped[at] = true
		}
		return step
	}
	step := hermittest.StepAt(s.queue, 0)
	if step.Drop != "" {
		s.queue[0].Drop = ""
	} else if len(s.queue) > 0 {
		s.queue = s.queue[1:]
	}
	return step
}

// focus returns what a request for a summary says to keep, as a sentence.
func focus(prompt string) string {
	_, rest, found := strings.Cut(prompt, "Additional Instructions:\n")
	if !found {
		return ""
	}
	line, _, _ := strings.Cut(rest, "\n")
	return " Kept: " + line
}

// Subagent returns a step that starts a sub-agent with a script of its own. It
// runs in the background, which is the tool's default. The agent is told its
// last text when it ends, and obeys any script in that.
func Subagent(steps ...hermittest.Step) hermittest.Step {
	input := fmt.Appendf(nil, `{"description":"Help out","prompt":%s,"subagent_type":"general-purpose"}`, encode(hermittest.Script(steps...)))
	return hermittest.Step{Tool: "Agent", Input: input}
}

func writeJSON[T any](w http.ResponseWriter, status int, v T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}
