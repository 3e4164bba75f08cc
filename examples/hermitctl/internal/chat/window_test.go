package chat_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A window is a chat in a tmux of its own, 40 columns by 12 rows, in which "go"
// has been said.
type window struct{ *fleet }

func newWindow(t *testing.T) window {
	t.Parallel()
	hermittest.Program(t, "tmux")
	w := window{newFleet(t)}
	w.NoErr(os.MkdirAll(hermit.Agent{Root: w.server.Root, Name: "asst"}.Private(), 0o700))
	self, err := os.Executable()
	w.NoErr(err)
	w.env = append(w.env, "CHAT_ROOT="+string(w.server.Root))
	w.tmux("new-session", "-d", "-x", "40", "-y", "12", self, "-test.run=none")
	t.Cleanup(func() { w.tmux("kill-server") })
	w.waitFor("you>")
	w.keys("go", "Enter")
	w.True(!w.hear().Queue)
	w.wantScreen("asst> …\n\nyou>")
	return w
}

func (w window) tmux(args ...string) string {
	socket := filepath.Join(string(w.server.Root), "tmux")
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...)
	cmd.Env = w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("tmux %s: %v: %s", args[0], err, out)
	}
	return string(out)
}

func (w window) keys(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

// paste marks the text as a paste only if the chat has asked for that.
func (w window) paste(text string) {
	path := filepath.Join(string(w.server.Root), "paste")
	w.NoErr(os.WriteFile(path, []byte(text), 0o600))
	w.tmux("load-buffer", path, ";", "paste-buffer", "-p")
}

func (w window) answer(text string) {
	w.send(hermit.Reply{Kind: hermit.Answer, To: w.last.ID, Text: text})
}

// waitUntil returns what follows the first message, on the screen or scrolled
// off it, once ok accepts that.
func (w window) waitUntil(want string, ok func(string) bool) string {
	w.t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		var lines []string
		for line := range strings.Lines(w.tmux("capture-pane", "-p", "-J", "-S", "-")) {
			lines = append(lines, strings.TrimRight(line, " \n"))
		}
		screen := strings.Join(lines, "\n")
		if _, after, found := strings.Cut(screen, "you> go\n\n"); found {
			screen = after
		}
		if screen = strings.TrimRight(screen, "\n"); ok(screen) {
			return screen
		}
		if time.Now().After(giveUp) {
			w.t.Fatalf("want %q, but the screen has:\n%s", want, screen)
		}
	}
}

func (w window) waitFor(text string) string {
	w.t.Helper()
	return w.waitUntil(text, func(screen string) bool { return strings.Contains(screen, text) })
}

func (w window) wantScreen(text string) {
	w.t.Helper()
	w.waitUntil(text, func(screen string) bool { return screen == text })
}

func (w window) wantColumn(column string) {
	w.t.Helper()
	w.waitUntil("the cursor in column "+column, func(string) bool { return w.tmux("display", "-p", "#{cursor_x}") == column+"\n" })
}

func TestKeysEditTheLine(t *testing.T) {
	w := newWindow(t)
	w.keys("two 汉字x", "Left", "Left", "BSpace")
	w.wantColumn("9")
	w.keys("文", "Home", "one ", "End", "BSpace", "F5", "PageUp", " spare", "C-w", "tail", "C-Left", "the ", "Enter")
	w.Equal(w.hear().Text, "one two 文字 the tail")

	w.keys("unsent", "Up", "Up")
	w.waitFor("asst> …\n\nyou> go")
	w.keys("Down", "Down", "M-Enter", "more", "Enter")
	w.Equal(w.hear().Text, "unsent\nmore")
}

func TestAPasteIsOneMessage(t *testing.T) {
	w := newWindow(t)
	w.paste("first\n\t/reset\n第三行")
	w.waitFor("you> first\n         /reset\n     第三行")
	w.keys("Enter")
	w.Equal(w.hear().Text, "first\n\t/reset\n第三行")

	tall := strings.Repeat("a line of a long log\n", 2000) + "last"
	w.paste(tall)
	w.True(strings.Count(w.waitFor("last"), "long log") < 12)
	w.keys("Enter")
	w.Equal(w.hear().Text, tall)
}

func TestAPastePastTheLimitIsRefused(t *testing.T) {
	w := newWindow(t)
	w.keys("kept")
	w.paste(strings.Repeat("x", hermit.MaxText+1))
	w.waitFor("the limit is 4 MiB")
	w.keys("Enter")
	w.Equal(w.hear().Text, "kept")
}

func TestHistoryOutlastsTheChat(t *testing.T) {
	w := newWindow(t)
	w.tmux("respawn-pane", "-k", ";", "clear-history")
	w.waitUntil("a new prompt", func(screen string) bool { return strings.HasSuffix(screen, "leaves.\n\nyou>") })
	w.keys("Up", " on", "Enter")
	w.Equal(w.hear().Text, "go on")
}

func TestMarkdownIsStyledAndCannotDriveTheTerminal(t *testing.T) {
	w := newWindow(t)
	w.answer("**bold** and `code`\x1b[2J\x1b]2;taken\a")
	w.wantScreen("asst> bold and code[2J]2;taken\n\nyou>")
	w.True(strings.Contains(w.tmux("capture-pane", "-p", "-e"), "\x1b[36mcode"))
	w.True(!strings.Contains(w.tmux("display", "-p", "#{pane_title}"), "taken"))
}

