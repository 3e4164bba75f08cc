package chat

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/lineedit"
)

const (
	markPastes   = "\x1b[?2004h"
	unmarkPastes = "\x1b[?2004l"
)

// A keyboard is a terminal that hands over each key, and echoes none.
type keyboard struct {
	in, out *os.File
	before  *term.State // nil while it is released
	decoder lineedit.Decoder
}

func (k *keyboard) take() (err error) {
	if k.before, err = term.MakeRaw(int(k.in.Fd())); err != nil {
		return fmt.Errorf("set up the terminal: %w", err)
	}
	fmt.Fprint(k.out, markPastes)
	return nil
}

func (k *keyboard) release() {
	if k.before != nil {
		fmt.Fprint(k.out, unmarkPastes)
		_ = term.Restore(int(k.in.Fd()), k.before) // it fails if the terminal is gone
		k.before = nil
	}
}

// read begins one read, so that none is left waiting when the input has ended.
// The channel gives what came, which is nothing if the terminal is gone.
func (k *keyboard) read(ctx context.Context) <-chan []byte {
	came := make(chan []byte)
	go func() {
		buffer := make([]byte, 4096)
		n, _ := k.in.Read(buffer)
		offer(ctx, came, buffer[:n])
	}()
	return came
}
