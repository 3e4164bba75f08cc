package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
	// opWho asks a machine where it is.
	opWho = "who"
)

// A link is a running fleet's membership of the cluster. It dials the server for
// as long as the fleet runs, and treats every connection as if the server were
// new: it makes the bucket of names, writes back the names that it knows and the
// server does not, claims its own, and starts the work given to onConnect.
type link struct {
	config   fleet.Config
	settings Settings
	log      *slog.Logger
	dir      directory
	presence presence
	names    *claimant
	// changed is notified when the link connects, and when it ceases to be connected.
	changed notifier

	// These are set before run.
	handlers map[string]handler
	work     []func(context.Context, *conn) error
	// report is told why the link is down, or with nil that it is up.
	report func(error)

	// linger, if set, keeps the link up after the fleet has begun to stop, until it returns.
	linger func()

	// informed is closed once the names have been read, or could not be.
	informed chan struct{}
	// started holds back all that needs the fleet, until it is closed.
	started chan struct{}

	mu      sync.Mutex
	conn    *conn
	failure error     // why conn is nil
	since   time.Time // from when it has been
}

func directoryPath(root hermit.Root) string { return root.Private("cluster", "names.json") }

func newLink(config fleet.Config, s Settings, log *slog.Logger) (*link, error) {
	id, err := ensureID(config.Root)
	if err != nil {
		return nil, err
	}
	l := loadLink(config, s, id, log)
	handle(l, opWho, func(context.Context, string, struct{}) (string, error) { return l.names.self.Place, nil })
	return l, nil
}

// loadLink returns one that has the names as they were last known.
func loadLink(config fleet.Config, s Settings, id string, log *slog.Logger) *link {
	l := &link{
		config: config, settings: s, log: log, handlers: map[string]handler{}, report: func(error) {},
		informed: make(chan struct{}), started: make(chan struct{}),
		failure: fmt.Errorf("%w (not yet connected to %s)", ErrUnreachable, s.URL), since: time.Now(),
	}
	l.names = newClaimant(config, s, id, &l.dir)
	known, err := internal.ReadJSON[map[string]claim](directoryPath(config.Root))
	if err != nil {
		log.Warn("the copy of the cluster's names is damaged, and will be read from the server", "error", err)
		return l
	}
	l.dir.claims = known
	return l
}

// onConnect has work run, in a goroutine of its own, for each connection: with the
// fleet running, the names read and this machine's own name claimed. Its context
// ends with the connection, and the next one waits for it to return. An error makes
// the link connect and set up again. Call it before the link runs.
func (l *link) onConnect(work func(ctx context.Context, c *conn) error) {
	l.work = append(l.work, work)
}

// current returns the connection, or why there is none.
func (l *link) current() (*conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn, l.failure
}

// down returns since when the link has had no connection, and why. The error is
// nil while it has one.
func (l *link) down() (since time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.since, l.failure
}

func (l *link) setConn(c *conn, failure error) {
	l.mu.Lock()
	flipped := l.conn != c
	if flipped {
		l.since = time.Now()
	}
	l.conn = c
	l.failure = failure
	l.mu.Unlock()
	if flipped {
		l.changed.notify()
	}
}

// run returns when ctx is done, and all its work has ended.
func (l *link) run(ctx context.Context) {
	var saving sync.WaitGroup
	defer saving.Wait()
	stopped, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	changed := l.dir.changed.next()
	saving.Go(func() { l.saveDirectory(stopped, changed) })

	informed := sync.OnceFunc(func() { close(l.informed) })
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		began := time.Now()
		err := l.connect(ctx, informed)
		l.setConn(nil, err)
		l.presence.expire(0)
		informed()
		if ctx.Err() != nil {
			return
		}
		l.report(err)
		if time.Since(began) > 2*lastRetry {
			pause = firstRetry
		}
		if !internal.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// connect serves one connection, and returns why it ended.
func (l *link) connect(ctx context.Context, informed func()) error {
	c, err := dial(ctx, l.config, l.settings)
	if err != nil {
		return err
	}
	defer c.nc.Close()
	lost := fmt.Errorf("%w (the connection to %s has ended)", ErrUnreachable, l.settings.URL)
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		select {
		case <-c.closed:
		case <-ctx.Done():
		}
		return lost
	})
	all.Go(func() error { return l.setUp(ctx, c, all, informed) })
	if err := all.Wait(); !c.nc.IsClosed() {
		return err
	}
	return lost
}

