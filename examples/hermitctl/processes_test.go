package main

import (
	"strconv"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestATurnEndsWithAKilledFleetAndItsDaemonWithTheSweep(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		fleet := w.up()
		chat.Say(script(step{Shell: `[ -e daemon.pid ] && exit
setsid -f env -i sh -c 'echo $$ >daemon.pid; exec sleep 600' >/dev/null 2>&1 </dev/null
echo $PPID >cli.pid; echo $$ >tool.pid; sleep 600`}, step{Text: "done"}))
		daemon, cli, tool := w.processIn("a/daemon.pid"), w.processIn("a/cli.pid"), w.processIn("a/tool.pid")
		fleet.kill()
		for _, p := range []hermit.Process{cli, tool} {
			w.eventually("pid "+strconv.Itoa(p.PID)+" ends with no sweep", func() bool { return !p.Alive() })
		}
		is.True(daemon.Alive())
		w.up()
		is.True(!daemon.Alive())
		w.expect(chat, "done")
	})
}
