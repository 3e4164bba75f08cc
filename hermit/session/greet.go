package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// greeting is the first request of MCP.
const greeting = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
	`"capabilities":{},"clientInfo":{"name":"hermitkit","version":"1"}}}`

var errSilent = errors.New("it does not answer")

func (s *Servers) greetProgram(ctx context.Context, server hermit.MCPServer) (err error) {
	env := slices.Clone(s.env)
	for name, value := range server.Env {
		env = append(env, name+"="+value)
	}
	program, err := findProgram(server.Command[0], hermit.Getenv(env, "PATH"))
	if err != nil {
		return err
	}
	cmd := exec.Command(program, server.Command[1:]...)
	cmd.Dir = s.spec.Dir
	cmd.Env = env
	group := s.spec.Group()
	defer func() { err = errors.Join(err, group.Kill()) }()
	answered := make(chan error, 1)
	process, err := Start(group, cmd, func(line []byte, _ error) {
		var reply struct {
			Result, Error *struct{ Message string }
		}
		switch {
		case json.Unmarshal(line, &reply) != nil || len(answered) > 0:
		case reply.Error != nil:
			answered <- fmt.Errorf("it refuses to start: %s", s.quote(server, reply.Error.Message))
		case reply.Result != nil:
			answered <- nil
		}
	})
	if err != nil {
		return err
	}
	process.Send([]byte(greeting))
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-process.Done():
	}
	stderr, exit := process.Wait()
	ended := fmt.Sprintf("it ends as it starts (%v)", cmp.Or(exit, errors.New("exit status 0")))
	if stderr != "" {
		ended += ": " + s.quote(server, stderr)
	}
	return errors.New(ended)
}

// findProgram looks on the server's PATH, which need not be ours.
func findProgram(name, path string) (string, error) {
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(found) {
			return found, nil
		}
	}
	return "", fmt.Errorf("there is no program %s on its PATH", name)
}

// quote returns the end of what a server has said, as one line, less each value
// that it was given which is long enough to be a secret.
func (s *Servers) quote(server hermit.MCPServer, text string) string {
	const shortestSecret, longest = 6, 400
	values := slices.Collect(maps.Values(server.Env))
	for _, pair := range s.env {
		name, value, _ := strings.Cut(pair, "=")
		if name != "HERMIT_ROOT" && name != "HERMIT_AGENT" && slices.Contains(s.spec.Env, pair) || soundsSecret(name) {
			values = append(values, value)
		}
	}
	for _, word := range server.Command[1:] {
		if _, value, inFlag := strings.Cut(word, "="); inFlag {
			values = append(values, value)
		}
		if !strings.HasPrefix(word, "-") {
			values = append(values, word)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, value := range values {
		if len(value) >= shortestSecret {
			text = strings.ReplaceAll(text, value, "…")
		}
	}
	letters := []rune(strings.Join(strings.Fields(text), " "))
	if len(letters) > longest {
		return "…" + string(letters[len(letters)-longest:])
	}
	return string(letters)
}

func soundsSecret(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS"}, func(word string) bool {
		return strings.Contains(strings.ToUpper(name), word)
	})
}

// greetURL names neither the address nor what the server says, which may repeat a header.
func greetURL(ctx context.Context, server hermit.MCPServer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(greeting))
	if err != nil {
		return errors.New("its url is malformed")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for name, value := range server.Headers {
		request.Header.Set(name, value)
	}
	// A redirect would take the headers elsewhere.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("it cannot be reached: %w", failed.Err))
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	status := fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	kind := response.Header.Get("Content-Type")
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("it answers %s, so check its headers", status)
	case code != http.StatusOK:
		return fmt.Errorf("it answers %s, so check its url", status)
	case !strings.HasPrefix(kind, "application/json") && !strings.HasPrefix(kind, "text/event-stream"):
		return errors.New("what answers at its url does not speak MCP")
	}
	return nil
}
