package worker_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestListFindsTheWorkersOwnEvent(t *testing.T) {
	r := newRig(t, "stand-in")
	w := r.spawn(r.spec("job", idles))
	r.Equal(r.list()[0].Event, "") // there is no map yet

	r.NoErr(r.crew.Events.Put(pane.Event{Pane: w.Pane, Server: "earlier", Dir: w.Dir, Name: "Stop", Time: w.Started.Add(-time.Hour)}))
	r.NoErr(r.crew.Events.Put(pane.Event{Pane: w.Pane, Server: "another", Dir: r.repo, Name: "Stop", Time: time.Now()}))
	r.Equal(r.list()[0].Event, "")

	r.eventually("it has been idle", func() bool { return r.list()[0].Idle >= 1 })
	now := time.Now()
	r.NoErr(r.crew.Events.Put(pane.Event{Pane: w.Pane, Dir: w.Dir, Session: "after /clear", Name: "PreToolUse", Tool: "Bash", Time: now}))
	r.NoErr(os.WriteFile(filepath.Join(string(r.crew.Events), "torn.json"), []byte("\x00{"), 0o600))
	all, err := r.crew.List(t.Context())
	r.True(err != nil && len(all) == 1)
	r.True(all[0].Event == "PreToolUse" && all[0].Tool == "Bash" && all[0].Idle <= int64(time.Since(now).Seconds()))
}

func TestListAsksGHOnceIn30Seconds(t *testing.T) {
	r := newRig(t, "stand-in")
	r.spawn(r.spec("job", idles))
	r.True(r.list()[0].Pull == nil) // there is no gh

	r.sh(r.home, `printf '#!/bin/sh\necho "$PWD $*" >>"$HOME/calls"\ncat "$HOME/answer"\n' >gh; chmod +x gh
		echo '[{"number":12,"state":"OPEN","url":"https://example.invalid/12","createdAt":"2020-01-02T03:04:05Z"}]' >answer`)
	for range 2 {
		r.Equal(r.list()[0].Pull, &worker.PullRequest{Number: 12, State: "OPEN", URL: "https://example.invalid/12"})
	}
	r.Equal(r.sh(r.home, "cat calls"), r.repo+" pr list --head wt/job --state all --limit 1 --json number,state,url,createdAt")

	old := time.Now().Add(-31 * time.Second)
	r.NoErr(os.Chtimes(filepath.Join(r.crew.Records, "job", "pull.json"), old, old))
	r.sh(r.home, "rm answer") // so that gh fails
	for range 2 {
		r.True(r.list()[0].Pull == nil)
	}
	r.Equal(r.sh(r.home, "wc -l <calls"), "2")
}

func TestListLeavesOutThePullOfAnEarlierWorkerOfThatName(t *testing.T) {
	r := newRig(t, "stand-in")
	r.spawn(r.spec("job", idles))
	mergedPull := func(created time.Time) *worker.PullRequest {
		answer := `[{"number":7,"state":"MERGED","createdAt":"` + created.UTC().Format(time.RFC3339) + `"}]`
		r.NoErr(os.WriteFile(r.crew.GH, []byte("#!/bin/sh\necho '"+answer+"'\n"), 0o700))
		r.NoErr(os.RemoveAll(filepath.Join(r.crew.Records, "job", "pull.json")))
		return r.list()[0].Pull
	}
	r.True(mergedPull(time.Now().Add(-24*time.Hour)) == nil)
	r.Equal(mergedPull(time.Now().Add(time.Minute)).Number, 7)
}
