//go:build unix

package schedule_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func TestACheckDecidesWhetherTheModelRuns(t *testing.T) {
	is := is.New(t)
	home, _ := hermittest.Scratch(t)
	ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	until := func(happened func() bool) {
		t.Helper()
		for !happened() {
			if ctx.Err() != nil {
				t.Fatal("it never happened")
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	host := &hermittest.Host{OnTurn: func(context.Context, hermittest.Call) (hermit.Result, error) { return hermit.Result{Text: "done"}, nil }}
	started := make(chan struct{})
	f := &fleet.Fleet{
		Config: fleet.Config{Root: hermit.Root(home), DefaultHost: "fake"}, Hosts: map[string]hermit.Host{"fake": host},
		Parts: []fleet.Part{schedule.Part{}}, OnStart: func() { close(started) },
	}
	full, boxed := hermit.Agent{Root: f.Root, Name: "full"}, hermit.Agent{Root: f.Root, Name: "boxed", Sandboxed: true}
	for a, role := range map[hermit.Agent]string{full: "full-access", boxed: "impl"} {
		is.NoErr(os.Mkdir(a.Dir(), 0o755))
		is.NoErr(hermit.WriteFile(f.Path(a.Name), []byte("role = '"+role+"'")))
	}
	add := func(a hermit.Agent, name, check string) {
		is.NoErr(a.WriteFile("cron/"+name+".md", []byte("---\nevery: 1s\ncheck: "+check+"\n---\nlook")))
	}
	read := func(name string) string {
		data, _ := full.ReadFile(name) // empty until it is written
		return string(data)
	}
	entry := func(a hermit.Agent, name string) (found schedule.Entry) {
		entries, err := schedule.List(a)
		is.NoErr(err)
		for _, e := range entries {
			if e.Name == name {
				found = e
			}
		}
		return found
	}
	add(full, "watch", `mv news seen 2>/dev/null || exit 2; sleep 600 >/dev/null 2>&1 & echo $! >pid; echo "$HERMIT_AGENT: $(cat seen)"`)
	add(full, "typo", "echo >>tries; no-such-command")
	add(full, "syntax", "if then")
	add(boxed, "watch", "touch escaped")
	dev, project := hermit.Agent{Root: f.Root, Name: "dev"}, t.TempDir()
	is.NoErr(os.Mkdir(dev.Dir(), 0o755))
	is.NoErr(hermit.WriteFile(f.Path("dev"), []byte("role = 'full-access'\ndir = '"+project+"'")))
	add(dev, "where", "touch here; false")
	running.Go(func() { _ = f.Run(ctx) })
	<-started

	until(func() bool {
		return len(read("tries")) >= 3 && entry(full, "watch").Declined && entry(full, "syntax").Failure != ""
	})
	until(func() bool { return entry(dev, "where").Declined })
	_, err := os.Stat(project + "/here")
	is.NoErr(err)
	is.Equal(len(host.Calls()), 0)
	is.True(strings.Contains(entry(full, "typo").Failure, "no-such-command"))
	until(func() bool { return read(".claude/state/typo.log") != "" })
	is.Equal(strings.Count(read(".claude/state/typo.log"), "its check failed"), 1)
	client := local.Client{Root: f.Root}
	said, err := client.Call(ctx, "cron-run", "full", "watch")
	is.NoErr(err)
	is.True(strings.Contains(said, "status 2"))

	is.NoErr(full.WriteFile("news", []byte("it broke")))
	until(func() bool { return strings.Contains(read(".claude/state/watch.log"), "done") })
	is.Equal(len(host.Calls()), 1)
	is.True(strings.HasSuffix(host.Calls()[0].Prompt.Text, "\n> full: it broke"))
	pid, err := strconv.Atoi(strings.TrimSpace(read("pid")))
	is.NoErr(err)
	left, err := hermit.FindProcess(pid)
	is.True(err != nil || !left.Alive())

	is.True(strings.Contains(entry(boxed, "watch").Problem, "full access"))
	_, err = client.Call(ctx, "cron-run", "boxed", "watch")
	is.True(err != nil && strings.Contains(err.Error(), "full access"))
	// A Scheduler that was not told the role takes none for granted.
	_, err = new(schedule.Scheduler).RunNow(ctx, hermit.Agent{Root: f.Root, Name: "boxed"}, "watch")
	is.True(err != nil && strings.Contains(err.Error(), "full access"))
	_, err = boxed.ReadFile("escaped")
	is.True(errors.Is(err, fs.ErrNotExist))
}
