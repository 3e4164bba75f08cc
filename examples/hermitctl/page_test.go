package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// markup would set window.ran if it were ever taken for HTML. It can be a file's name.
const markup = `<img src=x onerror=ran=1>`

// A pageWorld is a fleet with its page open. The agent asst has full access and
// careful has to ask. Both are the real Claude Code, and have a chat.
type pageWorld struct {
	*world
	pageTab
	is            *is.I
	model         *claudetest.Server
	asst, careful *telegramtest.Chat
}

func TestThePage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	shared := pageWorld{pageTab: newPageTab(t), model: w.useClaude()}
	server := w.useTelegram()
	w.usePage()
	w.manyAsleep(120)
	_, shared.asst = w.newOnBot(server, "asst")
	_, shared.careful = w.newOnBot(server, "careful")
	w.write("careful.toml", "allow = ["+shared.careful.ID()+"]\n")
	w.write("asst.toml", w.read("asst.toml")+"\n[budget]\ndaily_tokens = 2_900_000\n")
	w.writeLongJournal("agent7")
	fleet := w.up()

	for _, part := range []struct {
		name            string
		test            func(pageWorld)
		requestsMayFail bool
	}{
		{"login", pageWorld.logIn, true},
		{"conversation", pageWorld.converse, false},
		{"steering", pageWorld.steer, false},
		{"files", pageWorld.exchangeFiles, false},
		{"markup", pageWorld.showMarkup, false},
		{"history", pageWorld.goBack, false},
		{"scrolling", pageWorld.scroll, false},
		{"needs", pageWorld.answerNeeds, false},
		{"agents", pageWorld.controlAgents, false},
		{"usage", pageWorld.readUsage, false},
		{"schedule", pageWorld.runTask, false},
		{"phone", pageWorld.fitPhone, false},
		{"unreachable", func(p pageWorld) { p.outlast(fleet.kill, func() { w.up() }) }, true},
		{"logout", pageWorld.logOut, true},
	} {
		passed := t.Run(part.name, func(t *testing.T) {
			p, own := shared, *w
			p.world, p.is, p.pageTab.t, own.t = &own, is.New(t), t, t
			defer p.quiet(part.requestsMayFail)
			part.test(p)
		})
		if !passed {
			return // each part starts where the last one ended
		}
	}
}

func (w *world) writeLongJournal(agent string) {
	j := &journal.Journal{Root: hermit.Root(w.root)}
	for i := range 130 {
		j.Append(journal.Entry{Agent: agent, Kind: journal.Reply, Text: fmt.Sprintf("note %d.", i)})
	}
}

func toolStep(tool string, input map[string]any) step {
	data, _ := json.Marshal(input)
	return step{Tool: tool, Input: data}
}

func askStep(question string, multiple bool, labels ...string) step {
	var options []map[string]string
	for _, label := range labels {
		options = append(options, map[string]string{"label": label, "description": "it is " + label})
	}
	return toolStep("AskUserQuestion", map[string]any{"questions": []any{
		map[string]any{"question": question, "header": "Pick", "multiSelect": multiple, "options": options},
	}})
}

// waitFor is a command that runs until the test writes that file in the workspace.
func waitFor(file string) step { return step{Shell: "until [ -e " + file + " ]; do sleep 0.1; done"} }

func (p pageWorld) lastRequest() claudetest.Request {
	requests := p.model.Requests()
	return requests[len(requests)-1]
}

func (p pageWorld) logIn() {
	link := p.pageLink()
	address, _, _ := strings.Cut(link, "#")
	p.do(chromedp.Navigate(address + "#login=hk_expired"))
	p.sees("#login", "has been used, or has expired")
	p.press("#login input", "")
	p.pageTab.write(link)
	p.key(kb.Enter)
	p.sees(".empty", "Nothing needs you")
	p.is.Equal(evaluate[string](p.pageTab, "location.href"), address+"#/needs")

	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link)) // a used link does not end the login
	p.sees(".empty", "Nothing needs you")
	p.visit("usage")
	p.sees(".empty", "Nothing was spent")
}

