// Command service has a coding agent triage bug reports over HTTP.
//
//	go run ./examples/service -host codex -dir ~/src/shop
//	curl -N -d 'The basket forgets its items' http://127.0.0.1:8080/triage
//
// The reply is JSON, one value a line: the agent's events as it works, and last
// {"verdict":…} or {"error":…}. The agent reads the code and may run "make test".
// There is no login, so anyone on this machine can use it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/answer"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

type verdict struct {
	Cause    string `json:"cause" jsonschema:"the likely cause, in one sentence"`
	Urgent   bool   `json:"urgent"`
	Assignee string `json:"assignee" jsonschema:"who is on call for the team concerned"`
}

type rotaQuery struct {
	Team string `json:"team" jsonschema:"web or payments"`
}

// onCall is the agent's tool. Its error goes to the model, which can try again.
func onCall(_ context.Context, q rotaQuery) (string, error) {
	if pager, ok := map[string]string{"web": "@web-day", "payments": "@pay-night"}[q.Team]; ok {
		return pager, nil
	}
	return "", fmt.Errorf("there is no team %q: try web or payments", q.Team)
}

type service struct {
	host hermit.Host
	dir  string
}

// approve lets the agent run the project's tests, and nothing else that needs leave.
func (s service) approve(_ context.Context, q hermit.Question) (hermit.Choice, error) {
	var input struct{ Command, Cwd, Workdir string }
	err := json.Unmarshal(q.Input, &input)
	isShell := slices.Contains([]string{"Bash", "bash", "shell", "run_shell_command"}, q.Tool)
	isTests := regexp.MustCompile(`^(make test|(/usr)?/bin/\w*sh -l?c 'make test')$`).MatchString(input.Command)
	isHere := slices.Contains([]string{"", s.dir}, input.Cwd+input.Workdir)
	if err != nil || !isShell || !isTests || !isHere {
		return hermit.Choice{}, errors.New(`no one is here to ask, and only "make test" is allowed`)
	}
	return hermit.Choice{Options: []int{0}}, nil
}

// triage gives each report a session of its own, which ends if the client hangs up.
func (s service) triage(ctx context.Context, report string, send func(any)) (verdict, error) {
	agent, err := s.host.Open(ctx, hermit.Spec{Dir: s.dir, Role: hermit.Restricted, Ask: s.approve})
	if err != nil {
		return verdict{}, err
	}
	defer agent.Close()
	for event, err := range session.Stream(ctx, agent, hermit.Prompt{Text: "Find the cause of this bug, and who is on call for it:\n\n" + report}) {
		if err != nil {
			return verdict{}, err
		}
		send(event)
	}
	v, _, err := answer.Get[verdict](ctx, agent, hermit.Prompt{Text: "Give your verdict."})
	return v, err
}

func (s service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	report, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
	if err != nil || len(report) == 0 {
		http.Error(w, "send a bug report of at most 64 KiB as the body", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	send := func(line any) { // if a write fails, the request's context ends
		_ = json.NewEncoder(w).Encode(line)
		_ = http.NewResponseController(w).Flush()
	}
	if v, err := s.triage(r.Context(), string(report), send); err != nil {
		send(map[string]string{"error": err.Error()})
	} else {
		send(map[string]verdict{"verdict": v})
	}
}

func main() {
	name := flag.String("host", "claude", "the agent: claude, codex, gemini or opencode")
	dir := flag.String("dir", ".", "the project's folder")
	port := flag.String("port", "8080", "the port on 127.0.0.1")
	flag.Parse()
	host, known := map[string]hermit.Host{
		"claude": &claude.Host{}, "codex": &codex.Host{Protocol: codex.AppServer},
		"gemini": acp.Gemini(), "opencode": acp.Opencode(),
	}[*name]
	if !known {
		log.Fatalf("unknown host %q: use claude, codex, gemini or opencode", *name)
	}
	spec, err := hermit.Spec{Dir: *dir}.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+*port)
	if err != nil {
		log.Fatal(err)
	}
	host = tool.Offer(host, tool.New("on_call", "Says who is on call for a team.", onCall))

	// The host in the pattern, and the check of the origin, keep web pages out.
	mux := http.NewServeMux()
	mux.Handle("POST 127.0.0.1/triage", http.NewCrossOriginProtection().Handler(service{host, spec.Dir}))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server := &http.Server{Handler: mux, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() {
		if err := server.Serve(listener); ctx.Err() == nil {
			log.Fatal(err)
		}
	}()
	fmt.Printf("http://%s/triage\n", listener.Addr())
	<-ctx.Done()
	_ = server.Shutdown(context.Background()) // waits until each agent's processes have ended
}
