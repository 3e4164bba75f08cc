package fleet_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestASecondFleetIsRefused(t *testing.T) {
	r := newRig(t, "a")
	r.start()
	r.True(errors.Is(r.newFleet().Run(r.ctx), hermit.ErrLocked))
	r.Equal(r.send("a", "still here").Text, "a heard still here")
}

func TestABrokenFileKeepsTheLastGoodSettings(t *testing.T) {
	r := newRig(t, "a")
	chat := r.bot("a").Direct(owner)
	r.start()
	r.set("hermit", "allow = [")
	r.set("a", "engine = 'x'")
	r.fleet.Rescan()
	r.fleet.Rescan()
	r.expect(chat, `unknown key "engine"`)
	r.expect(chat, "hermit.toml")
	r.ask(chat, "a", "all the same")
	r.Equal(count(chat, "engine"), 1)
	r.True(strings.Contains(r.problems(), "engine"))

	r.set("hermit", "\ufeffallow = [ 2 ] \r\n")
	r.set("a", "")
	r.fleet.Rescan()
	r.Equal(r.problems(), "")
	r.Equal(r.fleet.Members()[0].Agent.Name, "a")
}

func TestAnAgentThatCannotBeServedSaysWhy(t *testing.T) {
	r := newRig(t, "b")
	r.set("a", "host = 'gemini'")
	bot := r.bot("")
	chat := bot.Direct(owner)
	r.start()
	chat.Say("for the master")
	r.True(strings.Contains(r.expect(chat, "not delivered").Text, "claude or codex"))
	r.Equal(r.send("b", "hi").Text, "b heard hi")

	r.set("a", "host = 'codex'")
	r.fleet.Rescan()
	r.ask(chat, "a", "mended")
}

func TestNewSettingsWaitForTheTurn(t *testing.T) {
	r := newRig(t, "a")
	chat := r.bot("a").Direct(owner)
	r.start()
	chat.Say(hermittest.Script(hermittest.Step{Shell: "while [ ! -e go ]; do sleep 0.05; done"}, hermittest.Step{Text: "whole"}))
	r.until("the turn runs", func() bool { return len(r.host.Calls()) == 1 })
	old, err := r.fleet.Bridge("a")
	r.NoErr(err)
	r.set("a", "model = 'big'\nrole = 'impl'")
	r.fleet.Rescan()
	chat.Say("next")
	r.expect(chat, "Queued")
	r.NoErr(old.Agent.WriteFile("go", nil))
	r.expect(chat, "whole")
	r.expect(chat, "a heard next")

	calls := r.host.Calls()
	r.Equal(len(calls), 2)
	r.Equal(calls[1].Spec.Model, "big")
	r.Equal(calls[1].Spec.Role, hermit.Impl)
	r.True(calls[1].Spec.Resume != "")
}

func TestARevokedTokenIsReportedAndReplaced(t *testing.T) {
	r := newRig(t, "a", "b")
	master, bot := r.bot("a").Direct(owner), r.bot("b")
	chat := bot.Direct(owner)
	r.start()
	r.ask(chat, "b", "before")
	token := bot.Revoke()
	chat.Say("meanwhile")
	r.expect(master, "hermitctl token b")

	r.NoErr(r.root.SetToken("b", token))
	r.fleet.Rescan()
	r.expect(chat, "b heard meanwhile")
	r.Equal(count(chat, "b heard before"), 1)
	r.Equal(r.problems(), "")
}

func TestRemoveLetsGo(t *testing.T) {
	r := newRig(t, "a", "b")
	bot := r.bot("b")
	r.start()
	b := hermit.Agent{Root: r.root, Name: "b"}
	r.send("b", "hi")
	_, err := b.Lock()
	r.True(errors.Is(err, hermit.ErrLocked))

	_, err = r.client.Call(r.ctx, "remove", "b")
	r.NoErr(err)
	r.fleet.Rescan()
	unlock, err := b.Lock()
	r.NoErr(err)
	unlock()
	r.Equal(r.host.Opened(), 0)
	r.until("its bot is left alone", func() bool { return !bot.Polling() })

	r.NoErr(os.Remove(filepath.Join(string(r.root), "b.toml")))
	r.NoErr(r.fleet.Reload())
	_, err = r.client.Send(r.ctx, "b", "hi", nil)
	r.True(strings.Contains(err.Error(), `no agent "b"`))
}
