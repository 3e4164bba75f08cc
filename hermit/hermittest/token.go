package hermittest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
)

const (
	// tokenCheck is the subtest of TestHost that has a token to leak.
	tokenCheck   = "KeepsTheBotToken"
	plantedToken = "1234567890:made-up-by-hermittest-0123456789abc"
)

// tokenVar is a name for one test alone, since the process's environment is
// shared with tests that run beside it. It has no word by which a CLI would
// hide it from commands.
func tokenVar(t testing.TB) string {
	sum := sha256.Sum256([]byte(t.Name()))
	return fmt.Sprintf("HERMITTEST_BOT_%X", sum[:4])
}

// plantToken puts a bot token where a host may get its environment from.
func plantToken(t testing.TB) {
	if err := os.Setenv(tokenVar(t), plantedToken); err != nil { //nolint:usetesting // t.Setenv refuses a parallel test
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Unsetenv(tokenVar(t)) })
}

// planted returns the variable that plantToken has set for t, if any.
func planted(t testing.TB) []string {
	if value, ok := os.LookupEnv(tokenVar(t)); ok {
		return []string{tokenVar(t) + "=" + value}
	}
	return nil
}
