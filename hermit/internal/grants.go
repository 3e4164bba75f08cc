package internal

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
)

// GrantsFile holds an agent's Grants, among its private files: no sandboxed
// agent can write there, and no CLI reads there.
const GrantsFile = "grants.json"

// Grants are the calls that a person has allowed for one conversation.
type Grants struct {
	// Path is where they are kept. The default is only in memory.
	Path string

	mu     sync.Mutex
	stored storedGrants
}

type storedGrants struct {
	Session string `json:"session"`
	// Calls are hashes, since a command may hold a secret.
	Calls []string `json:"calls"`
}

func grantKey(tool, scope string) string {
	sum := sha256.Sum256([]byte(tool + "\x00" + scope))
	return hex.EncodeToString(sum[:])
}

// Has reports whether a call is allowed.
func (g *Grants) Has(conversation, tool, scope string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load(conversation)
	return slices.Contains(g.stored.Calls, grantKey(tool, scope))
}

// Add allows a call. After an error it is still allowed, but only in memory.
func (g *Grants) Add(conversation, tool, scope string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load(conversation)
	g.stored.Calls = append(g.stored.Calls, grantKey(tool, scope))
	if g.Path == "" {
		return nil
	}
	return WriteJSON(g.Path, g.stored, Flushed)
}

func (g *Grants) load(conversation string) {
	if g.stored.Session != conversation && g.Path != "" {
		g.stored, _ = ReadJSON[storedGrants](g.Path) // without it, the person is asked again
	}
	if g.stored.Session != conversation {
		g.stored = storedGrants{Session: conversation}
	}
}
