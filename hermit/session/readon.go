package session

import (
	"bufio"
	"errors"
	"io"
	"math"
)

// maxStoredLine is the longest line that ReadOn passes on.
const maxStoredLine = 16 << 20

// ReadOn calls each for the lines of a growing transcript from offset on, and
// returns where to go on next time. It leaves a last line that is not finished,
// and skips one over 16 MiB. A line is valid until the next.
func ReadOn(file io.ReaderAt, offset int64, each func(line []byte)) int64 {
	in := bufio.NewReader(io.NewSectionReader(file, offset, math.MaxInt64-offset))
	var line []byte
	var size int64
	for {
		part, err := in.ReadSlice('\n')
		size += int64(len(part))
		if size <= maxStoredLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return offset
		}
		if size <= maxStoredLine {
			each(line)
		}
		offset += size
		line, size = line[:0], 0
	}
}
