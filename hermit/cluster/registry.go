package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	namesBucket = "hermit-names"
	wireKey     = "wire"
	// seenPrefix and a machine's name is the key that it writes now and then while connected.
	seenPrefix = "seen."
	// namesBytes has room for about 200,000 names.
	namesBytes = 64 << 20
	// keepGivenUp is how long a name is remembered as free, so that a machine's
	// old copy of the directory cannot bring the claim back.
	keepGivenUp = 30 * 24 * time.Hour
	// writers is how many names are written at once.
	writers = 16
)

// errNoNames is for a server that no fleet has set up.
var errNoNames = errors.New("no machine has joined at this server yet")

// A registry is the server's bucket of names. Its compare-and-set is what makes them unique.
type registry struct {
	kv  jetstream.KeyValue
	dir *directory
}

// openRegistry finds the bucket, and checks the cluster's wire format.
func openRegistry(ctx context.Context, c *conn, dir *directory) (registry, error) {
	kv, err := c.js.KeyValue(ctx, namesBucket)
	if err != nil {
		return registry{}, explainJetStream(c, err)
	}
	wire, err := kv.Get(ctx, wireKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return registry{}, errNoNames
	}
	if err != nil {
		return registry{}, err
	}
	return registry{kv, dir}, checkWire("the cluster at "+c.settings.URL, string(wire.Value()))
}

// setUpRegistry is openRegistry for a fleet, which makes what is missing.
func setUpRegistry(ctx context.Context, c *conn, dir *directory) (registry, error) {
	if _, err := openRegistry(ctx, c, dir); err != nil && !errors.Is(err, errNoNames) {
		return registry{}, err // before anything of another format is changed
	}
	kv, err := c.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: namesBucket, Description: "Which machine has which name",
		MaxBytes: namesBytes, MaxValueSize: 64 << 10, Replicas: c.settings.Replicas,
	})
	if err != nil {
		return registry{}, explainJetStream(c, err)
	}
	if _, err := kv.Create(ctx, wireKey, []byte(strconv.Itoa(wireVersion))); err != nil && !lostRace(err) {
		return registry{}, err
	}
	return openRegistry(ctx, c, dir)
}

func explainJetStream(c *conn, err error) error {
	switch {
	case errors.Is(err, jetstream.ErrBucketNotFound):
		return errNoNames
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fmt.Errorf("%s has no JetStream: add jetstream to its configuration", c.settings.URL)
	case strings.Contains(err.Error(), "replicas > 1"):
		return fmt.Errorf("replicas is %d under [cluster], but %s is a single server: set it to 1", c.settings.Replicas, c.settings.URL)
	}
	return fmt.Errorf("JetStream at %s: %w", c.settings.URL, err)
}

// lostRace reports whether a write failed because someone else's came first.
func lostRace(err error) bool {
	const wrongSequenceInFlight = 10164 // as a replicated stream says it
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrKeyExists) ||
		ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == wrongSequenceInFlight)
}

// decodeClaim returns the zero claim for what is none, so that it can be written over.
func decodeClaim(key string, value []byte) claim {
	var c claim
	if json.Unmarshal(value, &c) != nil || checkMachine(c.Machine) != nil || c.Version < 1 {
		return claim{}
	}
	if name, ok := strings.CutPrefix(key, agentPrefix); ok && hermit.CheckName(fromToken(name)) == nil || key == machineKey(c.Machine) {
		return c
	}
	return claim{}
}

// update gives edit the server's claim to a name, and stores the one that it
// returns, if that differs. It calls edit again if another machine wrote meanwhile.
func (r registry) update(ctx context.Context, key string, edit func(claim) (claim, error)) error {
	for {
		var old claim
		entry, err := r.kv.Get(ctx, key)
		if err == nil {
			old = decodeClaim(key, entry.Value())
		} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
			return err
		}
		r.dir.learn(key, old)
		next, err := edit(old)
		if err != nil || next.equal(old) {
			return err
		}
		data, err := json.Marshal(next)
		if err != nil {
			return err
		}
		if entry == nil {
			_, err = r.kv.Create(ctx, key, data)
		} else {
			_, err = r.kv.Update(ctx, key, data, entry.Revision())
		}
		if err == nil {
			r.dir.learn(key, next)
		}
		if !lostRace(err) {
			return err
		}
	}
}

// change is update for a new state of a name, which it numbers and dates.
func (r registry) change(ctx context.Context, key string, edit func(claim) (claim, error)) error {
	return r.update(ctx, key, func(old claim) (claim, error) {
		next, err := edit(old)
		next.Version = old.Version
		next.Since = old.Since
		if !next.equal(old) {
			next.Version = max(old.Version, r.dir.get(key).Version) + 1
			next.Since = time.Now().UTC().Truncate(time.Millisecond)
		}
		return next, err
	})
}

// load reads every key, and returns the watcher that has the later changes.
func (r registry) load(ctx context.Context, each func(jetstream.KeyValueEntry)) (jetstream.KeyWatcher, error) {
	watcher, err := r.kv.WatchAll(ctx)
	if err != nil {
		return nil, err
	}
	for entry := range watcher.Updates() {
		if entry == nil {
			return watcher, nil
		}
		each(entry)
	}
	return nil, fmt.Errorf("%w (the connection ended while the names were read)", ErrUnreachable)
}

// restore writes back what this machine knows and the server has lost. Thus the
// names of a machine that is away stay its own.
func (r registry) restore(ctx context.Context, stored map[string]claim) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(writers)
	for key, known := range r.dir.all() {
		switch {
		case known.Standing == givenUp && time.Since(known.Since) > keepGivenUp:
			all.Go(func() error { return r.prune(ctx, key, known) })
		case known.outranks(stored[key]):
			all.Go(func() error {
				return r.update(ctx, key, func(old claim) (claim, error) {
					if known.outranks(old) {
						return known, nil
					}
					return old, nil
				})
			})
		}
	}
	return all.Wait()
}

// prune removes an old record of a free name, unless the name has been taken since.
func (r registry) prune(ctx context.Context, key string, old claim) error {
	entry, err := r.kv.Get(ctx, key)
	if err == nil && decodeClaim(key, entry.Value()).outranks(old) {
		return nil
	}
	if err == nil {
		err = r.kv.Purge(ctx, key, jetstream.LastRevision(entry.Revision()))
	}
	if lostRace(err) {
		return nil
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return err
	}
	r.dir.forget(key)
	return nil
}
