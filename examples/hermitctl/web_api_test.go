package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// An apiUser calls the API of a fleet that is up.
type apiUser struct {
	w              *world
	address, token string
}

func (w *world) turnAPIOn() {
	w.write("hermit.toml", w.read("hermit.toml")+"\n[web]\nlisten = '127.0.0.1:0'\n")
}

// apiAs finds the fleet's address, and logs in unless a token is given.
func (w *world) apiAs(token string) apiUser {
	words := strings.Fields(w.ok("web"))
	link := words[len(words)-1]
	address, _, _ := strings.Cut(link, "/#")
	if token == "" {
		token = w.redeemLink(link)
	}
	return apiUser{w, address, strings.TrimSpace(token)}
}

// call returns the answer to a route such as "GET /api/agents", which must succeed.
func (u apiUser) call(route string, body map[string]any) string {
	u.w.t.Helper()
	is := is.New(u.w.t)
	data, err := json.Marshal(body)
	is.NoErr(err)
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(u.w.waiting(), method, u.address+path, strings.NewReader(string(data)))
	is.NoErr(err)
	request.Header.Set("Authorization", "Bearer "+u.token)
	response, err := http.DefaultClient.Do(request)
	is.NoErr(err)
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	is.NoErr(err)
	if response.StatusCode >= http.StatusBadRequest {
		u.w.t.Fatalf("%s: %s: %s", route, response.Status, data)
	}
	return string(data)
}

type apiNeed struct {
	ID, Kind, Title, Text, Code, Syntax, Words string
	Options                                    []struct{ Label string }
}

func (u apiUser) need(kind string) (found apiNeed) {
	u.w.t.Helper()
	u.w.eventually("there is a need of the kind "+kind, func() bool {
		var list struct{ Needs []apiNeed }
		is.New(u.w.t).NoErr(json.Unmarshal([]byte(u.call("GET /api/needs", nil)), &list))
		return slices.ContainsFunc(list.Needs, func(n apiNeed) bool { found = n; return n.Kind == kind })
	})
	return found
}

func TestAnEditAskedInTelegramIsAllowedThroughTheAPI(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "claude", "--role", "restricted")
	w.turnAPIOn()
	w.up()
	page := w.apiAs("")
	path := filepath.Join(w.root, "a", "wall.txt")
	is.NoErr(os.WriteFile(path, []byte("red\n"), 0o600))
	read, _ := json.Marshal(map[string]string{"file_path": path})
	edit, _ := json.Marshal(map[string]string{"file_path": path, "old_string": "red", "new_string": "blue"})
	chat.Say(script(step{Tool: "Read", Input: read}, step{Tool: "Edit", Input: edit}, step{Text: "Painted."}))
	asked, err := chat.Wait(w.waiting(), func(m telegramtest.Message) bool { return strings.HasPrefix(m.Text, "Allow") })
	is.NoErr(err)

	approval := page.need("approval")
	is.Equal(approval.Syntax, "diff")
	w.hasText(approval.Code, "-red", "+blue")
	w.hasText(page.call("GET /api/agents/a", nil), `"state":"waiting"`)
	page.call("POST /api/needs/"+approval.ID, map[string]any{"options": []int{0}})
	w.expect(chat, "Painted.")
	is.Equal(w.expect(chat, "Answered: ").ID, asked.ID)
	is.Equal(w.read("a/wall.txt"), "blue\n")

	// The conversation is left, and gone back to after a sleep.
	w.hasText(page.call("POST /api/agents/a/messages", map[string]any{"text": "/reset"}), "new conversation")
	page.call("POST /api/agents/a/messages", map[string]any{"text": script(step{Text: "Fresh."})})
	w.hasText(page.call("POST /api/agents/a/hibernate", nil), "is hibernated")
	w.hasText(page.call("GET /api/agents", nil), `"state":"hibernated"`)
	w.hasText(page.call("POST /api/agents/a/wake", nil), "is awake")
	var list struct{ Conversations []hermit.Conversation }
	is.NoErr(json.Unmarshal([]byte(page.call("GET /api/agents/a/conversations", nil)), &list))
	is.Equal(len(list.Conversations), 2)
	earlier := list.Conversations[slices.IndexFunc(list.Conversations, func(c hermit.Conversation) bool { return !c.Current })].ID
	entries := page.call("GET /api/agents/a/entries?session="+earlier, nil)
	is.True(strings.Contains(entries, "Painted.") && !strings.Contains(entries, "Fresh."))
	w.hasText(page.call("POST /api/agents/a/conversations/"+earlier, nil), "continues the earlier conversation")
	w.hasText(page.call("GET /api/agents/a", nil), earlier)
}

