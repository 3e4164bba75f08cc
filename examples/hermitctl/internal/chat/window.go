package chat

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/lineedit"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit"
)

const prompt = "you> "

// A window is a chat on a terminal. What has been said scrolls away as in a
// shell; below it are the answer that is being written, and the prompt.
type window struct {
	talk   *exchange
	agent  string
	screen screen

	keyboard keyboard
	editor   *lineedit.Editor // nil with no keyboard, and after Ctrl-D

	lines    strings.Builder // what the next draw adds for good
	draft    string
	progress string
}

func (c Chat) runWindow(ctx context.Context, talk *exchange, events <-chan event, out *os.File) error {
	w := &window{talk: talk, agent: c.Agent, screen: screen{out: out}}
	var held <-chan struct{}
	if c.Stderr != nil && console.Interactive(os.Stderr) {
		held = c.Stderr.Hold()
		defer c.Stderr.Release()
	}
	resized, stop := watchSize()
	defer stop()

	var typed <-chan []byte
	var lines <-chan string
	greeting := "Talking to " + c.Agent + ". /help lists the commands."
	if in := interactive(c.In); in == nil {
		lines = readLines(ctx, c.In)
	} else {
		w.keyboard = keyboard{in: in, out: out}
		if err := w.keyboard.take(); err != nil {
			return err
		}
		agent := hermit.Agent{Root: c.Client.Root, Name: c.Agent}
		w.editor = lineedit.New(lineedit.OpenHistory(agent.Private("typed.jsonl")))
		typed = w.keyboard.read(ctx)
		greeting += "\nAlt-Enter begins a new line, and Ctrl-C leaves."
	}
	defer w.close()
	w.note(greeting)

	for w.editor != nil || lines != nil || talk.waiting() {
		w.draw()
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case <-held:
			w.note(c.Stderr.Take())
		case line, more := <-lines:
			if !more {
				lines = nil
			}
			w.say(line)
		case bytes := <-typed:
			if err := w.typed(bytes); err != nil {
				return err
			}
			if w.editor != nil {
				typed = w.keyboard.read(ctx)
			}
		case e := <-events:
			if e.err != nil {
				return e.err
			}
			w.receive(e)
		}
	}
	return nil
}

// close leaves the terminal as it was found, with all that was said or typed.
func (w *window) close() {
	if w.editor != nil && w.editor.Text() != "" {
		w.echo(w.editor.Text())
	}
	w.screen.draw(w.lines.String(), frame{})
	w.keyboard.release()
}

func (w *window) typed(bytes []byte) error {
	if len(bytes) == 0 {
		w.endInput()
	}
	for _, key := range w.keyboard.decoder.Decode(bytes) {
		switch {
		case w.editor == nil:
		case key.TooLong:
			w.fail(fmt.Errorf("the paste is %w: the limit is %d MiB, so put the text in a file and name that", hermit.ErrTooLarge, hermit.MaxText>>20))
		case key.Code == lineedit.CtrlC && w.editor.Text() == "":
			return ErrInterrupted
		case key.Code == lineedit.CtrlC:
			w.editor.Clear()
		case key.Code == lineedit.CtrlD && w.editor.Text() == "":
			w.endInput()
		case key.Code == lineedit.CtrlL:
			w.screen.clear()
		case key.Code == lineedit.CtrlZ:
			if err := w.suspend(); err != nil {
				return err
			}
		default:
			if text, entered := w.editor.Press(key); entered && strings.TrimSpace(text) != "" {
				w.echo(text)
				w.say(text)
			}
		}
	}
	return nil
}

func (w *window) endInput() {
	w.editor = nil
	w.keyboard.release()
}

func (w *window) suspend() error {
	w.screen.draw(w.takeLines(), frame{})
	w.keyboard.release()
	stopJob()
	return w.keyboard.take()
}

func (w *window) say(text string) {
	if err := w.talk.say(text); err != nil {
		w.fail(err)
	}
}

func (w *window) receive(e event) {
	w.draft, w.progress = e.draft, ""
	switch {
	case e.reply == nil:
	case e.reply.Kind == hermit.Progress:
		w.progress = strings.Join(strings.Fields(Inert(e.reply.Text)), " ")
	case w.talk.hear(*e.reply):
		w.reply(*e.reply)
	}
}

// echo, note, fail and reply each add a paragraph to the output.
func (w *window) echo(text string) {
	w.add(termtext.Bold.Paint(prompt) + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+indent(prompt)))
}

func (w *window) note(text string) {
	if text = strings.TrimRight(Inert(text), "\n"); text != "" {
		w.add(termtext.Dim.Paint(text))
	}
}

func (w *window) fail(err error) { w.add(termtext.Red.Paint(Inert(err.Error()))) }

func (w *window) reply(r hermit.Reply) {
	said := w.said(r.Text)
	if r.Kind == hermit.Failure {
		said.LeadStyle |= termtext.Red
	}
	columns, _ := w.screen.size()
	w.lines.WriteString(said.Render(columns) + "\n")
	for _, line := range slices.Concat(fileLines(r), buttonLines(r)) {
		w.lines.WriteString(Inert(line) + "\n")
	}
	if len(r.Buttons) > 0 {
		w.lines.WriteString(termtext.Dim.Paint("  Type a number.") + "\n")
	}
	w.lines.WriteString("\n")
}

func (w *window) add(paragraph string) { w.lines.WriteString(paragraph + "\n\n") }

func (w *window) takeLines() string {
	defer w.lines.Reset()
	return w.lines.String()
}

func (w *window) said(markdown string) termtext.Reply {
	return termtext.Reply{Lead: w.agent + "> ", LeadStyle: termtext.Bold, Markdown: markdown}
}

func (w *window) draw() {
	columns, height := w.screen.size()
	input := w.input(columns, max(1, height/2))
	var f frame
	// Half the window, so that the rows are still in reach if it is made narrower.
	if f.rows = w.preview(columns, min(height/2, height-len(input.rows)-1)); len(f.rows) > 0 {
		f.rows = append(f.rows, "")
	}
	f.row, f.left = len(f.rows)+input.row, input.left
	f.rows = append(f.rows, input.rows...)
	w.screen.draw(w.takeLines(), f)
}

// preview returns at most n rows on what the agent is doing.
func (w *window) preview(columns, n int) []string {
	switch {
	case n <= 0:
		return nil
	case w.draft != "":
		return w.said(w.draft).Tail(columns, n)
	case w.progress != "" || w.talk.waiting() && w.talk.buttons == nil:
		return []string{termtext.Dim.Paint(termtext.Cut(cmp.Or(w.progress, w.agent+"> …"), columns)[0])}
	}
	return nil
}

// input lays out the prompt in at most n rows, with a column to spare for the cursor.
func (w *window) input(columns, n int) frame {
	if w.editor == nil {
		return frame{rows: []string{""}}
	}
	view := w.editor.View(columns-len(prompt)-1, n)
	f := frame{row: view.Row}
	for i, row := range view.Rows {
		margin := indent(prompt)
		if i == 0 && view.Scrolled {
			margin = termtext.Dim.Paint("   … ")
		} else if i == 0 {
			margin = termtext.Bold.Paint(prompt)
		}
		f.rows = append(f.rows, margin+row)
		if i == view.Row {
			f.left = margin + row[:view.Offset]
		}
	}
	return f
}

func indent(like string) string { return strings.Repeat(" ", len(like)) }
