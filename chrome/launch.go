package chrome

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	announcement = "DevTools listening on "
	noListener   = "Cannot start http server for devtools"
	// maxLogRead bounds what is read of the log while Chrome starts.
	maxLogRead = 4 << 20
)

// errPortLost means that someone bound the port between our look and Chrome's.
var errPortLost = errors.New("the port was taken")

// launch tries port after port until Chrome has bound the one that it was given.
// r is the record of the stopped browser, and is put back after a failure.
func (b *Browser) launch(ctx context.Context, h home, r record) (record, error) {
	self, err := hermit.FindProcess(os.Getpid())
	if err != nil {
		return r, err
	}
	var lost []int
	for {
		next := record{Bin: r.Bin}
		next.Port, err = b.claim(ctx, h, r.Port, lost, func(port int) error {
			return h.setRecord(record{Port: port, Bin: r.Bin, Launcher: self})
		})
		if err == nil {
			next.Process, next.URL, err = b.spawn(ctx, h, next)
		}
		if err == nil {
			err = errors.Join(h.setRecord(next), h.publish(next))
		}
		if err == nil {
			return next, nil
		}
		if killErr := h.group().Kill(); killErr != nil || !errors.Is(err, errPortLost) {
			r.Launcher = hermit.Process{}
			return r, errors.Join(err, killErr, h.setRecord(r))
		}
		lost = append(lost, next.Port)
	}
}

// claim takes a resting sibling's port only if there is no other.
func (b *Browser) claim(ctx context.Context, h home, previous int, lost []int, record func(int) error) (port int, err error) {
	ports := b.Ports
	ports.Lock = cmp.Or(ports.Lock, h.owner.Root.Private("chrome-ports.lock"))
	for _, resting := range []bool{true, false} {
		ports.Taken = func() (others []int, err error) {
			if b.Ports.Taken != nil {
				others, err = b.Ports.Taken()
			}
			siblings, errSiblings := h.taken(resting)
			return slices.Concat(others, siblings, lost), errors.Join(err, errSiblings)
		}
		if port, err = ports.Claim(ctx, h.owner.Name, previous, record); !errors.Is(err, ErrNoPort) {
			break
		}
	}
	return port, err
}

// spawn starts Chrome and waits until it has announced r.Port on 127.0.0.1.
func (b *Browser) spawn(ctx context.Context, h home, r record) (hermit.Process, string, error) {
	log, err := h.prepare()
	if err != nil {
		return hermit.Process{}, "", err
	}
	defer log.Close()
	cmd := b.command(r.Bin, h.path(profileDir), r.Port)
	cmd.Stdout, cmd.Stderr = log, log // a pipe would break when we exit
	if err := h.group().Start(cmd); err != nil {
		return hermit.Process{}, "", err
	}
	process, _ := hermit.FindProcess(cmd.Process.Pid) // if it is gone, exited will say so
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	limit := cmp.Or(b.StartTimeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s announced no port within %v", r.Bin, limit))
	defer cancel()
	said := func() []byte {
		data, _ := io.ReadAll(io.NewSectionReader(log, 0, maxLogRead))
		return data
	}
	for tick := time.Tick(3 * time.Millisecond); ; {
		select {
		case <-tick:
			if url, err := announced(said(), r.Port); url != "" || err != nil {
				return process, url, err
			}
			continue
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-exited:
			err = exitReason(r.Bin, cmd.ProcessState)
		}
		return hermit.Process{}, "", fmt.Errorf("%w; see %s%s", err, h.path(logFile), lastWords(said()))
	}
}

// announced returns the URL that log announces, or nothing if it has not yet.
func announced(log []byte, port int) (string, error) {
	_, rest, found := bytes.Cut(log, []byte(announcement))
	line, _, whole := bytes.Cut(rest, []byte("\n"))
	url := string(bytes.TrimSpace(line))
	switch {
	case found && whole && strings.HasPrefix(url, socketPrefix(loopback4(port))):
		return url, nil
	case found && whole, bytes.Contains(log, []byte(noListener)):
		return "", errPortLost
	}
	return "", nil
}

func exitReason(bin string, state *os.ProcessState) error {
	// With a window, Chrome hands over to the profile's holder and exits with 0.
	const profileInUse = 21
	if code := state.ExitCode(); code == 0 || code == profileInUse {
		return fmt.Errorf("%s ended at once (%v), as it does when another Chrome has the profile open: close that one", bin, state)
	}
	return fmt.Errorf("%s ended as it started (%v)", bin, state)
}

// lastWords quotes the last fatal line of a log, else its last line.
func lastWords(log []byte) string {
	var last string
	for line := range strings.Lines(string(log)) {
		if line = strings.TrimSpace(line); line != "" && (strings.Contains(line, "FATAL") || !strings.Contains(last, "FATAL")) {
			last = line
		}
	}
	if last == "" {
		return ""
	}
	return fmt.Sprintf(", which says %.400q", last)
}

func (b *Browser) command(bin, profile string, port int) *exec.Cmd {
	env := chromeEnv(b.Env)
	args := []string{
		fmt.Sprintf("--remote-debugging-port=%d", port), "--remote-debugging-address=127.0.0.1",
		"--user-data-dir=" + profile, "--no-first-run", "--no-default-browser-check",
	}
	if b.Headless || !hasDisplay(env) {
		args = append(args, "--headless", "--window-size=1280,900") // or sites show their layout for phones
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // as root, Chrome will not start otherwise
	}
	cmd := exec.Command(bin, slices.Concat(args, b.Args, []string{"about:blank"})...)
	cmd.Env, cmd.Dir = env, profile // not the caller's folder, which it would keep busy
	return cmd
}

// checkArgs refuses the flags that would undo the proof.
func checkArgs(args []string) error {
	for _, arg := range args {
		switch name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "="); name {
		case "remote-debugging-port", "remote-debugging-address", "remote-debugging-pipe", "user-data-dir":
			return fmt.Errorf("the flag %s cannot be given, since each agent gets its own port and profile: remove it", arg)
		}
	}
	return nil
}
