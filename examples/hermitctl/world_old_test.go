package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// The service managers are scripted, since none runs in a test. A job is a file
// in ~/managers: NAME.loaded, NAME.enabled or NAME.disabled, and NAME.says for
// more of its properties. The fleet's NAME.loaded holds the unit that runs.
// A call that has the text of ~/managers/refuse fails.
const managersPreamble = `#!/bin/sh
cd "$HOME/managers"
echo "${0##*/} $*" >>calls
for name; do :; done
name=${name##*/}
if [ -s refuse ] && echo "$*" | grep -qFf refuse; then echo "Failed to connect to bus" >&2; exit 1; fi
`

// As the real one, it refuses a unit that has no file, starts an edited unit as it
// was until a daemon-reload, and unlinks a linked unit that is disabled.
const scriptedSystemctl = managersPreamble + `[ "$1" = --user ] || { echo "Access denied" >&2; exit 1; }
units=$HOME/.config/systemd/user
case $2 in enable|disable|start|restart)
  [ -e "$units/$name" ] || { echo "Unit file $name does not exist." >&2; exit 1; } ;;
esac
case $2 in
show) cat "$name.says" 2>/dev/null
  [ -e "$name.loaded" ] && echo ActiveState=active || echo ActiveState=inactive
  [ -e "$name.enabled" ] && echo UnitFileState=enabled || echo UnitFileState=disabled ;;
daemon-reload) rm -f ./*.read ;;
link) ln -s "$3" "$units/$name" ;;
enable) touch "$name.enabled" ;;
start|restart) case $name in *.service)
    [ -e "$name.read" ] || cp "$units/$name" "$name.read"
    [ "$2" = start ] && [ -e "$name.loaded" ] || cp "$name.read" "$name.loaded" ;;
  *) touch "$name.loaded" ;;
  esac ;;
disable) rm -f "$name.enabled"
  [ "$3" != --now ] || rm -f "$name.loaded"
  [ ! -L "$units/$name" ] || rm "$units/$name" ;;
*) echo "Unknown command verb $2." >&2; exit 1 ;;
esac
`

// As the real one, it refuses to load a job that has no file, is disabled or is
// loaded. After bootout a job with a file NAME.slow is listed for that many calls.
const scriptedLaunchctl = managersPreamble + `job=${name%.plist}
if [ -e "$job.ending" ]; then
  left=$(cat "$job.ending")
  if [ "$left" -gt 0 ]; then echo $((left - 1)) >"$job.ending"; else rm "$job.ending" "$job.loaded"; fi
fi
case $1 in
print) [ -e "$job.loaded" ] || exit 113; cat "$job.says" 2>/dev/null || true ;;
print-disabled) for f in *.disabled; do [ ! -e "$f" ] || printf '\t"%s" => disabled\n' "${f%.disabled}"; done ;;
enable) rm -f "$job.disabled" ;;
disable) touch "$job.disabled" ;;
kickstart) [ -e "$job.loaded" ] || exit 113 ;;
bootout) [ -e "$job.loaded" ] || exit 3
  if [ -e "$job.slow" ]; then cp "$job.slow" "$job.ending"; else rm "$job.loaded"; fi ;;
bootstrap) [ -e "$3" ] && [ ! -e "$job.loaded" ] && [ ! -e "$job.disabled" ] || { echo "Bootstrap failed: 5" >&2; exit 5; }
  case $job in *.fleet) cp "$3" "$job.loaded" ;; *) touch "$job.loaded" ;; esac ;;
*) echo "Unrecognized subcommand: $1" >&2; exit 1 ;;
esac
`

func (w *world) useManagers() {
	w.atHome("managers/bin/systemctl", scriptedSystemctl)
	w.atHome("managers/bin/launchctl", scriptedLaunchctl)
	w.atHome("managers/bin/loginctl", managersPreamble+"[ -e linger ] && echo Linger=yes || echo Linger=no\n")
	w.env = append(w.env, "PATH="+filepath.Join(w.home, "managers", "bin")+":"+os.Getenv("PATH"))
}

// atHome is write, for a file under the home.
func (w *world) atHome(name, content string) {
	w.t.Helper()
	from, err := filepath.Rel(w.root, filepath.Join(w.home, name))
	is.New(w.t).NoErr(err)
	w.write(from, content)
}

