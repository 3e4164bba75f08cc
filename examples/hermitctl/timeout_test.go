//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestTimeoutPassesThrough(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	is.Equal(w.pipe("in\n", "timeout", "60", "sh", "-c", `cat; printf '%s|' "$@"; echo err >&2; exit 2`, "sh", "--help", "--root", "--", "$(x) y"),
		outcome{"in\n--help|--root|--|$(x) y|", "err\n", 2})
	is.Equal(w.run("timeout", "--grace", "1s", "1.5m", "--", "echo", "-n", "x"), outcome{stdout: "x"})
	is.Equal(w.run("timeout", "60", "sh", "-c", "kill -KILL $$").code, 137)
}

func TestTimeoutWrongCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for call, code := range map[string]int{
		"": 125, "5": 125, "5 --": 125, "soon true": 125, "0 true": 125, "-1 true": 125, "NaN true": 125, "--what 5 true": 125,
		"5 no-such-program": 127, "5 ./no-such-program": 127, "5 /dev/null": 126,
	} {
		if out := w.run(append([]string{"timeout"}, strings.Fields(call)...)...); out.code != code || out.stderr == "" {
			t.Errorf("timeout %s: got %+v, want exit %d and a cause", call, out, code)
		}
	}
}

func TestTimeoutEndsTheWholeGroup(t *testing.T) {
	t.Parallel()
	// Under nohup the children would inherit an ignored SIGHUP. A caught one they do not.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangups) })
	for sig, code := range map[syscall.Signal]int{0: 124, syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGHUP: 129} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			limit := "600"
			if sig == 0 {
				limit = "3"
			}
			cmd := w.command("timeout", "--grace", "100ms", limit, "sh", "-c", `trap "" INT TERM HUP; (sleep 600 & echo $!); sleep 600`)
			stdout, err := cmd.StdoutPipe()
			is.NoErr(err)
			is.NoErr(cmd.Start())
			line, err := bufio.NewReader(stdout).ReadString('\n')
			is.NoErr(err)
			orphan, err := strconv.Atoi(strings.TrimSpace(line))
			is.NoErr(err)
			is.NoErr(cmd.Process.Signal(sig))
			_, err = io.ReadAll(stdout) // ends only when no one holds it
			is.NoErr(err)
			_ = cmd.Wait()
			is.Equal(cmd.ProcessState.ExitCode(), code)
			_, err = hermit.FindProcess(orphan)
			is.True(err != nil)
		})
	}
}
