package hosts

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func TestCodexsProtocolIsTheAgentsElseTheFleets(t *testing.T) {
	is := is.New(t)
	table := Known()
	config := fleet.Config{Root: hermit.Root(t.TempDir()), CLIs: table.CLIs()}
	configure := func(shared, own string) (hermit.Host, error) {
		is.NoErr(hermit.WriteFile(config.Path(""), []byte(shared)))
		is.NoErr(hermit.WriteFile(config.Path("a"), []byte(own)))
		m, err := config.Member("a")
		is.NoErr(err)
		return table.Get("codex").Configure(config, m)
	}
	const exec, server = "[codex]\nprotocol = 'exec'", "[codex]\nprotocol = 'app-server'"
	for _, c := range []struct {
		shared, own string
		want        codex.Protocol
	}{
		{"", "", codex.AppServer},
		{exec, "", codex.Exec},
		{exec, server, codex.AppServer},
		{server, exec, codex.Exec},
		{"", "codex.protocol = 'exec'", codex.Exec},
		{"", "codex = {protocol = 'exec'}", codex.Exec},
	} {
		host, err := configure(c.shared, c.own)
		is.NoErr(err)
		is.Equal(host.(*codex.Host).Protocol, c.want)
	}

	_, err := configure("[codex]\nprotocol = 'grpc'", exec)
	for _, want := range []string{"hermit.toml", "codex.protocol", `"grpc": use "app-server" or "exec"`} {
		is.True(strings.Contains(err.Error(), want))
	}
	_, err = configure("", "codex = 'exec'")
	is.True(strings.HasSuffix(err.Error(), "a.toml: codex is a table: write [codex] on a line, and its keys below"))
}

func TestAnACPCommandIsTheAgentsElseItsParentsElseTheFleets(t *testing.T) {
	is := is.New(t)
	config := fleet.Config{Root: hermit.Root(t.TempDir())}
	clone := fleet.Member{Agent: hermit.Agent{Name: "twin"}, AgentSettings: fleet.AgentSettings{Parent: "a"}}
	for _, file := range []string{"", "a", "twin"} {
		is.NoErr(hermit.WriteFile(config.Path(file), []byte("[acp]\ncommand = ['agent-"+file+"']")))
		bin, err := Known().Get("acp").Program(config, clone)
		is.NoErr(err)
		is.Equal(bin, "agent-"+file)
	}
}
