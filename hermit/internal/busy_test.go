package internal

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

func TestOnlyABusyFileIsTriedAgainAndNotForEver(t *testing.T) {
	for _, c := range []struct {
		code         syscall.Errno
		lasts, waits time.Duration
		fails        bool
	}{
		{code: 5, lasts: time.Second, waits: time.Second},
		{code: 32, lasts: time.Second, waits: time.Second},
		{code: 5, lasts: time.Hour, waits: busyPatience, fails: true},
		{code: 2, lasts: time.Second, fails: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			is, began := is.New(t), time.Now()
			err := retryBusy(func() error {
				if time.Since(began) < c.lasts {
					return &os.LinkError{Op: "rename", Err: c.code}
				}
				return nil
			})
			is.Equal(err != nil, c.fails)
			is.Equal(time.Since(began).Round(100*time.Millisecond), c.waits)
		})
	}
}

func TestAFileIsReplacedThoughAReaderHasItOpen(t *testing.T) {
	is, path := is.New(t), filepath.Join(t.TempDir(), "state")
	is.NoErr(WriteFile(path, []byte("old"), Cached))
	reader, err := os.Open(path)
	is.NoErr(err)
	time.AfterFunc(50*time.Millisecond, func() { _ = reader.Close() })
	is.NoErr(WriteFile(path, []byte("new"), Cached))
	data, err := ReadFile(path)
	is.NoErr(err)
	is.Equal(string(data), "new")
}
