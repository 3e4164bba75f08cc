package hook

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
)

const usersSettings = `{
	"zebra": 12345678901234567890.0,
	"hooks": {
		"Stop": [
			{
				"hooks": [
					{
						"type": "command",
						"command": "a && b > é",
						"args": [
							"hook",
							"state"
						]
					}
				]
			}
		]
	},
	"env": {
		"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "12"
	}
}
`

func settingsIn(r *rig, content string) (s Settings, read func() string) {
	s = Settings{Path: r.write("settings.json", content), Command: []string{"/my tools/hermitctl", "hook"}}
	return s, func() string {
		data, _ := os.ReadFile(s.Path)
		return string(data)
	}
}

func allHooks() []string {
	return strings.Fields(strings.Replace(strings.Join(claude.HookNames(), " "), "role-guard", "role-guard=impl", 1))
}

func TestInstallRepeatsAndUndoesInAnyOrder(t *testing.T) {
	is, random := is.New(t), rand.New(rand.NewPCG(1, 2))
	for _, original := range []string{usersSettings, strings.ReplaceAll(usersSettings, "\n", "\r\n"), "{}\n"} {
		s, read := settingsIn(newRig(t), original)
		installed := map[string]bool{}
		for range 60 {
			spec, install, edit := allHooks()[random.IntN(len(allHooks()))], random.IntN(3) > 0, s.Uninstall
			if install {
				edit = s.Install
			}
			changed, err := edit(spec)
			is.NoErr(err)
			is.Equal(changed, installed[spec] != install)
			installed[spec] = install
			is.Equal(strings.Contains(read(), `"`+stopCap+`": "40"`), installed["keep-going"])
		}
		_, err := s.Uninstall(claude.HookNames()...)
		is.NoErr(err)
		is.Equal(read(), original)
	}
}

func TestInstallReplacesItsOwnEntry(t *testing.T) {
	is := is.New(t)
	s, read := settingsIn(newRig(t), "\ufeff"+`{"hooks":{"PermissionRequest":[{"hooks":[
		{"type":"command","command":"mine"},{"type":"command","command":"/old/hermitctl","args":["hook","notify","never"]}]}]}}`)
	_, err := s.Install("notify=unfocused")
	is.NoErr(err)
	is.Equal(strings.Join(strings.Fields(read()), ""), `{"hooks":{"PermissionRequest":[{"hooks":[{"type":"command","command":"mine"}]},`+
		`{"hooks":[{"type":"command","command":"/mytools/hermitctl","args":["hook","notify","unfocused"]}]}]}}`)
}

func TestInstallLeavesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"a\": 1,\n}": "line 3", "{} x": "line 1", "[]": "not a JSON object",
		`{"hooks":[]}`: `"hooks" must`, `{"hooks":{"Stop":{}}}`: `"hooks.Stop" must`, `{"env":1}`: `"env" must`,
	} {
		s, read := settingsIn(newRig(t), content)
		if _, err := s.Install("keep-going"); err == nil || !strings.Contains(err.Error(), want) || read() != content {
			t.Errorf("%s: got %v and %s", content, err, read())
		}
	}
}

func TestInstallsAtOnceThroughALink(t *testing.T) {
	is, r := is.New(t), newRig(t)
	s, read := settingsIn(r, "")
	linked := Settings{Path: filepath.Join(r.home, "link.json"), Command: s.Command}
	is.NoErr(os.Symlink(s.Path, linked.Path))
	is.NoErr(os.Chmod(s.Path, 0o640))
	var wg sync.WaitGroup
	for _, spec := range allHooks() {
		wg.Go(func() {
			if _, err := linked.Install(spec); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, name := range claude.HookNames() {
		is.True(strings.Contains(read(), `"`+name+`"`))
	}
	info, _ := os.Stat(s.Path)
	is.Equal(info.Mode().Perm(), os.FileMode(0o640))
}
