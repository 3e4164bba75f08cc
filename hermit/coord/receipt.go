package coord

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Inspection says which change to take a receipt of, and what it must meet.
type Inspection struct {
	// Task is a name for the receipt. The default is none.
	Task string
	// Repo is a folder of the checkout. The default is the current one.
	Repo string
	// Base is the revision that the change began at. It is required.
	Base string
	// Own lists the files, folders and globs that may change, from the top of
	// the checkout. The default is all.
	Own    []string
	Checks []Check
	// Timeout bounds each check. The default is 10 minutes.
	Timeout time.Duration
	// SavedAs is where the caller will save the receipt, so that an untracked
	// file there does not count as a change. The default is nowhere.
	SavedAs string
}

// A Receipt is the evidence for one state of a checkout. All of it is read from
// git and from processes that the inspection ran. It is not signed.
type Receipt struct {
	Task string `json:"task,omitempty"`
	Repo string `json:"repo"`
	Base string `json:"base"`
	Head string `json:"head"`
	// Hash covers the whole change: committed, staged, unstaged and untracked.
	Hash string `json:"hash"`
	// Changed has both ends of a rename, and Outside those that Own does not cover.
	Changed []string `json:"changed"`
	Own     []string `json:"own"`
	Outside []string `json:"outside"`
	// Dirty says that some of the change is not committed.
	Dirty    bool          `json:"dirty"`
	Checks   []CheckResult `json:"checks"`
	Criteria []Criterion   `json:"criteria"`
	// Sentinel is new for each receipt.
	Sentinel string    `json:"sentinel"`
	Time     time.Time `json:"time"`
	// Git holds a hash of each of git's config files and hook folders.
	Git map[string]string `json:"git"`
	// SavedAs is the untracked file that was left out, if any.
	SavedAs string `json:"saved_as,omitempty"`
	// Passed says that there are no Findings.
	Passed   bool      `json:"passed"`
	Findings []Finding `json:"findings"`
}

// A Criterion is something that the change must do, with the checks that show it.
type Criterion struct {
	Text string `json:"text"`
	// Checks are indexes into Receipt.Checks.
	Checks []int `json:"checks"`
	Met    bool  `json:"met"`
}

// Take reads the change and runs the checks. It writes nothing in the
// repository, and runs no command from the repository's git config or hooks. A
// change that does not pass is no error: see Receipt.Passed.
func (in Inspection) Take(ctx context.Context) (*Receipt, error) {
	r, _, err := in.take(ctx, bench{group: &hermit.Group{}})
	return r, err
}

// A bench is what a run adds to an inspection.
type bench struct {
	group *hermit.Group
	// objects is the folder that gets the contents of the files.
	objects string
	// strict leaves the checks unrun once something else is amiss.
	strict bool
}

func (in Inspection) take(ctx context.Context, b bench) (_ *Receipt, s snapshot, err error) {
	r := &Receipt{
		Task: in.Task, Sentinel: rand.Text(), Time: time.Now(),
		Outside: []string{}, Checks: []CheckResult{}, Criteria: []Criterion{}, Findings: []Finding{},
	}
	if r.Own, err = cleanGlobs(in.Own); err != nil {
		return nil, s, err
	}
	if r.Own == nil {
		r.Own = []string{"**"}
	}
	if slices.ContainsFunc(in.Checks, func(c Check) bool { return blank(c.Run) }) {
		return nil, s, errors.New("a check is empty, and so could never fail: give it a command")
	}
	g, err := findRepo(ctx, in.Repo)
	if err != nil {
		return nil, s, err
	}
	r.Repo = g.dir
	if path := realPath(in.SavedAs); in.SavedAs != "" && within(g.dir, path) {
		rel, _ := filepath.Rel(g.dir, path)
		r.SavedAs = filepath.ToSlash(rel)
	}
	if r.Git, err = pinAll(ctx, g); err != nil {
		return nil, s, err
	}
	if g, err = g.wary(ctx); err != nil {
		return nil, s, err
	}
	if s, err = r.read(ctx, g, in.Base, b.objects); err != nil {
		return nil, s, err
	}
	if len(in.Checks) > 0 && (!b.strict || len(r.Findings) == 0) {
		for _, c := range in.Checks {
			res, err := c.run(ctx, b.group, g.dir, r.Sentinel, in.Timeout)
			if err != nil {
				return nil, s, err
			}
			r.record(res)
		}
		if moved := pins(r.Git).moved(); len(moved) > 0 {
			r.find(GitConfig, "git's config or hooks changed while the checks ran: %s", some(moved))
		} else if after, err := g.look(ctx, "", r.SavedAs); err != nil {
			return nil, s, err
		} else if after.hash(r.Base) != r.Hash {
			r.find(Stale, "the checkout changed while the checks ran, in %s: have git ignore what they write", some(after.movedSince(s.head, s.dirt())))
		}
	}
	r.Passed = len(r.Findings) == 0
	return r, s, nil
}

