package hermit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestChildEnvDropsTokensAndNesting(t *testing.T) {
	is := is.New(t)
	token := "123456789:" + strings.Repeat("Ab_-", 9)
	kept := []string{"PATH=/bin:/usr/bin", "ANTHROPIC_API_KEY=made-up", "HTTPS_PROXY=http://127.0.0.1:31280", "CODEX_HOME=/x", "CLAUDE_CONFIG_DIR=/y", "EMPTY="}
	base := append([]string{
		"TELEGRAM_BOT_TOKEN=short", "OTHER_BOT=" + token, "HOOK=https://example.com/bot" + token + "/sendMessage",
		`JSON={"t":"` + token + `"}`, "CLAUDECODE=1", "CODEX_THREAD_ID=t",
	}, kept...)
	before := slices.Clone(base)
	is.Equal(hermit.ChildEnv(base, "EXTRA=1"), append(kept, "EXTRA=1"))
	is.Equal(base, before)
}

func TestChildEnvInheritsOnlyForNil(t *testing.T) {
	is := is.New(t)
	t.Setenv("HERMIT_TEST_MARK", "1")
	is.True(slices.Contains(hermit.ChildEnv(nil), "HERMIT_TEST_MARK=1"))
	empty := hermit.ChildEnv([]string{})
	is.True(empty != nil && len(empty) == 0) // exec.Cmd would inherit for nil
}
