package hermit_test

import (
	"os"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestOldCopiesDoNotReplaceAClaimedAgentsConversation(t *testing.T) {
	const old = `{"session_id":"old"}`
	for _, current := range []string{"current", ""} {
		for _, file := range []string{statusPath, pausedPath} {
			is := is.New(t)
			a := stateAgent(t, nil)
			release, err := a.Claim()
			is.NoErr(err)
			is.NoErr(a.SetSession(current))
			is.NoErr(a.WriteFile(file, []byte(old)))
			is.Equal(stateOf(t, a).Session, current)
			is.Equal(stateOf(t, a).Status.Session, current) // which a hibernation reads last
			release()
			is.Equal(stateOf(t, a).Session, current)

			release, err = a.Claim()
			is.NoErr(err)
			release()
			claims, err := a.Claims()
			is.NoErr(err)
			is.Equal(append(claims, "")[0], current) // the copies are mended
			is.True(len(claims) <= 1)
		}
	}
}

// A pane names a new conversation in the workspace alone, and so the first
// release left records that are behind.
func TestAClaimTakesOverTheConversationOfAPane(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, map[string]string{statusPath: `{"session_id":"after a clear"}`})
	is.NoErr(os.MkdirAll(a.Private(), 0o700))
	is.NoErr(os.WriteFile(a.Private("session"), []byte("behind\n"), 0o600))
	release, err := a.Claim()
	is.NoErr(err)
	release()
	is.NoErr(a.WriteFile(statusPath, []byte(`{"session_id":"old"}`)))
	is.Equal(stateOf(t, a).Session, "after a clear")

	is.NoErr(a.HandOver())
	is.Equal(stateOf(t, a).Session, "after a clear")
	is.NoErr(a.WriteFile(statusPath, []byte(`{"session_id":"after another"}`)))
	is.Equal(stateOf(t, a).Session, "after another")
}

func TestAFirstClaimSeesThroughACopyThatHasGoneBack(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, map[string]string{statusPath: `{"session_id":"old"}`})
	is.NoErr(a.Record(hermit.LedgerEntry{Session: "old"}))
	is.NoErr(a.Record(hermit.LedgerEntry{Session: "current"}))
	is.NoErr(os.WriteFile(a.Private("session"), []byte("current\n"), 0o600))
	release, err := a.Claim()
	is.NoErr(err)
	defer release()
	is.Equal(stateOf(t, a).Session, "current")
}