func (p pageWorld) converse() {
	p.visit("agents/asst")
	p.sees(".empty", "Nothing has been said yet")
	p.say("first words " + script(step{Text: "Let me look.", Shell: "echo $((6*7))"}, step{Text: "It is **forty-two**."}))
	p.sees(".said strong", "forty-two")
	p.sees(".said", "Let me look.")
	p.is.Equal(p.count(".fold pre", "42"), 0)
	p.press(".fold summary", "echo")
	p.sees(".fold pre", "42")

	// A turn from the chat streams in, and disturbs nothing.
	p.press("textarea", "")
	p.pageTab.write("half a thou")
	p.pageTab.run(`window.drafts = new Set(); new MutationObserver(() => drafts.add(find(".draft")?.innerText))
		.observe(find(".thread"), { subtree: true, childList: true, characterData: true })`)
	const slow = "These words come one after another, as a model writes them."
	p.asst.Say("from the phone " + script(step{Text: slow, Pace: 400 * time.Millisecond}))
	p.sees(".said:not(.draft)", slow)
	p.sees(".asked", "Owner, in the chat")
	p.is.True(evaluate[bool](p.pageTab, "[...drafts].some((text) => text && text !== %s && %[1]s.startsWith(text))", slow))
	p.is.Equal(p.count(".said", slow), 1)
	p.is.Equal(p.count(".fold[open]", ""), 1)
	p.pageTab.write("ght")
	p.do(chromedp.Reload())
	p.until(`find("textarea")?.value === "half a thought"`)
	p.pageTab.run(`find("textarea").select()`)
	p.key(kb.Backspace)
}

func (p pageWorld) steer() {
	p.say(script(waitFor("steered"), step{Text: "not steered"}))
	p.sees(".fold summary", "until")
	p.say("turn left " + script(step{Text: "turned left"}))
	p.sees(".asked", "turn left")
	p.press("textarea", "")
	p.pageTab.write("afterwards " + script(step{Text: "a turn of its own"}))
	p.press("button", "Queue")
	p.until(`find(".pending", "afterwards")?.innerText.includes("Waiting for its turn")`)
	p.world.write("asst/steered", "")
	p.sees(".said", "a turn of its own")
	p.sees(".said", "turned left")
	p.is.Equal(p.count(".asked", "steered the turn"), 1)
	p.seesNo(".pending", "")
}

func (p pageWorld) exchangeFiles() {
	saved := p.world.t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: saved})
	p.is.NoErr(err)
	p.choose("seeds.txt", "sow in March")
	p.sees(".composer .file", "seeds.txt")
	const page = "<script>ran = 1</script>"
	p.world.write("asst/report.html", page)
	p.say(script(step{Shell: p.bin + " notify asst --file report.html"}, step{Text: "It is sent."}))
	p.sees(".said:not(.draft)", "It is sent.") // or the button moves under the mouse
	p.press(".said button", "Download report.html")
	p.eventually("the file is saved", func() bool {
		data, _ := os.ReadFile(filepath.Join(saved, "report.html"))
		return string(data) == page
	})

	words := strings.Fields(p.lastRequest().Prompt)
	at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "/") && strings.Contains(word, "seeds.txt") })
	p.is.True(at >= 0) // the model is told where the attached file is
	attached, err := os.ReadFile(strings.Trim(words[at], "[]():"))
	p.is.NoErr(err)
	p.is.Equal(string(attached), "sow in March")
}

func (p pageWorld) showMarkup() {
	p.choose(markup, markup)
	p.sees(".composer .file", markup)
	p.say(markup + script(askStep(markup, false, markup, "other"), step{Shell: "echo '" + markup + "'"},
		step{Text: markup + "\n\n<script>ran=1</script>\n\n[a link](javascript:ran=1) ![a picture](https://example.invalid/p.png)\n\nThe end."}))
	p.sees(".need", markup)
	p.press(".need button", markup)
	p.sees(".said:not(.draft)", "The end.")
	p.press(".fold summary", "echo '<img")
	p.sees(".fold pre", markup)
	p.sees(".bubble", markup)
	p.sees(".said", "<script>ran=1</script>")
	p.is.Equal(p.count(`body :is(img, script, iframe, [onerror], [href^="javascript"])`, ""), 0)
	p.visit("agents/" + "%3Cimg%20src=x%20onerror=ran=1%3E/history/x")
	p.sees("h1", markup)
	p.sees(".empty", "There is no such agent")
	p.visit("agents/asst")
	p.sees("#link-state", "Live")
	p.sees(".said", "The end.")
	p.is.Equal(evaluate[string](p.pageTab, "typeof ran"), "undefined")
	p.quiet(true) // of the agent that does not exist
}

