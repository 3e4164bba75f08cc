// Package telegramtest is a Bot API server for tests. It refuses what
// Telegram's server refuses, lets a test act as the people in a chat, and
// fails on request.
//
// A [Server] has bots. [Bot.Direct] and [Group.As] give a [Chat], in which a
// test writes as one person and waits for what the bot sends. [Bot.Inject] and
// [Server.Chaos] bring faults. Everything is safe for concurrent use.
//
// The rules come from the published source and specification of the Bot API
// server. They have not been compared with the live service.
package telegramtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Server is a Bot API server.
type Server struct {
	// URL is the server's address, for telegram.Bot's APIURL.
	URL string

	http   *httptest.Server
	client *http.Client
	closed chan struct{}
	once   sync.Once

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
	bots    map[int64]*Bot
	groups  map[int64]*room
	files   map[string]*File
	serial  int64
	limited bool
	chaos   *chaos

	draftSupport DraftSupport
}

// NewServer starts a server on loopback.
func NewServer() *Server {
	s := newServer()
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL, s.client = s.http.URL, s.http.Client()
	return s
}

// NewPipeServer starts a server that only its own [Server.Client] can reach.
// It opens no socket, and so works under testing/synctest.
func NewPipeServer() *Server {
	s := newServer()
	pipes := &pipeListener{conns: make(chan net.Conn), closed: s.closed}
	s.http = &httptest.Server{Listener: pipes, Config: &http.Server{Handler: http.HandlerFunc(s.serve)}}
	s.http.Start()
	s.URL, s.client = s.http.URL, &http.Client{Transport: &http.Transport{DialContext: pipes.dial}}
	return s
}

func newServer() *Server {
	return &Server{
		closed: make(chan struct{}), changed: make(chan struct{}),
		bots: map[int64]*Bot{}, groups: map[int64]*room{}, files: map[string]*File{},
	}
}

// Client returns a client that reaches the server.
func (s *Server) Client() *http.Client { return s.client }

// Close ends all requests and waits, and stops the server.
func (s *Server) Close() {
	s.once.Do(func() {
		close(s.closed)
		s.http.CloseClientConnections()
		s.http.Close()
		s.client.CloseIdleConnections()
	})
}

// LimitRates makes the server answer 429 to a bot that sends or edits over 3
// messages in 3 seconds in a chat, 20 in a minute in a group or 30 in a second
// in all; that sends a chat over 20 drafts and chat actions in 5 seconds or 40 in
// 30; and to each new token after the 20th in a minute.
func (s *Server) LimitRates() {
	defer s.change()()
	s.limited = true
}

// change locks the server. Its result wakes whoever waits, and unlocks.
func (s *Server) change() (done func()) {
	s.mu.Lock()
	return func() {
		s.wake()
		s.mu.Unlock()
	}
}

func (s *Server) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns when look, which it calls unlocked after each change, is true.
func (s *Server) await(ctx context.Context, look func() bool) error {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if look() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.closed:
			return net.ErrClosed
		}
	}
}

func (s *Server) next() int64 {
	s.serial++
	return s.serial
}

// A request is one call of a method, read in full.
type request struct {
	url.Values
	ctx     context.Context
	method  string
	uploads map[string]*File
}

func (r request) int(name string) int64 {
	n, _ := strconv.ParseInt(r.Get(name), 10, 64)
	return n
}

func (r request) bool(name string) bool {
	value := strings.ToLower(strings.TrimSpace(r.Get(name)))
	return value == "true" || value == "yes" || value == "1"
}

// A refusal is an answer with "ok": false.
type refusal struct {
	code       int
	text       string
	retryAfter int
	migrateTo  int64
}

func badRequest(format string, args ...any) *refusal {
	return &refusal{code: 400, text: "Bad Request: " + fmt.Sprintf(format, args...)}
}

func unknownMethod() *refusal { return &refusal{code: 404, text: "Not Found: method not found"} }

