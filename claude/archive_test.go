package claude_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
)

const someID = "0d02dd3e-8bdf-4d0c-87c3-8872780510e2"

func id(n int) string { return fmt.Sprintf("%08d", n) + someID[8:] }

func (r *rig) stored(dir, name string) string {
	return filepath.Join(r.home, ".claude/projects", claude.ProjectKey(dir), name)
}

// transcript stores a session that began in dir.
func (r *rig) transcript(dir, id, rows string) string {
	return r.write(r.stored(dir, id+".jsonl"), fmt.Sprintf("{\"type\":\"queue-operation\"}\n{\"cwd\":%q}\n%s", dir, rows))
}

func TestProjectKeyIsTheCLIs(t *testing.T) {
	r := newRig(t)
	long := filepath.Dir(r.write("a.b_c 日本😀/"+strings.Repeat("café", 50)+"/file", ""))
	r.is.NoErr(os.Symlink(long, r.path("link")))
	result := r.run(r.open(hermit.Spec{Dir: r.path("link")}), step{Usage: hermit.Usage{Input: 700, Output: 7}})
	r.await("the transcript", func() bool {
		stored, _ := r.host.Inspect(t.Context(), r.home, result.Session)
		return stored.Context == 707
	})
	found, err := r.host.Transcripts(t.Context(), r.path("link"))
	r.is.NoErr(err)
	r.is.Equal(len(found), 1)
	r.is.True(found[0].ID == result.Session && found[0].Dir == long && found[0].InUse)
}

func TestTranscriptsAreOnlyTheFoldersOwn(t *testing.T) {
	r := fakeRig(t, "")
	mine, other := r.path("a_b"), r.path("a-b")
	own := r.transcript(mine, id(1), fmt.Sprintf("{\"cwd\":%q}\n", other))
	r.write(r.stored(mine, id(1)+"/subagents/agent.jsonl"), "")
	r.transcript(other, id(2), "")
	r.transcript(mine, "notes", "")
	r.write(r.stored(mine, "memory/MEMORY.md"), "")
	r.write(r.stored(mine, id(3)+".jsonl"), "broken")
	r.is.NoErr(os.Symlink(own, r.stored(mine, id(4)+".jsonl")))
	linked := r.transcript(mine, id(5), "")
	r.is.NoErr(os.Symlink(r.agent.Dir(), r.stored(mine, id(5))))

	found, err := r.host.Transcripts(t.Context(), mine)
	r.is.NoErr(err)
	r.is.Equal(len(found), 2)
	r.is.Equal(found[0].Paths, []string{own, r.stored(mine, id(1))})
	r.is.Equal(found[1].Paths, []string{linked})

	away := r.path("away")
	r.write("elsewhere/"+id(6)+".jsonl", fmt.Sprintf("{\"cwd\":%q}\n", away))
	r.is.NoErr(os.Symlink(r.path("elsewhere"), r.stored(away, "")))
	found, err = r.host.Transcripts(t.Context(), away)
	r.is.NoErr(err)
	r.is.Equal(len(found), 0)
	for _, id := range []string{id(4), id(6), id(7), "../" + id(1), ""} {
		_, err := r.host.Inspect(t.Context(), mine, id)
		r.is.True(errors.Is(err, hermit.ErrSessionLost))
	}
}

func TestStaleRegistryEntries(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a reused pid can be told only on Linux")
	}
	r := fakeRig(t, "")
	self, err := hermit.FindProcess(os.Getpid())
	r.is.NoErr(err)
	for i, p := range []hermit.Process{self, {PID: self.PID, Start: self.Start + 1}, {PID: 1 << 30}} {
		r.transcript(r.agent.Dir(), id(i), "")
		r.write(filepath.Join(r.home, ".claude/sessions", fmt.Sprint(i, ".json")), fmt.Sprintf(`{"pid":%d,"procStart":"%d","sessionId":%q}`, p.PID, p.Start, id(i)))
	}
	found, err := r.host.Transcripts(t.Context(), r.agent.Dir())
	r.is.NoErr(err)
	r.is.Equal([]bool{found[0].InUse, found[1].InUse, found[2].InUse}, []bool{true, false, false})
}

const (
	promptRow = `{"type":"user","message":{"content":"the prompt"}}` + "\n"
	answerRow = `{"type":"assistant","message":{"usage":{"input_tokens":100,"cache_read_input_tokens":20,"output_tokens":3}}}` + "\n"
)

func TestInspectSkipsWhatIsNotTheConversation(t *testing.T) {
	r := fakeRig(t, "")
	rows := promptRow + answerRow +
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","content":"` + strings.Repeat("x", 300_000) + `"}]}}
{"type":"assistant","isSidechain":true,"message":{"usage":{"input_tokens":9}}}
{"type":"assistant","message":{"model":"<synthetic>","usage":{"input_tokens":0}}}
{"type":"user","isMeta":true,"message":{"content":"a reminder"}}
{"type":"user","message":{"content":"<task-notification>done</task-notification>"}}
{"type":"last-prompt","lastPrompt":"the pr…"}
`
	for end, want := range map[string]int64{
		`{"type":"user","mess`: 123,
		`{"type":"system","subtype":"compact_boundary","compactMetadata":{"postTokens":45}}`: 45,
	} {
		r.transcript(r.agent.Dir(), someID, rows+end)
		got, err := r.host.Inspect(t.Context(), r.agent.Dir(), someID)
		r.is.NoErr(err)
		r.is.Equal(got.Context, want)
		r.is.Equal(got.LastPrompt, "the prompt")
	}
}

