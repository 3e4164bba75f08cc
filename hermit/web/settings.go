package web

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// DefaultListen is the address to suggest for Settings.Listen.
const DefaultListen = "127.0.0.1:19800"

// Settings is the web table of hermit.toml.
type Settings struct {
	// Listen is an address and a port. If it is empty, the page is off.
	Listen string `toml:"listen"`
	// URL is where people reach the page, if that is not Listen. Its host is the
	// only one beside loopback's and Listen's that requests may name.
	URL string `toml:"url"`
	// TLSCert and TLSKey are PEM files. A relative path is taken from the root.
	TLSCert string `toml:"tls_cert"`
	TLSKey  string `toml:"tls_key"`
	// BehindProxy allows plain HTTP beyond loopback, since a proxy or a VPN
	// encrypts the way there.
	BehindProxy bool `toml:"behind_proxy"`
}

// ReadSettings returns the settings of a root, or says what is wrong with them.
func ReadSettings(c fleet.Config) (Settings, error) {
	var s Settings
	if err := fleet.Section(c.Path(""), "web", &s); err != nil {
		return Settings{}, err
	}
	if err := s.check(); err != nil {
		return Settings{}, fmt.Errorf("%s: under [web], %w", c.Path(""), err)
	}
	for _, path := range []*string{&s.TLSCert, &s.TLSKey} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(string(c.Root), *path)
		}
	}
	return s, nil
}

func (s Settings) check() error {
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return errors.New("tls_cert and tls_key go together: give both")
	}
	if err := s.checkURL(); err != nil || s.Listen == "" {
		return err
	}
	host, port, err := net.SplitHostPort(s.Listen)
	if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil {
		return fmt.Errorf("listen is %q: give an address and a port, such as %q", s.Listen, DefaultListen)
	}
	switch ip, _ := netip.ParseAddr(host); {
	case isLoopback(host):
	case s.TLSCert == "" && !s.BehindProxy:
		return fmt.Errorf("listen is %q, which other machines can reach, so logins would cross the network in the clear: "+
			"give tls_cert and tls_key, or behind_proxy = true if a proxy or a VPN encrypts the way", s.Listen)
	case s.URL == "" && (host == "" || ip.IsUnspecified()):
		return fmt.Errorf(`listen is %q, which names no host: add the page's address, such as url = "https://box.example.org:%s"`, s.Listen, port)
	}
	return nil
}

func (s Settings) checkURL() error {
	if s.URL == "" {
		return nil
	}
	u, err := url.Parse(s.URL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s.URL, "?#"):
		return errors.New(`url must be an address such as "https://box.example.org", with no user, query or fragment`)
	case u.Scheme == "http" && !isLoopback(u.Hostname()) && !s.BehindProxy:
		return fmt.Errorf("url is %q, so logins would cross the network in the clear: use https, or give behind_proxy = true if a VPN encrypts the way", s.URL)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// address is where people reach the page, with a slash at its end. port is the
// one that Listen got, which may have asked for any.
func (s Settings) address(port int) string {
	scheme := "http"
	if s.TLSCert != "" {
		scheme = "https"
	}
	host, _, _ := net.SplitHostPort(s.Listen)
	own := scheme + "://" + net.JoinHostPort(host, strconv.Itoa(port))
	return strings.TrimSuffix(cmp.Or(s.URL, own), "/") + "/"
}

// knowsHost reports whether a request may have that Host. Any port will do, since
// a tunnel may change it. It is the name that DNS rebinding cannot choose.
func (s Settings) knowsHost(header string) bool {
	name := (&url.URL{Host: header}).Hostname()
	listen, _, _ := net.SplitHostPort(s.Listen)
	ip, _ := netip.ParseAddr(name)
	if name == "" || ip.IsUnspecified() {
		return false
	}
	public, _ := url.Parse(s.URL) // checked when it was read
	return isLoopback(name) || strings.EqualFold(name, listen) || strings.EqualFold(name, public.Hostname())
}

// isOwnOrigin reports whether a request with that Origin and Host comes from the
// page. A proxy may have replaced the Host.
func (s Settings) isOwnOrigin(origin, host string) bool {
	from, err := url.Parse(origin)
	if err != nil || from.Host == "" {
		return false
	}
	public, _ := url.Parse(s.URL)
	return strings.EqualFold(from.Host, host) || from.Scheme == public.Scheme && strings.EqualFold(from.Host, public.Host)
}

// CheckSettings is for [fleet.CheckSettings].
func (*Server) CheckSettings(config fleet.Config) error {
	_, err := ReadSettings(config)
	return err
}
