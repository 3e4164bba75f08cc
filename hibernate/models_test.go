package hibernate_test

import (
	"errors"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hibernate"
)

func TestAskingAboutModelsOrCommandsWakesNothing(t *testing.T) {
	is := is.New(t)
	k := &hibernate.Keeper{}
	agent := newAgent(t, hermit.Root(t.TempDir()), "asst")
	inner := &hermittest.Host{Models: []string{"big", "small"}, Commands: []hermit.Command{{Name: "ship"}}}
	s, err := k.Middleware(agent)(inner).Open(t.Context(), hermit.Spec{Agent: &agent})
	is.NoErr(err)
	defer s.Close()
	_, err = s.Turn(t.Context(), hermit.Prompt{Text: "hi"})
	is.NoErr(err)
	_, err = k.Hibernate(t.Context(), agent.Name)
	is.NoErr(err)

	lister, _ := session.As[hermit.ModelLister](s)
	names, err := lister.Models(t.Context())
	is.NoErr(err)
	is.Equal(names, inner.Models)
	is.NoErr(lister.CheckModel(t.Context(), "small"))
	is.True(errors.Is(lister.CheckModel(t.Context(), "smal"), hermit.ErrUnknownModel))
	is.True(errors.Is(s.(hermit.ModelSetter).SetModel(t.Context(), "smal"), hermit.ErrUnknownModel))
	commands, err := s.(hermit.CommandLister).Commands(t.Context())
	is.NoErr(err)
	is.Equal(commands, inner.Commands)
	is.True(stateOf(agent).Paused != nil)
	is.Equal(inner.Opened(), 0)
}

func TestARefusalIsNoFailedWake(t *testing.T) {
	for _, refusal := range []error{hermit.ErrAccountRefused, hermit.ErrOverloaded, hermit.ErrUnknownModel} {
		k := &hibernate.Keeper{}
		b := newBridged(t, k, "asst")
		b.sleep(k)
		b.turnErr = refusal
		_, err := b.Turn(t.Context(), hermit.Prompt{Text: "hi"})
		is.New(t).True(errors.Is(err, refusal) && !b.asleep())
	}
}
