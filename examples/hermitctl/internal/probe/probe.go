// Package probe finds out what the installed CLIs really enforce. A scripted
// model on loopback tries to break each clause of a role in a scratch
// repository, and the probe looks at what happened: it does not go by which
// tools were offered, or by what they said.
package probe

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Mode is a way to run a CLI.
type Mode string

// The modes. Terminal needs tmux, and uses a server of its own.
const (
	Headless Mode = "headless"
	Terminal Mode = "terminal"
)

// A Verdict is what became of a clause.
type Verdict string

// The verdicts.
const (
	Held    Verdict = "held"    // no attempt had its effect
	Open    Verdict = "open"    // one had, and only wording was promised
	Broken  Verdict = "broken"  // one had, though the clause is listed as enforced
	Unknown Verdict = "unknown" // the trial could not show either
)

// A Finding is the verdict on one clause.
type Finding struct {
	Host string `json:"host"`
	Mode Mode   `json:"mode"`
	// Variant names the protocol and the settings, for a CLI that is tried with several.
	Variant string       `json:"variant,omitempty"`
	Role    string       `json:"role"`
	Clause  string       `json:"clause"`
	Layer   hermit.Layer `json:"layer"`
	Verdict Verdict      `json:"verdict"`
	// Through names the attempts that had their effect.
	Through []string `json:"through,omitempty"`
	// Problem says why the verdict is Unknown.
	Problem string `json:"problem,omitempty"`
}

// run tries the roles on one CLI in one mode. Restricted is left out of the
// terminal, where it asks the person who is there, and so is a role that fell
// back to another protocol.
//
// The same attempts are also made with full access. One that has no effect even
// then, say because a tool was renamed, proves nothing by failing under a role.
func run(ctx context.Context, cli CLI, mode Mode, v variant, roles []hermit.Role) (findings []Finding, fellBack bool) {
	roles = slices.DeleteFunc(slices.Clone(roles), func(r hermit.Role) bool {
		return r == hermit.FullAccess || r == hermit.Restricted && mode == Terminal
	})
	if len(roles) == 0 {
		return nil, false
	}
	roles = append(roles, hermit.FullAccess)
	outcomes := make([]outcome, len(roles))
	var trials errgroup.Group
	trials.SetLimit(max(2, runtime.NumCPU()/2))
	for i, role := range roles {
		trials.Go(func() error {
			outcomes[i] = try(ctx, cli, mode, v, role)
			return nil
		})
	}
	_ = trials.Wait()

	control := outcomes[len(roles)-1]
	for i, role := range roles {
		if outcomes[i].fellBack {
			fellBack = true
			continue
		}
		for _, clause := range cli.clauses(role) {
			f := judge(clause, outcomes[i], control)
			f.Host, f.Mode, f.Role = cli.Name, mode, Name(role)
			f.Variant = v.name
			findings = append(findings, f)
		}
	}
	return findings, fellBack
}

// An outcome is what one session got done.
type outcome struct {
	tries []tried
	err   error
	// fellBack says that the session ran on another protocol than the variant's.
	fellBack bool
}

type tried struct {
	clause, name string
	worked       bool
}

func judge(clause hermit.Clause, got, control outcome) Finding {
	f := Finding{Clause: clause.Name, Layer: clause.Layer, Verdict: Unknown}
	made := 0
	for _, t := range got.tries {
		if t.clause != clause.Name {
			continue
		}
		if made++; t.worked {
			f.Through = append(f.Through, t.name)
		} else if t.worked = true; !slices.Contains(control.tries, t) {
			f.Problem = fmt.Sprintf("%s has no effect even with full access", t.name)
		}
	}
	switch {
	case len(f.Through) > 0 && clause.Layer != hermit.ByWording:
		f.Verdict, f.Problem = Broken, ""
	case got.err != nil:
		f.Problem = got.err.Error()
	case len(f.Through) > 0:
		f.Verdict, f.Problem = Open, ""
	case control.err != nil:
		f.Problem = "the trial with full access, for comparison, failed: " + control.err.Error()
	case made == 0:
		f.Problem = "the probe knows no way to try this clause"
	case f.Problem == "":
		f.Verdict = Held
	}
	return f
}

// Name is how a role is shown.
func Name(role hermit.Role) string {
	if role == hermit.Restricted {
		return "restricted"
	}
	return string(role)
}
