package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/backup"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestAnyWorkspaceComesBackAsItWas(t *testing.T) {
	names := []string{"a", "B c", "-rf", "é\n", `back\slash`, "Cargo.lock", "objects", "..x", "日本語", strings.Repeat("long", 40)}
	for seed := range uint64(6) {
		is, old, now := is.New(t), newMachine(t), newMachine(t)
		random := rand.New(rand.NewPCG(seed, 0))
		folders := []string{old.agent("a").Dir()}
		for range 50 {
			path := filepath.Join(folders[random.IntN(len(folders))], names[random.IntN(len(names))])
			if _, err := os.Lstat(path); err == nil {
				continue
			}
			switch random.IntN(4) {
			case 0:
				is.NoErr(os.Mkdir(path, 0o700|fs.FileMode(random.IntN(0o100))))
				folders = append(folders, path)
			case 1:
				is.NoErr(os.Symlink([]string{"..", "../../nowhere", "/no/such/place"}[random.IntN(3)], path))
			default:
				is.NoErr(os.WriteFile(path, bytes.Repeat([]byte("x"), random.IntN(1<<random.IntN(20))), 0o400|fs.FileMode(random.IntN(0o400))))
			}
		}
		then := time.Unix(1e9, 0)
		is.NoErr(os.Chtimes(old.path("a/SOUL.md"), then, then))
		before := describe(t, old.home)
		archive, report := old.backUp()
		is.Equal(report.Missing, nil)
		is.True(describe(t, old.home) == before) // a backup changes nothing
		now.mustRestore(archive)
		is.True(describe(t, now.path("a")) == describe(t, old.path("a")))
		info, err := os.Stat(now.path("a/SOUL.md"))
		is.NoErr(err)
		is.True(info.ModTime().Equal(then))
	}
}

func TestWhatIsTakenAndWhatIsNot(t *testing.T) {
	is, old := is.New(t), newMachine(t)
	old.talk(old.agent("a"), "{}\n")
	old.agent("b")
	old.write("b.toml", "[env]\nCODEX_HOME = \"~/fleet/a/.codex\"\nCLAUDE_CONFIG_DIR = \"~/fleet/logins\"\n")
	own := []string{
		".hermit/tokens/a", ".hermit/agents/a/unknown/record", ".hermit/later/a/record", ".hermit/agents/a/files/k/0/yarn.lock",
		".hermit/agents/a/reminders/1.json", ".hermit/agents/a/queue/1-aa.json", ".hermit/agents/a/seen/bb", ".hermit/agents/a/chrome/tabs.json",
		"a/cron/task.md", "a/yarn.lock", "a/browser/user-data/Default/Cookies", "a/.codex/config.toml",
	}
	fleets := []string{"README", ".hermit/tokens/hermit", ".hermit/tokens/b", ".hermit/web/keys/k.json", ".hermit/unknown.json", ".hermit/runs/done/receipt", ".hermit/agents/gone/journal"}
	never := []string{
		"../.claude/.credentials.json", "../.claude.json", "../.codex/auth.json", "a/.codex/auth.json", "a/.codex/shell_snapshots/s", "logins/.credentials.json",
		".hermit/fleet.lock", ".hermit/groups/g.json", ".hermit/bin/hermitctl", ".hermit/agents/a/process.json", ".hermit/agents/a/queue/.tmp-X",
		".hermit/agents/a/chrome/record.json", ".hermit/agents/a/files/k.sending", ".hermit/workers/w/worker.json", ".hermit/runs/open/run", ".tasks/open/x",
		"a/agent.pid", "a/.git/index.lock", "a/browser/chrome.json", "a/browser/user-data/SingletonLock", "a/browser/user-data/Default/Code Cache/x",
	}
	for _, name := range append(own, fleets...) {
		old.write(name, "1:"+name)
	}
	for _, name := range never {
		old.write(name, "SECRET")
	}
	is.NoErr(os.Symlink(old.path("../.codex/auth.json"), old.path("a/link")))
	is.NoErr(exec.Command(hermittest.Program(t, "mkfifo"), old.path("a/pipe")).Run())

	whole, report := old.backUp()
	named, _ := old.backUp("a")
	is.True(!bytes.Contains(unzipped(t, whole), []byte("SECRET")))
	is.True(!bytes.Contains(unzipped(t, named), []byte("SECRET")))
	is.True(!bytes.Contains(unzipped(t, named), []byte("tokens/hermit")))
	is.True(strings.Contains(notes(report), "Workers are not") && strings.Contains(notes(report), "The run open is not"))

	all, one, picked := newMachine(t), newMachine(t), newMachine(t)
	all.mustRestore(whole)
	one.mustRestore(named)
	picked.mustRestore(whole, "a")
	for _, name := range own {
		is.Equal([]string{all.read(name), one.read(name), picked.read(name)}, []string{"1:" + name, "1:" + name, "1:" + name})
	}
	for _, name := range fleets {
		is.Equal([]string{all.read(name), one.read(name), picked.read(name)}, []string{"1:" + name, "", ""})
	}
	is.True(!all.has("a/pipe") && !all.has("a/.unfinished") && !picked.has("b.toml"))
}

