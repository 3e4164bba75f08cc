package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
)

type mcpTool func(ctx context.Context, input json.RawMessage) (string, error)

// An mcpCall sends one message to an MCP server.
type mcpCall func(ctx context.Context, method, params string) (mcpResult, error)

// mcpResult has the fields of every result that the stand-in reads.
type mcpResult struct {
	Tools   []struct{ Name string }
	Content []struct{ Text string }
	IsError bool
}

const initialized = "notifications/initialized"

// mcpTools connects to servers. One that fails is left out in silence, as by the
// real agents.
func mcpTools(ctx context.Context, dir string, servers []sdk.McpServer) map[string]mcpTool {
	tools := map[string]mcpTool{}
	for _, server := range servers {
		var name string
		var call mcpCall
		switch {
		case server.Http != nil:
			name, call = server.Http.Name, overHTTP(server.Http)
		case server.Stdio != nil:
			name, call = server.Stdio.Name, overStdio(dir, server.Stdio)
		}
		if call == nil {
			continue
		}
		if _, err := call(ctx, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"stand-in","version":"1.0.0"}}`); err != nil {
			continue
		}
		_, _ = call(ctx, initialized, "{}")
		list, _ := call(ctx, "tools/list", "{}")
		for _, tool := range list.Tools {
			tools[name+"_"+tool.Name] = call.tool(tool.Name)
		}
	}
	return tools
}

func (call mcpCall) tool(name string) mcpTool {
	return func(ctx context.Context, input json.RawMessage) (string, error) {
		result, err := call(ctx, "tools/call", fmt.Sprintf(`{"name":%s,"arguments":%s}`, quote(name), input))
		var text strings.Builder
		for _, part := range result.Content {
			text.WriteString(part.Text)
		}
		if result.IsError {
			return "", errors.New(text.String())
		}
		return text.String(), err
	}
}

// overStdio starts a server that lasts as long as its input, or returns nil.
func overStdio(dir string, server *sdk.McpServerStdio) mcpCall {
	cmd := exec.Command(server.Command, server.Args...)
	cmd.Dir = dir
	cmd.Env = os.Environ()
	for _, v := range server.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if cmp.Or(errIn, errOut) != nil || cmd.Start() != nil {
		return nil
	}
	conn := sdk.NewConnection(nil, in, out) // both protocols are JSON-RPC in lines
	return func(ctx context.Context, method, params string) (mcpResult, error) {
		if method == initialized {
			return mcpResult{}, conn.SendNotification(ctx, method, json.RawMessage(params))
		}
		return sdk.SendRequest[mcpResult](conn, ctx, method, json.RawMessage(params))
	}
}

func overHTTP(server *sdk.McpServerHttpInline) mcpCall {
	header := http.Header{"Accept": {"application/json, text/event-stream"}}
	for _, h := range server.Headers {
		header.Set(h.Name, h.Value)
	}
	var serial atomic.Int64
	return func(ctx context.Context, method, params string) (mcpResult, error) {
		id := fmt.Sprintf(`"id":%d,`, serial.Add(1))
		if method == initialized {
			id = ""
		}
		response, err := post(ctx, server.Url, header, fmt.Appendf(nil, `{"jsonrpc":"2.0",%s"method":%q,"params":%s}`, id, method, params))
		if err != nil {
			return mcpResult{}, err
		}
		defer response.Body.Close()
		if session := response.Header.Get("Mcp-Session-Id"); session != "" {
			header.Set("Mcp-Session-Id", session)
		}
		body, err := io.ReadAll(response.Body)
		// The reply is the whole body, or the last event of a stream.
		var reply struct {
			Result mcpResult
			Error  struct{ Message string }
		}
		if json.Unmarshal(body, &reply) != nil {
			for line := range strings.Lines(string(body)) {
				_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data:")), &reply)
			}
		}
		if reply.Error.Message != "" {
			err = errors.New(reply.Error.Message)
		}
		return reply.Result, err
	}
}
