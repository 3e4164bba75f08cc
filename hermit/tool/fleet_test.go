package tool_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/tool"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/hibernate"
)

type archived struct {
	*hermittest.Host
	hermit.Archive
}

func (archived) Inspect(_ context.Context, _, id string) (hermit.Transcript, error) {
	return hermit.Transcript{ID: id}, nil
}

func TestToolsSleepAndWakeWithAnAgentOfAFleet(t *testing.T) {
	for name, offer := range map[string]func(*fleet.Fleet){
		"Hosts": func(f *fleet.Fleet) { f.Hosts["claude"] = tool.Offer(f.Hosts["claude"], whoami()) },
		"Prepare": func(f *fleet.Fleet) {
			f.Prepare = func(_ fleet.Member, b *bridge.Bridge) { b.Host = tool.Offer(b.Host, whoami()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			dir, err := os.MkdirTemp("", "fleet")
			is.NoErr(err)
			defer os.RemoveAll(dir)
			config := fleet.Config{Root: hermit.Root(dir)}
			_, err = workspace.Create(config, workspace.Spec{Name: "asst"})
			is.NoErr(err)
			inner := callingHost()
			started := make(chan struct{})
			f := &fleet.Fleet{
				Config: config, Parts: []fleet.Part{hibernate.Part{}}, OnStart: func() { close(started) },
				Hosts: map[string]hermit.Host{"claude": archived{Host: inner}},
			}
			offer(f)
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan error, 1)
			go func() { ended <- f.Run(ctx) }()
			defer func() {
				stop()
				is.NoErr(receive(t, ended))
			}()
			receive(t, started)

			client := local.Client{Root: config.Root}
			ask := func() (caller tool.Caller) {
				reply, err := client.Send(ctx, "asst", "whoami", nil)
				is.NoErr(err)
				is.NoErr(json.Unmarshal([]byte(reply.Text), &caller))
				return caller
			}
			before := ask()
			is.Equal(before.Agent, "asst")
			_, err = client.Call(ctx, "hibernate", "asst")
			is.NoErr(err)
			is.True(strings.HasPrefix(call(ctx, inner.Calls()[0].Spec.MCP[0], "whoami", ""), "refused: "))
			after := ask()
			is.Equal(after.Session, before.Session)
			is.True(after.Turn != before.Turn)

			b, err := f.Bridge("asst")
			is.NoErr(err)
			is.True(b.Archive != nil) // the wrapper does not hide the host's conversations
		})
	}
}

func TestOfferAroundHibernation(t *testing.T) {
	is := is.New(t)
	agent := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}
	is.NoErr(os.Mkdir(agent.Dir(), 0o755))
	keeper := &hibernate.Keeper{}
	get := returning(func() (string, error) { return "ran", nil })
	s := open(t, tool.Offer(keeper.Middleware(agent)(callingHost()), get), hermit.Spec{Agent: &agent})
	is.Equal(turn(t, s, hermit.Prompt{Text: "get"}).Text, "ran")
	slept, err := keeper.Hibernate(t.Context(), "asst")
	is.NoErr(err)
	is.True(slept)
	is.Equal(turn(t, s, hermit.Prompt{Text: "get"}).Text, "ran")
}
