package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

const (
	// wireVersion changes whenever a machine could misread another's messages or records.
	wireVersion = 1
	wireHeader  = "Hermit-Wire"
	fromHeader  = "Hermit-From"

	dialTimeout = 3 * time.Second
	// pingEvery finds a cut link within three times as long.
	pingEvery = 4 * time.Second
)

// ErrUnreachable is wrapped by the errors that mean that the server does not answer.
var ErrUnreachable = errors.New("the cluster's server is unreachable")

var errRefused = errors.New("refuses this machine's credentials, or it has none")

// A conn is one connection to the server. It never reconnects: what was set up
// through it may be gone by then, so the link makes another and sets up again.
type conn struct {
	nc       *nats.Conn
	js       jetstream.JetStream
	settings Settings
	// closed is closed when the connection has ended, for whatever reason.
	closed chan struct{}
}

// dial reads the credentials anew, so that new ones need no restart.
func dial(ctx context.Context, config fleet.Config, s Settings) (*conn, error) {
	credentials, err := readCredentials(config.Root)
	if err != nil {
		return nil, err
	}
	return dialWith(ctx, config, s, credentials)
}

func dialWith(ctx context.Context, config fleet.Config, s Settings, credentials nats.Option) (_ *conn, err error) {
	if credentials == nil && s.needsCredentials() {
		return nil, fmt.Errorf("%s is beyond this machine, and whoever can publish there can give orders, so it needs credentials: store them%s, "+
			"or set trusted_network = true if only your machines can reach it", s.URL, config.Hint("cluster login"))
	}
	c := &conn{settings: s, closed: make(chan struct{})}
	options := []nats.Option{
		credentials, nats.Name("hermit " + s.Machine), nats.NoReconnect(), nats.IgnoreDiscoveredServers(),
		nats.Timeout(dialTimeout), nats.SetCustomDialer(dialer{ctx}), nats.SkipHostLookup(),
		nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(5 * pingEvery),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints; the call that suffers fails
	}
	if s.CA != "" {
		options = append(options, nats.RootCAs(s.CA))
	}
	if c.nc, err = nats.Connect(s.URL, options...); err != nil {
		return nil, explainDial(config, s, err)
	}
	if credentials != nil && s.needsCredentials() && !c.nc.AuthRequired() {
		c.nc.Close()
		return nil, fmt.Errorf("%s asks for no credentials, so anyone who can reach it can give orders: add authorization to its configuration", s.URL)
	}
	if c.js, err = jetstream.New(c.nc); err != nil {
		c.nc.Close()
		return nil, err
	}
	return c, nil
}

// A dialer gives up when its context ends.
type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
}

func explainDial(config fleet.Config, s Settings, err error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case strings.Contains(strings.ToLower(err.Error()), "authorization violation"), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fmt.Errorf("%s %w: store the right ones%s", s.URL, errRefused, config.Hint("cluster login"))
	case badCertificate:
		return fmt.Errorf("the certificate of %s is not trusted (%w): check that it names this host, and set ca under [cluster] to the file of who signed it", s.URL, err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("%s offers no TLS: add tls to its configuration", s.URL)
	case strings.Contains(err.Error(), "rootCA"), strings.Contains(err.Error(), "root certificate"):
		return fmt.Errorf("ca under [cluster]: %w", err)
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("%w (nothing listens at %s)", ErrUnreachable, s.URL)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err // without the local port, which differs each time
	}
	return fmt.Errorf("%w (%s: %w)", ErrUnreachable, s.URL, err)
}

// message returns one that carries the wire's version and this machine's name.
func (c *conn) message(subject string, data []byte) *nats.Msg {
	m := nats.NewMsg(subject)
	m.Header.Set(wireHeader, strconv.Itoa(wireVersion))
	m.Header.Set(fromHeader, c.settings.Machine)
	m.Data = data
	return m
}

// sender returns the machine that made a message, or why it cannot be read.
func sender(h nats.Header) (machine string, err error) {
	machine = h.Get(fromHeader)
	if checkMachine(machine) != nil {
		return "", errors.New("a message names no machine as its sender")
	}
	return machine, checkWire("the machine "+machine, h.Get(wireHeader))
}

func checkWire(who, version string) error {
	if version == strconv.Itoa(wireVersion) {
		return nil
	}
	n, _ := strconv.Atoi(version) // 0 for none
	return fmt.Errorf("%s has wire format %d, and this program has %d: run the same release on every machine", who, n, wireVersion)
}
