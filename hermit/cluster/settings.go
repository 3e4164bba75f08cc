package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// section is the table of hermit.toml that joins a fleet to a cluster.
const section = "cluster"

// Settings is the [cluster] table of hermit.toml. Agents can read that file, so
// the credentials are not in it: see [SetCredentials].
type Settings struct {
	// URL is the NATS server, such as "tls://nats.example.org:4222", or several
	// of one NATS cluster with commas between. If it is empty the fleet is alone.
	URL string `toml:"url"`
	// Machine is this fleet's name in the cluster: letters from a to z, in lower case,
	// digits, "-" and "_". The default is made from the host's name.
	Machine string `toml:"machine"`
	// CA is a PEM file with the authority that signed the server's certificate. The
	// default is the system's authorities. A relative path starts at the root.
	CA string `toml:"ca"`
	// TrustedNetwork says that only the owner's machines can reach the server, so
	// that one beyond loopback needs neither credentials nor TLS.
	TrustedNetwork bool `toml:"trusted_network"`
	// Replicas is how many servers of a NATS cluster keep each message. The
	// default is 1.
	Replicas int `toml:"replicas"`
}

// ReadSettings returns a root's settings, checked and with defaults filled in.
// The URL is empty if there is no such table.
func ReadSettings(config fleet.Config) (Settings, error) {
	s := Settings{Replicas: 1}
	path := config.Path("")
	if err := fleet.Section(path, section, &s); err != nil {
		return Settings{}, err
	}
	if s == (Settings{Replicas: 1}) {
		return Settings{}, nil
	}
	if err := s.complete(string(config.Root)); err != nil {
		return Settings{}, fmt.Errorf("%s: [cluster] %w", path, err)
	}
	return s, nil
}

func (s *Settings) complete(root string) error {
	servers, err := parseServers(s.URL)
	if err != nil {
		return err
	}
	urls := make([]string, len(servers))
	for i, u := range servers {
		urls[i] = u.String()
	}
	s.URL = strings.Join(urls, ",")
	if s.Machine == "" {
		host, _ := os.Hostname() // the check below asks for a name
		s.Machine, _, _ = strings.Cut(host, ".")
	}
	s.Machine = strings.ToLower(s.Machine)
	if err := checkMachine(s.Machine); err != nil {
		return fmt.Errorf("machine: %w", err)
	}
	if s.Replicas < 1 || s.Replicas > 5 {
		return fmt.Errorf("replicas is %d: NATS keeps 1 to 5", s.Replicas)
	}
	if rest, ok := strings.CutPrefix(s.CA, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("ca: %w", err)
		}
		s.CA = filepath.Join(home, rest)
	}
	if s.CA != "" && !filepath.IsAbs(s.CA) {
		s.CA = filepath.Join(root, s.CA)
	}
	for _, u := range servers {
		if u.Scheme != "tls" && !isLoopback(u) && !s.TrustedNetwork {
			return fmt.Errorf("url: %s is beyond this machine, and whoever can publish there can give orders, so it needs TLS and credentials: "+
				"write tls://%s, or set trusted_network = true if only your machines can reach it", u, u.Host)
		}
	}
	return nil
}

// parseServers never repeats a URL that it refuses, which may hold a password.
func parseServers(list string) ([]*url.URL, error) {
	const example = `such as "tls://nats.example.org:4222"`
	if strings.TrimSpace(list) == "" {
		return nil, errors.New("has no url: give the NATS server's, " + example)
	}
	if strings.Contains(list, "@") {
		return nil, errors.New("url has credentials in it, and agents can read this file: take them out, and store them with `cluster login`")
	}
	var servers []*url.URL
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(text), "/"))
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || u.Path+u.RawQuery+u.Fragment != "" || !validPort(u) {
			return nil, errors.New("url is not a NATS server's: write nats:// or tls://, a host and a port, " + example)
		}
		servers = append(servers, u)
	}
	return servers, nil
}

func validPort(u *url.URL) bool {
	_, err := strconv.ParseUint(cmp.Or(u.Port(), "4222"), 10, 16)
	return err == nil
}

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && address.IsLoopback()
}

// needsCredentials reports whether joining without any is refused.
func (s Settings) needsCredentials() bool {
	servers, _ := parseServers(s.URL) // checked when read
	for _, u := range servers {
		if !isLoopback(u) && !s.TrustedNetwork {
			return true
		}
	}
	return false
}

// checkMachine admits only names that can stand in a subject, a key or a consumer's name.
func checkMachine(name string) error {
	if name == "" || len(name) > 63 || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return fmt.Errorf(`%q is no name for a machine: use up to 63 lower-case letters, digits, "-" and "_", such as "laptop"`, name)
	}
	return nil
}