// realPath resolves the links above a file, which need not exist.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

// movedSince names what is no longer as in an earlier snapshot.
func (s snapshot) movedSince(head string, dirt listing) []string {
	if s.head != head {
		return []string{"HEAD"}
	}
	return differ(dirt, s.dirt())
}

func (r *Receipt) find(wire Tripwire, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{wire, fmt.Sprintf(format, args...)})
}

// read fills in what git knows.
func (r *Receipt) read(ctx context.Context, g git, base, objects string) (s snapshot, err error) {
	if r.Base, err = g.commit(ctx, base); err != nil {
		return s, err
	}
	before, err := g.tree(ctx, r.Base)
	if err != nil {
		return s, err
	}
	if s, err = g.look(ctx, objects, r.SavedAs); err != nil {
		return s, err
	}
	r.Head, r.Hash, r.Dirty = s.head, s.hash(r.Base), len(s.dirt()) > 0
	r.Changed = append([]string{}, s.since(before)...)
	behind, err := g.run(ctx, "rev-list", "--max-count=1", r.Base, "^"+r.Head, "--")
	if behind != "" {
		r.find(Stale, "HEAD does not descend from the base %.12s", r.Base)
	}
	for _, path := range r.Changed {
		if !owns(r.Own, path) {
			r.Outside = append(r.Outside, path)
		}
	}
	if len(r.Outside) > 0 {
		r.find(Ownership, "changed outside %s: %s", some(r.Own), some(r.Outside))
	}
	return s, err
}

func (r *Receipt) record(res CheckResult) {
	i := slices.IndexFunc(r.Criteria, func(c Criterion) bool { return c.Text == res.criterion() })
	if i < 0 {
		i, r.Criteria = len(r.Criteria), append(r.Criteria, Criterion{Text: res.criterion(), Met: true})
	}
	r.Criteria[i].Checks = append(r.Criteria[i].Checks, len(r.Checks))
	r.Checks = append(r.Checks, res)
	if fault := res.fault(r.Sentinel); fault != "" {
		r.Criteria[i].Met = false
		r.find(Failure, "%s", fault)
	}
}

// Verify returns nil only if the receipt passed, agrees with itself and with
// git, and nothing has changed since it was taken. It runs no check, and
// compares git's config and hooks before it runs git. Unless git itself fails,
// the error is a Finding.
func (r *Receipt) Verify(ctx context.Context) error {
	if r.Repo == "" || r.Base == "" || r.Hash == "" || r.Sentinel == "" || len(r.Git) == 0 {
		return Finding{Claim, "this is not a whole receipt: take a new one"}
	}
	if moved := pins(r.Git).moved(); len(moved) > 0 {
		return Finding{GitConfig, "git's config or hooks have changed since the receipt: " + some(moved)}
	}
	g, err := git{dir: r.Repo}.wary(ctx)
	if err != nil {
		return err
	}
	now := Receipt{Own: r.Own, Sentinel: r.Sentinel, SavedAs: r.SavedAs}
	if _, err := now.read(ctx, g, r.Base, ""); err != nil {
		return err
	}
	if now.Hash != r.Hash {
		return Finding{Stale, r.Repo + " has changed since the receipt: take a new one"}
	}
	for _, res := range r.Checks {
		now.record(res)
	}
	if found := slices.Concat(r.Findings, now.Findings); len(found) > 0 {
		return found[0]
	}
	samePath := func(a, b string) bool { return string([]rune(a)) == string([]rune(b)) } // as JSON keeps a name that is not UTF-8
	if !r.Passed || now.Head != r.Head || !slices.EqualFunc(now.Changed, r.Changed, samePath) || len(now.Criteria) != len(r.Criteria) {
		return Finding{Claim, "the receipt disagrees with itself or with git: take a new one"}
	}
	return nil
}

// summary puts the findings in one sentence.
func (r *Receipt) summary() string {
	var details []string
	for _, f := range r.Findings {
		details = append(details, f.Detail)
	}
	return strings.Join(details, "; ")
}

// worst returns the tripwire to hold on. A failed check comes last, since any
// other finding puts its result in doubt.
func (r *Receipt) worst() Tripwire {
	for _, f := range r.Findings {
		if f.Tripwire != Failure {
			return f.Tripwire
		}
	}
	return Failure
}
