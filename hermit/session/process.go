package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// strayPatience is how long the output may stay open and silent after a process
// has exited, which means that something it started holds the pipe.
const strayPatience = 2 * time.Second

// A Process is one run of a CLI that prints lines. Its group ends it.
type Process struct {
	stderr tail
	exited chan struct{}
	done   chan struct{}
	exit   error

	mu sync.Mutex
	// written is closed when the last write so far is over.
	written chan struct{}
	stdin   io.WriteCloser
}

// Start runs cmd in group, and calls line for each line that it prints, from one
// goroutine, as [hermit.Lines] yields them. Start sets cmd's three streams.
func Start(group *hermit.Group, cmd *exec.Cmd, line func([]byte, error)) (*Process, error) {
	// A pipe of our own, because Wait would close its own with output unread.
	stdout, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	p := &Process{exited: make(chan struct{}), done: make(chan struct{})}
	cmd.Stdout = w
	cmd.Stderr = &p.stderr
	p.stdin, err = cmd.StdinPipe()
	if err == nil {
		err = group.Start(cmd)
	}
	if err != nil {
		stdout.Close()
		// The system reports a missing folder as it does a missing program.
		if _, gone := os.Stat(cmp.Or(cmd.Dir, ".")); gone != nil {
			err = fmt.Errorf("the working directory cannot be used: %w", gone)
		}
		return nil, err
	}
	go p.supervise(cmd, stdout, line)
	return p, nil
}

func (p *Process) supervise(cmd *exec.Cmd, stdout *os.File, line func([]byte, error)) {
	defer close(p.done)
	var handling atomic.Bool
	read := make(chan struct{})
	go func() {
		defer close(read)
		for data, err := range hermit.Lines(stdout) {
			if errors.Is(err, os.ErrClosed) {
				return
			}
			handling.Store(true)
			line(data, err)
			handling.Store(false)
		}
	}()
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		p.exit = err
	}
	close(p.exited)
	for waiting := true; waiting; {
		select {
		case <-read:
			waiting = false
		case <-time.After(strayPatience):
			waiting = handling.Load() // a slow reader of events loses no line
		}
	}
	stdout.Close()
	<-read
}

// Send writes a line to the process, after those sent before. It does not wait.
// A write fails only if the process has ended, which Done reports.
func (p *Process) Send(line []byte) {
	data := append(line[:len(line):len(line)], '\n')
	p.inOrder(func() { _, _ = p.stdin.Write(data) })
}

// Finish writes last as it is, after all that was sent, and closes the input.
func (p *Process) Finish(last []byte) {
	p.inOrder(func() {
		_, _ = p.stdin.Write(last)
		_ = p.stdin.Close()
	})
}

func (p *Process) inOrder(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.written
	written := make(chan struct{})
	p.written = written
	go func() {
		defer close(written)
		if previous != nil {
			<-previous
		}
		write()
	}()
}

// Exited is closed when the process has exited. Lines may still follow.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Done is closed after the process's last line.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. It returns the end of what the process wrote to its
// standard error, and the error of [exec.Cmd.Wait].
func (p *Process) Wait() (stderr string, exit error) {
	<-p.done
	return p.stderr.String(), p.exit
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const size = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data[max(0, len(data)-size):]...)
	t.data = t.data[max(0, len(t.data)-size):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.data), ""))
}
