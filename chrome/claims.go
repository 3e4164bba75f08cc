package chrome

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// restartWindow is how long a stopped Chrome counts as between restarts, when
// its agent does not run either.
const restartWindow = time.Hour

// A claim is one browser's hold on a port.
type claim struct {
	// ports has the one on our record and the one in chrome.json, which differ
	// only if another program has changed that.
	ports []int
	// live says that the Chrome runs or is starting, or that an agent that uses
	// it is alive. resting says that one of those is likely to be true again.
	live, resting bool
}

// claims reads the claims of the browsers that agents use, by owner.
func claims(agents []hermit.Agent) map[string]*claim {
	all := map[string]*claim{}
	for _, a := range agents {
		if missing(filepath.Join(a.Dir(), browserDir)) && missing(a.Private("chrome")) {
			continue // most agents have never had one, and this is the cheapest way to know
		}
		owner := ProfileOwner(a)
		c := all[owner]
		if c == nil {
			h := findHome(hermit.Agent{Root: a.Root, Name: owner})
			r, _ := h.record() // chrome.json still speaks for it
			n := h.notice()
			c = &claim{
				ports:   slices.DeleteFunc(slices.Compact([]int{r.Port, n.Port}), func(port int) bool { return port == 0 }),
				live:    r.Process.Alive() || r.Launcher.Alive(),
				resting: time.Since(r.Stopped) < restartWindow,
			}
			if n.running() && *n.PID != r.Process.PID { // another launcher's
				c.live = true
			}
			all[owner] = c
		}
		if len(c.ports) > 0 && !c.live {
			state, _ := a.State()
			c.live, c.resting = state.Phase == hermit.Alive, c.resting || state.Phase == hermit.Hibernated
		}
	}
	return all
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

// taken lists the ports of the other live browsers in h's root, and if asked
// those of the resting ones.
func (h home) taken(resting bool) (ports []int, err error) {
	entries, err := os.ReadDir(string(h.owner.Root))
	if err != nil {
		return nil, err
	}
	var siblings []hermit.Agent
	for _, e := range entries {
		if !e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") {
			siblings = append(siblings, hermit.Agent{Root: h.owner.Root, Name: e.Name()})
		}
	}
	for owner, c := range claims(siblings) {
		if owner != h.owner.Name && (c.live || resting && c.resting) {
			ports = append(ports, c.ports...)
		}
	}
	return ports, nil
}

// A Collision is a port that more than one browser claims.
type Collision struct {
	Port int `json:"port"`
	// Agents names the owners of those browsers, sorted.
	Agents []string `json:"agents"`
}

// String returns a line such as
// "🟥 chrome-cdp · collision · port 19900: agent-a ↔ agent-b".
func (c Collision) String() string {
	return fmt.Sprintf("🟥 chrome-cdp · collision · port %d: %s", c.Port, strings.Join(c.Agents, " ↔ "))
}

// Collisions returns the ports that two or more live agents claim, lowest
// first. An agent is live if it or its Chrome runs. Clones that share a linked
// browser/ make one claim. It reads files only, and changes nothing.
func Collisions(agents []hermit.Agent) []Collision {
	owners := map[int][]string{}
	for owner, c := range claims(agents) {
		for _, port := range c.ports {
			if c.live {
				owners[port] = append(owners[port], owner)
			}
		}
	}
	var found []Collision
	for port, names := range owners {
		if len(names) > 1 {
			slices.Sort(names)
			found = append(found, Collision{port, names})
		}
	}
	slices.SortFunc(found, func(a, b Collision) int { return cmp.Compare(a.Port, b.Port) })
	return found
}
