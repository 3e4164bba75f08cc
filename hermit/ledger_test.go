package hermit_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestLedgerSurvivesATornEntry(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Name: "a", Root: rootWith(t, map[string]string{
		".hermit/agents/a/ledger.jsonl": "\n" + `{"session":"one"}` + "\n" + `{"session":"to`,
	})}
	is.NoErr(a.Record(hermit.LedgerEntry{Session: "two", Host: "codex", Aside: true}))
	entries, err := a.Ledger()
	is.NoErr(err)
	is.Equal(entries, []hermit.LedgerEntry{{Session: "one"}, {Session: "two", Host: "codex", Aside: true}})
}

func TestForgettingLosesNoConcurrentRecord(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Root: rootWith(t, nil), Name: "a"}
	var all sync.WaitGroup
	for i := range 12 {
		all.Go(func() {
			id := strconv.Itoa(i)
			is.NoErr(a.Record(hermit.LedgerEntry{Session: "dead" + id}))
			is.NoErr(a.Record(hermit.LedgerEntry{Session: id, Host: "kept"}))
			is.NoErr(a.Forget("unknown", "dead"+id))
		})
	}
	all.Wait()
	entries, err := a.Ledger()
	is.NoErr(err)
	is.Equal(len(entries), 12)
	for _, e := range entries {
		is.Equal(e.Host, "kept")
	}
}

func TestClaimsListsWhatAnyFileNames(t *testing.T) {
	const own, status, paused, thread = ".hermit/agents/a/session", "a/.claude/state/session-status.json", "a/.claude/state/paused.json", "a/state/thread.txt"
	for name, c := range map[string]struct {
		files     map[string]string
		sandboxed bool
		want      []string
		doubt     bool
	}{
		"all differ":          {files: map[string]string{own: "1\n", status: `{"session_id":"2"}`, paused: `{"session_id":"3"}`, thread: "\ufeff4\r\n"}, want: []string{"1", "2", "3", "4"}},
		"all agree":           {files: map[string]string{own: "1\n", status: `{"session_id":"1"}`}, want: []string{"1"}},
		"after a reset":       {files: map[string]string{own: "\n"}},
		"no files":            {doubt: true},
		"a status with no id": {files: map[string]string{status: `{"state":"idle"}`}, doubt: true},
		"a broken file":       {files: map[string]string{status: `{"session_id":"2"}`, paused: `{"session_id":`}, want: []string{"2"}, doubt: true},
		"a sandbox's word":    {files: map[string]string{status: `{"session_id":"2"}`}, sandboxed: true, want: []string{"2"}, doubt: true},
		"a blank wake target": {files: map[string]string{status: `{"session_id":"2"}`, paused: ""}, want: []string{"2"}, doubt: true},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			a := hermit.Agent{Root: rootWith(t, c.files), Name: "a", Sandboxed: c.sandboxed}
			is.NoErr(hermit.WriteFile(a.Dir()+"/SOUL.md", nil))
			got, err := a.Claims()
			is.Equal(err != nil, c.doubt)
			is.Equal(append([]string(nil), got...), c.want)
		})
	}
}
