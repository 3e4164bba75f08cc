package reaper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestTheLedgerForgetsOnlyWhatIsGoneForGood(t *testing.T) {
	for _, host := range []string{"claude", "codex"} {
		is, f := is.New(t), newFarm(t)
		a, home := f.agent("a"), filepath.Join(f.home, "."+host)
		is.NoErr(os.Mkdir(home, 0o700))
		f.name(a, statusFile, "claimed")
		for _, e := range []hermit.LedgerEntry{
			{Session: "gone", Home: home},
			{Session: "gone with its store", Home: filepath.Join(f.home, "removed")},
			{Session: "claimed", Home: home},
			{Session: "in another store", Home: f.home},
			{Session: "just begun", Home: home, Started: time.Now()},
			{Session: "last", Home: home},
		} {
			e.Host = host
			is.NoErr(a.Record(e))
		}
		for _, want := range []string{"gone, gone with its store, claimed, in another store, just begun, last", "claimed, in another store, just begun, last"} {
			f.DryRun = !f.DryRun
			_, err := f.Reap(t.Context())
			is.NoErr(err)
			ledger, err := a.Ledger()
			is.NoErr(err)
			var ids []string
			for _, e := range ledger {
				ids = append(ids, e.Session)
			}
			is.Equal(strings.Join(ids, ", "), want)
		}
	}
}

func TestACopyOfARootReapsOnlyItsOwn(t *testing.T) {
	for _, host := range []string{"claude", "codex"} {
		is, f := is.New(t), newFarm(t)
		original := f.agent("a")
		early, _ := f.session(host, original.Dir(), "")
		put(t, original.Private("ledger.jsonl"), `{"session":"`+early+`","host":"`+host+`"}`, 0) // as the first release wrote it
		begin := func(a hermit.Agent, dir string) string {
			id, _ := f.session(host, dir, "")
			is.NoErr(a.Record(hermit.LedgerEntry{Session: id, Host: host}))
			return id
		}
		begin(original, original.Dir())
		begin(original, filepath.Join(f.home, "repo"))

		f.Config.Root += "-copy"
		is.NoErr(os.CopyFS(string(f.Config.Root), os.DirFS(string(original.Root))))
		copied := f.agent("a")
		is.NoErr(copied.SetSession(""))
		own := begin(copied, filepath.Join(f.home, "repo"))
		report, err := f.Reap(t.Context())
		is.NoErr(err)
		is.True(len(report.Reap) == 1 && report.Reap[0].ID == own)
		is.Equal(len(report.Keep), 3)
		for _, v := range report.Keep {
			is.Equal(v.Reason, "it began in another root, "+string(original.Root))
		}

		f.Config.Root += "-link"
		is.NoErr(os.Symlink(string(original.Root), string(f.Config.Root)))
		is.NoErr(original.SetSession(""))
		report, err = f.Reap(t.Context())
		is.NoErr(err)
		is.Equal(len(report.Reap), 3) // a link to the original is no copy
	}
}