func TestConversationSurvivesTheCleanUp(t *testing.T) {
	r := newRig(t)
	converse := func(spec hermit.Spec, text string) string {
		s := r.open(spec)
		defer s.Close()
		id := r.say(s, text).Session
		// Before Close, since a fleet may be killed.
		r.is.Equal(r.exists(r.agent.Private("claude/kept", id+".jsonl")), !spec.Aside)
		return id
	}
	aside := r.spec()
	aside.Aside = true
	r.server.Script(step{Text: "ok"}, step{Shell: "seq 60000"}) // too long to be inline, so it makes a sidecar
	former, current, beside := converse(r.spec(), "former"), converse(r.spec(), "remember me"), converse(aside, "aside")
	dir := r.agent.Dir()
	r.is.True(r.exists(r.stored(dir, current+"/tool-results")))

	r.shell(`rm -f ~/.claude/.last-cleanup; find ~/.claude/projects -exec touch -t 202001010000 {} +`)
	bystander := r.open(hermit.Spec{Dir: r.home})
	r.say(bystander, "any Claude Code cleans up")
	r.await("the clean-up", func() bool {
		left, _ := filepath.Glob(r.stored(dir, "????????-*"))
		return len(left) == 0
	})
	r.is.NoErr(bystander.Close())

	for _, id := range []string{former, beside} {
		_, err := r.host.Open(t.Context(), r.resuming(id))
		r.is.True(errors.Is(err, hermit.ErrSessionLost))
	}
	r.is.Equal(converse(r.resuming(current), "again"), current)
	r.is.Equal(r.last().Prompts, []string{"remember me", "again"})
	r.is.True(r.exists(r.stored(dir, current+"/tool-results")))
}

// An agent that never hibernates may say nothing for a month.
func TestConversationSurvivesACleanUpUnderItsProcess(t *testing.T) {
	for _, then := range []string{"exit", "a turn"} {
		t.Run(then, func(t *testing.T) {
			r := newRig(t)
			s := r.open(r.spec())
			id, want := r.say(s, "remember me").Session, []string{"remember me"}
			path := r.stored(r.agent.Dir(), id+".jsonl")
			r.await("the answer is stored", func() bool { return strings.Contains(r.read(path), `"last-prompt"`) })
			r.is.NoErr(os.Remove(path))
			if then == "a turn" {
				r.say(s, "a month later")
				want = append(want, "a month later")
			}
			r.is.NoErr(s.Close())
			r.say(r.open(r.resuming(id)), "again")
			r.is.Equal(r.last().Prompts, append(want, "again"))
		})
	}
}

func TestKeepForATerminal(t *testing.T) {
	for name, root := range map[string]string{"link": "", "copy to another filesystem": "/dev/shm"} {
		t.Run(name, func(t *testing.T) {
			r := fakeRig(t, "")
			if root != "" {
				other, err := os.MkdirTemp(root, "hk")
				if err != nil {
					t.Skip(err)
				}
				defer os.RemoveAll(other)
				r.is.NoErr(os.Symlink(other, r.agent.Root.Private()))
			}
			path := r.transcript(r.agent.Dir(), someID, promptRow)
			r.is.NoErr(r.host.Keep(r.agent, someID))
			want := r.read(r.transcript(r.agent.Dir(), someID, promptRow+answerRow))
			r.is.NoErr(os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -40)))
			r.is.NoErr(r.host.Keep(r.agent, someID))
			r.is.NoErr(os.RemoveAll(filepath.Dir(path)))
			r.is.NoErr(r.host.Keep(r.agent, someID)) // must not drop the only copy

			r.launch(r.resuming(someID), "")
			r.is.Equal(r.read(path), want)
			info, err := os.Stat(path)
			r.is.NoErr(err)
			r.is.True(time.Since(info.ModTime()) < time.Hour) // or the resume itself would clean it up
		})
	}
}

// BenchmarkInspect reads a transcript of 100 MB; the baseline is one of 1 MB.
func BenchmarkInspect(b *testing.B) {
	is := is.New(b)
	host, dir := &claude.Host{Home: b.TempDir()}, b.TempDir()
	turn := promptRow + `{"type":"attachment","text":"` + strings.Repeat("x", 10_000) + "\"}\n" + answerRow
	for i, size := range []int{1e6, 100e6} {
		rows := fmt.Sprintf("{\"cwd\":%q}\n", dir) + strings.Repeat(turn, size/len(turn))
		is.NoErr(hermit.WriteFile(filepath.Join(host.Home, "projects", claude.ProjectKey(dir), id(i)+".jsonl"), []byte(rows)))
	}
	var spent [2]time.Duration
	for b.Loop() {
		for i := range spent {
			start := time.Now()
			got, err := host.Inspect(b.Context(), dir, id(i))
			spent[i] += time.Since(start)
			is.NoErr(err)
			is.Equal(got.Context, int64(123))
		}
	}
	b.ReportMetric(float64(spent[1])/float64(b.N), "ns/op")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-baseline")
}
