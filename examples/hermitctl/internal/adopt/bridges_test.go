package adopt

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestABridgeWhoseTurnHasJustEndedSendsItsAnswer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the old kit does not run there")
	}
	is, a := is.New(t), hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "a"}
	script := filepath.Join(a.Dir(), bridgeScript)
	is.NoErr(hermit.WriteFile(script, []byte("import time\nprint('sending')\ntime.sleep(0.5)\nprint('sent')\ntime.sleep(600)\n")))
	bridge := exec.CommandContext(t.Context(), hermittest.Program(t, "python3"), "-u", script)
	out, err := bridge.StdoutPipe()
	is.NoErr(err)
	is.NoErr(bridge.Start())
	said := bufio.NewScanner(out)
	is.True(said.Scan())

	is.NoErr(stopBridges(t.Context(), a, func(string) {}))
	is.True(said.Scan() && said.Text() == "sent")
	is.True(bridge.Wait() != nil) // it was stopped
}
