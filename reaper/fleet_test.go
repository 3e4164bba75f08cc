package reaper_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/reaper"
)

// A farm is a root and the stores of both CLIs, read by the real archives.
type farm struct {
	reaper.Fleet
	t    testing.TB
	home string
	made int
}

func newFarm(t testing.TB) *farm {
	home, err := filepath.EvalSymlinks(t.TempDir())
	is.New(t).NoErr(err)
	f := &farm{t: t, home: home}
	f.Config = fleet.Config{Root: hermit.Root(filepath.Join(home, "fleet")), BareRole: hermit.FullAccess}
	f.Reaper.Bin.Dir = filepath.Join(home, "Trash")
	env := []string{"HOME=" + home}
	f.Archives = map[string]hermit.Archive{"claude": &claude.Host{Env: env}, "codex": &codex.Host{Env: env}}
	return f
}

// agent makes a workspace as create-hermit-agent does, with no state.
func (f *farm) agent(name string) hermit.Agent {
	a := hermit.Agent{Root: f.Config.Root, Name: name}
	put(f.t, filepath.Join(a.Dir(), "SOUL.md"), "", 0)
	put(f.t, filepath.Join(a.Dir(), "CLAUDE.md"), "", 0)
	return a
}

func (f *farm) name(a hermit.Agent, file, id string) {
	if filepath.Ext(file) == ".json" {
		id = `{"session_id":"` + id + `"}`
	}
	put(f.t, filepath.Join(a.Dir(), file), id, 0)
}

const statusFile, pausedFile, threadFile = ".claude/state/session-status.json", ".claude/state/paused.json", "state/thread.txt"

// session stores an old session that began in dir, with rest after its first
// line, and returns its id and its transcript.
func (f *farm) session(host, dir, rest string) (id, path string) {
	f.made++
	id = fmt.Sprintf("019b0000-0000-7000-8000-%012d", f.made)
	if host == "codex" {
		path = filepath.Join(f.home, ".codex/sessions/2026/01", fmt.Sprintf("%02d", 1+f.made%28), "rollout-2026-01-01T00-00-00-"+id+".jsonl")
		return id, put(f.t, path, fmt.Sprintf(`{"type":"session_meta","payload":{"id":%q,"cwd":%q}}`+"\n%s", id, dir, rest), 9*day)
	}
	path = filepath.Join(f.home, ".claude/projects", claude.ProjectKey(dir), id+".jsonl")
	return id, put(f.t, path, fmt.Sprintf(`{"type":"user","cwd":%q,"message":{"content":"hi"}}`+"\n%s", dir, rest), 9*day)
}

func TestOnlyAnAgentsDeadSessionsGo(t *testing.T) {
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			is, f := is.New(t), newFarm(t)
			a, twin := f.agent("a_b"), f.agent("a-b") // one project key
			elsewhere := filepath.Join(f.home, "repo")
			stays := map[string]bool{}
			add := func(dir string, stay bool) string {
				id, path := f.session(host, dir, "")
				stays[path] = stay
				return id
			}
			for _, file := range []string{statusFile, pausedFile, threadFile} {
				f.name(a, file, add(a.Dir(), true))
			}
			f.name(twin, statusFile, add(a.Dir(), true))
			add(elsewhere, true)
			add(filepath.Join(string(f.Config.Root), "a.b"), true)
			dead, twins, worker := add(a.Dir(), false), add(twin.Dir(), false), add(elsewhere, false)
			for _, id := range []string{worker, dead, "long gone"} {
				is.NoErr(a.Record(hermit.LedgerEntry{Session: id, Host: host}))
			}
			project, images := filepath.Join(f.home, ".claude/projects", claude.ProjectKey(a.Dir())), filepath.Join(f.home, ".codex/generated_images")
			stays[put(t, filepath.Join(project, dead, "tool-results/out.txt"), "", 9*day)] = host != "claude"
			stays[put(t, filepath.Join(images, dead, "1.png"), "", 9*day)] = host != "codex"
			stays[put(t, filepath.Join(project, "memory/MEMORY.md"), "", 9*day)] = true
			stays[put(t, filepath.Join(project, "notes.jsonl"), fmt.Sprintf(`{"cwd":%q}`, a.Dir()), 9*day)] = true

			for _, f.DryRun = range []bool{true, false} {
				report, err := f.Reap(t.Context())
				is.NoErr(err)
				owners := map[string]string{}
				for _, v := range report.Reap {
					owners[v.ID] = v.Agent
				}
				is.Equal(owners, map[string]string{dead: "a_b", worker: "a_b", twins: "a-b"})
				for path, stay := range stays {
					is.Equal(exists(path), stay || f.DryRun)
				}
			}
			ledger, err := a.Ledger()
			is.NoErr(err)
			is.Equal(ledger, []hermit.LedgerEntry{{Session: "long gone", Host: host}})
		})
	}
}

