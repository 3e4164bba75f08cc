package budget

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// fleetName stands for the fleet where an agent's name would. No agent has it.
	fleetName = "hermit"
	// maxButton is the most bytes of a button's Data.
	maxButton = 64
)

func subject(agent string) string { return cmp.Or(agent, "The fleet") }

func moment(t time.Time) string { return t.Local().Format("15:04 on Mon 2 Jan") }

func (b Budget) figures() string {
	return b.Kind.amount(b.Spent) + " of " + b.Kind.withUnit(b.total())
}

func (b Budget) period() string {
	if b.Kind.daily() {
		return "today"
	}
	return "this month"
}

func (b Budget) name() string {
	if b.Kind.daily() {
		return "daily budget"
	}
	return "monthly budget"
}

func (b Budget) nearlyText() string {
	return fmt.Sprintf("%s has used %d%% of its %s: %s. At the limit, work waits until the owner allows more.",
		subject(b.Agent), int(100*(b.Spent+rounding)/b.total()), b.name(), b.figures())
}

func (b Budget) usedUpText() string {
	return fmt.Sprintf("%s has used up its %s: %s. Work is kept, and goes on at %s, or when the owner allows more with /budget allow.",
		subject(b.Agent), b.name(), b.figures(), moment(b.Reset))
}

// button allows the usual amount more of this budget, and of no other.
func (b Budget) button() hermit.Button {
	data := func(name string) string { return "/budget allow " + name + " " + string(b.Kind) }
	button := hermit.Button{Label: "Allow " + b.Kind.withUnit(b.Step()) + " more", Data: data(cmp.Or(b.Agent, fleetName))}
	if len(button.Data) > maxButton {
		button.Data = data(shortName(b.Agent))
	}
	return button
}

// shortName stands for a name that is too long for a button.
func shortName(agent string) string { return fmt.Sprintf("#%.6x", sha256.Sum256([]byte(agent))) }

func (h Hold) line() string {
	waiting := h.Agent + " has " + counted(h.Waiting, "message") + " waiting"
	switch {
	case h.Budget == Budget{}:
		return waiting + ". " + h.Reason
	case h.Budget.Agent == "":
		return waiting + " for the fleet's " + h.Budget.name()
	}
	return waiting + " for its " + h.Budget.name()
}

func counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
