package claude_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
)

func TestTallyCountsEachOfTodaysMessagesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is, a := is.New(t), hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "a"}
		path := filepath.Join(a.Dir(), "s.jsonl")
		is.NoErr(os.Mkdir(a.Dir(), 0o700))
		row := func(id, entry string, days, input int) string {
			return fmt.Sprintf(`{"type":"assistant","entrypoint":%q,"timestamp":%q,"message":{"id":%q,"usage":{"input_tokens":%d}}}`+"\n",
				entry, time.Now().AddDate(0, 0, days).Format(time.RFC3339), id, input)
		}
		after := func(file, rows string) int64 {
			is.NoErr(a.AppendFile(file, []byte(rows)))
			is.NoErr(claude.Tally(a, path))
			spent, err := a.Spending()
			is.NoErr(err)
			return spent.Today.Input
		}
		one, torn := row("m1", "cli", 0, 1), row("m2", "cli", 0, 20)
		is.Equal(after("s.jsonl", row("old", "cli", -1, 5000)+row("bridged", "sdk-cli", 0, 7000)+one+one), int64(1))
		is.Equal(after("s.jsonl", one+torn[:30]), int64(1))
		is.Equal(after("s.jsonl", torn[30:]), int64(21))
		is.Equal(after("s/subagents/agent-1.jsonl", row("m3", "cli", 0, 300)), int64(321))
		is.Equal(after("s.jsonl", ""), int64(321))
	})
}
