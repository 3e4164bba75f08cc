package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const grantsFile = "grants.json"

// The options of a permission request, by their place.
const (
	allowOnce = iota
	deny
	allowAlways
)

// ask is Spec.Ask as a driver sees it.
func (s *session) ask(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
	s.out.beforeQuestion()
	conversation := s.out.conversation()
	offered := s.spec.Grants && q.Permission && q.Scope != "" && len(q.Options) == allowAlways
	if offered && s.grants.has(conversation, q) {
		return hermit.Choice{Options: []int{allowOnce}}, nil
	}
	if offered {
		q.Options = append(slices.Clip(q.Options), hermit.Option{Label: "Allow for this conversation"})
	}

	s.mu.Lock()
	limit := s.limit
	s.mu.Unlock()
	resume := limit.Pause()
	choice, err := s.spec.Ask(ctx, q)
	resume()

	switch {
	case err != nil || !q.Permission || !slices.Equal(choice.Options, []int{allowAlways}):
	case offered:
		s.warn("a grant will not outlast this session", s.grants.add(conversation, q))
		choice.Options = []int{allowOnce}
	default:
		choice.Options = []int{deny}
	}
	return choice, err
}

// grants are the calls that a person has allowed for one conversation. They are
// kept where no sandboxed agent can write, and no CLI reads.
type grants struct {
	// path is empty if they last only as long as the session.
	path string

	mu     sync.Mutex
	stored storedGrants
}

type storedGrants struct {
	Session string `json:"session"`
	// Calls are hashes, since a command may hold a secret.
	Calls []string `json:"calls"`
}

func grantKey(q hermit.Question) string {
	sum := sha256.Sum256([]byte(q.Tool + "\x00" + q.Scope))
	return hex.EncodeToString(sum[:])
}

func (g *grants) has(conversation string, q hermit.Question) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load(conversation)
	return slices.Contains(g.stored.Calls, grantKey(q))
}

func (g *grants) add(conversation string, q hermit.Question) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load(conversation)
	g.stored.Calls = append(g.stored.Calls, grantKey(q))
	if g.path == "" {
		return nil
	}
	return internal.WriteJSON(g.path, g.stored, internal.Flushed)
}

func (g *grants) load(conversation string) {
	if g.stored.Session != conversation && g.path != "" {
		g.stored, _ = internal.ReadJSON[storedGrants](g.path) // without it, the person is asked again
	}
	if g.stored.Session != conversation {
		g.stored = storedGrants{Session: conversation}
	}
}
