package claudetest_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestDrivesTheRealCLI(t *testing.T) {
	is := is.New(t)
	server, home, env := claudetest.Start(t)
	run := func(prompt string) string {
		cmd := exec.Command("claude", "-p", "--dangerously-skip-permissions", "--", prompt)
		cmd.Dir, cmd.Env = home, env
		out, err := cmd.Output()
		is.NoErr(err)
		return strings.TrimSpace(string(out))
	}
	server.Script(hermittest.Step{Text: "queued"})
	prompt := "add " + hermittest.Script(hermittest.Step{Shell: "echo $((40+2))"}, hermittest.Step{Text: "carried"})
	is.Equal(run(prompt), "carried")
	is.Equal(run("plain"), "queued")

	requests := server.Requests()
	is.Equal(len(requests), 3)
	is.Equal(requests[1].Prompts, []string{prompt})
	is.Equal(requests[1].ToolResults, []string{"42"})
	is.True(requests[1].Session != requests[2].Session)
}

func TestActsAsARealModel(t *testing.T) {
	type step = hermittest.Step
	const text = "Some words, long enough to cut."
	for name, c := range map[string]struct {
		steps    []step
		result   string
		requests int
	}{
		"silent":     {[]step{{Silent: true}}, "", 2}, // the CLI asks once more
		"truncated":  {[]step{{Text: "one", Truncated: true}, {Text: "two"}}, "two", 2},
		"mid-text":   {[]step{{Text: text, Drop: hermittest.MidText}}, text, 2},
		"after text": {[]step{{Text: text, Drop: hermittest.AfterText}}, text, 2},
		"sub-agent": {[]step{
			claudetest.Subagent(step{Text: hermittest.Script(step{Text: "outcome"})}), {Text: "promise"},
		}, "outcome", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is := is.New(t)
			server, home, env := claudetest.Start(t)
			cmd := exec.Command("claude", "-p", "--dangerously-skip-permissions", "--", hermittest.Script(c.steps...))
			cmd.Dir = home
			cmd.Env = env
			out, err := cmd.Output()
			is.NoErr(err)
			lines := strings.Split(strings.TrimSpace(string(out)), "\n")
			is.Equal(lines[len(lines)-1], c.result)
			is.True(len(server.Requests()) >= c.requests)
		})
	}
}

// Claude Code is the usual client: see Server.Setup.
func ExampleServer() {
	server := claudetest.NewServer()
	defer server.Close()
	server.Script(hermittest.Step{Text: "Hello."})

	resp, err := http.Post(server.URL+"/v1/messages", "application/json",
		strings.NewReader(`{"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"Hi"}]}`))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	fmt.Println(server.Requests()[0].Prompt, strings.Contains(string(reply), "Hello."))
	// Output: Hi true
}
