package hermit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// maxLine is several times the longest line that either CLI was seen to print.
const maxLine = 16 << 20

// Lines yields the non-blank lines of a CLI's output, each valid until the
// next. A line over 16 MiB is skipped in bounded memory and yields an error
// that wraps ErrTooLarge. Any other error is the last thing yielded.
func Lines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		in := bufio.NewReaderSize(r, 8<<10) // small, since some callers want only the first line
		var line []byte
		size := 0
		for {
			part, err := in.ReadSlice('\n')
			if size += len(part); size <= maxLine {
				line = append(line, part...)
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			more := true
			if size > maxLine {
				more = yield(nil, fmt.Errorf("skipped an output line of %d MB: %w", size/1e6, ErrTooLarge))
			} else if text := bytes.TrimSpace(line); len(text) > 0 {
				more = yield(text, nil)
			}
			if more && err != nil && !errors.Is(err, io.EOF) {
				yield(nil, err)
			}
			if !more || err != nil {
				return
			}
			line, size = nil, 0
		}
	}
}
