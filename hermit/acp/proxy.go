package acp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// bypassProxy returns env with 127.0.0.1 exempt from its proxy. Tools in Go are
// served there, and so is opencode's own port. The programs would send the proxy
// those requests, and their secrets.
func bypassProxy(env []string) []string {
	proxied := slices.ContainsFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return name == "HTTP_PROXY" || name == "HTTPS_PROXY" || name == "ALL_PROXY"
	})
	// Programs differ in which spelling they prefer, and read the other without it.
	either := cmp.Or(hermit.Getenv(env, "NO_PROXY"), hermit.Getenv(env, "no_proxy"))
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		if exempt := cmp.Or(hermit.Getenv(env, name), either); proxied && exempt != "*" {
			env = append(slices.Clip(env), name+"="+strings.TrimPrefix(exempt+",127.0.0.1", ","))
		}
	}
	return env
}
