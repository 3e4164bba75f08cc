package web

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// contentPolicy lets the page run its own files and nothing else. With Trusted
	// Types and no policy, a script cannot turn text into HTML.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
		"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"

	// guessBurst wrong secrets are looked at, and then one in each guessEvery.
	guessBurst = 10
	guessEvery = 6 * time.Second
	maxTried   = 4096

	// recheckEvery is how soon an open request notices that its key was revoked.
	recheckEvery = 2 * time.Second
)

func setSafetyHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// checkSite refuses a request that a browser makes for another site, or for
// another port of this one. Only a visit to the page may come from elsewhere.
func checkSite(s Settings, r *http.Request) error {
	if !s.knowsHost(r.Host) {
		return refuse(http.StatusMisdirectedRequest, "this page is not served under that host name: set url under [web] in hermit.toml")
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	foreign := origin != "" && !s.isOwnOrigin(origin, r.Host) || site == "cross-site" || site == "same-site"
	if visit := r.Method == http.MethodGet && r.URL.Path == "/"; foreign && !visit {
		return refuse(http.StatusForbidden, "another site may not make this request")
	}
	return nil
}

// A right is what a route asks of a key.
type right int

const (
	public  right = iota // no key
	mayRead              // any but a token that only sends
	maySend              // any but a token that only reads, and one that only sends for its own {agent}
	mayAll               // a login, or a token with no limit
)

func (k Key) allows(need right, r *http.Request) error {
	switch {
	case k.ReadOnly && need != mayRead:
		return refuse(http.StatusForbidden, "this token may only read")
	case k.SendTo != "" && (need != maySend || r.PathValue("agent") != k.SendTo):
		return refuse(http.StatusForbidden, "this token may only send to %s", k.SendTo)
	}
	return nil
}

// A guard finds the key of a secret, and limits guesses. Addresses play no part,
// since behind a proxy all requests have one.
type guard struct {
	keys Keys

	mu      sync.Mutex
	guesses *rate.Limiter
	// tried has the hashes of secrets that are no new guess: a stranger's flood
	// locks no one out who is in, and a script with a revoked token is no flood.
	tried map[string]bool
}

func newGuard(keys Keys) *guard {
	return &guard{keys: keys, guesses: rate.NewLimiter(rate.Every(guessEvery), guessBurst), tried: map[string]bool{}}
}

// expect says that a secret is ours.
func (g *guard) expect(secret string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tried[hashOf(secret)] = true
}

// find returns errNoKey for a secret that admits no one.
func (g *guard) find(secret string) (Key, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return Key{}, errNoKey
	}
	hash := hashOf(secret)
	g.mu.Lock()
	defer g.mu.Unlock()
	_, known := g.tried[hash]
	if !known && g.guesses.Tokens() < 1 {
		return Key{}, refuse(http.StatusTooManyRequests, "there have been too many wrong tokens: try again in a few seconds")
	}
	k, err := g.keys.find(hash)
	if !known && err != nil {
		g.guesses.Allow()
	}
	if len(g.tried) >= maxTried {
		g.forgetWrong()
	}
	g.tried[hash] = err == nil
	return k, err
}

func (g *guard) forgetWrong() {
	for hash, right := range g.tried {
		if !right {
			delete(g.tried, hash)
		}
	}
}

// admit returns the key of a request, if it has that right.
func (g *guard) admit(r *http.Request, need right) (Key, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	k, err := Key{}, errNoKey
	if strings.EqualFold(scheme, "Bearer") {
		k, err = g.find(strings.TrimSpace(secret))
	}
	if errors.Is(err, errNoKey) || err == nil && k.Kind == link {
		return Key{}, refuse(http.StatusUnauthorized, "a login or a token is needed, in the header Authorization: Bearer")
	}
	if err != nil {
		return Key{}, err
	}
	_ = g.keys.noteUse(k) // a full disk is when the owner most needs the page
	return k, k.allows(need, r)
}

// whileValid returns a context that ends once k is revoked or has expired.
func (g *guard) whileValid(ctx context.Context, k Key) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for internal.Sleep(ctx, recheckEvery, nil) {
			if _, err := g.keys.find(k.hash); err != nil {
				cancel()
			}
		}
	}()
	return ctx, cancel
}
