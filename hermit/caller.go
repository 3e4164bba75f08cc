package hermit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// callerVar holds "role:workspace" in a session that lacks full access. Unlike a
// group's record it needs no root, so naming another root does not shed it, and
// it covers a session in a terminal, which is in no group.
const callerVar = "HERMIT_CALLER"

// Environ returns the environment of the session's CLI: [ChildEnv] of base and
// s.Env, with the variable by which [Root.Self] and [Root.Caller] know its role,
// and in a project [WorkspaceVar].
func (s Spec) Environ(base []string) []string {
	env := ChildEnv(base, s.Env...)
	if s.InProject() {
		env = append(env, WorkspaceVar+"="+s.Agent.Dir())
	}
	if s.Role == FullAccess {
		return env
	}
	workspace := ""
	if s.Agent != nil {
		workspace = filepath.Join(string(s.Agent.Root), s.Agent.Name)
	}
	return append(env, callerVar+"="+string(s.Role)+":"+workspace)
}

// Self returns the session that this process is part of, or nil if it is the
// user's. Of several sessions, one inside another, the one with the fewest rights
// counts. Agent is empty unless the session is that of an agent of r.
func (r Root) Self() *Owner { return r.session(os.Getpid(), ownClaims()) }

// Caller is like [Root.Self], for a process that asks something of this one. A
// session that both are part of does not count, unless it is on record in r. A
// process that cannot be found counts as a restricted session of no agent.
func (r Root) Caller(pid int) *Owner {
	shared := ownClaims()
	found := r.session(pid, slices.DeleteFunc(claims(pid), func(c string) bool { return slices.Contains(shared, c) }))
	if found != nil {
		return found
	}
	if _, err := FindProcess(pid); err != nil {
		return &Owner{}
	}
	return nil
}

// claims returns the values of callerVar in a process and its ancestors,
// outermost first. A process chooses its own environment, but not theirs.
func claims(pid int) (all []string) {
	for _, p := range slices.Backward(lineage(pid)) {
		if claim := lookup(environ(p), callerVar); claim != "" {
			all = append(all, claim)
		}
	}
	return all
}

func ownClaims() []string {
	all := claims(os.Getpid())
	if own := os.Getenv(callerVar); own != "" { // some systems show no environment
		all = append(all, own)
	}
	return all
}

func (r Root) session(pid int, claims []string) *Owner {
	var all []Owner
	for _, claim := range slices.Compact(claims) {
		role, workspace, _ := strings.Cut(claim, ":")
		all = append(all, Owner{Role: Role(role), Agent: r.agentAt(workspace)})
	}
	if traced, ok := Trace(r.Groups(), pid); ok {
		all = append(all, traced)
	}
	if len(all) == 0 {
		return nil
	}
	least := all[0]
	for _, inner := range all[1:] {
		if inner.Role.rank() > least.Role.rank() {
			continue
		}
		if inner.Agent != all[0].Agent { // a session cannot take another agent's name
			if inner.Role == least.Role {
				continue
			}
			inner.Agent = ""
		}
		least = inner
	}
	return &least
}

// agentAt names the agent of r that has this workspace, or is "".
func (r Root) agentAt(workspace string) string {
	ours, errOurs := os.Stat(string(r))
	theirs, errTheirs := os.Stat(filepath.Dir(workspace))
	if workspace == "" || errOurs != nil || errTheirs != nil || !os.SameFile(ours, theirs) {
		return ""
	}
	return filepath.Base(workspace)
}

// rank orders the roles by what they may ask of a fleet. An unknown one is lowest.
func (r Role) rank() int {
	return slices.Index([]Role{Reviewer, Restricted, Impl, Controller, FullAccess}, r)
}
