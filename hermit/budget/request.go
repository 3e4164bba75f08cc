package budget

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A request is the words after "allow": [NAME] [KIND] [AMOUNT].
type request struct {
	// agent is whose budgets are meant. Unless it was named, the fleet's are too.
	agent string
	named bool
	kind  Kind
	// amount is 0 for the usual one. It is in dollars or tokens if it says so.
	amount          float64
	dollars, tokens bool
}

// parseRequest reads words that were said to an agent. names are all agents'.
func parseRequest(words []string, agent string, names []string) (r request, err error) {
	r.agent = agent
	if len(words) > 0 {
		first := words[0]
		switch i := slices.IndexFunc(names, func(name string) bool { return first == name || first[0] == '#' && first == shortName(name) }); {
		case i >= 0:
			r = request{agent: names[i], named: true}
		case first == fleetName || strings.EqualFold(first, "fleet"):
			r = request{named: true}
		}
	}
	if r.named {
		words = words[1:]
	}
	if len(words) > 0 && slices.Contains(kinds(), Kind(words[0])) {
		r.kind = Kind(words[0])
		words = words[1:]
	}
	if len(words) == 0 {
		return r, nil
	}
	if err := r.readAmount(strings.Join(words, " ")); err != nil {
		return request{}, err
	}
	return r, nil
}

func (r *request) readAmount(text string) error {
	number := strings.TrimSuffix(strings.ToLower(text), " more")
	number, r.tokens = strings.CutSuffix(number, " tokens")
	number, r.dollars = strings.CutPrefix(number, "$")
	scale := 1.0
	if thousands, ok := strings.CutSuffix(number, "k"); ok {
		number = thousands
		scale = 1e3
	} else if millions, ok := strings.CutSuffix(number, "m"); ok {
		number = millions
		scale = 1e6
	}
	r.tokens = r.tokens || scale > 1 // a slip must not allow $500k
	n, err := strconv.ParseFloat(number, 64)
	r.amount = n * scale
	if err != nil || strings.Trim(number, "0123456789.") != "" || r.amount <= 0 || r.amount > maxAmount || r.dollars && r.tokens {
		return fmt.Errorf("%q is no agent, budget or amount: give a name or \"fleet\", then perhaps a budget such as %s, then perhaps an amount such as 2.50 or 500k", text, DailyUSD)
	}
	return nil
}

// choose returns those of the budgets that r is for.
func (r request) choose(budgets []Budget) ([]Budget, error) {
	budgets = keep(budgets, func(b Budget) bool {
		wrongUnit := r.dollars && !b.Kind.inDollars() || r.tokens && b.Kind.inDollars()
		return (!r.named || b.Agent == r.agent) && (r.kind == "" || b.Kind == r.kind) && !wrongUnit
	})
	usedUp := keep(budgets, Budget.UsedUp)
	if r.amount == 0 {
		return usedUp, nil
	}
	if own := keep(budgets, func(b Budget) bool { return b.Agent == r.agent }); len(own) > 0 {
		budgets = own
	}
	oneUnit := !slices.ContainsFunc(usedUp, func(b Budget) bool { return b.Kind.inDollars() != usedUp[0].Kind.inDollars() })
	switch {
	case len(budgets) == 0:
		return nil, fmt.Errorf("%s has no such budget", cmp.Or(r.agent, "the fleet"))
	case len(usedUp) > 0 && oneUnit:
		return usedUp, nil
	case len(budgets) == 1:
		return budgets, nil
	}
	return nil, fmt.Errorf("name the budget before the amount: %s or %s", budgets[0].Kind, budgets[1].Kind)
}

func keep(budgets []Budget, wanted func(Budget) bool) []Budget {
	return slices.DeleteFunc(slices.Clone(budgets), func(b Budget) bool { return !wanted(b) })
}

// AllowAsAsked is [Keeper.Allow] for a person's words, "[NAME] [KIND] [AMOUNT]", and
// returns lines that say what it did. NAME is an agent or "fleet"; without it, the
// budgets that agent is under are meant. Without an amount, each that is used up
// gets its [Budget.Step].
func (k *Keeper) AllowAsAsked(agent, words string) ([]string, error) {
	return k.allowAsAsked(agent, words, nil)
}

// allowAsAsked refuses all but agent's own budgets with beyondOwn, unless that is nil.
func (k *Keeper) allowAsAsked(agent, words string, beyondOwn error) ([]string, error) {
	names, err := k.Journal.Root.Names()
	if err != nil {
		return nil, err
	}
	r, err := parseRequest(strings.Fields(words), agent, names)
	if err != nil {
		return nil, err
	}
	if beyondOwn != nil && r.agent != agent {
		return nil, beyondOwn
	}
	budgets, err := k.applying(r.agent)
	if err == nil {
		budgets, err = r.choose(budgets)
	}
	if err != nil {
		return nil, err
	}
	if beyondOwn != nil && len(budgets) > 0 {
		if budgets = keep(budgets, func(b Budget) bool { return b.Agent == agent }); len(budgets) == 0 {
			return nil, beyondOwn
		}
	}
	var lines []string
	for _, b := range budgets {
		raised, err := k.Allow(b.Agent, b.Kind, r.amount)
		if errors.Is(err, ErrNotUsedUp) {
			continue // someone else was first
		} else if err != nil {
			return lines, err
		}
		lines = append(lines, fmt.Sprintf("Allowed %s more. %s.", b.Kind.withUnit(cmp.Or(r.amount, b.Step())), raised))
	}
	if lines == nil {
		lines = append(lines, "No such budget is used up, so nothing was added. To raise one anyway, give an amount.")
	}
	if still := k.obstacle(waiter{agent: r.agent}).budget; still != (Budget{}) {
		lines = append(lines, "Work still waits. "+still.String()+".")
	}
	return lines, nil
}
