package acp_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const serveNotes = "serve-notes"

func TestMain(m *testing.M) {
	switch {
	case slices.Contains(os.Args, serveNotes):
		notes()
	case !acptest.ServeStandIn():
		m.Run()
	}
}

// notes is an MCP server whose one tool makes a file in $NOTES.
func notes() {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, in struct {
		Name string `json:"name"`
	}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, os.WriteFile(filepath.Join(os.Getenv("NOTES"), in.Name), nil, 0o600)
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

func notesCommand(t *testing.T) []string {
	self, err := os.Executable()
	is.New(t).NoErr(err)
	return []string{self, serveNotes}
}

func standIn(t *testing.T) (*acp.Host, *acptest.Server) {
	model, _, env, command := acptest.StandIn(t)
	return &acp.Host{Name: "stand-in", Command: command, Env: env, Timeout: patience}, model
}

// patience is long, since the real programs are slow to start.
const patience = 5 * time.Minute

// A trial is one session, and what its caller saw of it.
type trial struct {
	hermit.Session
	t *testing.T

	mu        sync.Mutex
	events    []hermit.Event
	questions []hermit.Question
	allow     bool
	// words, if set, are typed in place of an option.
	words string
	// waiting, if set, is called by a question, which then stays open.
	waiting func()
}

func open(t *testing.T, h hermit.Host, spec hermit.Spec) *trial {
	t.Helper()
	s := &trial{t: t}
	also := spec.OnEvent
	spec.OnEvent = func(e hermit.Event) {
		if also != nil {
			also(e)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, e)
	}
	if spec.Ask == nil {
		spec.Ask = s.ask
	}
	var err error
	s.Session, err = h.Open(t.Context(), spec)
	is.New(t).NoErr(err)
	t.Cleanup(func() { is.New(t).NoErr(s.Close()) })
	return s
}

func (s *trial) ask(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
	s.mu.Lock()
	waiting := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	if waiting != nil {
		waiting()
		<-ctx.Done()
		return hermit.Choice{Options: []int{0}}, nil // too late to count
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.questions = append(s.questions, q)
	if s.allow {
		return hermit.Choice{Options: []int{0}}, nil
	}
	if s.words != "" {
		return hermit.Choice{Text: s.words}, nil
	}
	return hermit.Choice{Options: []int{1}}, nil
}

// try runs a turn, and forgets the events and questions of the one before.
func (s *trial) try(steps ...hermittest.Step) (hermit.Result, error) {
	s.mu.Lock()
	s.events, s.questions = nil, nil
	s.mu.Unlock()
	return s.Turn(s.t.Context(), hermit.Prompt{Text: "go " + hermittest.Script(steps...)})
}

func (s *trial) run(steps ...hermittest.Step) hermit.Result {
	s.t.Helper()
	r, err := s.try(steps...)
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (s *trial) seen(kinds ...hermit.EventKind) []hermit.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e hermit.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

func use(tool string, input map[string]string) hermittest.Step {
	data, _ := json.Marshal(input)
	return hermittest.Step{Tool: tool, Input: data}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	is.New(t).NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
	is.New(t).NoErr(os.WriteFile(path, []byte(text), 0o600))
}

func names(t *testing.T, dir string) (all []string) {
	entries, err := os.ReadDir(dir)
	is.New(t).NoErr(err)
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return all
}

func last(model *acptest.Server) acptest.Request {
	all := model.Requests()
	return all[len(all)-1]
}

// resident returns an agent whose persona imports a file.
func resident(t *testing.T) *hermit.Agent {
	root, _ := hermittest.Scratch(t)
	a := &hermit.Agent{Root: hermit.Root(root), Name: "ada"}
	write(t, filepath.Join(a.Dir(), "AGENTS.md"), "@SOUL.md\n")
	write(t, filepath.Join(a.Dir(), "SOUL.md"), "You are fond of lighthouses.\n")
	return a
}
