package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func (m *testMachine) awaitServed(agent string, served bool) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint(agent, " is served: ", served), func() bool { return m.serves(agent) == served })
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

func TestASecondClaimIsRefusedUntilTheFirstIsGivenUp(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst", "coder").join()
	home.awaitOwner("coder", "home")
	laptop := newMachine(t, s, "laptop", "coder", "writer").start()
	is.True(!laptop.serves("coder")) // not even for a moment
	is.Equal(laptop.fleet.Master(), "writer")
	mentions(t, laptop.awaitProblem("coder is not served here"), "machine home", string(home.config.Root), "laptop", string(laptop.config.Root), "ctl cluster release coder")
	err := (&Client{Config: laptop.config}).CheckFree(t.Context(), "asst")
	is.True(errors.Is(err, ErrTaken))

	home.remove("coder")
	is.NoErr(home.fleet.Reload())
	laptop.awaitServed("coder", true)
	home.awaitOwner("coder", "laptop")
	problems, err := laptop.config.Root.Problems()
	is.NoErr(err)
	is.Equal(len(problems), 0)
}

func TestASecondMachineOfANameStaysOutAndServesItsOwn(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	first := newMachine(t, s, "laptop", "a").join()
	first.stop() // being away changes nothing
	second := newMachine(t, s, "laptop", "b").start()
	mentions(t, second.awaitProblem("the machine name laptop belongs to"), string(first.config.Root), string(second.config.Root))
	is.True(second.serves("b"))
	is.True(!second.connected())

	_, err := Admin{second.config}.ReleaseMachine(t.Context(), "laptop")
	is.NoErr(err)
	second.awaitOwner("b", "laptop")
	first.start()
	first.awaitProblem("the machine name laptop belongs to")
}

func TestACopyOfARunningRootStaysOut(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	original := newMachine(t, s, "home", "a", "b").join()
	original.awaitOwner("b", "home")
	twin := newMachine(t, s, "home", "a")
	id, err := os.ReadFile(idPath(original.config.Root))
	is.NoErr(err)
	is.NoErr(hermit.WriteFile(idPath(twin.config.Root), id))
	twin.start()
	mentions(t, twin.awaitProblem("is in use by"), string(original.config.Root), string(twin.config.Root))
	is.Equal(twin.link.dir.get(machineKey("home")).Place, original.link.names.self.Place) // it has written nothing
	original.awaitOwner("b", "home")
}

func TestAMachineThatComesBackToAReleasedNameStopsServingIt(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	laptop := newMachine(t, s, "laptop", "coder", "writer").join()
	home.awaitOwner("coder", "laptop")
	_, err := Admin{home.config}.ReleaseMachine(t.Context(), "laptop")
	mentions(t, fmt.Sprint(err), "is connected")
	laptop.stop()

	from, err := Admin{home.config}.Release(t.Context(), "coder")
	is.NoErr(err)
	is.Equal(from, "laptop")
	laptop.join()
	mentions(t, laptop.awaitProblem("coder is not served here"), "was released", "ctl cluster claim coder")
	is.True(!laptop.serves("coder"))
	is.True(laptop.serves("writer"))

	// It remembers with the server away, and after the server has forgotten.
	laptop.stop()
	home.stop()
	s.Wipe()
	is.True(!laptop.start().serves("coder"))
	s.Start(t)
	eventually(t, "laptop is back", laptop.connected)
	is.True(!laptop.serves("coder"))

	is.NoErr(Admin{laptop.config}.Claim(t.Context(), "coder"))
	laptop.awaitServed("coder", true)
	home.join().awaitOwner("coder", "laptop") // its own copy still says released

	_, err = Admin{home.config}.Release(t.Context(), "coder")
	is.NoErr(err)
	laptop.awaitServed("coder", false)
	home.add("coder")
	is.NoErr(home.fleet.Reload())
	laptop.awaitOwner("coder", "home")
	mentions(t, fmt.Sprint(Admin{laptop.config}.Claim(t.Context(), "coder")), "belongs to the machine home")
}

