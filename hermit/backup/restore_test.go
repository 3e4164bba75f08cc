package backup_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/backup"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

func TestPathsFollowTheMove(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	old.talk(old.agent("a"), "{}\n")
	old.write("../stays/x", "")
	const settings = "# was \"%[1]s/x\"\r\ndir = %[2]s\r\n[env]\r\nCODEX_HOME = \"%[3]s/stays\"\r\nDATA = '%[1]s/stays'\r\nOTHER = \"%[1]s2/x\"\r\n"
	old.write("a.toml", fmt.Sprintf(settings, old.home, "'"+old.home+"/src'", old.home))
	const record = `{"later":12345678901234567890,"message":{"text":%q},"replies":[{"files":[%q]}]}`
	old.write(".hermit/agents/a/queue/1-aa.json", fmt.Sprintf(record, old.path("x"), old.path("x")))
	const hooks = `{"command": "'%s' hook state"}`
	old.write("a/.claude/settings.json", fmt.Sprintf(hooks, old.path(".hermit/bin/hermitctl")))
	is.NoErr(os.Symlink(old.path("a/SOUL.md"), old.path("a/link")))

	archive, report := old.backUp()
	is.True(strings.Contains(notes(report), "src, which is not in the backup"))
	report = now.mustRestore(archive)
	is.True(strings.Contains(notes(report), now.home+"/src, which is not there"))
	is.Equal(now.read("a.toml"), fmt.Sprintf(settings, old.home, `"`+now.home+`/src"`, now.home))
	is.Equal(now.read(".hermit/agents/a/queue/1-aa.json"), fmt.Sprintf(record, old.path("x"), now.path("x")))
	is.Equal(now.read("a/.claude/settings.json"), fmt.Sprintf(hooks, now.path(".hermit/bin/hermitctl")))
	target, _ := os.Readlink(now.path("a/link"))
	is.Equal(target, now.path("a/SOUL.md"))
	member, err := now.config.Member("a")
	is.NoErr(err)
	ledger, err := member.Agent.Ledger()
	is.NoErr(err)
	is.Equal(ledger[0].Home, filepath.Join(now.home, ".claude"))
}

func TestAWorktreeLeavesTheOriginalAlone(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	git := func(dir string, args ...string) {
		cmd := exec.Command(hermittest.Program(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + old.home, "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %q: %v: %s", args, err, out)
		}
	}
	dir := old.agent("a").Dir()
	git(dir, "init")
	git(dir, "commit", "--allow-empty", "-m", "first")
	git(dir, "worktree", "add", "side")
	archive, _ := old.backUp()
	before := describe(t, old.home)
	now.mustRestore(archive)
	git(now.path("a/side"), "commit", "--allow-empty", "-m", "second")
	git(now.path("a"), "fsck")
	git(now.path("a"), "worktree", "remove", "side")
	is.Equal(describe(t, old.home), before)
}

func TestATranscriptThatIsAlreadyThere(t *testing.T) {
	old := newMachine(t)
	old.talk(old.agent("a"), "1\n2\n")
	memory := func(m *machine) string { return filepath.Dir(m.transcript("a")) + "/memory/MEMORY.md" }
	old.write(memory(old), "the agent's")
	archive, _ := old.backUp("a")
	for there, want := range map[string]string{"1\n": "1\n2\n", "1\n2\n": "1\n2\n", "1\n2\n3\n": "1\n2\n3\n", "1\n9\n": ""} {
		is, now := is.New(t), newMachine(t)
		now.write(now.transcript("a"), there)
		now.write(memory(now), "the user's")
		is.NoErr(os.RemoveAll(now.path(".")))
		before := describe(t, now.home)
		_, err := now.restore(archive)
		if want == "" {
			is.True(errors.Is(err, fs.ErrExist))
			is.Equal(describe(t, now.home), before)
			continue
		}
		is.NoErr(err)
		is.Equal(now.read(now.transcript("a")), want)
		is.Equal(now.read(memory(now)), "the user's")
		beside, _ := filepath.Glob(now.path(memory(now)) + ".restored-*")
		is.Equal(len(beside), 1)
	}
}

