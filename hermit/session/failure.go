package session

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// startRetry is how soon a CLI that could not start is tried again.
const startRetry = 5 * time.Second

// HoldFor returns a [*hermit.HoldError] if err says that the CLI could not start
// for a reason that may pass: it is missing or half replaced, or the machine is
// short of files, processes or memory. Otherwise it returns nil.
//
// err is from finding or starting the program, or from one that exited before
// it printed anything of its protocol. stderr is then what that one wrote.
func (c CLI) HoldFor(err error, stderr string) error {
	if err == nil {
		return nil
	}
	title := cmp.Or(c.Title, c.Name, "The CLI")
	mend := "install it again"
	if c.Install != "" {
		mend = "install it with `" + c.Install + "`"
	}
	var reason string
	missing, notFound := errors.AsType[*exec.Error](err)
	switch short := shortage(err, stderr); {
	case short != "":
		reason = fmt.Sprintf("%s cannot start, because the machine is short of %s.", title, short)
	case notFound:
		reason = fmt.Sprintf("%s cannot be found (as `%s`). Unless it is being upgraded, %s.", title, missing.Name, mend)
	case isHalfReplaced(err, stderr):
		reason = fmt.Sprintf("%s is missing or incomplete. Unless it is being upgraded, %s.", title, mend)
	case crashed(err):
		reason = fmt.Sprintf("%s crashes as it starts. Unless it is being upgraded, or the machine is short of memory or processes, %s.", title, mend)
	default:
		return nil
	}
	return &hermit.HoldError{Reason: reason + " Messages are kept until it starts.", Until: time.Now().Add(startRetry), Cause: err}
}

// shortage names what has run out, by our own error or in the CLI's words.
func shortage(err error, stderr string) string {
	for _, s := range []struct {
		what   string
		errnos []error
		words  []string
	}{
		{"open files", []error{syscall.EMFILE, syscall.ENFILE}, []string{"EMFILE", "ENFILE", "Too many open files"}},
		{"processes", []error{syscall.EAGAIN}, []string{"EAGAIN", "Resource temporarily unavailable", "Cannot fork"}},
		{"memory", []error{syscall.ENOMEM}, []string{"ENOMEM", "Cannot allocate memory", "Fatal process OOM"}},
	} {
		if isAny(err, s.errnos...) || internal.ContainsAny(stderr, s.words...) {
			return s.what
		}
	}
	return ""
}

func isHalfReplaced(err error, stderr string) bool {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Op == "fork/exec" && isAny(err, fs.ErrNotExist, syscall.EACCES, syscall.ETXTBSY, syscall.ENOEXEC)
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return false
	}
	// A shell exits with these two if it cannot run a program. The words are
	// those of npm's launchers, whose program is in another package.
	return exit.ExitCode() == 126 || exit.ExitCode() == 127 || lostItsScript(exit, stderr) ||
		internal.ContainsAny(stderr, "Cannot find module", "Missing optional dependency", "native binary not installed") ||
		strings.Contains(stderr, "Error: spawn ") && internal.ContainsAny(stderr, "ENOENT", "EACCES", "ETXTBSY")
}

// lostItsScript reports a launcher that was removed after it was started, and
// before dash or Python could open it.
func lostItsScript(exit *exec.ExitError, stderr string) bool {
	return exit.ExitCode() == 2 && internal.ContainsAny(stderr, ": 0: cannot open ", ": 0: Can't open ", ": can't open file ")
}

// crashed reports an end such as a program that is cut short has, or a runtime
// that cannot get a thread. Being killed is not one.
func crashed(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return false
	}
	status, ok := exit.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() &&
		slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGABRT, syscall.SIGTRAP}, status.Signal())
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// Readable makes one short line, fit for an error, of what a CLI says of a
// failure. Where that quotes a server's reply, JSON gives way to the message in
// it, and a web page is left out.
func Readable(text string) string {
	const limit = 600
	if page := regexp.MustCompile(`(?i)<(!doctype|html)`).FindStringIndex(text); page != nil {
		text = text[:page[0]]
	}
	// By pattern, since a CLI may have cut the reply short.
	if start := regexp.MustCompile(`\[?\s*\{\s*"`).FindStringIndex(text); start != nil {
		text = text[:start[0]] + " " + messageIn(text[start[0]:])
	}
	line := []rune(strings.TrimRight(strings.Join(strings.Fields(text), " "), ": "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

func messageIn(body string) string {
	for _, key := range []string{"message", "detail", "error", "code"} {
		found := regexp.MustCompile(`"` + key + `"\s*:\s*("(?:[^"\\]|\\.)+)`).FindStringSubmatch(body)
		var message string
		if found != nil && json.Unmarshal([]byte(found[1]+`"`), &message) == nil {
			return Readable(message) // a gateway quotes the reply that it got
		}
	}
	return ""
}
