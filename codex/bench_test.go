package codex_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
)

// bareServer returns a function that runs a turn on an app server with nothing
// of ours around it.
func (r *rig) bareServer() (turn func()) {
	cmd := exec.Command("codex", "app-server")
	cmd.Dir = r.agent.Dir()
	cmd.Env = r.host.Env
	in, err := cmd.StdinPipe()
	r.NoErr(err)
	out, err := cmd.StdoutPipe()
	r.NoErr(err)
	r.NoErr(cmd.Start())
	r.t.Cleanup(func() {
		in.Close()
		r.NoErr(cmd.Wait())
	})
	lines := bufio.NewReader(out)
	calls := 0
	call := func(method, params, awaited string) []byte {
		calls++
		fmt.Fprintf(in, `{"id":%d,"method":%q,"params":%s}`+"\n", calls, method, params)
		for {
			line, err := lines.ReadBytes('\n')
			r.NoErr(err)
			if bytes.Contains(line, []byte(awaited)) {
				return line
			}
		}
	}
	call("initialize", `{"clientInfo":{"name":"bare","version":"1"}}`, `"result"`)
	var started struct {
		Result struct{ Thread struct{ ID string } }
	}
	r.NoErr(json.Unmarshal(call("thread/start", `{"sandbox":"danger-full-access","approvalPolicy":"never"}`, `"result"`), &started))
	params := fmt.Sprintf(`{"threadId":%q,"input":[{"type":"text","text":"hi"}]}`, started.Result.Thread.ID)
	return func() { r.True(bytes.Contains(call("turn/start", params, `"turn/completed"`), []byte(`"text":"ok"`))) }
}

// bareExec returns a function that runs a turn with "codex exec resume".
func (r *rig) bareExec() (turn func()) {
	run := func(args ...string) []byte {
		cmd := exec.Command("codex", append([]string{"exec", "--json", "--dangerously-bypass-approvals-and-sandbox"}, args...)...)
		cmd.Dir = r.agent.Dir()
		cmd.Env = r.host.Env
		out, err := cmd.Output()
		r.NoErr(err)
		return out
	}
	var started struct {
		ID string `json:"thread_id"`
	}
	r.NoErr(json.NewDecoder(bytes.NewReader(run("hi"))).Decode(&started))
	return func() { run("resume", started.ID, "hi") }
}

// The three take turns, so that their conversations grow alike. The targets are
// at most 1.25 for x-bare, and 0.5 for x-exec-resume.
func BenchmarkWarmCodexTurn(b *testing.B) {
	r := newRig(b)
	r.host.Protocol = codex.AppServer
	r.NoErr(r.agent.WriteFile("AGENTS.md", []byte("@SOUL.md\n")))
	r.NoErr(r.agent.WriteFile("SOUL.md", []byte("You are a crab.")))
	s := r.open(hermit.Spec{Role: hermit.FullAccess, Stream: true})
	ours := func() {
		result, err := s.Turn(b.Context(), hermit.Prompt{Text: "hi"})
		r.NoErr(err)
		r.True(result.Text == "ok" && !result.NoCompact)
	}
	ours()
	turns := []func(){ours, r.bareServer(), r.bareExec()}
	turns[1]()
	times := make([][]time.Duration, len(turns))
	for round := 0; b.Loop(); round++ {
		// What a turn leaves to do after its end slows the next, so the order varies.
		for _, i := range [][]int{{0, 1, 2}, {1, 0, 2}}[round%2] {
			began := time.Now()
			turns[i]()
			times[i] = append(times[i], time.Since(began))
		}
	}
	median := func(i int) float64 {
		slices.Sort(times[i])
		return float64(times[i][len(times[i])/2])
	}
	b.ReportMetric(median(0), "ns/op")
	b.ReportMetric(median(0)/median(1), "x-bare")
	b.ReportMetric(median(0)/median(2), "x-exec-resume")
}
