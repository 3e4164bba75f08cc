package fleet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAMovedRootStopsItsFleetAndLosesNoMessage(t *testing.T) {
	for _, notices := range []string{"a message", "a reload"} {
		t.Run(notices, func(t *testing.T) {
			r := newRig(t)
			home := string(r.root)
			r.root = hermit.Root(filepath.Join(home, "before"))
			r.set("hermit", "allow = [1]")
			r.set("a", "")
			chat := r.bot("").Direct(owner)
			f, started, done := r.newFleet(), make(chan struct{}), make(chan error)
			f.OnStart = func() { close(started) }
			go func() { done <- f.Run(r.ctx) }()
			<-started
			r.ask(chat, "a", "first")

			r.NoErr(os.Rename(string(r.root), filepath.Join(home, "after")))
			if notices == "a reload" {
				r.NoErr(f.Reload())
			}
			chat.Say("second")
			err := <-done
			r.True(err != nil && strings.Contains(err.Error(), string(r.root)+" was moved"))
			r.expect(chat, "was moved")
			r.True(!r.heard("second"))

			r.root = hermit.Root(filepath.Join(home, "after"))
			r.start()
			r.expect(chat, "a heard second")
		})
	}
}