func TestAWebhookCountsOnceThroughAKill(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	_, chat := w.newOnBot(w.useTelegram(), "a")
	w.turnAPIOn()
	token := w.ok("web", "token", "add", "ci", "--send", "a")
	fleet := w.up()
	w.apiAs("").call("POST /api/agents/a/pause", nil)
	message := map[string]any{"text": "/reset: build 42 failed", "mode": "detach", "key": "build-42"}
	w.hasText(w.apiAs(token).call("POST /api/agents/a/messages", message), `"accepted"`)
	fleet.kill()

	fleet = w.up()
	w.hasText(w.apiAs(token).call("POST /api/agents/a/messages", message), `"accepted"`)
	w.apiAs("").call("POST /api/agents/a/resume", nil)
	w.hasText(w.expect(chat, "From outside").Text, "📨 From ci: /reset: build 42 failed")
	message["mode"] = "wait"
	w.apiAs(token).call("POST /api/agents/a/messages", message)
	fleet.stop()

	w.up()
	w.hasText(w.apiAs(token).call("POST /api/agents/a/messages", message), `"answered"`, "From outside")
	is.Equal(countText(chat, "From outside"), 1)
}

func TestAHeldRunAndAnAskingWorkerAreAnsweredThroughTheAPI(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.privateTmux()
	w.taskRepo()
	_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", "codex")
	w.turnAPIOn()
	w.up()
	page, padding := w.apiAs(""), strings.Repeat("pad ", 60)

	w.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", padding+taskDoes("echo a >a"), ""))...)
	held, run := w.expect(chat, "is held"), page.need("run")
	w.hasText(run.Text, "yours to decide: cost")
	is.True(run.Options[0].Label == "Yes, go on" && run.Words == "" && !strings.Contains(run.Text, "reply to this message"))
	page.call("POST /api/needs/"+run.ID, map[string]any{"options": []int{0}})
	w.expect(chat, "is accepted")
	w.tapOn(chat, held, "Stop", "Nothing was done")

	w.ok("worker", "spawn", "shed", filepath.Join(w.home, "app"), padding+script(step{Text: "Which colour?"}), "--host", "codex")
	asking := page.need("worker")
	w.hasText(asking.Title+asking.Text, "Worker shed is asking", "Which colour?")
	w.hasText(page.call("POST /api/needs/"+asking.ID, map[string]any{"text": "Red,\nplease " + script(step{Text: "Painted."})}), "Sent to")
	w.expect(chat, "Worker shed is done")
	is.Equal(page.call("GET /api/needs", nil), `{"needs":[]}`+"\n")
}

func TestTheExamplesOfTheAPIsManualRun(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	hermittest.Program(t, "curl")
	hermittest.Program(t, "jq")
	manual, err := os.ReadFile("../../docs/api.md")
	is.NoErr(err)
	w.useClaude()
	w.newQuiet("asst", "--host", "claude")
	w.newQuiet("asker", "--host", "claude", "--role", "restricted")
	w.turnAPIOn()
	w.up()
	page := w.apiAs("")
	page.call("POST /api/agents/asker/chat", map[string]any{"text": script(step{Shell: "echo x >log"}, step{Text: "Written."})})
	page.need("approval")

	var examples string
	for _, block := range strings.Split(string(manual), "```sh\n")[1:] {
		commands, _, _ := strings.Cut(block, "```")
		examples += strings.ReplaceAll(commands, "http://127.0.0.1:19800", page.address)
	}
	ctl := w.command()
	shell := exec.CommandContext(w.waiting(), "sh", "-ec", `hermitctl() { "$0" "$@"; }; curl() { command curl --fail-with-body "$@"; }; `+examples, ctl.Path)
	shell.Dir, shell.Env = w.home, ctl.Env
	out, err := shell.CombinedOutput()
	t.Log(string(out))
	is.NoErr(err)
	w.hasText(string(out), `"state":"answered"`, "event: delta", `"state":"accepted"`, `"kind": "approval"`, "Passed on.", "event: ready", "hermit_turns_total{")
	w.eventually("the command has run", func() bool { return w.read("asker/log") == "x\n" })
}

func TestTheAPIReachesAnAgentOfAnotherMachine(t *testing.T) {
	t.Parallel()
	is, server := is.New(t), new(clustertest.Server)
	server.Start(t)
	home, laptop := newMachine(t, server, "home"), newMachine(t, server, "laptop")
	for w, agent := range map[*world]string{home: "asst", laptop: "coder"} {
		w.useEcho()
		w.newQuiet(agent)
		w.turnAPIOn()
		w.up()
	}
	home.awaitStatus("coder laptop")
	page := home.apiAs("")
	home.hasText(page.call("GET /api/agents/coder", nil), `"machine":"laptop"`)

	var file struct{ ID string }
	is.NoErr(json.Unmarshal([]byte(page.call("POST /api/agents/coder/files?name=note.json", map[string]any{"a": 1})), &file))
	home.hasText(page.call("POST /api/agents/coder/messages", map[string]any{"text": "read it", "files": []string{file.ID}}), `"answered"`, "read it", "Attached document")
	home.hasText(page.call("GET /api/agents/coder/entries", nil), "read it")
	home.hasText(page.call("POST /api/agents/coder/stop", nil), "No turn was running")

	laptop.apiAs("").call("POST /api/agents/coder/pause", nil)
	page.call("POST /api/agents/coder/chat", map[string]any{"text": "later"})
	is.Equal(page.need("question").Title, "coder is waiting on laptop")
}
