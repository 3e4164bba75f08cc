package acptest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
)

const (
	standInArg = "acptest-stand-in"
	// modelVariable tells the stand-in where its model is.
	modelVariable = "ACPTEST_MODEL_URL"
)

// StandIn is like [Gemini], for an agent that needs only Go. command runs the
// test binary again, whose TestMain must call [ServeStandIn].
//
// The stand-in has the real agents' habits. It reads AGENTS.md as it is, asks
// permission for every command and MCP call, and, like Gemini CLI, fails the
// turn when a reply breaks off in the middle. It stores conversations
// under HOME and replays one when it is loaded. A second prompt cancels the
// first, and a lost session or a failed request is an internal error. Its own
// tool is "bash", and its models are "first", the default, and "second".
func StandIn(t testing.TB) (model *Server, home string, env, command []string) {
	t.Helper()
	command, err := StandInCommand()
	if err != nil {
		t.Fatal(err)
	}
	model, home, env = start(t, (*Server).SetupStandIn)
	return model, home, env, command
}

// StandInCommand returns the command that runs this program as the stand-in.
func StandInCommand() ([]string, error) {
	self, err := os.Executable()
	return []string{self, standInArg}, err
}

// SetupStandIn makes the stand-in's store in home, which must be its HOME, and
// returns the variables that point it at this server.
func (s *Server) SetupStandIn(home string) (env []string, err error) {
	return []string{modelVariable + "=" + s.URL}, os.MkdirAll(storeIn(home), 0o700)
}

// ServeStandIn reports whether this process was started as the stand-in. If so,
// it first serves until its input ends. A TestMain begins:
//
//	if acptest.ServeStandIn() {
//		return
//	}
func ServeStandIn() bool {
	if len(os.Args) < 2 || os.Args[1] != standInArg {
		return false
	}
	agent := &standIn{ready: make(chan struct{}), open: map[string]*conversation{}}
	agent.client = sdk.NewConnection(agent.handle, os.Stdout, os.Stdin)
	close(agent.ready)
	<-agent.client.Done()
	return true
}

func storeIn(home string) string { return filepath.Join(home, ".acptest") }

// A standIn answers the methods of the protocol.
type standIn struct {
	client *sdk.Connection
	ready  chan struct{} // closed once client is set

	mu   sync.Mutex
	open map[string]*conversation
}

// params has the fields of every method that the stand-in knows.
type params struct {
	SessionID       string
	Cwd             string
	MCPServers      []sdk.McpServer
	Prompt          []struct{ Type, Text, MimeType, Data string }
	ConfigID, Value string
}

func (a *standIn) handle(ctx context.Context, method string, raw json.RawMessage) (any, *sdk.RequestError) {
	<-a.ready
	var p params
	if err := json.Unmarshal(raw, &p); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	var result string
	var err error
	switch method {
	case "initialize":
		result = `{"protocolVersion":1,"authMethods":[],"agentInfo":{"name":"stand-in","version":"1.0.0"},` +
			`"agentCapabilities":{"loadSession":true,"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}}}`
	case "session/new", "session/load":
		result, err = a.begin(ctx, p, method == "session/load")
	case "session/prompt", "session/cancel", "session/set_config_option":
		result, err = a.inSession(ctx, method, p)
	default:
		return nil, sdk.NewMethodNotFound(method)
	}
	if err != nil {
		return nil, sdk.NewInternalError(json.RawMessage(fmt.Sprintf(`{"details":%s}`, quote(err.Error()))))
	}
	return json.RawMessage(result), nil
}

func (a *standIn) begin(ctx context.Context, p params, load bool) (string, error) {
	if !filepath.IsAbs(p.Cwd) || p.MCPServers == nil {
		return "", errors.New("a session needs an absolute cwd and a list of mcpServers")
	}
	c := &conversation{client: a.client, id: "ses_" + rand.Text(), dir: p.Cwd, model: "first"}
	if load {
		c.id = p.SessionID
		if err := c.load(ctx); err != nil {
			return "", err
		}
	}
	guide, _ := os.ReadFile(filepath.Join(p.Cwd, "AGENTS.md")) // there need be none
	c.system = "You are a stand-in.\n" + string(guide)
	c.tools = mcpTools(ctx, p.Cwd, p.MCPServers)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open[c.id] = c
	return fmt.Sprintf(`{"sessionId":%q,"configOptions":%s}`, c.id, options(c.model)), nil
}

func (a *standIn) inSession(ctx context.Context, method string, p params) (string, error) {
	a.mu.Lock()
	c := a.open[p.SessionID]
	a.mu.Unlock()
	switch {
	case c == nil:
		return "", errors.New("Session not found: " + p.SessionID)
	case method == "session/prompt":
		return c.prompt(ctx, p)
	case method == "session/cancel":
		c.replaceTurn(nil)
		return "{}", nil
	case p.ConfigID != "model" || p.Value != "first" && p.Value != "second":
		return "", fmt.Errorf("%s not found: %s", p.ConfigID, p.Value)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	c.model = p.Value
	return fmt.Sprintf(`{"configOptions":%s}`, options(c.model)), nil
}

func options(model string) string {
	return fmt.Sprintf(`[{"id":"model","name":"Model","category":"model","type":"select","currentValue":%q,`+
		`"options":[{"value":"first","name":"First"},{"value":"second","name":"Second"}]}]`, model)
}
