package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestDoctorNamesTornRecordsAndItsMendsWork(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	w.up().stop()
	for _, torn := range []string{"", "\x00\x00", `{"own`} {
		w.write(".hermit/format", torn)
		w.write(".hermit/fleet.json", torn)
		w.examine("records fail: format is damaged", "records fail: fleet.json is damaged")
		is.Equal(w.read(".hermit/format"), torn)
	}
	w.write(".hermit/format", "2\n")
	w.examine("records fail: upgrade it")
	is.NoErr(os.Remove(filepath.Join(w.root, ".hermit", "format")))
	is.NoErr(os.Remove(filepath.Join(w.root, ".hermit", "fleet.json")))
	w.up().stop()
	w.examine("records ok")
}

func TestDoctorNamesAMissingTranscriptAndAMissingCopy(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		fleet := w.up()
		chat.Say(script(step{Text: "noted"}))
		w.expect(chat, "noted")
		is.NoErr(os.Remove(filepath.Join(w.root, ".hermit", "bin", "hermitctl")))
		w.examine("transcripts ok: (1)", "hermitctl fail: is missing")
		fleet.stop()

		removeTranscripts := func(dir string) {
			is.NoErr(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
				if err == nil && strings.HasSuffix(path, ".jsonl") && e.Name() != "ledger.jsonl" {
					err = os.Remove(path)
				}
				return err
			}))
		}
		removeTranscripts(filepath.Join(w.home, "."+host))
		if host == "claude" {
			w.examine("transcripts ok") // the kept copy would be put back
			removeTranscripts(filepath.Join(w.root, ".hermit"))
		}
		w.write(".hermit/bin/hermitctl", "\x00")
		w.examine("transcripts warn: of a's conversation", "transcripts warn: stored it under "+filepath.Join(w.home, "."+host), "hermitctl fail: permission denied")
	})
}

// The real CLI is asked too, so that the doctor cannot drift from it.
func TestDoctorKnowsWhetherAnAgentCanRunHermitctl(t *testing.T) {
	t.Parallel()
	const policy = "\n[shell_environment_policy]\n"
	for _, c := range []struct{ host, file, add, want string }{
		{"claude", ".claude/settings.json", `{"env":{"PATH":"/usr/bin:/bin"}}`, "fail: a cannot run hermitctl: env.PATH"},
		{"claude", "hermits/a/.claude/settings.local.json", `{"env":{"PATH":"$PATH:/usr/bin:/bin"}}`, "fail: settings.local.json"},
		{"claude", ".claude/settings.json", `{"env":{"PATH":"/usr/bin:/bin:ROOT/.hermit/bin/"}}`, "ok"},
		{"codex", ".codex/config.toml", policy + `inherit = "none"`, "fail: policy.inherit"},
		{"codex", ".codex/config.toml", policy + `inherit = "core"`, "warn: HERMIT_ROOT"},
		{"codex", ".codex/config.toml", policy + `set = {PATH = "/usr/bin:/bin"}`, "fail: set.PATH"},
		{"codex", ".codex/config.toml", policy + `exclude = ["pa*"]`, "fail: exclude"},
		{"codex", ".codex/config.toml", policy + `include_only = ["HOME"]`, "fail: include_only"},
		{"codex", ".codex/config.toml", policy + `include_only = ["PATH", "HERMIT_*"]`, "ok"},
	} {
		t.Run(c.host+" "+c.want, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			content := strings.ReplaceAll(c.add, "ROOT", w.root)
			if c.host == "claude" {
				w.useClaude()
			} else {
				w.useCodex()
				content = w.fromHome(c.file) + content
			}
			_, chat := w.newOnBot(w.useTelegram(), "a", "--host", c.host)
			w.atHome(c.file, content)
			w.up()
			chat.Say(script(step{Shell: `hermitctl version >version; echo -n "$HERMIT_ROOT" >root`}, step{Text: "tried"}))
			w.expect(chat, "tried")
			is.Equal(w.read("a/version") == "", strings.HasPrefix(c.want, "fail"))
			is.Equal(w.read("a/version") != "" && w.read("a/root") != "", c.want == "ok")
			w.examine("hermitctl " + c.want)
		})
	}
}

func TestDoctorNamesARootThatCannotBeOnAPath(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useEcho()
	w.root = filepath.Join(w.home, "a:b")
	w.env = append(w.env, "HERMIT_ROOT="+w.root)
	w.up().stop()
	w.examine("hermitctl fail: cannot be on a PATH")
}
