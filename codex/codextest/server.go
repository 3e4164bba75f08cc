// Package codextest is a scripted model on loopback that drives the real Codex
// CLI, with no login and at no cost.
//
// A prompt that carries a [hermittest.Script] is answered by it, and any other
// by the server's own script. A steered message with a script replaces the one
// being played, once a running command has ended. A sub-agent obeys the script
// in its task, and a turn that hears of its result goes on with the parent's.
//
// The model acts as a real one does. It writes in pieces, reaches the shell
// through JavaScript unless Codex offers it directly, leaves arguments at their
// defaults, and polls a slow command. A [hermittest.Step] names a Tool as Codex
// offers it, with its namespace if it has one: "collaboration.spawn_agent",
// "image_gen.imagegen". A tool that takes free text, such as "apply_patch",
// takes a JSON string as its Input.
package codextest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const madeUpKey = "made-up-key"

// A Server stands in for the OpenAI Responses API. It has every model but
// [hermittest.UnknownModel].
type Server struct {
	// URL is where it listens, such as http://127.0.0.1:40123.
	URL string

	http *httptest.Server
	stop context.CancelFunc

	mu       sync.Mutex
	queue    []hermittest.Step
	requests []Request
	// played has the step that each place has been given.
	played map[place]hermittest.Step
}

// NewServer starts a server that answers "ok". The caller must Close it.
func NewServer() *Server {
	life, stop := context.WithCancel(context.Background())
	s := &Server{stop: stop, played: map[place]hermittest.Step{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/responses", s.respond)
	mux.HandleFunc("POST /v1/images/generations", draw)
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
}

// Requests returns what the model has been asked so far, oldest first, less
// the titles and summaries that Codex asks for by itself, and its retries of a
// step's Status.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Setup makes home/.codex, configured for this server with one retry, no
// analytics and no other traffic, and returns the variables to add to the
// environment of Codex. home must be a scratch folder: a config.toml that is
// already there is replaced.
func (s *Server) Setup(home string) (env []string, err error) {
	dir := filepath.Join(home, ".codex")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	config := fmt.Sprintf(`model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = %q
env_key = "CODEXTEST_API_KEY"
request_max_retries = 1
stream_max_retries = 1
# Without this header Codex offers no image tool.
http_headers = { "x-openai-actor-authorization" = "made-up" }

[analytics]
enabled = false

[features]
plugins = false
`, s.URL+"/v1")
	env = []string{"CODEX_HOME=" + dir, "CODEXTEST_API_KEY=" + madeUpKey}
	return env, os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o600)
}

// Start gives a test a server, a scratch home, and the whole environment in
// which the real codex uses the two. It skips the test, with the reason, if
// codex is not installed.
func Start(t testing.TB) (s *Server, home string, env []string) {
	t.Helper()
	hermittest.Program(t, "codex")
	home, env = hermittest.Scratch(t)
	s = NewServer()
	t.Cleanup(s.Close)
	extra, err := s.Setup(home)
	if err != nil {
		t.Fatal(err)
	}
	return s, home, append(env, extra...)
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+madeUpKey {
		fail(w, http.StatusUnauthorized, "Incorrect API key provided")
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req, err := parseRequest(r.Header, body)
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	if req.Model == hermittest.UnknownModel {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(w, `{"error":{"type":"invalid_request_error","code":"model_not_found","message":%s}}`,
			quote("The model `"+req.Model+"` does not exist or you do not have access to it."))
		return
	}
	if req.aside {
		summary := newReply(r.Context(), w)
		summary.say("A summary.", "", hermittest.Step{})
		summary.complete(hermit.Usage{})
		return
	}
	step := s.next(req)
	switch {
	case req.running != running{}:
		newReply(r.Context(), w).poll(req)
	case step.Hang:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case step.Status != 0:
		fail(w, step.Status, step.Text)
	default:
		newReply(r.Context(), w).play(step, req)
	}
}

// next notes a request, and returns the step that answers it.
func (s *Server) next(req Request) hermittest.Step {
	steps, scripted := req.script()
	s.mu.Lock()
	defer s.mu.Unlock()
	step, again := s.played[req.place]
	if step.Status == 0 {
		s.requests = append(s.requests, req)
	}
	switch {
	case req.running != running{}:
		return hermittest.Step{}
	case again:
		step.Drop = ""
	case !scripted && len(s.queue) > 0:
		step = s.queue[0]
		s.queue = s.queue[1:]
	default:
		step = hermittest.StepAt(steps, req.place.step)
	}
	s.played[req.place] = step
	return step
}

// draw answers the image tool with a picture of one pixel.
func draw(w http.ResponseWriter, _ *http.Request) {
	var picture bytes.Buffer
	_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1)))
	encoded, _ := json.Marshal(picture.Bytes())
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"created":1,"data":[{"b64_json":%s}]}`, encoded)
}
