package main

import (
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestADetachedRunOutlastsTheSessionThatStartedIt(t *testing.T) {
	t.Parallel()
	for host, role := range map[string]string{"claude": "full-access", "codex": "controller"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			w.useCodex()
			if host == "claude" {
				w.useClaude()
			}
			w.taskRepo()
			_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", host, "--role", role)
			work := strings.Repeat("pad ", 60) + taskDoes(`until [ -e "$HOME/go" ]; do sleep 0.1; done; echo a >a`)
			run := strings.Join(w.taskPlan("codex", taskWrites("a", work, "")), " ")
			w.up()
			chat.Say(script(step{Shell: `out=$PWD/out; cd "$HOME"; hermitctl ` + run + ` --detach >"$out" 2>&1`}, step{Text: "Begun."}))
			w.expect(chat, "Begun.")
			is.True(strings.Contains(w.read("boss/out"), "is under way"))
			chat.Say("/stop")
			chat.Say(script(step{Text: "Back again."}))
			w.expect(chat, "Back again.")
			w.taskShell("touch go")
			w.expect(chat, "is accepted")
			is.Equal(w.taskShell("cat app/a"), "a")

			refused := w.run("task", "resume", "nope", "--detach")
			is.True(refused.code == 1 && strings.Contains(refused.stderr, "there is no run"))
		})
	}
}
