package web

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// secretPrefix lets the journal, and people's own scanners, know a secret.
	secretPrefix = "hk_"
	linkLife     = 10 * time.Minute
	// loginLife counts from the last use, which is noted once in useGrain.
	loginLife = 30 * 24 * time.Hour
	useGrain  = time.Hour
)

// Keys are the logins and tokens of a root. Each is a file that is named by the
// hash of its secret, which is stored nowhere. A change holds at once, also in a
// fleet that runs in another process.
type Keys struct{ Root hermit.Root }

// A Key admits a browser or a script.
type Key struct {
	Name string  `json:"name"`
	Kind KeyKind `json:"kind"`
	// ReadOnly limits a token to reading, and SendTo to writing to that agent.
	ReadOnly bool   `json:"read_only,omitempty"`
	SendTo   string `json:"send_to,omitempty"`
	// Browser is the User-Agent with which a login began.
	Browser string    `json:"browser,omitempty"`
	Created time.Time `json:"created"`
	// Used is when it was last used, to the hour.
	Used time.Time `json:"used,omitzero"`

	hash string
}

// KeyKind says what a Key is for.
type KeyKind string

// The kinds of Key.
const (
	Login KeyKind = "login" // a browser's; it ends after 30 days without use
	Token KeyKind = "token" // a script's
	link  KeyKind = "link"  // it can only be traded for a login, once
)

func (k Key) expired() bool {
	switch k.Kind {
	case link:
		return time.Since(k.Created) > linkLife
	case Login:
		return time.Since(cmp.Or(k.Used, k.Created)) > loginLife
	}
	return false
}

var errNoKey = errors.New("there is no such key")

// AddToken stores a token with the Name and the limit of k, and returns its
// secret, which cannot be had again.
func (ks Keys) AddToken(k Key) (secret string, err error) {
	if err := hermit.CheckName(k.Name); err != nil {
		return "", fmt.Errorf("a token is named as an agent is: %w", err)
	}
	if k.ReadOnly && k.SendTo != "" {
		return "", errors.New("a token is limited to reading or to sending, and not to both")
	}
	unlock, err := ks.lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	all, err := ks.List()
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(all, func(other Key) bool { return other.Name == k.Name }) {
		return "", fmt.Errorf("there is a token called %s already: revoke it first, or choose another name", k.Name)
	}
	return ks.add(Key{Name: k.Name, Kind: Token, ReadOnly: k.ReadOnly, SendTo: k.SendTo})
}

// List returns the logins and tokens that hold, oldest first.
func (ks Keys) List() ([]Key, error) {
	all, err := ks.all()
	return slices.DeleteFunc(all, func(k Key) bool { return k.Kind == link || k.expired() }), err
}

// Revoke ends the login or token of that name. Its open requests end within
// two seconds.
func (ks Keys) Revoke(name string) error {
	n, err := ks.remove(func(k Key) bool { return k.Name == name })
	if err == nil && n == 0 {
		return fmt.Errorf("there is no login or token called %q", name)
	}
	return err
}

// RevokeLogins ends every login and every link that is yet to be used.
func (ks Keys) RevokeLogins() error {
	_, err := ks.remove(func(k Key) bool { return k.Kind != Token })
	return err
}

func (ks Keys) lock() (unlock func(), err error) {
	return internal.Lock(ks.Root.Private("web", "keys.lock"))
}

func (ks Keys) path(hash string) string { return ks.Root.Private("web", "keys", hash+".json") }

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (ks Keys) add(k Key) (secret string, err error) {
	secret = secretPrefix + rand.Text()
	hash := hashOf(secret)
	k.Name = cmp.Or(k.Name, string(k.Kind)+"-"+hash[:6])
	k.Created = time.Now()
	if err := internal.WriteJSON(ks.path(hash), k, internal.Flushed); err != nil {
		return "", err
	}
	return secret, nil
}

// read returns errNoKey for a key that is gone.
func (ks Keys) read(hash string) (Key, error) {
	k, err := internal.ReadJSON[Key](ks.path(hash))
	if err == nil && k.Kind == "" {
		err = errNoKey
	}
	k.hash = hash
	return k, err
}

// find returns the key with that hash, if it holds.
func (ks Keys) find(hash string) (Key, error) {
	k, err := ks.read(hash)
	if err == nil && k.expired() {
		err = errNoKey
	}
	return k, err
}

// all passes over a file that is damaged, which admits no one.
func (ks Keys) all() ([]Key, error) {
	files, err := os.ReadDir(ks.Root.Private("web", "keys"))
	var all []Key
	for _, file := range files {
		if k, err := ks.read(strings.TrimSuffix(file.Name(), ".json")); err == nil {
			all = append(all, k)
		}
	}
	slices.SortFunc(all, func(a, b Key) int { return a.Created.Compare(b.Created) })
	return all, internal.IgnoreMissing(err)
}

func (ks Keys) remove(match func(Key) bool) (n int, err error) {
	unlock, err := ks.lock()
	if err != nil {
		return 0, err
	}
	defer unlock()
	all, err := ks.all()
	for _, k := range all {
		if match(k) {
			n++
			err = errors.Join(err, os.Remove(ks.path(k.hash)))
		}
	}
	return n, err
}

// noteUse writes under the lock, or it could bring back a key that was just revoked.
func (ks Keys) noteUse(k Key) error {
	if time.Since(k.Used) < useGrain {
		return nil
	}
	unlock, err := ks.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if k, err = ks.find(k.hash); err != nil {
		return err
	}
	k.Used = time.Now()
	return internal.WriteJSON(ks.path(k.hash), k, internal.Flushed)
}

// newLink returns the code of a link, and clears away what has expired.
func (ks Keys) newLink() (code string, err error) {
	if _, err := ks.remove(Key.expired); err != nil {
		return "", err
	}
	return ks.add(Key{Kind: link})
}

// redeem trades a link for a login. Of several who try, one gets it.
func (ks Keys) redeem(k Key, browser string) (secret string, err error) {
	n, err := ks.remove(func(other Key) bool { return other.hash == k.hash && other.Kind == link })
	if err != nil || n == 0 {
		return "", cmp.Or(err, errNoKey)
	}
	return ks.add(Key{Kind: Login, Browser: browser})
}
