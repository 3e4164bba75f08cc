package hibernate_test

import (
	"context"
	"sync"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hibernate"
)

// lateWrap wraps a scripted host at the first Open, since only that names the
// suite's agent.
type lateWrap struct {
	keeper hibernate.Keeper
	once   sync.Once
	host   hermit.Host
}

func (w *lateWrap) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	w.once.Do(func() { w.host = w.keeper.Wrap(*spec.Agent, new(hermittest.Host)) })
	return w.host.Open(ctx, spec)
}

func (*lateWrap) Check(spec hermit.Spec) error { return new(hermittest.Host).Check(spec) }

func TestWrapConforms(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "sh")
	hermittest.TestHost(t, func(*testing.T) hermit.Host { return new(lateWrap) })
}
