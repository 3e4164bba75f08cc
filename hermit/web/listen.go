package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A listener serves a handler where the settings say, and follows their changes.
type listener struct {
	config  fleet.Config
	handler http.Handler
	log     *slog.Logger

	mu       sync.Mutex
	settings Settings
	port     int
	// stop is nil while nothing listens.
	stop    func()
	problem error
	closed  bool
}

var errOff = errors.New("the page is off")

// follow reads the settings, and listens as they say. Broken ones change nothing.
func (l *listener) follow(ctx context.Context) {
	settings, err := ReadSettings(l.config)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if err == nil && (settings != l.settings || l.stop == nil) {
		l.hangUp()
		l.settings = settings
		if settings.Listen != "" {
			err = l.open(ctx)
		}
	}
	if err != nil && (l.problem == nil || l.problem.Error() != err.Error()) {
		l.log.Error(err.Error())
	}
	l.problem = err
}

func (l *listener) open(ctx context.Context) error {
	server := &http.Server{
		Handler:           l.handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(l.log.Handler(), slog.LevelDebug),
	}
	serve := server.Serve
	if s := l.settings; s.TLSCert != "" {
		// Read for each connection, so that a renewed certificate needs no restart.
		load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
			return &pair, err
		}
		if _, err := load(nil); err != nil {
			return fmt.Errorf("the page is not served: read tls_cert and tls_key: %w", err)
		}
		server.TLSConfig = &tls.Config{GetCertificate: load}
		serve = func(socket net.Listener) error { return server.ServeTLS(socket, "", "") }
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.settings.Listen)
	if err != nil {
		return fmt.Errorf("the page is not served: %w", err)
	}
	l.port = socket.Addr().(*net.TCPAddr).Port
	var serving sync.WaitGroup
	serving.Go(func() { _ = serve(socket) }) // it ends only by Close
	l.stop = func() {
		_ = server.Close()
		serving.Wait()
	}
	l.log.Info("the page is up", "address", l.settings.address(l.port))
	return nil
}

func (l *listener) hangUp() {
	if l.stop != nil {
		l.stop()
		l.stop = nil
	}
}

func (l *listener) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.hangUp()
}

func (l *listener) current() Settings {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settings
}

// address says where the page is reached, or why it is not. With a URL alone, the
// program serves the handler itself.
func (l *listener) address() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.stop == nil && l.problem != nil:
		return "", l.problem
	case l.stop == nil && l.settings.URL == "":
		return "", errOff
	}
	return l.settings.address(l.port), nil
}

func (l *listener) check([]fleet.Member) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.problem == nil {
		return nil
	}
	return []string{l.problem.Error()}
}
