// Package budget limits what agents may spend in a day or a month, in dollars or
// tokens, each alone and all together.
//
// A [Keeper] is middleware around a host, outside a journal's, whose totals it
// reads. Once a budget is used up, no turn begins, and one that is running is
// stopped at its next tool call or request; an answer that is being written is
// finished. Such a turn fails with a [hermit.HoldError], so a bridge keeps its
// message and has it go on once there is budget again.
//
// A tool that is already running may finish, and a changed limit applies from a
// turn's next step. Days and months are local. If the conversation of a stopped
// turn is reset, the new one gets the whole message.
//
// All state is in files: several processes may keep the same budgets. [Part] adds
// a Keeper to a fleet, with a budget table in the settings and the chat command /budget.
// It tells the agent's home chat, or the master's for the fleet's budget and for an
// agent that someone other than the owner talks to.
package budget

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The causes of a Keeper's holds.
var (
	ErrUsedUp   = errors.New("a budget is used up")
	ErrReserved = errors.New("the rest of the plan's window is kept for people")
)

// ErrNotUsedUp refuses to allow the usual amount more of a budget that has some left.
var ErrNotUsedUp = errors.New("that budget is not used up")

// GoOn is a prompt for a conversation whose turn was stopped midway.
const GoOn = internal.GoOnNote

// Limits are the budgets of one agent, or of all together. Zero is no limit. Days
// and months are local. Tokens are input, cached or not, and output.
type Limits struct {
	DailyUSD      float64 `toml:"daily_usd"`
	MonthlyUSD    float64 `toml:"monthly_usd"`
	DailyTokens   int64   `toml:"daily_tokens"`
	MonthlyTokens int64   `toml:"monthly_tokens"`
	// ReservePercent makes scheduled prompts wait while a window of the agent's
	// subscription is that full. An agent's replaces the fleet's.
	ReservePercent int `toml:"reserve_percent"`
}

func (l Limits) of(kind Kind) float64 {
	switch kind {
	case DailyUSD:
		return l.DailyUSD
	case MonthlyUSD:
		return l.MonthlyUSD
	case DailyTokens:
		return float64(l.DailyTokens)
	case MonthlyTokens:
		return float64(l.MonthlyTokens)
	}
	return 0
}

func (l Limits) inDollars() bool { return l.DailyUSD > 0 || l.MonthlyUSD > 0 }

func (l Limits) any() bool { return l.inDollars() || l.DailyTokens > 0 || l.MonthlyTokens > 0 }

// A Kind is the period and unit of a budget, and its key in the settings.
type Kind string

// The kinds.
const (
	DailyUSD      Kind = "daily_usd"
	MonthlyUSD    Kind = "monthly_usd"
	DailyTokens   Kind = "daily_tokens"
	MonthlyTokens Kind = "monthly_tokens"
)

func kinds() []Kind { return []Kind{DailyUSD, MonthlyUSD, DailyTokens, MonthlyTokens} }

func (k Kind) daily() bool { return k == DailyUSD || k == DailyTokens }

func (k Kind) inDollars() bool { return k == DailyUSD || k == MonthlyUSD }

// spent picks the kind's figure from the day's and the month's usage.
func (k Kind) spent(day, month hermit.Usage) float64 {
	used := month
	if k.daily() {
		used = day
	}
	if k.inDollars() {
		return used.Cost
	}
	return float64(used.Input + used.Output)
}

// reset returns the end of the period that now is in.
func (k Kind) reset(now time.Time) time.Time {
	year, month, day := now.Date()
	if k.daily() {
		day++
	} else {
		month++
		day = 1
	}
	next := time.Date(year, month, day, 0, 0, 0, 0, now.Location())
	if next.Hour() > 12 { // the clocks skip that midnight
		_, next = next.ZoneBounds()
	}
	return next
}

func (k Kind) amount(n float64) string {
	switch {
	case !k.inDollars():
		return internal.Tokens(int64(n))
	case 0 < n && n < 0.01:
		return fmt.Sprintf("$%.4f", n)
	}
	return fmt.Sprintf("$%.2f", n)
}

// withUnit is amount for a number that stands alone.
func (k Kind) withUnit(n float64) string {
	if k.inDollars() {
		return k.amount(n)
	}
	return k.amount(n) + " tokens"
}

// A Budget is one limit in the current period. Its amounts are dollars or tokens.
type Budget struct {
	// Agent is empty for the fleet's.
	Agent string `json:"agent"`
	Kind  Kind   `json:"kind"`
	// Limit is what the settings give, and Extra what the owner has allowed beyond
	// that until Reset.
	Limit float64   `json:"limit"`
	Extra float64   `json:"extra"`
	Spent float64   `json:"spent"`
	Reset time.Time `json:"reset"`
}

const (
	// nearly is the share of a budget at which the owner is told.
	nearly = 0.8
	// rounding is how far a sum of costs may fall short of what it should be.
	rounding = 1e-9
)

func (b Budget) total() float64 { return b.Limit + b.Extra }

// UsedUp reports whether the budget holds work.
func (b Budget) UsedUp() bool { return b.Spent+rounding >= b.total() }

func (b Budget) nearlyUsedUp() bool { return b.Spent+rounding >= nearly*b.total() }

// Step is the usual amount by which to allow more: half of the limit.
func (b Budget) Step() float64 {
	if b.Kind.inDollars() {
		return b.Limit / 2
	}
	return math.Ceil(b.Limit / 2)
}

// String is a line such as "scout: $4.10 of $5.00 today".
func (b Budget) String() string {
	var notes []string
	if b.Extra > 0 {
		notes = append(notes, "raised from "+b.Kind.amount(b.Limit))
	}
	if b.UsedUp() {
		notes = append(notes, "used up until "+moment(b.Reset))
	}
	return strings.Join(append([]string{subject(b.Agent) + ": " + b.figures() + " " + b.period()}, notes...), ", ")
}