func TestTotalsTravelWithTheirAgentAndCountOnce(t *testing.T) {
	is, old, now, third := is.New(t), newMachine(t), newMachine(t), newMachine(t)
	spend := func(m *machine, agent string, cost float64) {
		(&journal.Journal{Root: m.config.Root}).Count(journal.Total{Day: "2026-01-02", Agent: agent, Turns: 1, Usage: hermit.Usage{Cost: cost}})
	}
	spent := func(m *machine) (all string) {
		totals, err := (&journal.Journal{Root: m.config.Root}).Totals("", time.Time{}, time.Time{})
		is.NoErr(err)
		for _, t := range totals {
			all += fmt.Sprintf("%s:%d:%v ", t.Agent, t.Turns, t.Cost)
		}
		return all
	}
	old.agent("a")
	old.agent("other")
	now.agent("z")
	spend(old, "a", 0.1)
	spend(old, "other", 2)
	spend(now, "z", 4)
	whole, _ := old.backUp()
	third.mustRestore(whole)
	is.Equal(spent(third), "a:1:0.1 other:1:2 ")
	now.mustRestore(whole, "a")
	is.Equal(spent(now), "a:1:0.1 z:1:4 ")

	spend(now, "a", 0.2)
	back, _ := now.backUp("a")
	is.True(!bytes.Contains(unzipped(t, back), []byte("\tz\t")))
	is.NoErr(workspace.Remove(old.config, "a", os.RemoveAll))
	old.mustRestore(back)
	is.Equal(spent(old), "a:2:0.3 other:1:2 ")
}

func TestAConversationThatTheOriginalStillHasIsNamed(t *testing.T) {
	is, old := is.New(t), newMachine(t)
	old.write("../project/x", "")
	old.talk(old.agent("a"), "{}\n")
	old.write("a.toml", `dir = "~/project"`)
	old.write(old.transcript("../project"), "{}\n")
	archive, _ := old.backUp()
	beside := *old
	beside.config.Root = hermit.Root(filepath.Join(old.home, "second"))
	is.True(strings.Contains(notes(beside.mustRestore(archive)), "a shares a conversation"))
	is.True(!strings.Contains(notes(newMachine(t).mustRestore(archive)), "shares"))
}

func TestARefusalChangesNothing(t *testing.T) {
	old := newMachine(t)
	old.talk(old.agent("a"), "1\n2\n")
	old.write(".hermit/tokens/a", "17:secret")
	old.write("twin.toml", `parent = "a"`)
	archive, _ := old.backUp()
	for _, c := range []struct{ agent, file, content, want string }{
		{"a", "a/notes", "", "already there"},
		{"a", "A.toml", "", "the name is taken"},
		{"a", ".hermit/tokens/z", "17:reissued", "bot is already in use"},
		{"a", ".hermit/agents/a/session", "another", "overwrites nothing"},
		{"twin", "z/notes", "", "restore a too"},
		{"", "z/notes", "", "already has agents"},
	} {
		is, now := is.New(t), newMachine(t)
		now.agent("z")
		is.NoErr(now.config.Root.Init())
		now.write(".hermit/provision.lock", "")
		now.write(now.transcript("a"), "1\n")
		now.write(c.file, c.content)
		before := describe(t, now.home)
		_, err := now.restore(archive, strings.Fields(c.agent)...)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.file, err, c.want)
		}
		is.Equal(describe(t, now.home), before)
	}
}

func TestAWholeFleetIsNotRestoredUnderARunningOne(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	old.agent("a")
	archive, _ := old.backUp()
	unlock, err := now.config.Root.Lock()
	is.NoErr(err)
	defer unlock()
	_, err = now.restore(archive)
	is.True(err != nil && strings.Contains(err.Error(), "stop its fleet first"))
	is.True(now.has(".hermit/fleet.lock") && !now.has("a"))
}

