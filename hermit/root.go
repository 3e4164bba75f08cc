package hermit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// format is the version of what is stored under .hermit.
const format = "1"

// A Root is the absolute path of a fleet's folder. It holds hermit.toml, a
// <name>.toml and a workspace <name>/ for each agent, and .hermit/, which only
// the owner can read and no sandboxed agent can write.
type Root string

// Private returns a path under .hermit.
func (r Root) Private(elem ...string) string {
	return filepath.Join(string(r), ".hermit", filepath.Join(elem...))
}

// Init makes the root and .hermit if need be. It refuses a root that a later
// release has written in a format unknown to this one.
func (r Root) Init() error {
	path := r.Private("format")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return WriteFile(path, []byte(format+"\n"))
	}
	found := strings.TrimSpace(string(data))
	if err != nil || found == format {
		return err
	}
	if _, err := strconv.Atoi(found); err != nil {
		return fmt.Errorf("%s is damaged, and holds no number: remove it, and the next start writes it again", path)
	}
	return fmt.Errorf("%s has format %q and this program reads format %s: upgrade it", r, found, format)
}

// Lock claims the root for one fleet, or fails with ErrLocked.
func (r Root) Lock() (unlock func(), err error) { return tryLock(r.Private("fleet.lock")) }

// Names lists the agents, sorted: each <name>.toml, and each folder that
// HasPersona. A root that does not exist has none.
func (r Root) Names() ([]string, error) {
	entries, err := os.ReadDir(string(r))
	if err != nil {
		return nil, internal.IgnoreMissing(err)
	}
	found := map[string]bool{}
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".toml"); ok && !e.IsDir() {
			found[name] = true
		}
	}
	for _, e := range entries {
		if n := e.Name(); !found[n] && !e.Type().IsRegular() && (Agent{Root: r, Name: n}).HasPersona() {
			found[n] = true
		}
	}
	var names []string
	for name := range found {
		if CheckName(name) == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// TokenPath returns the file that holds the bot token of an agent, or with ""
// the fleet's.
func (r Root) TokenPath(agent string) string {
	if agent == "" {
		agent = reservedName
	}
	return r.Private("tokens", agent)
}

// Token returns the bot token of an agent, or with "" the fleet's. It is empty
// if there is none.
func (r Root) Token(agent string) (string, error) {
	data, err := os.ReadFile(r.TokenPath(agent))
	return strings.TrimSpace(string(internal.WithoutBOM(data))), internal.IgnoreMissing(err)
}

// SetToken stores the bot token of an agent, or with "" the fleet's. An empty
// token removes it.
func (r Root) SetToken(agent, token string) error {
	if token == "" {
		return internal.IgnoreMissing(os.Remove(r.TokenPath(agent)))
	}
	return WriteFile(r.TokenPath(agent), []byte(token+"\n"))
}

// ClusterCredentialsPath returns the file that holds the credentials for a
// cluster's server. A host that can keeps it from sessions that lack full access.
func (r Root) ClusterCredentialsPath() string { return r.Private("cluster", "credentials") }

// is reports whether other leads to the same folder, as through a link.
func (r Root) is(other Root) bool { return sameFile(string(r), string(other)) }

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
