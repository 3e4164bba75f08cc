package hermit_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAskingWhoServesTurnsNoOneAway(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "ada"}
	is.True(!a.Served())

	ctx, stop := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer stop()
	asking.Go(func() {
		for ctx.Err() == nil {
			a.Served()
		}
	})
	for range 100 {
		unlock, err := a.Lock()
		is.NoErr(err)
		is.True(a.Served())
		_, err = a.Lock()
		is.True(errors.Is(err, hermit.ErrLocked))
		unlock()
		is.True(!a.Served())
	}
}
