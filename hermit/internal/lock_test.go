package internal

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
)

func TestALockThatIsNeverFreedIsGivenUp(t *testing.T) {
	is, path := is.New(t), filepath.Join(t.TempDir(), "lock")
	unlock, err := Lock(path)
	is.NoErr(err)
	_, err = lockWithin(path, 50*time.Millisecond)
	is.True(err != nil && strings.Contains(err.Error(), "may be suspended"))

	time.AfterFunc(50*time.Millisecond, unlock)
	for range 2 { // the wait that was given up does not keep it
		unlock, err := Lock(path)
		is.NoErr(err)
		unlock()
	}
}
