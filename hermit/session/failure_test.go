package session_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func TestOnlyWhatMayPassHoldsATurn(t *testing.T) {
	forked := func(errno syscall.Errno) error { return &fs.PathError{Op: "fork/exec", Path: "cli", Err: errno} }
	for cause, reason := range map[error]string{
		os.NewSyscallError("pipe2", syscall.EMFILE): "Tool cannot start, because the machine is short of open files.",
		forked(syscall.EAGAIN):                      "short of processes",
		forked(syscall.ENOMEM):                      "short of memory",
		forked(syscall.ETXTBSY):                     "install it with `get tool`",
		forked(syscall.E2BIG):                       "",
		&fs.PathError{Op: "open", Path: "picture.png", Err: syscall.ENOENT}: "",
	} {
		is := is.New(t)
		host := session.Host{CLI: session.CLI{Title: "Tool", Install: "get tool"}, Driver: &driver{dial: func(*session.Plan) error { return cause }}}
		s, err := host.Open(t.Context(), hermit.Spec{Dir: t.TempDir()})
		is.NoErr(err)
		_, err = s.Turn(t.Context(), hermit.Prompt{Text: "hello"})
		is.NoErr(s.Close())
		is.True(errors.Is(err, cause))
		is.Equal(errors.As(err, new(*hermit.HoldError)), reason != "")
		is.True(strings.Contains(err.Error(), reason))
	}
}

func TestALauncherThatVanishesAsItStartsHoldsATurn(t *testing.T) {
	for _, interpreter := range []string{"sh", "bash", "node", "python3"} {
		t.Run(interpreter, func(t *testing.T) {
			is := is.New(t)
			hold := func(args ...string) error {
				var stderr strings.Builder
				cmd := exec.Command(hermittest.Program(t, interpreter), args...)
				_, cmd.Env = hermittest.Scratch(t)
				cmd.Stderr = &stderr
				exit := cmd.Run()
				is.True(exit != nil)
				return session.CLI{}.HoldFor(exit, stderr.String())
			}
			launcher := filepath.Join(t.TempDir(), "launcher")
			is.True(hold(launcher) != nil)
			is.NoErr(os.WriteFile(launcher, []byte(")"), 0o600))
			is.NoErr(hold(launcher)) // any other failure is the turn's
		})
	}
}

func TestAMissingFolderIsNotAMissingProgram(t *testing.T) {
	is := is.New(t)
	cmd := exec.Command(os.Args[0])
	cmd.Dir = filepath.Join(t.TempDir(), "gone")
	_, err := session.Start(&hermit.Group{}, cmd, func([]byte, error) {})
	is.True(errors.Is(err, fs.ErrNotExist))
	is.NoErr(session.CLI{}.HoldFor(err, ""))
}

func TestReadable(t *testing.T) {
	is := is.New(t)
	for text, want := range map[string]string{
		"two\n lines {as they are}":                             "two lines {as they are}",
		`400 {"error":{"code":"c","message":"A \"word\"."}}`:    `400 A "word".`,
		`[{ "error": {"message": "It was cut sh`:                "It was cut sh",
		`403: {"status":1}`:                                     "403",
		"403 Forbidden: <!DOCTYPE html>\n<html>a page</html>":   "403 Forbidden",
		`{"error":{"message":"{\"detail\":\"From behind.\"}"}}`: "From behind.",
	} {
		is.Equal(session.Readable(text), want)
	}
}

func TestAnyMessageSurvivesItsJSON(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"plain", `"quoted"`, `C:\dir`, "日本語", "a<b", "}", "😀", `"code":"x"`}
	for range 200 {
		parts := make([]string, 1+random.IntN(200))
		for i := range parts {
			parts[i] = words[random.IntN(len(words))]
		}
		message := strings.Join(parts, " ")
		quoted, err := json.Marshal(message)
		is.NoErr(err)
		got := session.Readable(`{"error":{"code":"c","message":` + string(quoted) + `}}`)
		is.True(utf8.RuneCountInString(got) <= 600)
		is.True(got == message || utf8.RuneCountInString(message) > 600 && strings.HasPrefix(message, strings.TrimSuffix(got, "…")))
	}
}
