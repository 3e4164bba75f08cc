//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// inHome runs a script as the user, and returns what it printed.
func (w *world) inHome(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.home, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// newProject makes a repository in the home folder, whose instructions name it.
func (w *world) newProject(name string) string {
	w.inHome(`git init -q ` + name + `; cd ` + name + `; echo rules-of-` + name + ` > AGENTS.md; echo one > main.txt
		git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm first`)
	return filepath.Join(w.home, name)
}

// strays lists what is in a project beside its commit, empty folders too.
func (w *world) strays(name string) string {
	return w.inHome(`cd ` + name + `; git status --porcelain --ignored; find . -path ./.git -prune -o -type d -empty -print`)
}

// useModel sets a host up, and returns what gives its model's last request.
func (w *world) useModel(host string) (last func() string) {
	if host == "claude" {
		model := w.useClaude()
		return func() string { return model.Requests()[len(model.Requests())-1].Body }
	}
	model := w.useCodex()
	return func() string { return model.Requests()[len(model.Requests())-1].Body }
}

// ownSession is a conversation that the user has in a project, with no fleet.
func (w *world) ownSession(host, name string) {
	w.inHome("cd " + name + "; echo my own work | " + map[string]string{"claude": "claude -p", "codex": "codex exec -"}[host])
}

func (w *world) expectFile(chat *telegramtest.Chat, what string, match func(*telegramtest.File) bool) *telegramtest.File {
	w.t.Helper()
	m, err := chat.Wait(w.waiting(), func(m telegramtest.Message) bool { return m.File != nil && match(m.File) })
	if err != nil {
		w.t.Fatal(what, err)
	}
	return m.File
}

func TestAnAgentWorksInARepository(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			last := w.useModel(host)
			app := w.newProject("app")
			w.ownSession(host, "app")
			w.refuses("no such file", "new", "app", "--dir", "nowhere")
			_, chat := w.newOnBot(w.useTelegram(), "app", "--host", host, "--role", "impl", "--dir", "app", "--persona", "Speaks like a pirate.")
			fleet := w.up()

			chat.Say("swordfish " + script(step{Shell: `echo likes-tea >> "$HERMIT_WORKSPACE/MEMORY.md"`}, step{Text: "Noted."}))
			w.expect(chat, "Noted.")
			w.hasText(last(), "rules-of-app", "Speaks like a pirate.", filepath.Join(w.root, "app"))
			w.hasText(w.read("app/MEMORY.md"), "likes-tea")
			chat.Say("/diff")
			w.expect(chat, "Nothing is uncommitted in "+app)

			w.newQuiet("twin", "--clone-of", "app")
			w.ok("send", "twin", script(step{Shell: "pwd > $HERMIT_WORKSPACE/where"}))
			w.hasText(last(), "rules-of-app", "Speaks like a pirate.", "likes-tea", "Your name is twin")
			is.Equal(w.read("twin/where"), app+"\n")
			w.ok("cron", "add", "app", "look", "--cron", "@yearly", script(step{Shell: "pwd > $HERMIT_WORKSPACE/where"}))
			w.ok("cron", "run", "app", "look")
			w.hasText(last(), "rules-of-app", "Speaks like a pirate.")
			is.Equal(w.read("app/where"), app+"\n")

			chat.Send(telegramtest.Post{Text: script(step{Text: "Got it."}), File: &telegramtest.File{Name: "spec.txt", Data: []byte("two\n")}})
			w.expect(chat, "Got it.")
			received := regexp.MustCompile(`Attached document: ([^\]]+)`).FindStringSubmatch(last())[1]
			w.hibernateSoon("app")
			is.Equal(w.strays("app"), "")

			var dot bytes.Buffer
			is.NoErr(png.Encode(&dot, image.NewGray(image.Rect(0, 0, 8, 8))))
			is.NoErr(os.WriteFile(filepath.Join(w.home, "dot.png"), dot.Bytes(), 0o600))
			chat.Say(script(
				step{Shell: `cp ` + received + ` main.txt; cp ../dot.png .; ln -s ../dot.png link.png; echo '` + "```" + `' > new.md
					hermitctl notify app --file main.txt; hermitctl notify app --file link.png`},
				step{Text: "See ![it](dot.png)."}))
			w.expectFile(chat, "the file", func(f *telegramtest.File) bool { return f.Name == "main.txt" && string(f.Data) == "two\n" })
			w.expectFile(chat, "the picture", func(f *telegramtest.File) bool { return f.Kind == hermit.Photo })
			w.hasText(last(), "swordfish", "may send only files")
			chat.Say("/diff")
			w.hasText(w.expect(chat, "4 files changed in "+app).Text, "-one\n+two\n", "+```")
			w.inHome("seq 100 > app/long.txt")
			chat.Say("/diff")
			w.hasText(w.expect(chat, "5 files changed").Text, "long.txt +100 −0", "dot.png binary")
			w.hasText(string(w.expectFile(chat, "the patch", func(f *telegramtest.File) bool { return f.Name == "uncommitted.diff" }).Data), "+100\n")

			// The conversation goes along to another folder, and waits for one that is missing.
			fleet.stop()
			w.write("app.toml", strings.Replace(w.read("app.toml"), app, "~/site", 1))
			w.up()
			chat.Say(script(step{Shell: "pwd > where"}, step{Text: "Moved."}))
			w.expect(chat, "The folder that the agent works in cannot be used")
			w.newProject("staged")
			w.inHome("mv staged site")
			w.expect(chat, "Moved.")
			w.hasText(last(), "swordfish", "rules-of-staged", "likes-tea")
			is.Equal(w.inHome("cat site/where"), filepath.Join(w.home, "site"))

			chat.Say("/reset")
			chat.Say(script(step{Text: "Afresh."}))
			w.expect(chat, "Afresh.")
			is.Equal(len(w.reapJSON("--age-days", "0").Reaped), 2) // the first conversation, and the scheduled run
			w.inHome("grep -rlq 'my own work' .claude/projects .codex/sessions")
		})
	}
}

