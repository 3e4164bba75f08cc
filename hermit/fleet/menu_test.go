package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestTheFleetsBotOffersTheMastersCommands(t *testing.T) {
	r := newRig(t, "a")
	r.host.Commands = []hermit.Command{{Name: "ship-it", Help: "Ship it"}}
	bot := r.bot("")
	offered := func() {
		t.Helper()
		for !slices.Contains(bot.Commands(), telegramtest.Command{Name: "ship_it", Help: "Ship it"}) {
			r.NoErr(r.ctx.Err())
			time.Sleep(10 * time.Millisecond)
		}
	}
	r.start()
	r.ask(bot.Direct(owner), "a", "hello")
	offered()

	r.stop()
	bot.SetCommands(telegramtest.DefaultScope)
	r.host.Commands = nil // so that only the stored list has it
	r.start()
	offered()
}
