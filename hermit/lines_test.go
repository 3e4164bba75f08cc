package hermit_test

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestLinesSkipsAHugeLineInBoundedMemory(t *testing.T) {
	is := is.New(t)
	megabyte := strings.Repeat("x", 1e6)
	parts := []io.Reader{strings.NewReader("before\n")}
	for range 200 {
		parts = append(parts, strings.NewReader(megabyte))
	}
	parts = append(parts, strings.NewReader("\nafter"), iotest.ErrReader(os.ErrClosed))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var lines []string
	var errs []error
	for line, err := range hermit.Lines(io.MultiReader(parts...)) {
		lines, errs = append(lines, string(line)), append(errs, err)
	}
	runtime.ReadMemStats(&after)
	is.Equal(lines, []string{"before", "", "after", ""})
	is.True(errors.Is(errs[1], hermit.ErrTooLarge) && strings.Contains(errs[1].Error(), "200 MB"))
	is.True(errors.Is(errs[3], os.ErrClosed))
	is.True(after.TotalAlloc-before.TotalAlloc < 100e6) // all that growing to 16 MiB takes
}

func FuzzLines(f *testing.F) {
	for _, seed := range []string{"", "a", "a\r\n\n \nb\n", strings.Repeat("y", 64<<10) + "\nz"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []string
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				want = append(want, line)
			}
		}
		for line, err := range hermit.Lines(iotest.HalfReader(strings.NewReader(text))) {
			is.New(t).NoErr(err)
			got = append(got, string(line))
		}
		is.New(t).True(slices.Equal(got, want))
	})
}
