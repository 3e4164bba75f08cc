package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// status reads as a command in another process would.
func (m *testMachine) status() (report status.Report, agents string) {
	m.t.Helper()
	report, err := status.Reader{Config: m.config, Elsewhere: (&Client{Config: m.config}).AddTo}.Read(m.t.Context())
	is.New(m.t).NoErr(err)
	var lines []string
	for _, a := range report.Agents {
		lines = append(lines, fmt.Sprint(a.Name, "@", a.Machine, " away=", a.State == status.Away))
	}
	return report, strings.Join(lines, ", ")
}

func TestStatusShowsEveryMachineOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	home.awaitOwner("asst", "home")
	laptop := newMachine(t, s, "laptop", "asst", "coder").join()
	home.awaitOwner("coder", "laptop")

	report, agents := home.status()
	is.Equal(agents, "asst@home away=false, coder@laptop away=false")
	is.Equal(len(report.Problems), 1)
	mentions(t, report.Problems[0], "on laptop: asst is not served here")
	mentions(t, report.Digest(), "**coder** on laptop", "machine **laptop** · connected · 1 agent")
	_, agents = laptop.status()
	is.Equal(agents, "coder@laptop away=false, asst@home away=false")

	home.stop()
	_, agents = home.status()
	is.Equal(agents, "asst@home away=false, coder@laptop away=false") // with no fleet here

	before := time.Now().Add(-time.Second)
	laptop.stop()
	report, agents = home.status()
	is.Equal(agents, "asst@home away=false, coder@laptop away=true")
	is.True(report.Machines[1].Away && report.Machines[1].Since.After(before))

	home.join()
	s.Kill()
	home.awaitProblem("unreachable")
	for range 2 {
		report, agents = home.status()
		is.Equal(agents, "asst@home away=false, coder@laptop away=true")
		is.Equal(len(report.Problems), 1)
		mentions(t, report.Problems[0], "server is unreachable", s.URL())
		home.stop()
	}
}

func TestAnotherMachinesJournalReadsAsItDoesThere(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	laptop := newMachine(t, s, "laptop", "coder").join()
	home.awaitOwner("coder", "laptop")
	there, client := &journal.Journal{Root: laptop.config.Root}, &Client{Config: home.config}
	for i := range pageEntries + 200 {
		there.Append(journal.Entry{Agent: "coder", Kind: journal.Text, Text: fmt.Sprint("entry ", i)})
	}
	all, _, err := there.Read(journal.Query{Agent: "coder"})
	is.NoErr(err)
	positions := func(entries []journal.Entry) (list []string) {
		for _, e := range entries {
			list = append(list, e.Position+e.Text)
		}
		return list
	}
	random := rand.New(rand.NewPCG(19, 1))
	for range 20 {
		position := func() string { return []string{"", all[random.IntN(len(all))].Position}[random.IntN(2)] }
		q := journal.Query{
			Agent: "coder", After: position(), Before: position(),
			Grep: []string{"", "7"}[random.IntN(2)], Limit: []int{0, 1, 50, pageEntries + 100}[random.IntN(4)],
		}
		want, wantMore, err := there.Read(q)
		is.NoErr(err)
		got, more, err := client.Read(t.Context(), q)
		is.NoErr(err)
		is.Equal(positions(got), positions(want))
		is.Equal(more, wantMore)
	}
	var streamed []journal.Entry
	for e, err := range client.All(t.Context(), journal.Query{Agent: "coder"}) {
		is.NoErr(err)
		streamed = append(streamed, e)
	}
	is.Equal(positions(streamed), positions(all))

	var followed []string
	for e, err := range client.Follow(t.Context(), journal.Query{Agent: "coder", Limit: 1}) {
		is.NoErr(err)
		if followed = append(followed, e.Text); len(followed) == 2 {
			break
		}
		there.Append(journal.Entry{Agent: "coder", Kind: journal.Text, Text: "later"})
	}
	is.Equal(followed, []string{all[len(all)-1].Text, "later"})

	readAs := func(role hermit.Role) error {
		q := pageQuery{Query: journal.Query{Agent: "coder", Limit: 1}}
		limit(&q, &hermit.Owner{Role: role})
		_, err := entriesView().answer(t.Context(), home.link, q)
		return err
	}
	is.NoErr(readAs(hermit.Controller))
	mentions(t, fmt.Sprint(readAs(hermit.Restricted)), "only a controller")
	is.NoErr(os.WriteFile(laptop.config.Path("coder"), []byte("host = \"test\"\nrole = \"full-access\"\n"), 0o600))
	mentions(t, fmt.Sprint(readAs(hermit.Controller)), "it has full access")
	is.NoErr(readAs(hermit.FullAccess))

	_, _, err = client.Read(t.Context(), journal.Query{Agent: "coder", After: "nonsense"})
	is.True(errors.Is(err, journal.ErrBadPosition))

	laptop.stop()
	_, _, err = client.Read(t.Context(), journal.Query{Agent: "coder"})
	mentions(t, fmt.Sprint(err), "the journal of coder is on laptop", "away")
}

func TestUsageAddsUpAndCountsAMovedAgentOnce(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "asst").join()
	laptop := newMachine(t, s, "laptop", "coder").join()
	home.awaitOwner("coder", "laptop")
	count := func(m *testMachine, agent string, tokens int64) {
		(&journal.Journal{Root: m.config.Root}).Count(journal.Total{Day: "2026-01-02", Agent: agent, Turns: 1, Usage: hermit.Usage{Input: tokens}})
	}
	count(home, "", 1)
	count(laptop, "", 10)
	count(home, "coder", 100) // before it moved
	count(laptop, "coder", 100)
	count(laptop, "coder", 1000)
	sum := func() (tokens int64, missing []string) {
		own, err := (&journal.Journal{Root: home.config.Root}).Totals("", time.Time{}, time.Time{})
		is.NoErr(err)
		all, missing := (&Client{Config: home.config}).AddTotals(t.Context(), own, "", time.Time{}, time.Time{})
		for _, total := range all {
			tokens += total.Input
		}
		return tokens, missing
	}
	tokens, missing := sum()
	is.Equal(tokens, int64(1111))
	is.Equal(len(missing), 0)
	laptop.stop()
	tokens, missing = sum()
	is.Equal(tokens, int64(101))
	is.Equal(missing, []string{"what laptop has spent is left out: the machine laptop is away"})
}

func TestASilentMachineComesToCountAsAway(t *testing.T) {
	is := is.New(t)
	var p presence
	p.heard("quiet", true)
	p.heard("lively", true)
	last := time.Now().Add(-awayAfter)
	p.set("quiet", func(s *sighting) { s.last = last })
	changed := p.changed.next()
	p.expire(awayAfter)
	<-changed
	is.Equal(p.of("quiet"), sighting{last: last})
	is.True(p.of("lively").here)
}
