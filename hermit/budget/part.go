package budget

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A Part keeps a fleet within the budget tables of its settings, tells the owner, and adds the
// chat command /budget. Put it before [journal.Part], without which nothing is counted.
// At each reload it notices what other processes have spent or allowed.
type Part struct {
	// Keeper is for sharing with other parts, and must come from [New]. The part sets
	// its Account, Tell and Log. By default it is one of the fleet's own.
	Keeper *Keeper
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{Section} }

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if err := checkOrder(f.Parts); err != nil {
		return err
	}
	k := p.Keeper
	if k == nil {
		k = New(f.Config, &journal.Journal{Root: f.Root})
	}
	if k.settings == nil {
		return errors.New("budget: make Part.Keeper with New")
	}
	k.settings.config = f.Config
	k.settings.hosts = f.Hosts
	s := &steward{fleet: f, keeper: k}
	k.Tell = s.tell
	k.Log = f.Log
	k.Account = s.account

	vet := map[string]func(fleet.Config, fleet.Member) error{}
	maps.Copy(vet, f.Vet)
	vet[Section] = s.vet
	f.Vet = vet
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware { return k.Middleware(m.Agent.Name) })
	w.Commands = append(w.Commands, k.command(f.FromOwner, f.StandsIn, f.Hint))
	w.OnReload = append(w.OnReload, s.review)
	return nil
}

// checkOrder refuses a fleet whose budgets would silently never be reached.
func checkOrder(parts []fleet.Part) error {
	var budgeted bool
	for _, part := range parts {
		switch part.(type) {
		case Part, *Part:
			budgeted = true
		case journal.Part, *journal.Part:
			if budgeted {
				return nil
			}
		}
	}
	if budgeted {
		return errors.New("nothing would count what a budget limits: put journal.Part after budget.Part")
	}
	return nil // it is inside another part, whose author knows
}

// A steward joins a Keeper to a fleet.
type steward struct {
	fleet  *fleet.Fleet
	keeper *Keeper
}

func (s *steward) vet(_ fleet.Config, m fleet.Member) error {
	_, err := s.keeper.settings.vet(m)
	if err == nil {
		_, err = s.keeper.Limits(m.Agent.Name) // from now on, review knows of it
	}
	return err
}

func (s *steward) account(agent string) string {
	if b, err := s.fleet.Bridge(agent); err == nil {
		return b.Account
	}
	return s.keeper.settings.account(agent)
}

// review catches up with the settings and with other processes.
func (s *steward) review() {
	k := s.keeper
	k.Recheck()
	if s.fleet.Master() == "" {
		return
	}
	for _, agent := range k.settings.limited() {
		if _, err := s.fleet.Bridge(agent); err == nil || agent == "" {
			k.review(agent)
		} else {
			k.settings.forget(agent)
		}
	}
	s.tellUncounted()
}

// tellUncounted names the agents that a budget cannot see, whenever they are others.
func (s *steward) tellUncounted() {
	k := s.keeper
	limited := k.settings.limited()
	if len(limited) == 0 {
		return
	}
	shared, _ := k.Limits("") // the fleet reports the error
	var all []Uncounted
	for _, m := range s.fleet.Members() {
		b, err := s.fleet.Bridge(m.Agent.Name)
		if _, own := slices.BinarySearch(limited, m.Agent.Name); err != nil || !own && !shared.any() {
			continue
		}
		if why := whyUncounted(m, shared.inDollars() && !hermit.ReportsCost(b.Host)); why != "" {
			all = append(all, Uncounted{m.Agent.Name, why})
		}
	}
	if all == nil {
		return
	}
	list := listUncounted(all)
	text := "The budget cannot count all that these agents spend: " + internal.EscapeMarkdown(list) + "."
	if slices.ContainsFunc(all, func(u Uncounted) bool { return u.Why != inPane }) {
		text += " Where there is no cost, `daily_tokens` or `monthly_tokens` sets a limit."
	}
	k.tellOnce(Notice{Reply: hermit.Reply{Text: text, Quiet: true}}, func(rec *record) bool {
		news := rec.Uncounted != list
		rec.Uncounted = list
		return news
	})
}

// tell uses the agent's home chat if that is the owner's, and else the master's.
func (s *steward) tell(n Notice) {
	f := s.fleet
	agent := n.Agent
	if agent == "" || !s.isOwners(agent) {
		agent = f.Master()
	}
	home, known := f.Home(agent)
	if known {
		if reaches(home, n.shownIn) {
			return
		}
		s.keeper.noteChat(n.usedUp, home)
	}
	if err := f.Notify(agent, n.Reply); err == nil {
		return
	}
	if b, err := f.Bridge(agent); err == nil {
		b.Tell(n.Reply)
	}
}

// isOwners reports whether the first person on an agent's allow-list is the fleet's
// owner, or stands in because there is none.
func (s *steward) isOwners(agent string) bool {
	first := func(name string) fleet.UserID {
		var m fleet.Member
		if name != "" {
			m, _ = s.keeper.settings.member(name) // its best reading will do
		}
		if allowed, _ := s.fleet.Allowed(m); len(allowed) > 0 {
			return allowed[0]
		}
		return ""
	}
	owner := first("")
	if owner == "" {
		owner = first(s.fleet.Master())
	}
	return owner == "" || first(agent) == owner
}