func (l *link) setUp(ctx context.Context, c *conn, all *errgroup.Group, informed func()) error {
	names, err := setUpRegistry(ctx, c, &l.dir)
	if err != nil {
		return err
	}
	stored := map[string]claim{}
	watcher, err := names.load(ctx, func(e jetstream.KeyValueEntry) { stored[e.Key()] = l.learn(e) })
	if err != nil {
		return err
	}
	all.Go(func() error {
		for entry := range watcher.Updates() {
			l.learn(entry)
		}
		return errors.New("the server stopped telling of names")
	})
	informed()
	if err := names.restore(ctx, stored); err != nil {
		return err
	}
	if err := l.checkForTwin(ctx, c); err != nil {
		return err
	}
	if err := l.names.claimMachine(ctx, names); err != nil {
		return err
	}
	select {
	case <-l.started:
	case <-ctx.Done():
		return nil
	}
	questions, err := c.nc.SubscribeSync(askPrefix + l.settings.Machine)
	if err != nil {
		return err
	}
	l.setConn(c, nil)
	l.report(nil)
	all.Go(func() error { return c.serve(ctx, questions, l.handlers) })
	all.Go(func() error { return l.presence.run(ctx, c, names) })
	all.Go(func() error { return l.names.run(ctx, names) })
	for _, work := range l.work {
		all.Go(func() error { return work(ctx, c) })
	}
	return nil
}

// learn takes in an entry of the bucket, and returns its claim if it is one.
func (l *link) learn(entry jetstream.KeyValueEntry) claim {
	if machine, ok := strings.CutPrefix(entry.Key(), seenPrefix); ok {
		l.presence.recorded(machine, entry.Created())
		return claim{}
	}
	if entry.Operation() != jetstream.KeyValuePut && l.dir.get(entry.Key()).Standing == givenUp {
		l.dir.forget(entry.Key())
	}
	c := decodeClaim(entry.Key(), entry.Value())
	l.dir.learn(entry.Key(), c)
	return c
}

// checkForTwin refuses to join beside a running copy of this root, which has the
// same ID. Silence is this fleet's own last connection, which the server has yet to drop.
func (l *link) checkForTwin(ctx context.Context, c *conn) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for machine, held := range l.dir.holding(machinePrefix) {
		if held.ID != l.names.self.ID {
			continue
		}
		if place, err := askOn[struct{}, string](ctx, c, machine, opWho, struct{}{}); err == nil {
			return fmt.Errorf("the identity of the machine %s is in use by %s, so its copy %s cannot have it too: stop one, or remove %s from the copy and give it another machine under [cluster]",
				machine, place, l.names.self.Place, idPath(l.config.Root))
		}
	}
	return nil
}

// saveDirectory keeps the copy on disk up to date, to the last change before ctx is done.
func (l *link) saveDirectory(ctx context.Context, changed <-chan struct{}) {
	for ctx.Err() == nil {
		select {
		case <-changed:
			internal.Sleep(ctx, time.Duration(l.dir.size())*100*time.Microsecond, nil) // a long list is written less often
		case <-ctx.Done():
		}
		select {
		case <-changed:
			changed = l.dir.changed.next()
			if err := internal.WriteJSON(directoryPath(l.config.Root), l.dir.all(), internal.Flushed); err != nil {
				l.log.Warn("cannot keep a copy of the cluster's names", "error", err)
			}
		default:
		}
	}
}

// settle lets a burst of changes pass, so that they are dealt with together. It
// reports whether ctx is still running.
func settle(ctx context.Context) bool { return internal.Sleep(ctx, 50*time.Millisecond, nil) }