// A message goes from one record into another as in the bridge: the one that takes
// it is written, and then the other is moved to seen/.
func TestNoMessageIsLostFromAQueueThatMoves(t *testing.T) {
	is, old := is.New(t), newMachine(t)
	a := old.agent("a")
	for i := range 100 {
		old.write(fmt.Sprintf(".hermit/agents/a/queue/5%03d-k.json", i), "{}")
	}
	old.write(".hermit/agents/a/queue/9-k.json", "the message")
	old.write(".hermit/agents/a/seen/old", "")
	var moving sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer moving.Wait()
	defer stop()
	moving.Go(func() {
		for from, to := "9-k.json", "1-k.json"; ctx.Err() == nil; from, to = to, from {
			temp := a.Private("queue", ".tmp-X")
			if err := errors.Join(os.WriteFile(temp, []byte("the message"), 0o600), os.Rename(temp, a.Private("queue", to)), os.Remove(a.Private("queue", from))); err != nil {
				t.Error(err)
				return
			}
			_ = os.WriteFile(old.path("a/"+to), nil, 0o600) // files come and go in the workspace too
			_ = os.Remove(old.path("a/" + from))
			time.Sleep(rand.N(4 * time.Millisecond))
		}
	})
	for range 40 {
		archive, report := old.backUp()
		is.Equal(report.Missing, nil)
		is.True(bytes.Contains(unzipped(t, archive), []byte("the message")))
	}
}

func TestATranscriptIsTakenUpToItsLastWholeLine(t *testing.T) {
	long := strings.Repeat(`{"n":1}`+"\n", 50_000)
	for given, want := range map[string]string{
		"{}\n{\"half":       "{}\n",
		"{}\n{\"whole\":1}": "{}\n{\"whole\":1}",
		long + `{"` + strings.Repeat("x", 200_000): long,
	} {
		old, now := newMachine(t), newMachine(t)
		old.talk(old.agent("a"), given)
		archive, _ := old.backUp()
		now.mustRestore(archive)
		is.New(t).True(now.read(now.transcript("a")) == want)
	}
}

func TestFilesThatGrowShrinkOrCannotBeRead(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	old.agent("a")
	const size = 1 << 20
	old.write("a/grows", strings.Repeat("g", size))
	old.write("a/shrinks", strings.Repeat("s", size))
	old.write("a/vanishes", "")
	old.write("a/secret", "")
	is.NoErr(os.Chmod(old.path("a/secret"), 0))
	var archive bytes.Buffer
	report, err := backup.Write(t.Context(), &archive, old.config, backup.Options{Progress: func(p backup.Progress) {
		switch {
		case p.Bytes > size+1000:
			_ = os.Truncate(old.path("a/shrinks"), 10)
		case p.Bytes > 1000:
			_ = os.Truncate(old.path("a/grows"), 2*size)
			_ = os.Remove(old.path("a/vanishes"))
		}
	}})
	is.NoErr(err)
	is.Equal(len(report.Notes), 1)
	is.True(strings.Contains(notes(report), "shrinks shrank"))
	if os.Geteuid() != 0 {
		is.Equal(report.Missing, []string{old.path("a/secret") + ": permission denied"})
	}
	now.mustRestore(archive.Bytes())
	is.True(now.read("a/grows") == strings.Repeat("g", size))
	is.True(!now.has("a/vanishes"))
}

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	is, old := is.New(t), newMachine(t)
	old.agent("a")
	path := old.path("a/fleet.tar.gz")
	first, err := backup.WriteFile(t.Context(), path, old.config, backup.Options{})
	is.NoErr(err)
	again, err := backup.WriteFile(t.Context(), path, old.config, backup.Options{})
	is.NoErr(err)
	is.Equal([]int{first.Files, again.Files}, []int{2, 2}) // neither holds an archive

	before := describe(t, old.home)
	ctx, cancel := context.WithCancel(t.Context())
	_, err = backup.WriteFile(ctx, path, old.config, backup.Options{Progress: func(backup.Progress) { cancel() }})
	is.True(errors.Is(err, context.Canceled))
	_, err = backup.WriteFile(t.Context(), old.path("a/SOUL.md"), old.config, backup.Options{})
	is.True(errors.Is(err, fs.ErrExist))
	is.Equal(describe(t, old.home), before)
}

func TestWriteEndsThoughNoOneReads(t *testing.T) {
	is, old := is.New(t), newMachine(t)
	old.agent("a")
	r, w := io.Pipe()
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1))
		cancel()
	}()
	_, err := backup.Write(ctx, w, old.config, backup.Options{})
	is.True(errors.Is(err, context.Canceled))
}

func BenchmarkBackupAndRestore(b *testing.B) {
	old := newMachine(b)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range 20 {
		a := old.agent("a" + strconv.Itoa(i))
		var transcript strings.Builder
		for transcript.Len() < 5e6 {
			fmt.Fprintf(&transcript, `{"type":"assistant","uuid":"%x","text":"some words of an answer"}`+"\n", random.Uint64())
		}
		old.talk(a, transcript.String())
		for j := range 200 {
			old.write(fmt.Sprintf("%s/memory/%d.md", a.Name, j), transcript.String()[:2000])
		}
	}
	archive, report := old.backUp()
	b.Run("backup", func(b *testing.B) {
		b.SetBytes(report.Bytes)
		b.ReportAllocs()
		for b.Loop() {
			_, err := backup.Write(b.Context(), io.Discard, old.config, backup.Options{})
			is.New(b).NoErr(err)
		}
	})
	b.Run("restore", func(b *testing.B) {
		b.SetBytes(report.Bytes)
		b.ReportAllocs()
		for b.Loop() {
			newMachine(b).mustRestore(archive)
		}
	})
}
