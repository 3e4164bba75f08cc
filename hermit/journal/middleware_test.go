package journal_test

import (
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func newJournal(t testing.TB) *journal.Journal {
	return &journal.Journal{Root: hermit.Root(t.TempDir())}
}

func TestTheMiddlewareKeepsTheContractOfAHost(t *testing.T) {
	hermittest.TestHost(t, func(t *testing.T) hermit.Host { return newJournal(t).Middleware()(&hermittest.Host{}) })
}
