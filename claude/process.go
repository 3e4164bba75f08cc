package claude

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A process is one run of the CLI, which serves turns until it is stopped.
type process struct {
	plan   *plan
	group  *hermit.Group
	stderr tail
	// ctx ends with the process, or when we stop it; then its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// done is closed after the last event, when nothing of the group is left
	// unless killErr says so.
	done    chan struct{}
	killErr error

	writing sync.Mutex
	stdin   io.Writer

	mu     sync.Mutex
	stream stream
	asking map[string]context.CancelFunc
	served bool // it has been given a prompt before
	ended  bool
}

// errNotTaken means that a process which had served before ended without reading a prompt.
var errNotTaken = errors.New("the prompt was not read")

func startProcess(p *plan, args []string, session string, emit func(hermit.Event)) (*process, error) {
	if err := p.brief(); err != nil {
		return nil, err
	}
	proc := &process{plan: p, group: p.spec.Group(), done: make(chan struct{}), asking: map[string]context.CancelFunc{}}
	proc.stream = stream{
		emit: emit, control: proc.control, interrupt: proc.interrupt, session: session,
		unasked: p.spec.Ask == nil && p.spec.Role == hermit.Restricted,
	}
	cmd := exec.Command(p.bin, args...)
	// A pipe of our own, because Wait would close its own with output unread.
	stdout, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, w, &proc.stderr
	if proc.stdin, err = cmd.StdinPipe(); err == nil {
		err = proc.group.Start(cmd)
	}
	if err != nil {
		stdout.Close()
		return nil, fmt.Errorf("start Claude Code: %w", err)
	}
	proc.ctx, proc.cancel = context.WithCancelCause(context.Background())
	go proc.run(cmd, stdout)
	return proc, nil
}

// run reads the process's output until it ends or is stopped, and clears up.
func (p *process) run(cmd *exec.Cmd, stdout *os.File) {
	defer close(p.done)
	read := make(chan struct{})
	go func() {
		defer close(read)
		p.read(stdout)
	}()
	go func() {
		exit := cmd.Wait()
		p.cancel(exitFailure(exit, p.stderr.String()))
	}()
	<-p.ctx.Done()
	p.killErr = p.group.Kill() // also if the CLI died, since its shells outlive it
	select {
	case <-read:
	case <-time.After(2 * time.Second): // something that escaped holds the pipe
	}
	stdout.Close()
	<-read

	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	cause := context.Cause(p.ctx)
	if c := p.stream.waiting; c != nil && !c.taken && p.served && p.stream.tracked && !errors.As(cause, new(stopped)) {
		p.stream.waiting, c.err = nil, errNotTaken
		close(c.done)
	}
	p.stream.close(cause)
}

func (p *process) read(stdout io.Reader) {
	for line, err := range hermit.Lines(stdout) {
		p.mu.Lock()
		switch {
		case errors.As(context.Cause(p.ctx), new(stopped)): // its last words are not an answer
		case err == nil:
			p.stream.line(line)
		case errors.Is(err, hermit.ErrTooLarge):
			p.stream.skip(err)
		}
		p.mu.Unlock()
	}
}

// stopped wraps our reason for ending a process.
type stopped struct{ error }

func (s stopped) Unwrap() error { return s.error }

// stop ends the process and all that it started, and waits for the last event.
func (p *process) stop(reason error) error {
	p.cancel(stopped{reason})
	<-p.done
	return p.killErr
}

// serve gives the process a prompt, and waits for the answer.
func (p *process) serve(ctx context.Context, id string, compact bool, line []byte) (hermit.Result, error) {
	c := &call{id: id, compact: compact, done: make(chan struct{})}
	p.mu.Lock()
	if p.ended {
		defer p.mu.Unlock()
		if p.served {
			return hermit.Result{}, errNotTaken
		}
		p.stream.waiting = c
		p.stream.close(context.Cause(p.ctx))
		return c.result, c.err
	}
	p.stream.waiting = c
	if !p.served {
		// One wrong value makes the CLI skip a whole settings file, in silence unless asked.
		line = slices.Concat(controlLine("get_settings"), []byte("\n"), line)
	}
	p.mu.Unlock()

	go p.send(line)
	select {
	case <-c.done:
	case <-ctx.Done():
		if err := p.stop(interrupted(ctx)); err != nil {
			return c.result, errors.Join(c.err, err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.served = true
	return c.result, c.err
}

// interrupted says why ctx ended, in a way that matches ctx.Err and its cause,
// and ErrTimeout for a deadline.
func interrupted(ctx context.Context) error {
	err := context.Cause(ctx)
	if !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w (%w)", err, ctx.Err())
	}
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, hermit.ErrTimeout) {
		err = fmt.Errorf("%w (%w)", hermit.ErrTimeout, err)
	}
	return err
}

// send writes a line. If that fails the process has ended, which run reports.
func (p *process) send(line []byte) {
	p.writing.Lock()
	defer p.writing.Unlock()
	_, _ = p.stdin.Write(append(line[:len(line):len(line)], '\n'))
}

func (p *process) interrupt() { go p.send(controlLine("interrupt")) }

func controlLine(subtype string) []byte {
	return fmt.Appendf(nil, `{"type":"control_request","request_id":%q,"request":{"subtype":%q}}`, newID(), subtype)
}

// control answers a request aside, since a person may take minutes.
func (p *process) control(e *event) {
	if e.Type == "control_cancel_request" {
		if cancel := p.asking[e.RequestID]; cancel != nil {
			cancel()
		}
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	p.asking[e.RequestID] = cancel
	go func() {
		defer cancel()
		if line := respond(ctx, p.plan.spec.Ask, e.RequestID, e.Request); ctx.Err() == nil {
			p.send(line)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.asking, e.RequestID)
	}()
}

// idle reports that nothing would be lost with the process.
func (p *process) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stream.turn == nil && p.stream.tasks == 0
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const size = 2000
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
