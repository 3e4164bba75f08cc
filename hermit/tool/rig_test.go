package tool_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/matryer/is"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Close = true
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func connect(ctx context.Context, server hermit.MCPServer) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: &http.Client{Transport: headers(server.Headers)}, MaxRetries: -1}
	return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
}

// call calls a tool as a CLI does, and returns what its model would be told.
func call(ctx context.Context, server hermit.MCPServer, name, arguments string) string {
	client, err := connect(ctx, server)
	if err != nil {
		return "refused: " + err.Error()
	}
	defer client.Close()
	params := &mcp.CallToolParams{Name: name}
	if arguments != "" {
		params.Arguments = json.RawMessage(arguments)
	}
	result, err := client.CallTool(ctx, params)
	if err != nil {
		return "refused: " + err.Error()
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "failed: " + text
	}
	return text
}

// callingHost calls the tool that a prompt's Text names, with its Args. Like a CLI,
// it is another program: it does not hang up because a context has ended.
func callingHost() *hermittest.Host {
	return &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		told := make(chan string, 1)
		go func() { told <- call(context.Background(), c.Spec.MCP[0], c.Prompt.Text, c.Prompt.Args) }()
		select {
		case text := <-told:
			return hermit.Result{Text: text}, ctx.Err()
		case <-ctx.Done():
			return hermit.Result{}, ctx.Err()
		}
	}}
}

func open(t *testing.T, host hermit.Host, spec hermit.Spec) hermit.Session {
	t.Helper()
	s, err := host.Open(t.Context(), spec)
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func turn(t *testing.T, s hermit.Session, p hermit.Prompt) hermit.Result {
	t.Helper()
	result, err := s.Turn(t.Context(), p)
	is.New(t).NoErr(err)
	return result
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(2 * time.Minute):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// waiter is the tool "wait", which hands over its context and returns when that ends.
func waiter() (tool.Tool, <-chan context.Context) {
	running := make(chan context.Context, 1)
	return tool.New("wait", "Waits.", func(ctx context.Context, _ struct{}) (string, error) {
		running <- ctx
		<-ctx.Done()
		return "", ctx.Err()
	}), running
}

func whoami() tool.Tool {
	return tool.New("whoami", "Names the caller.", func(ctx context.Context, _ struct{}) (tool.Caller, error) {
		return tool.CallerOf(ctx), nil
	})
}

// returning is the tool "get".
func returning[Out any](fn func() (Out, error)) tool.Tool {
	return tool.New("get", "Gets.", func(context.Context, struct{}) (Out, error) { return fn() })
}

// taking is a tool that returns its input.
func taking[In any](name string) tool.Tool {
	return tool.New(name, "Repeats.", func(_ context.Context, in In) (In, error) { return in, nil })
}
