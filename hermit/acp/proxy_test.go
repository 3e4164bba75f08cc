package acp

import (
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestLoopbackBypassesAProxy(t *testing.T) {
	is := is.New(t)
	env := bypassProxy([]string{"https_proxy=http://proxy", "NO_PROXY=intranet"})
	is.Equal(hermit.Getenv(env, "NO_PROXY"), "intranet,127.0.0.1")
	is.Equal(hermit.Getenv(env, "no_proxy"), "intranet,127.0.0.1")
	is.Equal(bypassProxy([]string{"NO_PROXY=intranet"}), []string{"NO_PROXY=intranet"})
	is.Equal(hermit.Getenv(bypassProxy([]string{"HTTP_PROXY=http://proxy", "no_proxy=*"}), "no_proxy"), "*")
}
