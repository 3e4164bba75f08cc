package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Environ returns the Spec.Env of the agent's sessions: HERMIT_ROOT and
// HERMIT_AGENT, then shared, such as Fleet.Env, then its own. A PATH of its own
// goes before the one that it would have had.
func (m Member) Environ(shared []string) []string {
	env := slices.Concat([]string{"HERMIT_ROOT=" + string(m.Agent.Root), "HERMIT_AGENT=" + m.Agent.Name}, shared)
	for _, pair := range m.Env {
		if pair == "PATH=" {
			continue
		}
		if strings.HasPrefix(pair, "PATH=") {
			pair += string(os.PathListSeparator) + cmp.Or(hermit.Getenv(env, "PATH"), os.Getenv("PATH"))
		}
		env = append(env, pair)
	}
	return env
}

// Archive returns the store in which the agent's sessions are, given its host's
// usual one.
func (m Member) Archive(usual hermit.Archive) hermit.Archive {
	if movable, ok := usual.(hermit.Relocator); ok && len(m.Env) > 0 {
		return movable.Relocate(m.Env)
	}
	return usual
}

// Account names the login that an agent uses. That is its host's name, followed
// by what its [env] changes, with a short hash in place of each key.
func (c Config) Account(m Member) string {
	cli, _ := c.CLIs.Find(m.Host) // one that is not in the table has one account
	own := func(name string) string {
		if len(m.Env) == 0 || hermit.Getenv(m.Env, name) == os.Getenv(name) {
			return ""
		}
		return hermit.Getenv(m.Env, name)
	}
	var changes []string
	if home := own(cli.HomeVar); home != "" {
		changes = append(changes, cli.HomeVar+"="+filepath.Clean(home))
	}
	for _, name := range cli.KeyVars {
		if key := own(name); key != "" {
			sum := sha256.Sum256([]byte(key))
			changes = append(changes, fmt.Sprintf("%s #%x", name, sum[:3]))
		}
	}
	if changes == nil {
		return m.Host
	}
	return m.Host + " with " + strings.Join(changes, " and ")
}

// describeAccount tells a host's usual login from the others, if there are any.
func (ro *roster) describeAccount(account string) string {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	for _, m := range ro.members {
		if m.Host == account && m.bridge.Account != account {
			return account + " with the usual login"
		}
	}
	return account
}
