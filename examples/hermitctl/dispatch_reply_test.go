package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestAReplyAnswersAHeldRun(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", "codex")
	w.up()
	run := w.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", strings.Repeat("pad ", 60)+taskDoes("echo a >a"), ""))...)
	held := w.expect(chat, "To answer, reply to this message with yes or stop")
	w.as(hermit.Controller, "boss").refuses("only the user may answer", "task", "resume", run.ID, "yes", "--detach")
	chat.Send(telegramtest.Post{Text: "perhaps", ReplyTo: held.ID, Quote: "cost"})
	w.expect(chat, "That does not answer it")
	chat.Send(telegramtest.Post{Text: "Yes", ReplyTo: held.ID})
	w.expect(chat, "is accepted")
	is.Equal(w.taskShell("cat app/a"), "a")
	chat.Send(telegramtest.Post{Text: "stop", ReplyTo: held.ID})
	w.expect(chat, "Nothing was done")
}

func TestAWorkerIsHandledFromThePhone(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.privateTmux()
	w.workerRepo()
	_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", "codex")
	w.up()
	job := strings.Repeat("pad ", 60) + script(step{Text: "Which colour?"})
	is.True(strings.Contains(w.as(hermit.Controller, "boss").ok("worker", "spawn", "shed", filepath.Join(w.home, "app"), job, "--role", "impl"), "Its host is codex."))
	asking := w.expect(chat, "Worker shed is asking")
	is.True(strings.Contains(asking.Text, "Host: codex"))
	const paint = "echo red >wall; git add wall; git -c user.name=t -c user.email=t@example.com commit -qm wall; echo blue >door"
	chat.Send(telegramtest.Post{Text: "Red " + script(step{Shell: paint}, step{Text: "Painted."}), ReplyTo: asking.ID})
	w.expect(chat, "Worker shed is done")
	is.Equal(w.workerShell("cat app.wt/shed/wall"), "red")
	chat.Send(telegramtest.Post{Text: "Green", ReplyTo: asking.ID})
	w.expect(chat, "Nothing was done, since that worker has moved on")

	chat.Say("/diff shed")
	patch := w.expect(chat, "2 files changed").Text
	is.True(strings.Contains(patch, "+red") && strings.Contains(patch, "+blue"))
	chat.Say("/worker close shed")
	w.expect(chat, "/worker close shed --force")
	chat.Say("/worker close shed —force")
	w.expect(chat, "Closed shed")
	is.True(w.hasNo("../app.wt/shed"))
}
