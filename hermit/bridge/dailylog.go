package bridge

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// logTurn notes a turn in the day's log. rec is nil for one that the agent began.
func logTurn(b *Bridge, rec *record, asked, reply string, failure error) error {
	var m hermit.Message
	if rec != nil {
		m = rec.Message
	}
	if b.NoDailyLog || m.Task != nil && reply == "" && failure == nil {
		return nil
	}
	at := time.Now()
	name := at.Format(time.DateOnly)
	if b.agent().Parent != "" {
		name += "-" + strings.TrimPrefix(b.Agent.Name, b.agent().Parent+"-")
	}
	name = filepath.Join("memory", name+".md")
	who := cmp.Or(m.From.Agent, m.From.Name, "user")
	switch {
	case m.Task != nil:
		who = "task " + m.Task.Name
	case rec == nil:
		who, asked = "background task", "ended"
	case rec.Kind == sequel:
		who, asked = "itself", "going on after a hold"
	case rec.Kind == welcome:
		who, asked = "first run", "welcome"
	}
	if failure != nil {
		reply = "(failed: " + failure.Error() + ")"
	}
	brief := func(text string) string { return clip(internal.OneLine(prefix(text, 2000)), 300) }
	return b.agent().AppendFile(name, fmt.Appendf(nil, "\n- %s %s: %s\n  → %s\n", at.Format("15:04"), brief(who), brief(asked), brief(reply)))
}
