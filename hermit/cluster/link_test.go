package cluster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func TestMachinesFindAndAskEachOther(t *testing.T) {
	is := is.New(t)
	s := startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	laptop := newMachine(t, s, "laptop", "café")
	laptop.prepare = func(l *link, _ *fleet.Fleet, _ *fleet.Wiring) {
		handle(l, "repeat", func(_ context.Context, from string, n int) (string, error) {
			if n < 0 {
				return "", errors.New("too few")
			}
			return strings.Repeat(from, n), nil
		})
	}
	laptop.join()
	home.awaitOwner("café", "laptop")
	laptop.awaitOwner("asst", "home")
	eventually(t, "both are here", func() bool { return home.link.presence.of("laptop").here && laptop.link.presence.of("home").here })
	is.Equal(home.link.dir.machines(), []string{"home", "laptop"})

	answer, err := ask[int, string](t.Context(), home.link, "laptop", "repeat", 1<<20)
	is.NoErr(err)
	is.True(answer == strings.Repeat("home", 1<<20)) // four times what one NATS message holds
	_, err = ask[int, string](t.Context(), home.link, "laptop", "repeat", -1)
	is.Equal(err.Error(), "too few")
	_, err = ask[int, string](t.Context(), home.link, "laptop", "other", 0)
	is.Equal(err.Error(), `the machine laptop does not serve "other"`)

	laptop.stop()
	eventually(t, "laptop is away", func() bool { return !home.link.presence.of("laptop").here })
	_, err = ask[int, string](t.Context(), home.link, "laptop", "repeat", 1)
	is.True(errors.Is(err, ErrAway))
}

func TestALostStoreIsSetUpAgainWithTheNamesOfThoseAway(t *testing.T) {
	is := is.New(t)
	s := startServer(t)
	var setUps atomic.Int32
	home := newMachine(t, s, "home", "asst")
	home.prepare = func(l *link, _ *fleet.Fleet, _ *fleet.Wiring) {
		l.onConnect(func(context.Context, *conn) error { setUps.Add(1); return nil })
	}
	home.join()
	laptop := newMachine(t, s, "laptop", "coder").join()
	home.awaitOwner("coder", "laptop")
	laptop.stop()

	s.Wipe()
	home.awaitProblem("unreachable")
	is.True(home.serves("asst"))
	s.Start(t)
	eventually(t, "a second set-up", func() bool { return setUps.Load() >= 2 })

	newcomer := newMachine(t, s, "box", "coder", "builder").join()
	is.True(strings.Contains(newcomer.awaitProblem("coder is not served here"), "belongs to the machine laptop"))
	is.True(!newcomer.serves("coder"))
	is.True(newcomer.serves("builder"))
}
