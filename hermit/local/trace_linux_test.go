package local

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestACallerThatTheSystemFailsToNameIsRestricted(t *testing.T) {
	is, s := is.New(t), &Server{Root: hermit.Root(t.TempDir())}
	address := &net.UnixAddr{Name: filepath.Join(string(s.Root), "s"), Net: "unix"}
	listener, err := net.ListenUnix("unix", address)
	is.NoErr(err)
	defer listener.Close()
	conn, err := net.DialUnix("unix", nil, address)
	is.NoErr(err)
	is.Equal(s.trace(conn), nil)
	is.NoErr(conn.Close())
	is.Equal(s.trace(conn), &hermit.Owner{Role: hermit.Restricted})
}
