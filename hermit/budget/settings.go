package budget

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// Section is the table of the settings files that has the limits.
const Section = "budget"

// New returns a Keeper whose limits are the budget tables of config's settings. It
// follows edits at once, and keeps the last good limits of a file that is broken.
func New(config fleet.Config, j *journal.Journal) *Keeper {
	s := &settings{config: config}
	return &Keeper{Journal: j, Limits: s.limits, Account: s.account, settings: s}
}

// Vet checks the budget table of a settings file, for [fleet.Config.Vet]. It refuses an
// agent's budget in dollars if its host reports no cost.
func Vet(config fleet.Config, m fleet.Member) error {
	_, err := (&settings{config: config}).vet(m)
	return err
}

// settings reads limits from the files, each when it has changed.
type settings struct {
	config fleet.Config
	// hosts are those of Fleet.Hosts.
	hosts map[string]hermit.Host

	mu    sync.Mutex
	files map[string]reading
}

type reading struct {
	limits         Limits
	modified, size int64
	// err is set if the file has never been good.
	err error
}

func (s *settings) limits(agent string) (Limits, error) {
	var now reading
	info, missing := os.Stat(s.config.Path(agent))
	if missing == nil {
		now.modified = info.ModTime().UnixNano()
		now.size = info.Size()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.files[agent]
	good := known && last.err == nil
	// An agent's file may be gone for a moment, and the fleet then keeps its settings too.
	if good && (now.modified == last.modified && now.size == last.size || missing != nil && agent != "") {
		return last.limits, nil
	}
	now.limits, now.err = s.load(agent)
	if now.err != nil && good {
		now.limits = last.limits
		now.err = nil
	}
	if s.files == nil {
		s.files = map[string]reading{}
	}
	s.files[agent] = now
	return now.limits, now.err
}

// limited lists the agents that had limits when their files were last read.
func (s *settings) limited() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(agent string) bool { return !s.files[agent].limits.any() })
}

func (s *settings) forget(agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, agent)
}

func (s *settings) load(agent string) (Limits, error) {
	limits, err := readLimits(s.config.Path(agent))
	if err != nil || agent == "" || !limits.inDollars() {
		return limits, err
	}
	m, err := s.member(agent)
	if err != nil {
		return Limits{}, err
	}
	return s.vet(m)
}

// member reads an agent's settings, whatever is wrong with its [budget].
func (s *settings) member(agent string) (fleet.Member, error) {
	config := s.config
	config.Vet = nil
	config.Sections = append(slices.Clip(config.Sections), Section)
	return config.Member(agent)
}

func (s *settings) account(agent string) string {
	m, _ := s.member(agent) // its best reading will do
	return s.config.Account(m)
}

func (s *settings) vet(m fleet.Member) (Limits, error) {
	path := s.config.Path(m.Agent.Name)
	limits, err := readLimits(path)
	if err != nil {
		return Limits{}, err
	}
	if m.Agent.Name != "" && limits.inDollars() && s.lacksCost(m) {
		return Limits{}, fmt.Errorf("%s: the host %s reports no cost that can be relied on, so a budget in dollars might never be reached: use %s or %s",
			path, m.Host, DailyTokens, MonthlyTokens)
	}
	return limits, nil
}

func (s *settings) lacksCost(m fleet.Member) bool {
	host := s.hosts[m.Host]
	if host == nil {
		host, _ = s.config.Host(m) // the fleet reports a host that it does not have
	}
	return host != nil && !hermit.ReportsCost(host)
}

// unset stands for a key that the table lacks, so that 0 can be refused: some would
// mean no limit by it, and some no spending.
const unset = math.MinInt32

func readLimits(path string) (Limits, error) {
	l := Limits{DailyUSD: unset, MonthlyUSD: unset, DailyTokens: unset, MonthlyTokens: unset, ReservePercent: unset}
	if err := fleet.Section(path, Section, &l); err != nil {
		return Limits{}, err
	}
	for _, kind := range kinds() {
		if n := l.of(kind); n != unset && (n <= 0 || n > maxAmount || math.IsNaN(n)) {
			return Limits{}, fmt.Errorf("%s: budget.%s is %v: give a positive amount, or remove the line for no limit", path, kind, n)
		}
	}
	if n := l.ReservePercent; n != unset && (n < 1 || n > 100) {
		return Limits{}, fmt.Errorf("%s: budget.reserve_percent is %d: give 1 to 100, or remove the line for no reserve", path, n)
	}
	return Limits{
		DailyUSD: max(0, l.DailyUSD), MonthlyUSD: max(0, l.MonthlyUSD),
		DailyTokens: max(0, l.DailyTokens), MonthlyTokens: max(0, l.MonthlyTokens), ReservePercent: max(0, l.ReservePercent),
	}, nil
}
