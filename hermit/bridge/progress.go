package bridge

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// showActivity shows typing and progress in t's chat until hide is called.
func (b *Bridge) showActivity(r *run, t *turn) (hide func()) {
	if t.m.Task != nil || t.kind == welcome {
		return func() {}
	}
	ch := b.channel(t.m.Chat)
	if ch == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var typing sync.WaitGroup
	if typer, ok := ch.(hermit.Typer); ok {
		typing.Go(func() { typer.Typing(ctx, t.m.Chat) })
	}
	r.mail.Go(func() { b.showProgress(ctx, r, t, ch) })
	return func() {
		cancel()
		typing.Wait()
	}
}

// showProgress keeps one message up to date until ctx is done, and deletes it.
// A channel that cannot edit gets a line for each new tool.
func (b *Bridge) showProgress(ctx context.Context, r *run, t *turn, ch hermit.Channel) {
	editor, canEdit := ch.(hermit.Editor)
	every := 5 * time.Second
	if t.m.Group {
		every = 15 * time.Second // under a quarter of what Telegram allows a group
	}
	// The piece is noted so that the turn that follows a crash takes it over.
	note := b.agent().Private(filesDir, t.rec.key, "progress")
	var piece, shown string
	if left, err := os.ReadFile(note); err == nil && canEdit {
		piece = string(left)
	}
	for wait := 3 * time.Second; internal.Sleep(ctx, wait, nil); wait = max(every, time.Since(t.since)/20) {
		b.mu.Lock()
		tool, asking := t.tool, r.question != nil
		b.mu.Unlock()
		if asking || !canEdit && tool == shown {
			continue
		}
		shown = tool
		reply := t.rec.reply(hermit.Progress, "⏳ "+span(time.Since(t.since))+" · "+cmp.Or(tool, "working"))
		if piece != "" {
			_ = editor.Edit(ctx, piece, reply) // the next edit makes up for it
			continue
		}
		// Not under ctx: a message that got through unknown to us would stay.
		if sent, _ := ch.Send(r.sendCtx, reply); canEdit && len(sent.Pieces) > 0 {
			piece = sent.Pieces[0]
			b.mu.Lock()
			if r.turn == t && os.MkdirAll(filepath.Dir(note), 0o700) == nil {
				_ = os.WriteFile(note, []byte(piece), 0o600)
			}
			b.mu.Unlock()
		}
	}
	if piece != "" {
		_ = os.Remove(note)
		b.warn("delete the progress message", erase(r.sendCtx, editor, t.m.Chat, piece))
	}
}

// erase deletes a piece, riding out a short fault: one left would say for ever
// that the agent is at work.
func erase(ctx context.Context, editor hermit.Editor, chat hermit.Chat, piece string) error {
	for pause := time.Second; ; pause *= 2 {
		err := editor.Delete(ctx, chat, piece)
		if err == nil || errors.Is(err, hermit.ErrUndeliverable) || pause > maxBackoff || !internal.Sleep(ctx, pause, nil) {
			return err
		}
	}
}
