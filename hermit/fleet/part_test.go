package fleet_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A signer is a host that adds a word to each answer of the one inside.
type signer struct {
	hermit.Host
	word string
}

func (s signer) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	inner, err := s.Host.Open(ctx, spec)
	return signed{inner, s.word}, err
}

type signed struct {
	hermit.Session
	word string
}

func (s signed) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	res, err := s.Session.Turn(ctx, p)
	res.Text += " " + s.word
	return res, err
}

// A signingPart reads its word from the table of its name, and offers it in every way.
type signingPart struct {
	name             string
	running, resumes atomic.Int32
}

func (p *signingPart) Sections() []string { return []string{p.name} }

func (p *signingPart) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	var settings struct{ Word string }
	if err := fleet.Section(f.Path(""), p.name, &settings); err != nil {
		return err
	}
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware {
		if m.Agent.Name == "plain" {
			return nil
		}
		return func(inner hermit.Host) hermit.Host { return signer{inner, settings.Word} }
	})
	w.Commands = append(w.Commands, bridge.Command{
		Name: p.name,
		Run: func(context.Context, *bridge.Bridge, hermit.Message, string) (string, error) {
			return settings.Word, nil
		},
	})
	w.Ops[p.name] = func(context.Context, local.Call) (string, error) { return settings.Word, nil }
	w.OnResume = append(w.OnResume, func() { p.resumes.Add(1) })
	w.Background = append(w.Background, func(ctx context.Context) error {
		p.running.Add(1)
		defer p.running.Add(-1)
		<-ctx.Done()
		return ctx.Err()
	})
	return nil
}

func TestPartsJoinInOrderBesideTheFleetsOwnFields(t *testing.T) {
	r := newRig(t, "a", "plain")
	r.set("hermit", "[outer]\nword = 'heron'\n[inner]\nword = 'wren'")
	outer := &signingPart{name: "outer"}
	r.adjust = func(f *fleet.Fleet) {
		f.Parts = []fleet.Part{outer, &signingPart{name: "inner"}}
		f.Prepare = func(_ fleet.Member, b *bridge.Bridge) { b.Host = signer{b.Host, "prepared"} }
		f.Ops = map[string]local.Op{"own": func(context.Context, local.Call) (string, error) { return "kept", nil }}
	}
	r.start()
	r.Equal(r.send("a", "hi").Text, "a heard hi prepared wren heron")
	r.Equal(r.send("plain", "hi").Text, "plain heard hi prepared")
	r.Equal(r.send("a", "/inner").Text, "wren")
	for op, want := range map[string]string{"outer": "heron", "own": "kept"} {
		text, err := r.client.Call(r.ctx, op, "a")
		r.NoErr(err)
		r.Equal(text, want)
	}
	r.send("a", "/pause")
	r.send("a", "/resume")
	r.Equal(outer.resumes.Load(), int32(1))

	r.until("the background work runs", func() bool { return outer.running.Load() == 1 })
	r.stop()
	r.Equal(outer.running.Load(), int32(0))
}

func TestAPartThatFailsStopsTheFleet(t *testing.T) {
	r := newRig(t, "a")
	for want, join := range map[string]fleet.PartFunc{
		"no such table": func(context.Context, *fleet.Fleet, *fleet.Wiring) error { return errors.New("no such table") },
		"it broke": func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
			w.Background = append(w.Background, func(context.Context) error { return errors.New("it broke") })
			return nil
		},
		"schedule.Part": func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
			w.Jobs = append(w.Jobs, fleet.Job{Name: "tidy"})
			return nil
		},
	} {
		f := r.newFleet()
		f.Parts = []fleet.Part{join}
		if err := f.Run(r.ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// A flaky channel fails at once, until it is mended.
type flaky struct {
	hermittest.Channel
	mended atomic.Bool
}

func (c *flaky) Receive(ctx context.Context, store func(hermit.Message) error) error {
	if !c.mended.Load() {
		return errors.New("the broker is away")
	}
	if err := store(hermit.Message{ID: "1", Chat: hermit.Chat{ID: "a"}, Text: "from the broker"}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestAChannelThatFailsIsStartedAgain(t *testing.T) {
	r := newRig(t, "a")
	channel := &flaky{}
	r.adjust = func(f *fleet.Fleet) { f.Channels = map[string]hermit.Channel{"broker": channel} }
	r.start()
	r.until("the problem stands", func() bool { return strings.Contains(r.problems(), "the broker is away") })
	channel.mended.Store(true)
	r.until("its message is run", func() bool { return r.heard("from the broker") })
	r.Equal(r.problems(), "")
}
