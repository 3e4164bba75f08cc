package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/coord"
)

// openPage logs a browser in to the fleet that is up.
func (w *world) openPage() pageTab {
	p := newPageTab(w.t)
	p.do(chromedp.Navigate(w.pageLink()))
	p.sees("#link-state", "Live")
	return p
}

func TestThePageSettlesARunAWorkerAndALostLogin(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	model := w.useCodex()
	w.privateTmux()
	w.taskRepo()
	_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", "codex")
	w.usePage()
	w.up()
	p, padding := w.openPage(), strings.Repeat("pad ", 60)

	w.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", padding+taskDoes("echo a >a"), ""))...)
	p.sees(".need", "yours to decide: cost")
	p.press(".need button", "Yes, go on")
	w.expect(chat, "is accepted")
	p.sees(".empty", "Nothing needs you")

	w.ok("worker", "spawn", "shed", filepath.Join(w.home, "app"), padding+script(step{Shell: "seq 3000 | tee planks-for-the-north-wall >planks-for-the-south-wall"}, step{Text: "Which colour?"}), "--host", "codex")
	p.sees(".need", "Worker shed is asking")
	p.press(".need button", "Show the change")
	p.sees("dialog", "change.diff can be downloaded from the conversation of boss")
	p.press("dialog button", "Close")
	p.visit("agents/boss")
	p.sees("button", "Download change.diff")
	p.visit("needs")
	p.press(".need input", "")
	p.write("Red " + script(step{Text: "Painted."}))
	p.key("\r")
	w.expect(chat, "Worker shed is done")
	p.sees(".empty", "Nothing needs you")

	chat.Say(script(step{Status: 401, Text: "The key has expired."}))
	p.sees(".need button", "Try again now")
	p.sees(".need", "boss is signed out")
	p.until(`document.querySelectorAll(".need").length === 1`) // though its hold, its state and the fleet's problems all say it
	tries := len(model.Requests())
	p.press(".need button", "Try again now")
	w.eventually("the model is asked again", func() bool { return len(model.Requests()) > tries })
	p.quiet(false)
}

func TestThePageCatchesUpAfterTheBackgroundAndARestart(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "asst")
	w.usePage()
	w.up()
	p := w.openPage()
	p.visit("agents/asst")
	p.sees(".empty", "Nothing has been said yet")

	_, err := chromedp.CallBrowser(p.ctx, target.CreateTarget, target.CreateTargetParams{URL: "about:blank"})
	is.NoErr(err)
	p.until("document.hidden")
	chat.Say(script(step{Text: "while you were away"}))
	w.expect(chat, "while you were away")
	chat.Say("fatal " + script(step{Shell: "kill -9 $PPID"}))
	aside := filepath.Join(w.root, ".hermit", "agents", "asst", "set-aside", "*")
	w.eventually("it is set aside", func() bool { found, _ := filepath.Glob(aside); return len(found) == 1 })
	is.Equal(p.count(".said", "while you were away"), 0)
	_, err = chromedp.Call(p.ctx, page.BringToFront, cdp.Empty{})
	is.NoErr(err)
	p.sees(".said", "while you were away")
	p.sees(".need", "fatal")
	p.press(".need button", "Drop")
	p.seesNo(".need", "")
	left, _ := os.ReadDir(filepath.Dir(aside))
	is.Equal(len(left), 0)
	p.quiet(false)

	p.say(script(waitFor("go"), step{Text: "before the restart"}))
	p.sees(".fold summary", "until")
	restart := w.leaving("restart")
	p.press("textarea", "")
	p.write("meanwhile " + script(step{Text: "after the restart"}))
	p.press("button", "Queue")
	p.sees(".pending", "Waiting for its turn")
	w.write("asst/go", "")
	is.Equal(restart.exitCode(), 0)
	p.sees(".said:not(.draft)", "after the restart")
	p.seesNo(".pending", "")
	is.Equal(p.count(".said", "before the restart"), 1)
	is.Equal(p.count(".asked", "meanwhile"), 1)
	p.sees("#link-state", "Live")
	p.quiet(true)
}

func TestThePageOfALargeFleetOpensFromWhatIsKept(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.usePage()
	w.manyAsleep(200)
	w.up()
	p := w.openPage()
	p.sees(".page-head", "200 agents")
	address := evaluate[string](p, "location.origin")
	p.do(chromedp.Navigate("about:blank"))

	// No bridge tells of this, so only a new reading finds it.
	w.write("agent7/.claude/state/session-status.json", "{")
	p.do(chromedp.Navigate(address))
	p.sees(".need", "A problem with agent7")
	sizes := evaluate[[]int](p, `performance.getEntriesByType("resource").filter((e) => /\.(js|css)$/.test(e.name)).map((e) => e.transferSize)`)
	is.True(len(sizes) > 0)
	is.Equal(sizes, make([]int, len(sizes))) // none was fetched again
	p.quiet(false)
}
