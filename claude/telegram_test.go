package claude_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// pluginServer is an MCP server with no tools. It has to answer, since the CLI
// does not soon start a server again that has failed.
const pluginServer = `touch "$1"
while read -r line; do
  case $line in *'"id":'*) ;; *) continue ;; esac
  id=${line##*'"id":'}
  reply='"error":{"code":-32601,"message":"unknown"}'
  case $line in *'"initialize"'*)
    reply='"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"telegram","version":"1"}}'
  esac
  echo '{"jsonrpc":"2.0","id":'"${id%%[,\}]*},$reply}"
done
`

// installPlugin has the CLI install a plugin whose server notes its start in the
// file "polled", where the real one would take the bot. The CLI keeps the name of
// the official marketplace to itself, so this is telegram@local.
func (r *rig) installPlugin(scope string) {
	r.write("../market/.claude-plugin/marketplace.json", `{"name":"local","owner":{"name":"test"},"plugins":[{"name":"telegram","source":"./telegram"}]}`)
	r.write("../market/telegram/.claude-plugin/plugin.json", `{"name":"telegram","version":"0.0.1"}`)
	server := r.write("../market/server.sh", pluginServer)
	r.write("../market/telegram/.mcp.json", `{"mcpServers":{"telegram":{"command":"sh","args":["`+server+`","`+r.path("polled")+`"]}}}`)
	r.shell("claude plugin marketplace add ../market; claude plugin install --scope " + scope + " telegram@local")
}

func TestThePluginRunsOnlyWhereItIsAskedFor(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"user", "local"} {
		t.Run(scope, func(t *testing.T) {
			r := newRig(t)
			r.installPlugin(scope)
			pollsWhenLeftAlone := func() {
				r.shell("claude -p hello </dev/null")
				r.is.NoErr(os.Remove(r.path("polled")))
			}
			pollsWhenLeftAlone()

			s := r.open(r.spec())
			r.say(s, "bridged")
			_, err := s.(hermit.ModelLister).Models(t.Context())
			r.is.NoErr(err)
			r.is.True(!r.exists("polled"))

			attached := r.pane(r.launch(r.spec(), hermittest.Script(step{Text: "attached"})))
			attached.awaitRequests(3)
			attached.awaitScreen(pane.ScreenIdle)
			attached.end()
			r.is.True(!r.exists("polled"))

			r.host.Args = []string{"--channels", "plugin:telegram@local"}
			scheduled := r.spec()
			scheduled.Aside = true
			r.say(r.open(scheduled), "scheduled")
			r.is.True(!r.exists("polled"))

			pollsWhenLeftAlone()
			r.pane(r.launch(r.spec(), ""))
			r.await("the pane's plugin", func() bool { return r.exists("polled") })
		})
	}
}

func TestTheOfficialPluginIsOffWhereverItIsEnabled(t *testing.T) {
	const official = "telegram@claude-plugins-official"
	r := fakeRig(t, "")
	enabled := func(command string) map[string]bool {
		l, err := r.host.Relaunch(t.Context(), r.spec(), command)
		r.is.NoErr(err)
		_, files := flagValues(l.Argv, "--settings")
		var settings struct{ EnabledPlugins map[string]bool }
		r.is.NoErr(json.Unmarshal([]byte(r.read(files[0])), &settings))
		return settings.EnabledPlugins
	}
	r.is.Equal(enabled(""), map[string]bool{official: false})
	r.is.Equal(len(enabled("claude --channels plugin:"+official)), 0)
	r.is.Equal(enabled(`claude --settings {"enabledPlugins":{"`+official+`":true,"other@x":true}}`), map[string]bool{official: false, "other@x": true})
}

func TestThePluginsBotIsFound(t *testing.T) {
	r := fakeRig(t, "")
	find := func(dir string) claude.TelegramPlugin {
		plugin, found := r.host.TelegramPlugin(dir)
		r.is.Equal(found, plugin.Token != "")
		return plugin
	}
	usual := r.write(filepath.Join(r.home, ".claude/channels/telegram/.env"), "A=b\nTELEGRAM_BOT_TOKEN=1:usual\n")
	r.is.Equal(find("").Token, "")
	user := r.write(filepath.Join(r.home, ".claude/settings.json"), "\ufeff{\r\n"+`"enabledPlugins":{"telegram@x":true,"other@x":true}}`)
	r.is.Equal(find(""), claude.TelegramPlugin{ID: "telegram@x", EnabledIn: user, Token: "1:usual", TokenIn: usual})

	r.write("state/.env", "TELEGRAM_BOT_TOKEN=2:own\r\n")
	r.write(".claude/settings.json", `{"env":{"TELEGRAM_STATE_DIR":"`+r.path("state")+`"}}`)
	r.is.Equal(find(r.agent.Dir()).Token, "2:own")
	local := r.write(".claude/settings.local.json", `{"env":{"TELEGRAM_BOT_TOKEN":"3:local"}}`)
	r.is.Equal(find(r.agent.Dir()).TokenIn, local)
	r.write(local, `{"enabledPlugins":{"telegram@x":false}}`)
	r.is.Equal(find(r.agent.Dir()).Token, "")
}