func TestAttachInARepositoryLeavesTheUsersSessionsAlone(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			last, tmux := w.useModel(host), w.privateTmux()
			w.newQuiet("a", "--host", host, "--dir", w.newProject("app"), "--persona", "Speaks like a pirate.")
			terminal, err := tmux.Open(t.Context(), "user", "attach", hermit.Launch{Argv: []string{w.bin, "attach", "a"}, Env: w.env})
			is.NoErr(err)
			if host == "claude" {
				w.typeInto(tmux, terminal.ID, "before")
				first := w.read(".hermit/agents/a/ledger.jsonl")
				is.NoErr(tmux.Paste(t.Context(), terminal.ID, "/clear"))
				w.eventually("the new session is in the ledger", func() bool {
					_ = tmux.Press(t.Context(), terminal.ID, pane.Enter)
					return w.read(".hermit/agents/a/ledger.jsonl") != first
				})
			}
			w.typeInto(tmux, terminal.ID, "in the terminal")
			w.ownSession(host, "app")
			is.NoErr(tmux.Paste(t.Context(), terminal.ID, "/exit"))
			w.eventually("the interface exits", func() bool {
				_ = tmux.Press(t.Context(), terminal.ID, pane.Enter)
				_, err := hermit.FindProcess(terminal.PID)
				return err != nil
			})

			w.up()
			w.ok("send", "a", "and now")
			w.hasText(last(), "in the terminal", "rules-of-app", "Speaks like a pirate.")
			is.True(!strings.Contains(last(), "my own work"))
			w.ok("cron", "add", "a", "look", "--cron", "@yearly", "--check", `echo "checked-$(cat main.txt)"`, "look")
			w.ok("cron", "run", "a", "look")
			w.hasText(last(), "checked-one")
			is.Equal(w.strays("app"), "")
		})
	}
}

func TestAPaneWorksInARepository(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model, tmux := w.useClaude(), w.privateTmux()
	app := w.newProject("app")
	w.newQuiet("a", "--role", "restricted", "--dir", app, "--persona", "Speaks like a pirate.")
	w.setMode("a", "pane")
	w.write("a/inbox/spec.txt", "sent-from-the-phone")
	read, err := json.Marshal(map[string]string{"file_path": filepath.Join(w.root, "a/inbox/spec.txt")})
	is.NoErr(err)
	told := func(parts ...string) {
		t.Helper()
		all := model.Requests()
		for len(all[len(all)-1].Tools) == 0 { // a request for a title
			all = all[:len(all)-1]
		}
		w.hasText(all[len(all)-1].Body, parts...)
	}

	w.ok("start", "a")
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "swordfish", step{Tool: "Read", Input: read}) // with no question
	told("rules-of-app", "Speaks like a pirate.", "sent-from-the-phone")
	w.eventually("the hooks keep its status", func() bool { return w.stateOf("a").Status.LastStop != 0 })

	w.write("a.toml", strings.Replace(w.read("a.toml"), app, w.newProject("site"), 1))
	w.hibernateSoon("a")
	w.ok("wake", "a")
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "and now")
	told("swordfish", "rules-of-site", "Speaks like a pirate.")
	w.ok("stop", "a")
	is.Equal(w.strays("app")+w.strays("site"), "")
}
