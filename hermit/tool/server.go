package tool

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// heartbeat is how often a long call shows a sign of life. HTTP clients give
	// up on a silent reply after a few minutes, whatever their CLI was told.
	heartbeat = 15 * time.Second
	// closePatience bounds the wait for a func, which may ignore its context or
	// be the one that is closing the session.
	closePatience = 5 * time.Second
)

// A server has the tools of one session. It keeps no MCP sessions, so nothing is
// left behind by a CLI that is killed or started anew for each turn.
type server struct {
	turns         *turns
	authorization string
	url           string
	mcp           http.Handler
	http          *http.Server
	// stop ends every request's context.
	stop context.CancelFunc
	// listed says that the CLI has asked for the tools.
	listed atomic.Bool
	// work counts the goroutines: the listener's, the connections' and the funcs'.
	work sync.WaitGroup
	// close may be repeated.
	close func()
}

// requestKey holds the HTTP request's context, whose values reach a tool's
// handler and whose end does not.
type requestKey struct{}

func serve(tools []Tool, turns *turns) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serve the tools: %w", err)
	}
	s := &server{turns: turns, authorization: "Bearer hk_" + rand.Text(), url: "http://" + listener.Addr().String() + "/mcp"}
	s.close = sync.OnceFunc(s.shutDown)
	s.mcp = s.newHandler(tools)
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.http = &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return life },
		ConnState:         s.countConnection,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	s.work.Go(func() { _ = s.http.Serve(listener) }) // if it fails, the CLI cannot connect and says so
	return s, nil
}

func (s *server) newHandler(tools []Tool) http.Handler {
	// The list never changes, so a client has nothing to subscribe to.
	options := &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}}
	offer := mcp.NewServer(&mcp.Implementation{Name: "hermitkit", Version: "1"}, options)
	for _, t := range tools {
		entry := &mcp.Tool{Name: t.name, Description: t.description, InputSchema: t.schema}
		offer.AddTool(entry, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result := s.call(ctx, t, request)
			reply := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.text}}, IsError: result.failed}
			// Gemini CLI, which calls itself by its runtime, fills this in from a text that
			// is JSON, and then refuses its own work unless that is an object.
			if agent := request.Extra.Header.Get("User-Agent"); agent == "node" || agent == "undici" {
				reply.StructuredContent = struct{}{}
			}
			return reply, nil
		})
	}
	offer.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" || method == "tools/call" {
				s.listed.Store(true)
			}
			return next(ctx, method, request)
		}
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return offer }, &mcp.StreamableHTTPOptions{Stateless: true})
}

// entry tells a host of the server.
func (s *server) entry(name string) hermit.MCPServer {
	return hermit.MCPServer{Name: name, URL: s.url, Headers: map[string]string{"Authorization": s.authorization}, Trusted: true}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(s.authorization)) != 1 {
		w.Header().Set("Connection", "close")
		http.Error(w, "these tools are another session's", http.StatusUnauthorized)
		return
	}
	s.mcp.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r.Context())))
}

// call returns at the end of the turn, even if the func does not.
func (s *server) call(handling context.Context, t Tool, call *mcp.CallToolRequest) outcome {
	request := handling.Value(requestKey{}).(context.Context)
	ctx, cancel := context.WithCancel(s.turns.callContext(request))
	defer cancel()
	if ctx.Err() != nil || request.Err() != nil {
		return outcome{t.name + " was not run, because the turn has ended", true}
	}
	done := make(chan outcome, 1)
	s.work.Go(func() { t.call(ctx, call.Params.Arguments, done) })
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for beats := 1.0; ; beats++ {
		select {
		case result := <-done:
			return result
		case <-request.Done():
			return outcome{t.name + " was stopped", true}
		case <-ctx.Done():
			return outcome{t.name + " was stopped before it finished, because the turn has ended", true}
		case <-ticker.C:
			if token := call.Params.GetProgressToken(); token != nil {
				// If this fails, the request ends too.
				_ = call.Session.NotifyProgress(handling, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: beats})
			}
		}
	}
}

func (s *server) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.work.Add(1)
	case http.StateClosed:
		s.work.Done()
	}
}

func (s *server) shutDown() {
	s.stop()
	_ = s.http.Close() // the port is free whatever it says
	idle := make(chan struct{})
	go func() {
		s.work.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(closePatience):
	}
}
