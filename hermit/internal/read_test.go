package internal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"
)

func TestReadFileAgreesWithOS(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	paths := []string{dir, filepath.Join(dir, "missing")}
	for _, size := range []int{0, 1, 1023, 1024, 1025, 100_000} {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(size)))
		is.NoErr(os.WriteFile(paths[len(paths)-1], bytes.Repeat([]byte("abc"), size)[:size], 0o600))
	}
	for _, path := range paths {
		got, errGot := ReadFile(path)
		want, errWant := os.ReadFile(path)
		is.True(bytes.Equal(got, want))
		is.Equal(fmt.Sprint(errGot), fmt.Sprint(errWant))
	}
}