func flood(wait time.Duration) *refusal {
	seconds := max(1, int((wait+time.Second-1)/time.Second))
	return &refusal{code: 429, text: fmt.Sprint("Too Many Requests: retry after ", seconds), retryAfter: seconds}
}

// object is JSON on its way out. The server shares no types with the client,
// so that a wrong field name on one side shows.
type object map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	path, download := strings.CutPrefix(r.URL.Path, "/file")
	path, isAPI := strings.CutPrefix(path, "/bot")
	token, method, _ := strings.Cut(path, "/")
	req, err := readRequest(r, method)
	if download {
		req.method, req.Values = Download, url.Values{"file_path": {method}}
	}
	digits, _, _ := strings.Cut(token, ":")
	id, idErr := strconv.ParseInt(digits, 10, 64)
	switch {
	case !isAPI:
		answer(w, nil, &refusal{code: 404, text: "Not Found"})
		return
	case idErr != nil:
		answer(w, nil, &refusal{code: 421, text: "Misdirected Request: forbidden token specified"})
		return
	case err != nil:
		answer(w, nil, badRequest("%v", err))
		return
	}

	done := s.change()
	b := s.bots[id]
	if b == nil {
		done()
		answer(w, nil, unauthorized())
		return
	}
	call := &Call{Method: req.method, Params: req.Values, Time: time.Now()}
	b.calls = append(b.calls, call)
	var result any
	fault := b.pickFault(req)
	call.Fault = fault.Kind
	no := b.admit(token)
	if no == nil {
		no = fault.refusal()
		if strings.EqualFold(req.method, "getFile") && (fault.Kind == ServerError || fault.Kind == Flood) {
			no = badRequest("wrong file_id or the file is temporarily unavailable") // the server hides the cause
		}
	}
	if no == nil && (fault.Kind == "" || fault.Kind == DropAfter) {
		result, no = b.dispatch(req)
	}
	switch {
	case no != nil:
		call.Code = no.code
	case fault.Kind == "":
		call.Code = http.StatusOK
	}
	done()

	if no == nil && fault.Kind != "" {
		s.misbehave(w, r, fault.Kind)
		return
	}
	answer(w, result, no)
}

func readRequest(r *http.Request, method string) (request, error) {
	req := request{Values: r.URL.Query(), ctx: r.Context(), method: method, uploads: map[string]*File{}}
	// The server notices that a client has hung up only once the body is read.
	defer func() { _, _ = io.Copy(io.Discard, r.Body) }()
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		var fields map[string]json.RawMessage
		err := json.NewDecoder(r.Body).Decode(&fields)
		for name, raw := range fields {
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // what is not a string stays JSON
			req.Set(name, text)
		}
		return req, err
	}
	parts, err := r.MultipartReader()
	if err != nil {
		err := r.ParseForm()
		req.Values = r.Form
		return req, err
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return req, nil
		} else if err != nil {
			return req, err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return req, err
		}
		if part.FileName() == "" {
			req.Set(part.FormName(), string(data))
		} else {
			req.uploads[part.FormName()] = &File{Name: part.FileName(), Data: data}
		}
	}
}

func answer(w http.ResponseWriter, result any, no *refusal) {
	if file, ok := result.(*File); ok {
		w.Header().Set("Content-Length", strconv.Itoa(len(file.Data)))
		_, _ = w.Write(file.Data)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	body := object{"ok": true, "result": result}
	if no != nil {
		body = object{"ok": false, "error_code": no.code, "description": no.text}
		if no.retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(no.retryAfter))
			body["parameters"] = object{"retry_after": no.retryAfter}
		}
		if no.migrateTo != 0 {
			body["parameters"] = object{"migrate_to_chat_id": no.migrateTo}
		}
		w.WriteHeader(no.code)
	}
	_ = json.NewEncoder(w).Encode(body)
}

type pipeListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (l *pipeListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "telegram.test"} }