func (p pageWorld) goBack() {
	p.say("/reset")
	p.sees(".asked:not(.pending)", "/reset")
	p.sees(".lines > .reply:last-child", "")
	p.say("second words " + script(step{Text: "a fresh start"}))
	p.sees(".said:not(.draft)", "a fresh start")
	p.sees(".divider", "Another conversation")
	p.say("/model")
	p.press(".reply button", "aiku")
	p.until(`!find(".lines > .reply:last-child button") && find(".lines > .reply:last-child", "aiku")`)
	p.press(".tabs a", "History")
	p.sees(".history a", "second words")
	p.press(".history a", "first words")
	p.sees(".said", "forty-two")
	p.is.Equal(p.count(".said", "a fresh start"), 0)
	p.press("button", "Continue it")
	p.say(script(step{Text: "back again"}))
	p.sees(".said:not(.draft)", "back again")
	p.is.True(strings.Contains(p.lastRequest().Body, "first words") && !strings.Contains(p.lastRequest().Body, "second words"))
}

func (p pageWorld) scroll() {
	p.visit("agents/agent7")
	const top = `Math.round(find(".reply", %s).getBoundingClientRect().top)`
	p.until(`find(".reply", "note 129.") && `+top+` < innerHeight`, "note 129.")
	p.is.Equal(p.count(".reply", "note 0."), 0)
	p.pageTab.run(`find(".scroller").scrollTop = 0`)
	p.sees("button", "Latest")
	before := evaluate[int](p.pageTab, top, "note 30.")
	p.press("button", "Show earlier")
	p.sees(".reply", "note 0.")
	p.ok("send", "agent7", "/status")
	p.until(`document.querySelectorAll(".reply").length > 130`)
	p.until("Math.abs("+top+" - %s) <= 1", "note 30.", before)
	p.press("button", "Latest")
	p.until(top+` < innerHeight`, "note 129.")
}

func (p pageWorld) answerNeeds() {
	p.press("#screens a", "Needs you")
	p.world.write("careful/plan.txt", "sow in March\n")
	plan := filepath.Join(p.root, "careful", "plan.txt")
	p.careful.Say(script(
		toolStep("Read", map[string]any{"file_path": plan}),
		toolStep("Edit", map[string]any{"file_path": plan, "old_string": "March", "new_string": "April"}),
		askStep("Which beds?", true, "North", "South", "East"), askStep("Which seed?", false, "Kale", "Leek"), step{Text: "all sown"}))
	p.sees(".need .removed", "March")
	p.sees(".need .added", "April")
	p.until(`document.title.startsWith("(1) ")`)
	p.press(".need button", "Allow")
	p.press(".need label", "North")
	p.is.Equal(p.read("careful/plan.txt"), "sow in April\n")
	p.press(".need label", "East")
	p.press(".need button", "Answer")
	p.sees(".need", "Which seed?")
	p.hasText(strings.Join(p.lastRequest().ToolResults, "\n"), "North", "East")

	// Another need comes and is answered in the chat, while an answer is being typed.
	p.press(".need input", "")
	p.pageTab.write("purple ")
	p.asst.Say(script(askStep("Tea?", false, "Yes", "No"), step{Text: "poured"}))
	p.sees(".need", "Tea?")
	question, err := p.asst.Wait(p.waiting(), func(m telegramtest.Message) bool { return strings.Contains(m.Text, "Tea?") && len(m.Buttons) > 0 })
	p.is.NoErr(err)
	p.is.NoErr(p.asst.Tap(question, "Yes"))
	p.seesNo(".need", "Tea?")
	p.pageTab.write("carrots")
	p.key(kb.Enter)
	p.expect(p.careful, "all sown")
	p.expect(p.careful, "purple carrots")
	p.hasText(strings.Join(p.lastRequest().ToolResults, "\n"), "purple carrots")

	// A message is set aside when its CLI is killed.
	p.asst.Say("try twice " + script(step{Shell: "[ -e once ] || { touch once; kill -9 $PPID; }"}, step{Text: "second time lucky"}))
	p.sees(".need", "try twice")
	p.press(".need button", "Retry")
	p.expect(p.asst, "second time lucky")
	p.sees(".empty", "Nothing needs you")
}