func TestTallWideTextStreamsAndStaysOnce(t *testing.T) {
	w := newWindow(t)
	w.NoErr(w.draft("abandoned \x1b[2J\x1b]0;title\a words"))
	w.waitFor("asst> abandoned [2J]0;title words")
	w.NoErr(w.draft(""))
	w.wantScreen("asst> …\n\nyou>")

	squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
	var text string
	for i := range 15 {
		end := fmt.Sprintf("end%02d", i)
		text += strings.Repeat("语😀é", i) + "\n" + end + "\n"
		w.NoErr(w.draft(text))
		w.True(strings.Contains(squeeze(w.waitFor(end)), strings.Repeat("语😀é", i)+end))
	}
	w.answer(text)
	want := squeeze("asst>" + text + "you>")
	w.waitUntil(want, func(screen string) bool { return squeeze(screen) == want })
}

func TestTypingGoesOnWhileTextStreams(t *testing.T) {
	w := newWindow(t)
	first := w.last
	text := strings.Repeat("a line of the answer\n", 20)
	var typed string
	for i := range 12 {
		word := fmt.Sprintf("stage%02d,", i)
		typed += word
		w.keys("-l", word)
		text += fmt.Sprintf("part%02d ", i)
		w.NoErr(w.draft(text + "\nup to " + word))
		w.waitFor("up to " + word)
	}
	w.keys("Enter", "half")
	w.Equal(w.hear().Text, typed)
	w.send(hermit.Reply{Kind: hermit.Notice, To: w.last.ID, Text: "Passed on.", Quiet: true})
	w.send(hermit.Reply{Kind: hermit.Progress, Text: "⏳ 3s", Buttons: stopButton})
	w.True(!strings.Contains(w.waitFor("3s"), "Stop"))
	w.answer("")
	w.send(hermit.Reply{Kind: hermit.Answer, To: first.ID, Text: "done"})
	w.wantScreen("you> " + typed + "\n\nasst> Passed on.\n\nasst> done\n\nyou> half")
	w.wantColumn("9")
}

func TestResizingLosesAndRepeatsNothing(t *testing.T) {
	w := newWindow(t)
	w.tmux("resize-window", "-y", "24")
	w.send(hermit.Reply{Kind: hermit.Notice, Text: strings.Repeat("kept\n", 24)})
	kept := "asst> " + strings.Repeat("kept\n", 24) + "\n"
	w.NoErr(w.draft("一二三四五六七八九十一二三四五"))
	w.keys("甲乙丙丁戊己庚辛壬癸子丑", "Left")
	wide := kept + "asst> 一二三四五六七八九十一二三四五\n\nyou> 甲乙丙丁戊己庚辛壬癸子丑"
	w.wantScreen(wide)
	w.wantColumn("27")

	w.tmux("resize-window", "-x", "17")
	w.wantScreen(kept + "asst> 一二三四五\n六七八九十一二三\n四五\n\nyou> 甲乙丙丁戊\n     己庚辛壬癸\n     子丑")
	w.wantColumn("7")
	w.tmux("resize-window", "-x", "40")
	w.wantScreen(wide)
}

func TestCtrlCClearsAndThenLeaves(t *testing.T) {
	w := newWindow(t)
	w.NoErr(w.draft("half\nwritten"))
	w.keys("typed")
	w.waitFor("written\n\nyou> typed")
	w.keys("C-c")
	w.wantScreen("asst> half\nwritten\n\nyou>")
	w.keys("C-c")
	w.wantScreen("ended: interrupted")
	w.paste("echoed") // and not marked
	w.wantScreen("ended: interrupted\nechoed")
}

func TestCtrlDWaitsForTheAnswer(t *testing.T) {
	w := newWindow(t)
	w.keys("C-d")
	w.wantScreen("asst> …")
	w.answer("done")
	w.wantScreen("asst> done\n\nended: <nil>")
}

func TestNumberTapsPastAQuietNotice(t *testing.T) {
	w := newWindow(t)
	options := []hermit.Button{{Label: "Allow", Data: "a"}, {Label: "Deny", Data: "d"}, {Label: "Always", Data: "w"}}
	w.send(hermit.Reply{Kind: hermit.Notice, Text: "Run it?", Buttons: options})
	w.send(hermit.Reply{Kind: hermit.Progress, Text: "working", Buttons: stopButton})
	w.send(hermit.Reply{Kind: hermit.Answer, To: "a tap"})
	w.send(hermit.Reply{Kind: hermit.Notice, Text: "Passed on.", Quiet: true})
	w.waitFor("[3] Always\n  Type a number.\n\nasst> Passed on.")
	w.keys("3", "Enter")
	w.Equal(w.hear().Button, "w")

	w.send(hermit.Reply{Kind: hermit.Progress, Text: "working", Buttons: stopButton})
	w.waitFor("working")
	w.keys("1", "Enter")
	w.Equal(w.hear().Text, "1")
}
