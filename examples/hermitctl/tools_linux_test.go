package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// secret starts each value that must not get out.
const secret = "hush-hush"

// webServer is an MCP server with no tools, which counts the greetings that it lets in.
func webServer(t *testing.T, authorization string) (url string, greeted *atomic.Int32) {
	greeted = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&m) // a GET has no body
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Header.Get("Authorization") != authorization:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case m.Method == "initialize":
			greeted.Add(1)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"w","version":"1"}}}`, m.ID)
		case m.Method == "tools/list":
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[]}}`, m.ID)
		default:
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, m.ID)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp", greeted
}

// secondLogin returns [env] lines that lead a host to another model and store.
func (w *world) secondLogin(host string) (lines, store string) {
	is, dir := is.New(w.t), filepath.Join(w.home, "second")
	is.NoErr(os.Mkdir(dir, 0o700))
	var env []string
	var err error
	if host == "claude" {
		model := claudetest.NewServer()
		w.t.Cleanup(model.Close)
		env, err = model.Setup(dir)
		env = append(env, "CLAUDE_CONFIG_DIR=~/second")
	} else {
		model := codextest.NewServer()
		w.t.Cleanup(model.Close)
		env, err = model.Setup(dir)
	}
	is.NoErr(err)
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		lines += fmt.Sprintf("%s = %q\n", name, value)
	}
	return lines, dir
}

// kitSettings returns the last lines of [env], and a server that notes its calls in notes.log.
func (w *world) kitSettings() (settings, program string) {
	program, err := filepath.Abs("testdata/mcp.js")
	is.New(w.t).NoErr(err)
	return fmt.Sprintf(`SHARED = "%s-shared"
NOTES = "~/hermits/notes.log"
[mcp.kit]
command = ["node", %q]
env = { OWN = "%[1]s-own" }
`, secret, program), program
}

func note(host, word string) step {
	input := fmt.Appendf(nil, `{"word":%q}`, word)
	if host == "claude" {
		return step{Tool: "mcp__kit__note", Input: input}
	}
	return step{Tool: "mcp__kit.note", Input: input}
}

func (w *world) noted(agent, word string) bool {
	return strings.Contains(w.read("notes.log"), fmt.Sprintf("%s %s %s-shared %[3]s-own\n", agent, word, secret))
}

// findSecrets fails for one in a text, on a command line, or in a file of the root
// other than the settings, the server's notes and Claude's list of servers.
func (w *world) findSecrets(texts ...string) {
	w.t.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	is.New(w.t).NoErr(filepath.WalkDir(w.root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && filepath.Dir(path) != w.root && !strings.HasSuffix(path, ".mcp.json") && e.Name() != "hermitctl" {
			files = append(files, path)
		}
		return nil
	}))
	for _, file := range files {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), secret) {
			w.t.Errorf("%s has a secret: %.600q", file, data)
		}
	}
	for _, text := range texts {
		if strings.Contains(text, secret) {
			w.t.Errorf("a secret in %q", text)
		}
	}
}

