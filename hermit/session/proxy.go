package session

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// BypassProxy returns env with each trusted server on loopback, and the further
// hosts, exempt from any proxy. A CLI would send their requests, and
// their secrets, to a proxy that cannot reach them.
func (s *Servers) BypassProxy(env []string, hosts ...string) []string {
	for _, server := range s.list {
		u, err := url.Parse(server.URL)
		if err == nil && server.Trusted && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
			hosts = append(slices.Clip(hosts), u.Hostname())
		}
	}
	if len(hosts) == 0 {
		return env
	}
	// Programs differ in which spelling they prefer, and read the other without it.
	either := cmp.Or(hermit.Getenv(env, "NO_PROXY"), hermit.Getenv(env, "no_proxy"))
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		exempt := withHosts(cmp.Or(hermit.Getenv(env, name), either), hosts)
		env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
		env = append(env, name+"="+exempt)
	}
	return env
}

func withHosts(list string, hosts []string) string {
	for _, host := range hosts {
		if list != "*" && !slices.Contains(strings.Split(list, ","), host) {
			list = strings.TrimPrefix(list+","+host, ",")
		}
	}
	return list
}