func TestLeavingAndRenamingFreeAMachinesName(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	laptop := newMachine(t, s, "laptop", "coder").join()
	home.awaitOwner("coder", "laptop")
	mentions(t, fmt.Sprint(Admin{laptop.config}.Leave(t.Context())), "stop it first")

	laptop.stop()
	is.NoErr(os.Remove(laptop.config.Path("")))
	s.Enrol(laptop.config.Root, "notebook")
	laptop.join()
	home.awaitOwner("coder", "notebook")
	eventually(t, "the old name is free", func() bool { return slices.Equal(home.link.dir.machines(), []string{"home", "notebook"}) })

	laptop.stop()
	is.NoErr(Admin{laptop.config}.Leave(t.Context()))
	home.awaitOwner("coder", "")
	eventually(t, "it has left", func() bool { return len(home.link.dir.machines()) == 1 })
}

// Whatever the order of agents made and removed, restarts, releases and lost stores,
// the machines come to agree, and a name has one server if anyone may serve it.
func TestEachNameEndsWithOneMachine(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 19)), startServer(t)
			names := []string{"a", "b", "c", "日本"}
			var machines []*testMachine
			for i := range 3 {
				machines = append(machines, newMachine(t, s, fmt.Sprint("m", i), names[random.IntN(len(names))]).start())
			}
			has := func(m *testMachine, name string) bool {
				_, err := m.config.Member(name)
				return err == nil
			}
			for range 25 {
				m, name := machines[random.IntN(len(machines))], names[random.IntN(len(names))]
				switch n := random.IntN(10); {
				case n == 0:
					s.Wipe()
					s.Start(t)
				case n == 1:
					m.stop()
					m.start()
				case n == 2:
					_, _ = Admin{m.config}.Release(t.Context(), name) // no one may have it
				case has(m, name):
					m.remove(name)
				default:
					m.add(name)
				}
				is.New(t).NoErr(m.fleet.Reload())
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			}
			for _, name := range names {
				eventually(t, "all agree on "+name, func() bool {
					c := machines[0].link.dir.get(agentKey(name))
					for _, m := range machines {
						mine := c.ID == m.link.names.self.ID
						unclaimed := has(m, name) && !c.holds() && (!mine || c.Standing != released)
						if !m.connected() || !m.link.dir.get(agentKey(name)).equal(c) || unclaimed || m.serves(name) != (mine && c.holds()) {
							return false
						}
					}
					return true
				})
			}
		})
	}
}

func TestAnOldRecordOfAFreeNameIsRemoved(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	v, _, err := Admin{home.config}.open(t.Context())
	is.NoErr(err)
	defer v.close()
	for name, age := range map[string]time.Duration{"old": keepGivenUp + time.Hour, "recent": time.Hour} {
		is.NoErr(v.registry.update(t.Context(), agentKey(name), func(claim) (claim, error) {
			return claim{Machine: "home", ID: "x", Standing: givenUp, Version: 2, Since: time.Now().Add(-age)}, nil
		}))
	}
	home.stop()
	home.join()
	keys, err := v.registry.kv.Keys(t.Context())
	is.NoErr(err)
	is.True(!slices.Contains(keys, agentKey("old")))
	is.True(slices.Contains(keys, agentKey("recent")))
}

func FuzzNamesSurviveTheirKeys(f *testing.F) {
	f.Add("café-1_x", []byte(`{"machine":"m","id":"x","version":1}`))
	f.Add("日本", []byte(`{"machine":"M.*","version":1}`))
	f.Fuzz(func(t *testing.T, name string, value []byte) {
		is := is.New(t)
		c := decodeClaim(agentKey(name), value)
		if hermit.CheckName(name) != nil {
			is.True(!c.holds())
			return
		}
		is.Equal(fromToken(token(name)), name)
		is.Equal(strings.Trim(strings.ToLower(token(name)), "abcdefghijklmnopqrstuvwxyz0123456789-_="), "")
		is.True(!c.holds() || checkMachine(c.Machine) == nil)
	})
}
