package session_test

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func shell(t *testing.T, script string, line func(string)) *session.Process {
	t.Helper()
	t.Parallel()
	var group hermit.Group
	t.Cleanup(func() { _ = group.Kill() })
	cmd := exec.Command(hermittest.Program(t, "sh"), "-c", script)
	p, err := session.Start(&group, cmd, func(data []byte, _ error) { line(string(data)) })
	is.New(t).NoErr(err)
	return p
}

func TestProcessKeepsTheOrderOfLines(t *testing.T) {
	is := is.New(t)
	var got, want []string
	p := shell(t, "cat; head -c 100000 /dev/zero | tr '\\0' x >&2; echo last words >&2; exit 3", func(line string) { got = append(got, line) })
	for i := range 1000 {
		want = append(want, strconv.Itoa(i)+strings.Repeat("x", i))
		p.Send([]byte(want[i]))
	}
	p.Finish([]byte("end"))
	stderr, err := p.Wait()
	is.Equal(got, append(want, "end"))
	var exit *exec.ExitError
	is.True(errors.As(err, &exit) && exit.ExitCode() == 3)
	is.True(strings.HasSuffix(stderr, "xlast words") && len(stderr) < 10_000)
}

func TestProcessEndsThoughAChildHoldsItsOutput(t *testing.T) {
	is := is.New(t)
	var got []string
	p := shell(t, "sleep 6000 & echo bye", func(line string) { got = append(got, line) })
	_, err := p.Wait()
	is.NoErr(err)
	is.Equal(got, []string{"bye"})
}

func TestProcessLosesNoLineToASlowReader(t *testing.T) {
	lines := make(chan string)
	p := shell(t, "echo one; echo two", func(line string) { lines <- line })
	<-p.Exited()
	is.New(t).Equal(<-lines+<-lines, "onetwo")
	<-p.Done()
}
