package bridge

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// logTurn notes a turn in the day's log.
func (b *Bridge) logTurn(t *turn, asked, reply string, failure error) error {
	if b.NoDailyLog || t.m.Task != nil && reply == "" && failure == nil {
		return nil
	}
	at := time.Now()
	name := at.Format(time.DateOnly)
	if b.agent().Parent != "" {
		name += "-" + strings.TrimPrefix(b.Agent.Name, b.agent().Parent+"-")
	}
	name = filepath.Join("memory", name+".md")
	who := cmp.Or(t.m.From.Agent, t.m.From.Name, "user")
	switch {
	case t.m.Task != nil:
		who = "task " + t.m.Task.Name
	case t.kind == welcome:
		who, asked = "first run", "welcome"
	case t.rec == nil:
		who, asked = "background task", "ended"
	}
	if failure != nil {
		reply = "(failed: " + failure.Error() + ")"
	}
	brief := func(text string) string { return clip(internal.OneLine(prefix(text, 2000)), 300) }
	return b.agent().AppendFile(name, fmt.Appendf(nil, "\n- %s %s: %s\n  → %s\n", at.Format("15:04"), brief(who), brief(asked), brief(reply)))
}
