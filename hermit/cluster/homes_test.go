package cluster

import (
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAnUnpromptedReplyGoesHomeThoughItsMachineHasMissedTheMove(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	direct := r.bot.Direct(theOwner)
	before := hermit.Chat{Channel: fleetBot, ID: direct.ID()}
	r.laptop.relay.homes.hear("hub", offer{Homes: map[string]hermit.Chat{"far": before}})
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "unprompted"}))
	eventually(t, "it shows", func() bool { return shown(topic, "unprompted")+shown(direct, "unprompted") > 0 })
	r.is.Equal(shown(direct, "unprompted"), 0)

	r.laptop.relay.homes.hear("hub", offer{Homes: map[string]hermit.Chat{"far": before}})
	before.Machine = "hub"
	b, err := r.laptop.fleet.Bridge("far")
	r.is.NoErr(err)
	r.is.NoErr(b.Post(hermit.Reply{Chat: before, Text: "for that chat"}))
	r.expect(direct, "for that chat")
}
