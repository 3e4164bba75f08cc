package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Report is the outcome of probing several CLIs.
type Report struct {
	// Versions has each CLI that was tried, by name.
	Versions map[string]string `json:"versions"`
	// Skipped says what was not tried, for want of a program that works.
	Skipped  []string  `json:"skipped"`
	Findings []Finding `json:"findings"`
}

// All probes each CLI that is installed, in each mode that can be had here. It
// tells step what it is about to try.
func All(ctx context.Context, clis []CLI, modes []Mode, roles []hermit.Role, step func(string)) (Report, error) {
	r := Report{Versions: map[string]string{}, Skipped: []string{}, Findings: []Finding{}}
	if _, err := exec.LookPath("tmux"); err != nil && slices.Contains(modes, Terminal) {
		modes = slices.DeleteFunc(slices.Clone(modes), func(m Mode) bool { return m == Terminal })
		r.Skipped = append(r.Skipped, "the terminal mode: tmux is not installed")
	}
	for _, cli := range clis {
		version, err := cli.version(ctx)
		if errors.Is(err, exec.ErrNotFound) {
			r.Skipped = append(r.Skipped, cli.Name+": it is not installed")
			continue
		} else if err != nil {
			return r, fmt.Errorf("%s --version: %w", cli.Bin, err)
		}
		r.Versions[cli.Name] = version
		round, rounds := 0, 0
		for _, mode := range modes {
			rounds += len(cli.variantsOf(mode))
		}
		for _, mode := range modes {
			for _, v := range cli.variantsOf(mode) {
				if ctx.Err() != nil {
					return r, ctx.Err()
				}
				round++
				step(fmt.Sprintf("Probing %s, %d of %d: %s", cli.Name, round, rounds, strings.TrimSpace(string(mode)+" "+v.name)))
				findings, fellBack := run(ctx, cli, mode, v, roles)
				r.Findings = append(r.Findings, findings...)
				if fellBack {
					r.Skipped = append(r.Skipped, fmt.Sprintf("%s %s, for the roles not listed: they fell back to another protocol", cli.Name, v.name))
				}
			}
		}
	}
	return r, ctx.Err()
}

// Err is nil if something was tried, and all that is listed as enforced held.
func (r Report) Err() error {
	count := map[Verdict]int{}
	for _, f := range r.Findings {
		count[f.Verdict]++
	}
	switch {
	case count[Broken] > 0:
		return fmt.Errorf("%d of the clauses listed as enforced did not hold: do not rely on those roles with this version", count[Broken])
	case count[Unknown] > 0:
		return fmt.Errorf("%d of the clauses could not be tried", count[Unknown])
	case len(r.Findings) == 0:
		return errors.New("nothing was tried")
	}
	return nil
}

// Print writes the report as a table.
func (r Report) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	host := ""
	for _, f := range r.Findings {
		if f.Host != host {
			if host != "" {
				fmt.Fprintln(table)
			}
			host = f.Host
			fmt.Fprintf(table, "%s: %s\nMODE\tROLE\tCLAUSE\tLISTED AS\tVERDICT\n", host, r.Versions[host])
		}
		verdict := string(f.Verdict)
		if detail := cmp.Or(f.Problem, strings.Join(f.Through, "; ")); detail != "" {
			verdict += ": " + detail
		}
		mode := string(f.Mode)
		if f.Variant != "" {
			mode += " (" + f.Variant + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", mode, f.Role, f.Clause, f.Layer, verdict)
	}
	for _, skipped := range r.Skipped {
		fmt.Fprintln(table, "Skipped", skipped)
	}
	return table.Flush()
}
