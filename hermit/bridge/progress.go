package bridge

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	progressAfter = 3 * time.Second
	progressEvery = 5 * time.Second
	// groupEvery is under a quarter of what Telegram allows a group.
	groupEvery = 15 * time.Second
	// editGap is the least time between two edits that show more text.
	editGap = time.Second
	// shownText keeps the end of a growing text within one message.
	shownText = 3000
)

// A progressLine is the one message that says how long a turn has run and what
// it is doing. A channel that cannot edit gets a message for each new tool.
type progressLine struct {
	t      *turn
	ch     hermit.Channel
	editor hermit.Editor // nil if the channel cannot edit
	// growing says that the line may show text, and has a Stop button.
	growing bool
	note    *pieceNote

	piece string
	// buried says that the chat has a later message than piece.
	buried     bool
	tool, text string
	// updated is the last change, and due when the next is, with no new text.
	updated, due time.Time
}

func newProgressLine(t *turn, ch hermit.Channel, direct bool) progressLine {
	l := progressLine{t: t, ch: ch, due: t.since.Add(progressAfter)}
	l.note = &pieceNote{path: t.b.Agent.Private(filesDir, t.key, "progress")}
	l.editor, _ = ch.(hermit.Editor)
	if l.editor != nil {
		l.piece = l.note.read()
		l.growing = direct && t.m.Chat.Channel != localChannel // a terminal prints each edit anew
	}
	return l
}

func (l *progressLine) shows() bool { return l.piece != "" }

// update shows text, if it is time to, and returns how long until the next change.
func (l *progressLine) update(ctx context.Context, text string, buried bool) time.Duration {
	if !l.growing {
		text = ""
	}
	l.buried = l.buried || buried
	if l.buried && l.shows() && (text != "" || l.text != "") {
		l.erase() // text grows at the end of the chat, and shows once
	}
	due := l.due
	if text != l.text && l.updated.Add(editGap).Before(due) {
		due = l.updated.Add(editGap)
	}
	if wait := time.Until(due); wait > 0 {
		return wait
	}

	t, every := l.t, progressEvery
	if t.m.Group {
		every = groupEvery
	}
	tool := t.call.lastTool()
	if l.editor != nil || tool != l.tool {
		l.show(ctx, tool, text)
	}
	l.tool = tool
	l.text = text
	l.updated = time.Now()
	l.due = l.updated.Add(max(every, time.Since(t.since)/20))
	return time.Until(l.due)
}

func (l *progressLine) show(ctx context.Context, tool, text string) {
	t := l.t
	head := "⏳ " + span(time.Since(t.since)) + " · " + cmp.Or(tool, "working")
	if text != "" {
		head = "⏳ writing"
	}
	reply := t.progress(join(head, ending(text)), l.growing)
	if l.shows() {
		_ = l.editor.Edit(ctx, l.piece, reply) // the next edit makes up for it
		return
	}
	// Not under ctx: a message that got through unknown to us would stay.
	sent, _ := l.ch.Send(t.run.mail.ctx, reply)
	if l.editor != nil && len(sent.Pieces) > 0 {
		l.piece = sent.Pieces[0]
		l.buried = false
		l.note.write(l.piece)
	}
}

// ending returns as much of the end of some Markdown as fits a message.
func ending(text string) string {
	if len(text) <= shownText {
		return text
	}
	start := prefix(text, len(text)-shownText)
	if strings.Count(start, "```")%2 == 1 {
		return "```\n…" + text[len(start):]
	}
	return "…" + text[len(start):]
}

// erase deletes the message, riding out a short fault: one left would say for
// ever that the agent is at work.
func (l *progressLine) erase() {
	if !l.shows() {
		return
	}
	t := l.t
	_ = os.Remove(l.note.path)
	for pause := time.Second; ; pause *= 2 {
		err := l.editor.Delete(t.run.mail.ctx, t.m.Chat, l.piece)
		if err == nil || errors.Is(err, hermit.ErrUndeliverable) || pause > maxBackoff || !internal.Sleep(t.run.mail.ctx, pause, nil) {
			t.b.warn("delete the progress message", err)
			break
		}
	}
	l.piece = ""
	l.text = ""
	l.updated = time.Time{}
}

func (l *progressLine) stopNoting() { l.note.close() }

// A pieceNote records the progress message among the files of the turn's record,
// so that the turn which follows a crash takes it over.
type pieceNote struct {
	path string

	mu sync.Mutex
	// closed says that the record's files may be gone, and must not come back.
	closed bool
}

func (n *pieceNote) read() string {
	piece, _ := os.ReadFile(n.path)
	return string(piece)
}

func (n *pieceNote) write(piece string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed && os.MkdirAll(filepath.Dir(n.path), 0o700) == nil {
		_ = os.WriteFile(n.path, []byte(piece), 0o600)
	}
}

func (n *pieceNote) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
}