func (w *world) fromHome(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.home, name))
	return string(data)
}

func (w *world) isLoaded(job string) bool {
	_, err := os.Stat(filepath.Join(w.home, "managers", job+".loaded"))
	return err == nil
}

// oldTimer installs a systemd job as create-hermit-agent does, and returns its name.
func (w *world) oldTimer(agent, task, when, command string) string {
	name, dir := "hermit-"+agent+"-"+task, filepath.Join(w.root, agent)
	w.atHome(".config/systemd/user/"+name+".timer", "[Timer]\n"+when+"\n")
	w.atHome(".config/systemd/user/"+name+".service", "[Service]\nType=oneshot\nWorkingDirectory="+dir+"\nExecStart=/bin/bash -c '"+command+"'\n")
	w.atHome("managers/"+name+".timer.loaded", "")
	w.atHome("managers/"+name+".timer.enabled", "")
	return name + ".timer"
}

func (w *world) oldLaunchAgent(kit, agent, task, when, command string) string {
	label := "com." + kit + "." + agent + "." + task
	w.atHome("Library/LaunchAgents/"+label+".plist", fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><!-- even claude --version needs PATH --><dict><key>Label</key><string>%s</string>
<key>ProgramArguments</key><array><string>/bin/bash</string><string>-lc</string><string>%s/%s</string></array>%s</dict></plist>`,
		label, filepath.Join(w.root, agent), command, when))
	w.atHome("managers/"+label+".loaded", "")
	return label
}

func (w *world) oldCodex(name, token string) {
	w.write(name+"/SOUL.md", "Be kind.\n")
	w.write(name+"/AGENTS.md", "Read SOUL.md.\n")
	w.write(name+"/.env", "TELEGRAM_BOT_TOKEN="+token+"\nTELEGRAM_CHAT_ID=1001\n")
}

func (w *world) oldClaude(name, token, access string) {
	plugin := ".claude/channels/telegram-" + name
	w.write(name+"/SOUL.md", "Be kind.\n")
	w.write(name+"/CLAUDE.md", "@SOUL.md\n")
	w.write(name+"/.claude/settings.local.json", fmt.Sprintf(`{"env":{"TELEGRAM_BOT_TOKEN":%q,"TELEGRAM_CHAT_ID":"1001","TELEGRAM_STATE_DIR":%q}}`,
		token, filepath.Join(w.home, plugin)))
	w.atHome(plugin+"/.env", "TELEGRAM_BOT_TOKEN="+token+"\n")
	w.atHome(plugin+"/access.json", access)
}

// oldBridge gives an agent a stand-in for the kit's bridge, with a launcher. It is
// in a turn while the workspace has a file called turn.
func (w *world) oldBridge(name string) {
	hermittest.Program(w.t, "python3")
	w.write(name+"/codex", "#!/bin/sh\necho >began\nwhile [ -e turn ]; do sleep 0.1; done\n")
	w.write(name+"/scripts/tg-bridge.py", `import os, subprocess, time
open("bridge.pid", "w").write(f"{os.getpid()}\n")
while os.path.exists("SOUL.md"):
    if os.path.exists("turn"):
        subprocess.run(["./codex"])
        open("state/thread.txt", "w").write("thread-of-the-last-turn")
    time.sleep(0.1)
`)
	w.write(name+"/start.sh", "#!/bin/sh\npython3 \"$PWD/scripts/tg-bridge.py\" >/dev/null 2>&1 &\n")
}

// userFiles reads what is the user's: all but .hermit, the state that both kits
// write, and the managers' log.
func (w *world) userFiles() map[string]string {
	files := map[string]string{}
	is.New(w.t).NoErr(filepath.WalkDir(w.home, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || e.Name() == "calls" || strings.Contains(path, "/.hermit/") || strings.Contains(path, "/session-status.json") {
			return err
		}
		info, err := e.Info()
		if err == nil {
			files[path] = info.Mode().String() + w.fromHome(strings.TrimPrefix(path, w.home))
		}
		return err
	}))
	return files
}

func madeUpToken(bot int) string {
	return fmt.Sprintf("%d:%s", 700000+bot, strings.Repeat("madeup-", 5))
}

func (w *world) hasText(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