func (w *world) mustSay(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (w *world) quitInterface(tmux *pane.Tmux, terminal pane.Pane) {
	is.New(w.t).NoErr(tmux.Paste(w.t.Context(), terminal.ID, "/exit"))
	w.eventually("the interface exits", func() bool {
		_ = tmux.Press(w.t.Context(), terminal.ID, pane.Enter)
		_, err := hermit.FindProcess(terminal.PID)
		return err != nil
	})
}

func TestAnAgentHasItsOwnToolsAndLoginEverywhere(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is, tmux := is.New(t), w.privateTmux()
		login, store := w.secondLogin(host)
		kit, program := w.kitSettings()
		url, greeted := webServer(t, "Bearer "+secret+"-shared")
		w.newQuiet("a", "--host", host)
		w.newQuiet("twin", "--clone-of", "a")
		w.addSettings("twin", "[codex]\nprotocol = 'exec'\n")
		w.addSettings("a", "[env]\n"+login+kit+fmt.Sprintf(`
[mcp.web]
url = "%s?key=%s"
headers = { Authorization = "Bearer ${SHARED}" }
[mcp.locked]
url = "%[1]s?key=%[2]s"
headers = { Authorization = "Bearer %[2]s-wrong" }
[mcp.crashes]
command = ["node", %q, "--crash"]
env = { OWN = "%[2]s-own" }
[mcp.absent]
command = ["no-such-server"]
[mcp.unset]
url = "${NOWHERE}"
`, url, secret, program))
		causes := []string{"401 Unauthorized", "(exit status 3): the token … has expired", "no program no-such-server", "variable NOWHERE"}
		up := w.up()

		for _, name := range []string{"a", "twin"} {
			before := greeted.Load()
			look := step{Shell: `test -n "$SHARED" && touch has-env; cat /proc/[0-9]*/cmdline >command-lines`}
			out := w.run("send", name, "swordfish "+script(note(host, "first"), look))
			w.mustSay(out.stdout+out.stderr, causes...)
			is.True(w.noted(name, "first") && greeted.Load() > before)
			_, err := os.Stat(filepath.Join(w.root, name, "has-env"))
			is.NoErr(err)
			w.findSecrets(out.stdout, out.stderr)

			out = w.run("send", name, script(note(host, "second")))
			is.True(w.noted(name, "second") && !strings.Contains(out.stdout+out.stderr, "MCP")) // it is said once
		}
		w.ok("cron", "add", "a", "job", "--every", "24h", script(note(host, "scheduled")))
		w.ok("cron", "run", "a", "job")
		is.True(w.noted("a", "scheduled"))
		doctor := w.run("doctor").stdout
		w.mustSay(doctor, append(causes, "a's server kit answers", "twin's server web answers", "for a, twin: "+host, "each conversation has one (2)")...)

		w.hibernateSoon("a")
		terminal, err := tmux.Open(t.Context(), "user", "attach", hermit.Launch{Argv: []string{w.bin, "attach", "a"}, Env: w.env})
		is.NoErr(err)
		w.untilScreen(tmux, terminal.ID, "swordfish")
		w.eventually("the interface has started the server", func() bool { return len(processesOf(program, w.home, "a")) > 0 })
		w.typeInto(tmux, terminal.ID, "attached", step{Shell: "true"}, note(host, "attached"))
		is.True(w.noted("a", "attached"))
		w.findSecrets(doctor, up.output(), w.ok("status", "--json"))
		w.quitInterface(tmux, terminal)
		w.mustSay(w.ok("send", "a", script(note(host, "resumed"), step{Recall: true})), "swordfish", "attached")
		is.True(w.noted("a", "resumed"))
		w.hibernateSoon("a")
		is.Equal(processesOf(program, w.home, "a"), []string(nil))

		w.mustSay(w.ok("reap", "--dry-run", "--age-days", "0"), "Would move "+store) // the scheduled run
		if host == "codex" {
			profiles, _ := filepath.Glob(filepath.Join(store, "*", "hermitkit-*"))
			is.Equal(len(profiles), 1) // the interface's
			return
		}
		up.stop()
		w.setMode("a", "pane")
		for _, word := range []string{"in-a-pane", "woken"} {
			w.ok("wake", "a")
			w.typeInto(tmux, w.onlyPane(tmux, "a").ID, word, step{Shell: "true"}, note(host, word))
			is.True(w.noted("a", word))
			var report struct {
				Agents []struct {
					Context int `json:"context_tokens"`
				}
			}
			is.NoErr(json.Unmarshal([]byte(w.ok("status", "--json")), &report))
			is.True(report.Agents[0].Context > 0)
			is.Equal(strings.Count(w.hibernateSoon("a").Paused.Command, "--mcp-config"), 1)
		}
		w.findSecrets()
	})
}

// processesOf lists the processes that run a script for one agent of a world.
func processesOf(script, home, agent string) (found []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		command, _ := os.ReadFile(dir + "/cmdline")
		data, _ := os.ReadFile(dir + "/environ")
		env := strings.Split(string(data), "\x00")
		if strings.Contains(string(command), script) && slices.Contains(env, "HOME="+home) && slices.Contains(env, "HERMIT_AGENT="+agent) {
			found = append(found, dir)
		}
	}
	return found
}

func TestTheRoleDecidesWhoMayCallAServer(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		kit, _ := w.kitSettings()
		_, chat := w.newOnBot(w.useTelegram(), "asks", "--host", host, "--role", "restricted")
		w.newQuiet("impl", "--host", host, "--role", "impl")
		w.newQuiet("reviewer", "--host", host, "--role", "reviewer")
		for _, name := range []string{"asks", "impl", "reviewer"} {
			w.addSettings(name, "[env]\n"+kit)
		}
		w.up()
		w.ok("send", "impl", script(note(host, "freely")))
		is.True(w.noted("impl", "freely"))
		w.ok("send", "reviewer", script(note(host, "never")))
		is.True(!strings.Contains(w.read("notes.log"), "reviewer"))

		chat.Say(script(note(host, "allowed"), step{Text: "it is done"}))
		question := w.expect(chat, "Tap one")
		is.True(!w.noted("asks", "allowed"))
		is.NoErr(chat.Tap(question, "Allow"))
		w.expect(chat, "it is done")
		is.True(w.noted("asks", "allowed"))

		if host == "codex" {
			w.newQuiet("unasked", "--clone-of", "asks")
			w.addSettings("unasked", "[codex]\nprotocol = 'exec'\n")
			w.newQuiet("other") // which has the fleet read the files
			w.ok("send", "unasked", script(note(host, "refused")))
			is.True(strings.Contains(w.read("notes.log"), "unasked started") && !w.noted("unasked", "refused"))
		}
	})
}
