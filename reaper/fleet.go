package reaper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Fleet reaps the sessions of a root's agents, with or without a running fleet.
//
// A session is an agent's if its ledger lists it, or if the transcript records
// the workspace as its working directory. In a [hermit.Agent.Project], where the
// user has sessions too, only the ledger counts. A session is protected while any agent has
// it as its conversation or wake target, and while a process uses it. One
// that began in another root, of which this may be a copy, always stays.
type Fleet struct {
	Config fleet.Config
	// Archives has the store of each CLI, by the name that ledgers give it.
	Archives map[string]hermit.Archive
	// Reaper gives the age, bin and log. Its Protected, if set, protects more.
	Reaper Reaper
	// FileAge is how long to keep what is in each agent's inbox/ and in
	// .hermit/received. The default is for ever.
	FileAge time.Duration
	// DryRun stops at the plan.
	DryRun bool
}

// A survey is what the fleet's files said when Reap began.
type survey struct {
	sessions []Session
	agents   map[string]hermit.Agent
	// claimed gives the reason to keep a session, by its id.
	claimed map[string]string
	// archive says where a session was found, by the path of its transcript.
	archive map[string]hermit.Archive
	// gone holds the ids to take out of the ledger, by agent.
	gone map[string][]string
}

// Reap plans and then applies. The error lists each failure, and the Report is
// good all the same. An agent whose state is missing or unreadable is no
// failure: it is skipped, and the Report says why. Reap also takes sessions that
// are gone out of the ledgers, and calls [hermit.Root.RemoveStrays].
func (f *Fleet) Reap(ctx context.Context) (Report, error) {
	report := Report{DryRun: f.DryRun}
	if _, err := os.Stat(string(f.Config.Root)); err != nil {
		return report, fmt.Errorf("there is no fleet: %w", err)
	}
	names, err := f.Config.Root.Names()
	if err != nil {
		return report, err
	}
	s := survey{agents: map[string]hermit.Agent{}, claimed: map[string]string{}, archive: map[string]hermit.Archive{}, gone: map[string][]string{}}
	var all *multierror.Error
	for _, name := range names {
		member, errSettings := f.Config.Member(name)
		agent := member.Agent
		agent.Root, agent.Name = f.Config.Root, name
		claims, errState := agent.Claims()
		ledger, errLedger := agent.Ledger()
		for _, id := range claims {
			s.claimed[id] = claimedBy(name)
		}
		if err := cmp.Or(errSettings, errState, errLedger); err != nil {
			report.Skipped = append(report.Skipped, Skip{name, err.Error()})
			for _, e := range ledger { // any of them may be its conversation
				s.claimed[e.Session] = "in the ledger of " + name + ", which was skipped"
			}
			continue
		}
		s.agents[name] = agent
		report.Agents = append(report.Agents, name)
		for _, host := range slices.Sorted(maps.Keys(f.Archives)) {
			for _, archive := range storesOf(member, f.Archives[host]) {
				all = multierror.Append(all, s.list(ctx, agent, ledger, host, archive))
			}
		}
	}

	r := f.Reaper
	r.Protected = f.orOwn(func(_ context.Context, session Session) (string, error) { return s.claimed[session.ID], nil })
	report.Plan, err = r.Plan(ctx, s.sessions)
	all = multierror.Append(all, err)
	report.Files, err = f.reapFiles(ctx, names)
	if all = multierror.Append(all, err); f.DryRun {
		return report, all.ErrorOrNil()
	}
	r.Protected = f.orOwn(s.protectedNow)
	report.Plan, err = r.Apply(ctx, report.Plan)
	all = multierror.Append(all, err)

	// Or each later sweep would search the stores for them in vain.
	for _, v := range report.Reap {
		s.gone[v.Agent] = append(s.gone[v.Agent], v.ID)
	}
	for name, ids := range s.gone {
		// A host may put a claimed one back from its own copy.
		ids = slices.DeleteFunc(ids, func(id string) bool { return s.claimed[id] != "" })
		all = multierror.Append(all, s.agents[name].Forget(ids...))
	}
	return report, multierror.Append(all, f.Config.Root.RemoveStrays(ctx)).ErrorOrNil()
}

func claimedBy(agent string) string { return "the conversation or wake target of " + agent }

// orOwn adds the caller's own protection to ours.
func (f *Fleet) orOwn(ours func(context.Context, Session) (string, error)) func(context.Context, Session) (string, error) {
	return func(ctx context.Context, s Session) (string, error) {
		reason, err := ours(ctx, s)
		if reason != "" || err != nil || f.Reaper.Protected == nil {
			return reason, err
		}
		return f.Reaper.Protected(ctx, s)
	}
}

// list adds an agent's sessions in one archive.
func (s *survey) list(ctx context.Context, agent hermit.Agent, ledger []hermit.LedgerEntry, host string, archive hermit.Archive) error {
	found, err := archive.Transcripts(ctx, agent.Dir())
	all := multierror.Append(nil, err)
	listed := map[string]bool{}
	for _, t := range found {
		listed[t.ID] = true
	}
	for _, row := range rowsOf(ledger, host) {
		if listed[row.Session] {
			continue
		}
		t, err := archive.Inspect(ctx, cmp.Or(row.Project, agent.Dir()), row.Session)
		switch {
		case err == nil:
			found = append(found, t)
			if origin := row.origin(agent, t); origin != "" {
				s.claimed[t.ID] = cmp.Or(s.claimed[t.ID], "it began in another root, "+origin)
			}
		case !errors.Is(err, hermit.ErrSessionLost):
			all = multierror.Append(all, err)
		case row.canForget(archive):
			s.gone[agent.Name] = append(s.gone[agent.Name], row.Session)
		}
	}
	for _, t := range found {
		if len(t.Paths) > 0 && s.archive[t.Paths[0]] == nil {
			s.archive[t.Paths[0]] = archive
			s.sessions = append(s.sessions, Session{agent.Name, t})
		}
	}
	return multierror.Prefix(all.ErrorOrNil(), agent.Name+" on "+host+":")
}

// protectedNow asks the agent's files and the archive afresh.
func (s *survey) protectedNow(ctx context.Context, session Session) (string, error) {
	agent := s.agents[session.Agent]
	// A CLI can store a new session, and even end, before the agent's files name
	// it. They do by the end of the turn, so this is read before the claims.
	if state, _ := agent.State(); state.Status.Activity == hermit.Running && state.Status.LastPrompt > 0 &&
		session.Modified.Unix()+1 >= int64(state.Status.LastPrompt) {
		return "written during a turn that is still running", nil
	}
	claims, err := agent.Claims()
	if err != nil {
		return "", err
	}
	if slices.Contains(claims, session.ID) {
		return claimedBy(agent.Name), nil
	}
	var now hermit.Transcript
	switch archive := s.archive[session.Paths[0]].(type) {
	case hermit.Occupancy:
		now.InUse, err = archive.InUse(ctx, session.ID)
	default:
		now, err = archive.Inspect(ctx, cmp.Or(session.Dir, agent.Dir()), session.ID)
	}
	switch {
	case errors.Is(err, hermit.ErrSessionLost):
		return alreadyGone, nil
	case now.InUse:
		return inUse, nil
	}
	return "", err
}