func (p pageWorld) controlAgents() {
	p.press("#screens a", "Agents")
	p.sees(".chips button", "122")
	p.is.True(p.count(".grid-row", "") < 122) // the rest is drawn on the way down
	p.key("/")
	p.key("agent11")
	p.until(`document.querySelectorAll(".grid-row").length === 11`)
	p.press(".chips button", "Idle")
	p.sees(".empty", "No agent matches")
	p.press(".chips button", "All")
	p.pageTab.run(`find("input").select()`)
	p.key("asst")

	act := func(verb, state string) {
		p.press(".grid-row button", "Actions for asst")
		p.press(".menu button", verb)
		p.sees(".grid-row .pill", state)
	}
	p.asst.Say(script(waitFor("never")))
	p.sees(".grid-row", "until [ -e never ]")
	p.press(".grid-row button", "Stop asst")
	p.sees(".grid-row .pill", "Idle")
	act("Pause", "Paused")
	p.asst.Say(script(step{Text: "after the pause"}))
	p.sees("[data-unit=queued]", "1")
	p.is.Equal(countText(p.asst, "after the pause"), 0)
	act("Resume", "Idle")
	p.expect(p.asst, "after the pause")
	p.sees(".grid-row .pill", "Idle")
	act("Hibernate", "Hibernated")
	act("Wake", "Idle")
	p.press("button", "Pause all")
	p.press(".banner button", "Resume")
	p.seesNo(".banner", "paused")
}

func (p pageWorld) readUsage() {
	p.press("#screens a", "Usage")
	p.sees(".meters li", "of 2.9M tokens")
	p.sees(".legend li", "careful")
	p.press(".chips button", "Tokens")
	p.asst.Say(script(step{Text: "at length", Usage: hermit.Usage{Input: 100, Output: 3_000_000}}))
	p.sees(".tiles dd", "3M")
	p.until(`find(".bar:last-child [data-series='0']").offsetHeight > find(".plot").offsetHeight / 2`)
	p.press(".chips button", "7 days")
	p.until(`document.querySelectorAll(".bar").length === 7`)
	p.pageTab.run(`find(".plot").focus()`)
	p.key(kb.Home)
	p.until(`find(".plot").ariaValueText.endsWith(": 0")`)

	// That was over the budget, whose hold is lifted in place.
	p.sees(".meters li", "Used up")
	p.expect(p.asst, "at length")
	p.asst.Say(script(step{Text: "within the budget again"}))
	p.press("#screens a", "Needs you")
	p.sees(".need .pill", "Budget")
	p.press(".need button.primary", "")
	p.expect(p.asst, "within the budget again")
}

func (p pageWorld) runTask() {
	p.press("#screens a", "Schedule")
	p.ok("cron", "add", "careful", "digest", "--every", "24h", script(step{Text: "the digest"}))
	p.press("input", "")
	p.key("digest")
	p.until(`document.querySelectorAll(".grid-row").length === 1`)
	p.sees("[data-label=Next]", "in 24 h")
	p.sees("[data-label=Last]", "Never")
	p.press("button", "Run now")
	p.expect(p.careful, "the digest")
	p.seesNo("[data-label=Last]", "Never")
}

func (p pageWorld) fitPhone() {
	p.do(chromedp.EmulateViewport(390, 844))
	defer p.do(chromedp.EmulateViewport(1280, 800))
	long := strings.Repeat("unbroken", 20)
	p.careful.Say(script(step{Shell: "touch " + long}))
	for _, screen := range [][2]string{
		{"needs", ".need"}, {"agents", ".grid-row"}, {"agents/careful", ".need"}, {"agents/asst", ".said"},
		{"agents/asst/history", ".history a"}, {"usage", ".bar"}, {"schedule", ".grid-row"},
	} {
		p.visit(screen[0])
		p.sees(screen[1], "")
		p.fits()
	}
	p.press("#screens a", "Needs you")
	p.press(".need button", "Deny")
	p.seesNo(".need", long)
}

func (p pageWorld) outlast(stop, start func()) {
	p.visit("agents/careful")
	p.sees(".said", "all sown")
	p.sees(".agent-title .pill", "Idle")
	stop()
	p.sees(".banner", "The fleet cannot be reached")
	p.say("typed in the dark " + script(step{Text: "heard in the light"}))
	p.sees(".pending", "Not confirmed yet")
	p.press("#screens a", "Usage")
	p.sees(".empty", "No answer from the fleet")
	p.visit("agents/careful")

	// The first try that reaches the fleet loses its answer.
	p.pageTab.run(`const real = fetch; window.tries = 0; window.fetch = async (path, options) => {
		const response = await real(path, options);
		if (path.endsWith("/chat") && response.ok && ++tries === 1) throw new TypeError("cut off");
		return response;
	}`)
	start()
	p.sees(".said", "heard in the light")
	p.until("tries === 2")
	p.say(script(step{Text: "and no more"}))
	p.sees(".said:not(.draft)", "and no more")
	p.seesNo(".pending", "")
	p.is.Equal(p.count(".asked", "typed in the dark"), 1)
	p.is.Equal(strings.Count(strings.Join(p.lastRequest().Prompts, "\n"), "typed in the dark"), 1)
	p.seesNo(".banner", "cannot be reached")
}

