package acp

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// request takes the size of the context, which the CLI sends after each request, for
// that request's tokens. It does not say how many of them were output.
func (gemini) request(u *sdk.SessionUsageUpdate) hermit.Usage { return hermit.Usage{Input: u.Used} }

func (g gemini) opened(_ context.Context, c *conn) error {
	*g.subagents = subagentLogs{dir: filepath.Join(geminiHome(c.launch.env), "tmp"), parent: string(c.id), marks: map[string]logMark{}}
	g.subagents.read() // those are of earlier runs
	return nil
}

func (g gemini) watch(ctx context.Context, _ *conn, t *turn) {
	for internal.Sleep(ctx, 500*time.Millisecond, nil) {
		t.unlessOver(func() {
			t.meter.besides = t.meter.besides.Plus(g.subagents.read())
			t.meter.report(t.out)
		})
	}
}

func (g gemini) settle(_ context.Context, t *turn, _ *hermit.Result, err error) error {
	t.meter.besides = t.meter.besides.Plus(g.subagents.read())
	return err
}

// subagentLogs are the stored conversations of one conversation's sub-agents. The
// protocol says nothing of what those use.
type subagentLogs struct {
	dir, parent string
	marks       map[string]logMark
}

// A logMark is how far a log has been counted. A message is stored again as it grows.
type logMark struct {
	offset  int64
	message string
}

// read returns what has been used since the last call.
func (l *subagentLogs) read() (used session.Count) {
	names, _ := fs.Glob(os.DirFS(l.dir), path.Join("*", "chats", l.parent, "*.jsonl"))
	for _, name := range names {
		f, err := os.Open(filepath.Join(l.dir, name))
		if err != nil {
			continue
		}
		mark := l.marks[name]
		mark.offset = session.ReadOn(f, mark.offset, func(line []byte) {
			var m struct {
				ID, Model string
				Tokens    *struct{ Input, Cached, Output, Thoughts int64 }
			}
			if json.Unmarshal(line, &m) == nil && m.Tokens != nil && m.ID != mark.message {
				mark.message = m.ID
				used = used.Plus(session.Count{m.Model: {Input: m.Tokens.Input, Cached: m.Tokens.Cached, Output: m.Tokens.Output + m.Tokens.Thoughts}})
			}
		})
		l.marks[name] = mark
		f.Close()
	}
	return used
}
