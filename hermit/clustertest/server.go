// Package clustertest runs the real nats-server for tests of package cluster, and
// of programs that use it, configured as the manual advises.
package clustertest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// The configuration of docs/cluster.md, in its two halves.
const (
	storeConfig = `jetstream {
  store_dir: "store"
  sync_interval: always
}
`
	accessConfig = `tls {
  cert_file: "cert.pem"
  key_file: "key.pem"
}
authorization {
  user: hermit
  password: $HERMIT_NATS_PASSWORD
}
`
)

// A Server is a nats-server with JetStream that flushes every write. Set its
// fields before Start.
type Server struct {
	// Host is the IP address to listen on. The default is 127.0.0.1.
	Host string
	// Open leaves out TLS and credentials.
	Open bool
	// Prefix is a command that runs the server in its own place, such as nsenter
	// with its arguments.
	Prefix []string
	// Config is added to the configuration.
	Config string

	t        testing.TB
	dir      string
	env      []string
	address  string
	password string
	cmd      *exec.Cmd
	exited   chan struct{}
}

// Start runs the server until the test ends, or skips the test if nats-server is
// not installed. After Kill it runs it again, at the same address and with the
// same store.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	program := hermittest.Program(t, "nats-server")
	if s.dir == "" {
		s.prepare(t)
	}
	config := fmt.Sprintf("listen: %q\n%s", s.address, storeConfig)
	if !s.Open {
		config += accessConfig
	}
	s.write("nats.conf", []byte(config+s.Config))
	s.write("log", nil)
	args := slices.Concat(s.Prefix, []string{program, "-c", "nats.conf", "-l", "log"})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	var stderr strings.Builder
	cmd.Stderr = &stderr
	s.check(cmd.Start())
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // it is always killed
		close(exited)
	}()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(s.Log(), "Server is ready"); {
		select {
		case <-exited:
			t.Fatalf("nats-server has ended:\n%s%s", stderr.String(), s.Log())
		case <-time.After(10 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			t.Fatalf("nats-server is not ready:\n%s", s.Log())
		}
	}
	_, rest, _ := strings.Cut(s.Log(), "Listening for client connections on ")
	s.address, _, _ = strings.Cut(rest, "\n")
}

func (s *Server) prepare(t testing.TB) {
	s.t = t
	s.dir, s.env = hermittest.Scratch(t)
	t.Cleanup(s.Kill)
	s.Host = cmp.Or(s.Host, "127.0.0.1")
	s.address = net.JoinHostPort(s.Host, "-1") // any free port
	s.password = "p" + rand.Text()
	s.env = append(s.env, "HERMIT_NATS_PASSWORD="+s.password)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(s.Host)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "nats"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	s.check(err)
	s.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	s.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

// Kill ends the server as a crash would, if it runs.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it may have ended
		<-s.exited
	}
}

// Wipe kills the server and removes its store.
func (s *Server) Wipe() {
	s.Kill()
	s.check(os.RemoveAll(filepath.Join(s.dir, "store")))
}

// URL is where the server listens.
func (s *Server) URL() string {
	if s.Open {
		return "nats://" + s.address
	}
	return "tls://" + s.address
}

// CA is the file of the certificate to trust.
func (s *Server) CA() string { return filepath.Join(s.dir, "cert.pem") }

// Credentials are "USER:PASSWORD".
func (s *Server) Credentials() string { return "hermit:" + s.password }

// Log is what the server has logged since it last started.
func (s *Server) Log() string {
	data, err := os.ReadFile(filepath.Join(s.dir, "log"))
	s.check(err)
	return string(data)
}

// Enrol makes a root a machine of this server's cluster: it stores the credentials,
// and appends [cluster] to hermit.toml.
func (s *Server) Enrol(root hermit.Root, machine string) {
	s.t.Helper()
	path := filepath.Join(string(root), "hermit.toml")
	settings, _ := os.ReadFile(path) // it need not exist
	settings = fmt.Appendf(settings, "\n[cluster]\nurl = %q\nmachine = %q\n", s.URL(), machine)
	if s.Open {
		settings = append(settings, "trusted_network = true\n"...)
	} else {
		settings = fmt.Appendf(settings, "ca = %q\n", s.CA())
		s.check(hermit.WriteFile(root.ClusterCredentialsPath(), []byte(s.Credentials())))
	}
	s.check(hermit.WriteFile(path, settings))
}

func (s *Server) write(name string, data []byte) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), data, 0o600))
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
