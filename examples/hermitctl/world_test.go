package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// patience bounds a wait for something that should happen. It is generous
// because it is not a speed target.
const patience = 90 * time.Second

// A world is a scratch home with a fleet root, in which the built hermitctl runs.
type world struct {
	t    testing.TB
	bin  string
	home string
	root string
	env  []string
}

func newWorld(t testing.TB) *world {
	t.Helper()
	bin, err := binary(t)
	is.New(t).NoErr(err)
	w := &world{t: t, bin: bin}
	w.home, w.env = hermittest.Scratch(t)
	w.root = filepath.Join(w.home, "hermits")
	return w
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.bin, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.home, w.env, time.Second
	return cmd
}

type outcome struct {
	stdout, stderr string
	code           int
}

// pipe runs hermitctl to its end with the given standard input.
func (w *world) pipe(stdin string, args ...string) outcome {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	defer time.AfterFunc(5*patience, func() { _ = cmd.Process.Kill() }).Stop()
	var exit *exec.ExitError
	if err := cmd.Wait(); err != nil && !errors.As(err, &exit) {
		w.t.Fatalf("hermitctl %q: %v", args, err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *world) run(args ...string) outcome {
	w.t.Helper()
	return w.pipe("", args...)
}

// ok runs hermitctl, requires success and returns what it printed.
func (w *world) ok(args ...string) string {
	w.t.Helper()
	out := w.run(args...)
	if out.code != 0 {
		w.t.Fatalf("hermitctl %q: exit %d\n%s%s", args, out.code, out.stdout, out.stderr)
	}
	return out.stdout
}

// write makes a file under the root. One that starts with #! is executable.
func (w *world) write(name, content string) {
	w.t.Helper()
	path, mode := filepath.Join(w.root, name), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	is := is.New(w.t)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	is.NoErr(os.WriteFile(path, []byte(content), mode))
}

func (w *world) addSettings(name, text string) { w.write(name+".toml", w.read(name+".toml")+text) }

// read returns a file under the root, or "" if there is none.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.root, name))
	return string(data)
}

func (w *world) eventually(what string, happened func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
