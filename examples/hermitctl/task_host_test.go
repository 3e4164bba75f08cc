package main

import (
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestGuardedHostConforms(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "sh")
	root := hermit.Root(t.TempDir())
	hermittest.TestHost(t, func(*testing.T) hermit.Host { return guardedHost{new(hermittest.Host), root} })
}