func TestAnAgentInDoubtIsSkippedWithTheReason(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	good, missing, torn, unset := f.agent("good"), f.agent("missing"), f.agent("torn"), f.agent("unset")
	for _, a := range []hermit.Agent{good, missing, torn, unset} {
		if f.session("claude", a.Dir(), ""); a != missing {
			f.name(a, statusFile, "current")
		}
	}
	put(t, filepath.Join(torn.Dir(), pausedFile), `{"session_id":"01`, 0)
	put(t, f.Config.Path("unset"), "role = ", 0)
	lent, _ := f.session("claude", good.Dir(), "")
	is.NoErr(torn.Record(hermit.LedgerEntry{Session: lent, Host: "claude"}))

	report, err := f.Reap(t.Context())
	is.NoErr(err)
	is.True(len(report.Reap) == 1 && report.Reap[0].Agent == "good")
	is.Equal(reasons(report.Keep), map[string]string{lent: "in the ledger of torn, which was skipped"})
	is.Equal(len(report.Skipped), 3)
	for i, cause := range []string{"no state file", "paused.json", "unset.toml"} {
		is.True(strings.Contains(report.Skipped[i].Reason, cause))
		is.True(strings.Contains(report.String(), report.Skipped[i].Reason))
	}
}

func TestProtectionIsReadAgainBeforeEachMove(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	a := f.agent("a")
	f.name(a, statusFile, "current")
	first, firstPath := f.session("claude", a.Dir(), "")
	woken, _ := f.session("claude", a.Dir(), "")
	opened, _ := f.session("claude", a.Dir(), "")
	asked := 0
	f.Reaper.Protected = func(_ context.Context, s reaper.Session) (string, error) {
		if asked++; asked == 4 { // planned, and the first is about to go
			f.name(a, pausedFile, woken)
			put(t, filepath.Join(f.home, ".claude/sessions/1.json"), fmt.Sprintf(`{"pid":%d,"sessionId":%q}`, os.Getpid(), opened), 0)
		}
		return "", nil
	}
	report, err := f.Reap(t.Context())
	is.NoErr(err)
	is.True(report.Reap[0].ID == first && !exists(firstPath))
	is.Equal(reasons(report.Keep), map[string]string{woken: "the conversation or wake target of a", opened: "in use"})
}

func TestALinkOutOfTheStoreIsNotFollowed(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	a := f.agent("a")
	f.name(a, statusFile, "current")
	for _, host := range []string{"claude", "codex"} {
		id, path := f.session(host, a.Dir(), "")
		is.NoErr(a.Record(hermit.LedgerEntry{Session: id, Host: host}))
		outside := filepath.Join(f.home, host+"-outside")
		is.NoErr(os.Rename(filepath.Dir(path), outside))
		is.NoErr(os.Symlink(outside, filepath.Dir(path)))
	}
	report, err := f.Reap(t.Context())
	is.NoErr(err)
	is.Equal(len(report.Reap), 0)
}

func TestReportFormats(t *testing.T) {
	is := is.New(t)
	verdict := func(agent, id, reason string, bytes int64) reaper.Verdict {
		s := reaper.Session{Agent: agent, Transcript: hermit.Transcript{ID: id, Modified: time.Now()}}
		return reaper.Verdict{Session: s, Reason: reason, Bytes: bytes}
	}
	report := reaper.Report{Agents: []string{"asst", "b"}}
	report.Reap = []reaper.Verdict{verdict("asst", "1", "", 2_500_000), verdict("asst", "2", "", 0)}
	report.Keep = []reaper.Verdict{verdict("b", "3", "recent", 0)}
	is.Equal(report.String(), `AGENT  REAPED  SIZE    KEPT
asst   2       2.5 MB  0
b      0       0 B     1
Moved 2 sessions (2.5 MB) to the recycle bin.`)
	data, err := json.Marshal(report)
	is.NoErr(err)
	is.Equal(string(data), `{"dry_run":false,"reaped":[{"agent":"asst","session_id":"1","bytes":2500000},{"agent":"asst","session_id":"2","bytes":0}],`+
		`"kept":[{"agent":"b","session_id":"3","reason":"recent"}],"skipped":[]}`)
}

func TestASessionOfARunningTurnStaysBeforeItIsNamed(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	f.Reaper.Age = time.Nanosecond
	a := f.agent("a")
	is.NoErr(a.SetSession(""))
	old, _ := f.session("codex", a.Dir(), "")
	_, fresh := f.session("codex", a.Dir(), "")
	began := time.Now().Add(-time.Minute)
	is.NoErr(os.Chtimes(fresh, began, began))
	is.NoErr(a.UpdateStatus(func(s *hermit.Status) { s.Activity, s.LastPrompt = hermit.Running, hermit.UnixTime(began.Unix()) }))
	report, err := f.Reap(t.Context())
	is.NoErr(err)
	is.Equal(len(report.Reap), 1)
	is.Equal(report.Reap[0].ID, old)
}
