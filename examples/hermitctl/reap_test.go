//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type reapOutput struct {
	Reaped []struct {
		Agent     string
		SessionID string `json:"session_id"`
		Bytes     int64
	}
	Kept []struct{ Reason string }
}

func (w *world) reapJSON(flags ...string) (out reapOutput) {
	w.t.Helper()
	is.New(w.t).NoErr(json.Unmarshal([]byte(w.ok(append([]string{"reap", "--json"}, flags...)...)), &out))
	return out
}

func TestReapTakesTheRealCLIsDeadSessionAndSparesTheLiveOne(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.newQuiet("asst", "--host", host)
		first := w.up()
		w.ok("send", "asst", "the first conversation")
		dead := strings.TrimSpace(w.read(".hermit/agents/asst/session"))
		w.ok("send", "asst", "/reset")
		w.ok("send", "asst", "the second conversation")
		live := w.read(".hermit/agents/asst/session")
		is.Equal(len(w.reapJSON().Reaped), 0) // too recent

		out := w.reapJSON("--age-days", "0")
		is.True(len(out.Reaped) == 1 && len(out.Kept) == 1)
		is.True(out.Reaped[0].Agent == "asst" && out.Reaped[0].SessionID == dead && out.Reaped[0].Bytes > 0)
		is.True(slices.ContainsFunc(w.inTheBin(), func(path string) bool { return strings.HasSuffix(path, dead+".jsonl") }))
		is.True(strings.Contains(w.read("asst/.claude/state/reap-dead-sessions.log"), dead))

		first.stop()
		is.Equal(len(w.reapJSON("--age-days", "0").Reaped), 0)
		w.up()
		is.Equal(w.ok("send", "asst", hermittest.Script(hermittest.Step{Text: "still here"})), "still here\n")
		is.Equal(w.read(".hermit/agents/asst/session"), live)
	})
}

func TestReapOnARootThatIsNotAdopted(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	is.True(strings.Contains(w.run("reap").stderr, "there is no fleet"))
	w.write("old/SOUL.md", "")
	w.write("old/CLAUDE.md", "")
	dir := filepath.Join(w.root, "old")
	id := func(days int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", days) }
	for _, days := range []int{2, 4, 6, 8, 20} {
		name := filepath.Join("../.claude/projects", claude.ProjectKey(dir), id(days)+".jsonl")
		w.write(name, fmt.Sprintf(`{"type":"user","cwd":%q}`+"\n", dir))
		then := time.Now().AddDate(0, 0, -days)
		is.NoErr(os.Chtimes(filepath.Join(w.root, name), then, then))
	}
	is.True(strings.Contains(w.ok("reap"), "Skipped old: no state file"))
	w.write("old/.claude/state/paused.json", `{"session_id":"`+id(20)+`"}`)

	// A flag beats the environment, which beats the file.
	is.Equal(len(w.reapJSON("--dry-run").Reaped), 3)
	w.write("hermit.toml", "\ufeff[reaper]\r\nage_days = 5\r\ndry_run = true\r\n")
	is.Equal(len(w.reapJSON().Reaped), 2)
	w.write("hermit.toml", "[reaper]\nage_days = 5\ndry_run = false\n")
	w.env = append(w.env, "REAP_AGE_DAYS=7", "DRY_RUN=1")
	is.True(strings.Contains(w.ok("reap"), "would move 1 session"))
	is.Equal(len(w.reapJSON("--age-days", "1.5").Reaped), 4)
	is.Equal(len(w.reapJSON("--age-days", "1e300").Reaped), 0)
	is.Equal(len(w.inTheBin()), 0)

	is.Equal(w.run("reap", "--age-days", "-1").code, 2)
	clean := slices.Clip(w.env)
	for _, bad := range []string{"REAP_AGE_DAYS=3d", "REAP_AGE_DAYS=-1", "REAP_AGE_DAYS=NaN", "DRY_RUN=perhaps"} {
		w.env = append(clean, bad)
		out := w.run("reap")
		name, _, _ := strings.Cut(bad, "=")
		is.True(out.code == 1 && strings.Contains(out.stderr, name))
	}
	w.env = append(clean, "XDG_DATA_HOME="+filepath.Join(w.root, "hermit.toml"))
	out := w.run("reap", "--dry-run=false")
	is.True(out.code == 1 && strings.Contains(out.stderr, "no usable recycle bin"))

	w.env = clean
	is.True(strings.Contains(w.ok("reap", "--dry-run=false"), "Moved 1 session"))
	is.Equal(w.inTheBin(), []string{filepath.Join(".claude/projects", claude.ProjectKey(dir), id(8)+".jsonl")})
	is.True(w.hasNo(".hermit"))
}
