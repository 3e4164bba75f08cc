package probe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Listing is what one role promises on one CLI.
type Listing struct {
	Role    string          `json:"role"`
	Promise string          `json:"promise"`
	Host    string          `json:"host"`
	Flags   []string        `json:"flags"`
	Clauses []hermit.Clause `json:"clauses"`
	// Gaps are those that belong to no one clause.
	Gaps []string `json:"gaps"`
	// Refused says that the CLI cannot enforce the role, so that no agent gets it there.
	Refused bool `json:"-"`
}

// Roles lists the roles, from the least that they allow to the most.
func Roles() []hermit.Role {
	return []hermit.Role{hermit.Restricted, hermit.Reviewer, hermit.Controller, hermit.Impl, hermit.FullAccess}
}

// List says what each role promises on each CLI. It runs none.
func List(clis []CLI, roles []hermit.Role) (all []Listing) {
	promises := map[hermit.Role]string{
		hermit.Restricted: "reads, and changes nothing without asking",
		hermit.Reviewer:   "changes nothing, spawns no agent, is always a fresh session",
		hermit.Controller: "plans and delegates; no edits, no in-process sub-agents",
		hermit.Impl:       "edits and commits; does not publish",
		hermit.FullAccess: "promises nothing: it can do all that the user can",
	}
	for _, role := range roles {
		for _, cli := range clis {
			all = append(all, cli.listing(role, promises[role]))
		}
	}
	return all
}

func (c CLI) listing(role hermit.Role, promise string) Listing {
	l := Listing{Role: Name(role), Promise: promise, Host: c.Name, Flags: []string{}, Clauses: []hermit.Clause{}, Gaps: []string{}}
	l.Refused = errors.Is(hermit.Check(c.promiser(), hermit.Spec{Role: role}), errors.ErrUnsupported)
	if l.Refused {
		return l
	}
	if c.CanProbe() {
		l.Flags = c.host(nil).RoleFlags(role)
	}
	l.Clauses = c.clauses(role)
	l.Gaps = append(l.Gaps, "it can read the user's files, bot tokens included")
	if c.online(role) {
		l.Gaps = append(l.Gaps, "it has the network, and so reaches the ports of every agent's Chrome")
	}
	return l
}

// PrintList writes listings for a person to read.
func PrintList(w io.Writer, all []Listing) error {
	out := bufio.NewWriter(w)
	for i, l := range all {
		if i == 0 || all[i-1].Role != l.Role {
			fmt.Fprintf(out, "%s: %s\n", l.Role, l.Promise)
		}
		if l.Refused {
			fmt.Fprintf(out, "  %s cannot enforce this role, so it is refused there\n\n", l.Host)
			continue
		}
		fmt.Fprintln(out, " ", strings.Join(append([]string{l.Host}, l.Flags...), " "))
		for _, c := range l.Clauses {
			if c.Gap != "" {
				c.Gap = "gap: " + c.Gap
			}
			fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("    %-17s  %-7s  %s", c.Name, c.Layer, c.Gap), " "))
		}
		fmt.Fprintf(out, "    also: %s\n\n", strings.Join(l.Gaps, "; "))
	}
	fmt.Fprintln(out, "os: a sandbox refuses it. harness: the CLI or hermitctl refuses the call. wording: the model is only asked not to.")
	return out.Flush()
}
