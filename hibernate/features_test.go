package hibernate_test

import (
	"errors"
	"os"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hibernate"
)

func scratchAgent(t *testing.T) hermit.Agent {
	a := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}
	is.New(t).NoErr(os.Mkdir(a.Dir(), 0o700))
	return a
}

func TestAFeatureIsRefusedAtOpen(t *testing.T) {
	is := is.New(t)
	a := scratchAgent(t)
	h := new(hibernate.Keeper).Middleware(a)(&session.Host{Features: []hermit.Feature{hermit.FeatureEffort}})
	is.NoErr(hermit.Check(h, hermit.Spec{Effort: hermit.LowEffort}))
	_, err := h.Open(t.Context(), hermit.Spec{Agent: &a, Instructions: "be brief"})
	is.True(errors.Is(err, errors.ErrUnsupported))
}

func TestAForkIsMadeOnceAndOutlastsSleep(t *testing.T) {
	is := is.New(t)
	a := scratchAgent(t)
	k := new(hibernate.Keeper)
	inner := new(hermittest.Host)
	h := k.Middleware(a)(inner)
	open := func(spec hermit.Spec) hermit.Session {
		spec.Agent = &a
		s, err := h.Open(t.Context(), spec)
		is.NoErr(err)
		t.Cleanup(func() { is.NoErr(s.Close()) })
		return s
	}
	say := func(s hermit.Session) string {
		r, err := s.Turn(t.Context(), hermit.Prompt{Text: "hi"})
		is.NoErr(err)
		return r.Session
	}
	sleep := func() {
		_, err := k.Hibernate(t.Context(), a.Name)
		is.NoErr(err)
		is.Equal(inner.Opened(), 0)
	}
	original := open(hermit.Spec{})
	trunk := say(original)
	sleep()

	// The first turn fails before there is a fork, and the files name the original.
	fork := open(hermit.Spec{Resume: trunk, Fork: true})
	_, err := fork.Turn(t.Context(), hermit.Prompt{Command: "unknown"})
	is.True(errors.Is(err, errors.ErrUnsupported))
	sleep()
	branch := say(fork)
	is.True(branch != trunk)

	want := map[hermit.Session]string{original: trunk, fork: branch}
	for _, awake := range [][]hermit.Session{{fork}, {original}, {fork, original}, {fork, original}, {original, fork}, {original}} {
		sleep()
		for _, s := range awake {
			is.Equal(say(s), want[s])
		}
	}
}