func (p pageWorld) logOut() {
	p.press("textarea", "")
	p.pageTab.write("a private draft")
	p.pageTab.run("window.confirm = () => true")
	p.press("button", "Log out")
	p.sees("h1", "Log in")
	p.until("localStorage.length === 0")
	p.hasText(p.ok("web", "login", "list"), "no logins")

	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(p.pageLink()))
	p.sees("#link-state", "Live")
	p.ok("web", "login", "rm", "--all")
	p.sees("#login", "login has ended")
}

func TestAPhoneWritesToAnotherMachinesAgent(t *testing.T) {
	t.Parallel()
	p, server := newPageTab(t), new(clustertest.Server)
	server.Start(t)
	home, laptop := newMachine(t, server, "home"), newMachine(t, server, "laptop")
	home.useEcho()
	home.usePage()
	home.newQuiet("asst")
	laptop.useEcho()
	laptop.newQuiet("coder")
	home.up()
	laptopFleet := laptop.up()
	home.awaitStatus("coder laptop claude")

	p.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch), chromedp.Navigate(home.pageLink()))
	p.press("#screens a", "Agents")
	p.sees(".grid-row", "laptop")
	p.press(".grid-row a", "coder")
	p.sees(".agent-title", "laptop")
	p.press("textarea", "")
	p.write("one")
	p.key(kb.Enter) // on a touch screen it adds a line
	p.write("two")
	p.press("button", "Send")
	p.sees(".asked:not(.pending)", "one\ntwo")
	p.sees(".said", "two")
	p.fits()
	p.press("button", "Actions for coder")
	p.sees(".menu button", "Stop everything")
	is.New(t).Equal(p.count(".menu button", ""), 1) // the rest is for its own machine's page
	p.key(kb.Escape)
	p.quiet(false)

	laptopFleet.stop()
	p.sees(".agent-title .pill", "Away")
	p.seesNo("button", "Actions for coder")
	p.visit("usage")
	p.sees(".notice", "laptop")
}

// BenchmarkPage has 1,000 agents. It reports medians, by the browser's clock.
func BenchmarkPage(b *testing.B) {
	w, p := newWorld(b), newPageTab(b)
	w.useCodex()
	w.usePage()
	w.manyAsleep(1000)
	w.up()
	link := w.pageLink()
	address, _, _ := strings.Cut(link, "#")
	p.do(chromedp.Navigate(link))
	p.sees(".page-head", "1,000 agents")

	// shown gives the time of the first frame that has such an element.
	const shown = `new Promise((done) => {
		const look = () => (find(%s, %s) ? setTimeout(() => done(performance.timeOrigin + performance.now())) : requestAnimationFrame(look));
		requestAnimationFrame(look);
	})`
	measure := func(name string, once func(p pageTab, n int) float64) {
		b.Run(name, func(b *testing.B) {
			p := p
			p.t = b
			var times []float64
			for b.Loop() {
				times = append(times, once(p, len(times)))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2]*1e6, "ns/op")
			b.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
	opening := func(path, selector, text string) func(pageTab, int) float64 {
		return func(p pageTab, _ int) float64 {
			p.do(chromedp.Navigate("about:blank"), chromedp.Sleep(time.Second)) // for the last page's process to end
			p.do(chromedp.Navigate(address + path))
			return evaluate[float64](p, shown+".then((at) => at - performance.timeOrigin)", selector, text)
		}
	}
	measure("first-screen", opening("", ".page:has(h2) .page-head", "1,000 agents"))
	measure("agents-screen", opening("#/agents", ".grid-row", "agent0"))
	measure("search", func(p pageTab, n int) float64 {
		p.visit("agents")
		name := "agent" + strconv.Itoa(999-n%900)
		return evaluate[float64](p, `const field = find("input"), began = performance.timeOrigin + performance.now();
			field.value = %s; field.dispatchEvent(new Event("input")); `+shown+".then((at) => at - began)", name, ".grid-row", name)
	})
	// From the time that the journal gave an entry.
	measure("event", func(p pageTab, _ int) float64 {
		p.visit("agents/agent0")
		p.sees(".empty:not(.loading), .said", "")
		word := strconv.FormatInt(time.Now().UnixNano(), 36)
		p.run("window.seen = "+shown, ".said:has(time)", word)
		w.ok("send", "agent0", script(step{Text: word}))
		return evaluate[float64](p, `seen.then((at) => at - Date.parse(find(".said time").dateTime))`)
	})
}
