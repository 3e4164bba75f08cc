//go:build unix

package bridge

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestPostRefusesAFileOverTheLimit(t *testing.T) {
	is, huge := is.New(t), filepath.Join(t.TempDir(), "huge")
	is.NoErr(os.WriteFile(huge, nil, 0o600))
	is.NoErr(os.Truncate(huge, hermit.MaxFile+1)) // sparse, so it takes no room
	b := &Bridge{Agent: hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}, Host: new(hermittest.Host), Channel: new(hermittest.Channel)}
	is.True(errors.Is(b.Post(hermit.Reply{Files: []string{huge}}), hermit.ErrTooLarge))
}