func TestACutOrChangedArchiveLeavesNothing(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	old.talk(old.agent("a"), "{}\n")
	archive, _ := old.backUp()
	before := describe(t, now.home)
	random := rand.New(rand.NewPCG(7, 0))
	bad := [][]byte{nil, []byte("plain text, and no archive"), zipped([]byte("no tar")), append(bytes.Clone(archive), "more bytes than a header"...)}
	for i := range 60 {
		bad = append(bad, archive[:random.IntN(len(archive))], archive[:len(archive)-1-i%20])
		changed := zipped(unzipped(t, archive)) // uncompressed, every bit counts
		changed[20+random.IntN(len(changed)-40)] ^= 1 << random.IntN(8)
		bad = append(bad, changed)
	}
	for _, data := range bad {
		_, err := now.restore(data)
		if !errors.Is(err, backup.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
		is.Equal(describe(t, now.home), before)
	}
}

func TestACancelAtAnyStepLeavesNothing(t *testing.T) {
	is, old, now := is.New(t), newMachine(t), newMachine(t)
	old.talk(old.agent("a"), "{}\n")
	old.talk(old.agent("b"), "{}\n")
	archive, _ := old.backUp()
	before := describe(t, now.home)
	for at := 1; ; at++ {
		ctx, cancel := context.WithCancel(t.Context())
		steps := 0
		_, err := backup.Restore(ctx, bytes.NewReader(archive), now.config, backup.Options{Progress: func(backup.Progress) {
			if steps++; steps == at {
				cancel()
			}
		}})
		cancel()
		if steps < at {
			is.NoErr(err)
			is.True(at > 20)
			return
		}
		is.True(errors.Is(err, context.Canceled))
		is.Equal(describe(t, now.home), before)
	}
}

func escapes(outside string) map[string][]entry {
	settings := entry{name: "root/a.toml"}
	parcel := entry{name: "conversations/a/0/" + session + ".jsonl", content: "{}\n"}
	link := func(name string) entry { return entry{name: name, content: outside, kind: tar.TypeSymlink} }
	home := func(dir string) entry {
		return entry{name: "root/a.toml", content: fmt.Sprintf("[env]\nCLAUDE_CONFIG_DIR = %q\n", dir)}
	}
	return map[string][]entry{
		"dots":             {settings, {name: "root/a/../../../../../x"}},
		"absolute":         {settings, {name: outside + "/x"}},
		"below a link":     {settings, link("root/a/l"), {name: "root/a/l/x"}},
		"over a link":      {settings, link("root/a/l"), {name: "root/a/l", content: "x"}},
		"linked workspace": {settings, link("root/a")},
		"linked settings":  {link("root/a.toml")},
		"linked records":   {settings, link("root/.hermit/agents")},
		"linked parcel":    {settings, link(parcel.name)},
		"hard link":        {settings, {name: "root/a/l", content: outside, kind: tar.TypeLink}},
		"pipe":             {settings, {name: "root/a/p", kind: tar.TypeFifo}},
		"CLI's settings":   {settings, {name: "conversations/a/0/settings.json"}},
		"home elsewhere":   {home(outside + "/new"), parcel},
		"home is a link":   {home("~/fleet/a/l"), link("root/a/l"), parcel},
		"home has a link":  {home("~/fleet/a/l"), link("root/a/l/projects"), parcel},
	}
}

func TestNothingIsWrittenOutsideTheTargets(t *testing.T) {
	outside := t.TempDir()
	for name, entries := range escapes(outside) {
		t.Run(name, func(t *testing.T) {
			is, now := is.New(t), newMachine(t)
			before := describe(t, outside) + describe(t, now.home)
			_, err := now.restore(forge(t, entries...))
			t.Log(err)
			is.True(err != nil)
			is.Equal(describe(t, outside)+describe(t, now.home), before)
		})
	}
	now := newMachine(t)
	now.mustRestore(forge(t, entry{name: "root/a.toml"}, entry{name: "root/.hermit/groups/g.json"})) // so forge is not at fault
	is.New(t).True(now.has("a.toml") && !now.has(".hermit/groups"))
}

// The input is the tar file, since no change would get past gzip's checksum.
func FuzzRestore(f *testing.F) {
	f.Add(unzipped(f, forge(f, entry{name: "root/a.toml", content: `dir = "/x"`}, entry{name: "root/.hermit/agents/a/queue/1.json", content: `{"files":["/x"]}`},
		entry{name: "root/a/.git", content: "gitdir: /x"}, entry{name: "conversations/a/0/" + session + ".jsonl", content: "{}\n"})))
	for _, entries := range escapes("../../outside") {
		f.Add(unzipped(f, forge(f, entries...)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		is, now := is.New(t), newMachine(t)
		// Whatever the settings say, the CLIs' homes stay in the scratch folder.
		now.config.Sections = []string{"env"}
		outside := filepath.Join(now.home, "outside")
		is.NoErr(os.Mkdir(outside, 0o700))
		home, others := describe(t, now.home), describe(t, outside)
		if _, err := now.restore(zipped(data)); err != nil {
			is.Equal(describe(t, now.home), home)
		}
		is.Equal(describe(t, outside), others)
	})
}
