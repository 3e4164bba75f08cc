package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"
	"github.com/nats-io/nats.go"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var deliverySeeds = flag.Int("delivery.seeds", 2, "how many seeds TestDeliveryUnderFaults tries")

func shown(chat *telegramtest.Chat, text string) (n int) {
	for _, m := range chat.Messages() {
		if strings.Contains(m.Text, text) {
			n++
		}
	}
	return n
}

func TestMessagesWaitWhileAMachineOrTheServerIsAway(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.laptop.stop()
	topic.Say("one")
	topic.Say("two")
	r.expect(topic, "the machine laptop has been away since ")
	remark, err := r.hub.client().Call(r.ctx, "send-detached", "far", "three")
	r.is.NoErr(err)
	r.is.True(strings.Contains(remark, "the machine laptop has been away since "))

	t.Log("the server loses its store, and the hub starts without it")
	r.server.Wipe()
	r.hub.stop()
	r.hub.start()
	topic.Say("four")
	r.expect(topic, "the cluster's server has been unreachable since ")
	r.topic("asst").Say("local")
	r.expect(r.topic("asst"), "echo: local")

	t.Log("the two machines need not be up at once")
	r.server.Start(t)
	eventually(t, "the letters are on the server", func() bool { return r.lettersOnServer(r.hub) == 4 })
	r.hub.stop()
	r.laptop.start()
	eventually(t, "far has had them", func() bool { return len(r.prompts("far")) == 4 })
	r.hub.start()
	r.expect(topic, "echo: four")
	r.awaitClean(r.hub, r.laptop)
	r.is.Equal(r.prompts("far"), []string{"one", "two", "three", "four"})
}

func TestTheSenderHearsOfAMachineThatGoesAwayDuringTheTurn(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	// The progress line is on its way when the server dies, so the laptop never learns of it.
	sending, killed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(sending)
		<-killed
	})
	r.beforeProgress.Store(&hold)
	topic.Say(hermittest.Script(hermittest.Step{Hang: true}))
	<-sending
	r.server.Kill()
	close(killed)
	lost := r.expect(topic, "⏳")
	r.expect(topic, "far has this message, and its answer comes once it can be reached")
	r.server.Start(t)
	r.is.NoErr(topic.WaitUntil(r.ctx, func(all []telegramtest.Message) bool {
		return !slices.ContainsFunc(all, func(m telegramtest.Message) bool { return m.ID == lost.ID })
	}))

	// A machine that stops still sends its last words.
	r.laptop.stop()
	r.is.Equal(shown(topic, "shut down during this turn"), 1)
}

func TestAMessageWaitsForBrokenSettingsToBeMended(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.laptop.stop()
	r.laptop.set("far", `role = "boss"`)
	r.laptop.join()
	topic.Say("hello")
	r.is.True(strings.Contains(r.expect(topic, "the machine laptop cannot take this message yet").Text, `unknown role "boss"`))
	r.laptop.set("far", `role = "impl"`)
	r.is.NoErr(r.laptop.fleet.Reload())
	r.expect(topic, "echo: hello")
}

func TestACrashBetweenTheBridgeAndTheMarkIsMadeGoodAtTheStart(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	marks := hermit.Agent{Root: r.laptop.config.Root, Name: "far"}.Private(marksFile)
	r.hub.meets("laptop")
	letters := make(chan *nats.Msg, 100)
	r.hub.record(func(m *nats.Msg) { letters <- m })
	topic.Say("once")
	r.expect(topic, "echo: once")
	r.awaitClean(r.hub)
	r.laptop.stop()
	r.server.Kill()

	l, err := decodeLetter((<-letters).Data)
	r.is.NoErr(err)
	r.is.NoErr(os.Remove(marks))
	r.is.NoErr(internal.WriteJSON(r.laptop.relay.inbox.handPath(), inHand{"hub", l}, internal.Cached))
	r.laptop.start()
	eventually(t, "the mark is written", func() bool {
		all, _ := readMarks(marks)
		return all[l.Series].Seq == l.Seq
	})
	r.server.Start(t)
	topic.Say("next")
	r.expect(topic, "echo: next")
	r.is.Equal(r.prompts("far"), []string{"once", "next"})
}

func TestAFileWaitsForTheMachineThatHasIt(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	b, err := r.laptop.fleet.Bridge("far")
	r.is.NoErr(err)
	b.Hold("test", "")
	topic.Send(telegramtest.Post{File: &telegramtest.File{Name: "a.txt", Data: []byte("content")}})
	eventually(t, "it is stored", func() bool { return len(b.Unanswered()) == 1 })
	r.hub.stop()
	r.turn(func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
		return hermit.Result{Text: fmt.Sprintf("read %s", attached(c.Prompt.Text))}, nil
	})
	b.Release("test")
	eventually(t, "it is held", func() bool {
		why, _ := os.ReadFile(b.Agent.Private("held"))
		return strings.Contains(string(why), "machine hub")
	})
	r.hub.start()
	r.expect(topic, "read [content]")
}

// record keeps every letter that passes the server during this connection.
func (s *station) record(keep func(*nats.Msg)) {
	if d := s.relay.depot.Load(); d != nil {
		_, _ = d.nc.Subscribe(mailPrefix+">", keep) // the connection may have ended
	}
}

func TestALateRedeliveryStartsNoSecondTurn(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.hub.meets("laptop")
	letters := make(chan *nats.Msg, 100)
	r.hub.record(func(m *nats.Msg) { letters <- m })
	topic.Say("once")
	r.expect(topic, "echo: once")
	r.awaitClean(r.hub)

	// So late that neither the server nor the bridge remembers it.
	r.laptop.stop()
	r.is.NoErr(os.RemoveAll(hermit.Agent{Root: r.laptop.config.Root, Name: "far"}.Private("seen")))
	r.laptop.join()
	old := <-letters
	_, err := r.hub.relay.depot.Load().js.PublishMsg(r.ctx, &nats.Msg{Subject: old.Subject, Header: old.Header, Data: old.Data})
	r.is.NoErr(err)
	topic.Say("next")
	r.expect(topic, "echo: next")
	r.is.Equal(r.prompts("far"), []string{"once", "next"})
}

func TestAReplyWhoseResultWasLostShowsOnce(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.expect(r.forum.As(theOwner), "now the fleet's home")
	before := len(r.bot.Calls("sendMessage"))
	r.bot.Inject(telegramtest.Fault{Kind: telegramtest.Flood, Method: "sendMessage", RetryAfter: 3 * time.Second})
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "first"}))
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "second"}))
	_, err := r.bot.WaitCalls(r.ctx, "sendMessage", before+1)
	r.is.NoErr(err)
	r.server.Kill()
	r.expect(topic, "first")
	r.server.Start(t)
	r.expect(topic, "second")
	r.is.Equal(shown(topic, "first"), 1)
}

func TestTheTopicAndWaitingMessagesFollowAMovedAgent(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	topic.Say("m0")
	r.expect(topic, "echo: m0")
	from := r.laptop
	for i, to := range []*station{r.station("desk"), r.hub} {
		if to != r.hub {
			to.join()
		}
		from.stop()
		topic.Say(fmt.Sprint("m", 2*i+1))
		eventually(t, "it waits", func() bool { return r.lettersOnServer(r.hub) == 1 })
		c, err := r.hub.link.current()
		r.is.NoErr(err)
		names, err := openRegistry(r.ctx, c, &r.hub.link.dir)
		r.is.NoErr(err)
		r.is.NoErr(names.end(r.ctx, agentKey("far"), r.hub.link.dir.get(agentKey("far")), released))
		r.hub.awaitOwner("far", "")
		topic.Say(fmt.Sprint("m", 2*i+2))
		eventually(t, "the sender is told", func() bool { return shown(topic, "no machine has far now") > i })

		r.is.NoErr(os.CopyFS(to.config.Root.Private("agents", "far"), os.DirFS(from.config.Root.Private("agents", "far"))))
		to.add("far")
		r.is.NoErr(to.fleet.Reload())
		r.expect(topic, fmt.Sprint("echo: m", 2*i+2))
		r.is.Equal(r.host.Calls()[2*i+2].Spec.Agent.Root, to.config.Root)
		from = to
	}
	r.laptop.join()
	topic.Say("m5")
	r.expect(topic, "echo: m5")
	r.is.Equal(r.prompts("far"), []string{"m0", "m1", "m2", "m3", "m4", "m5"})
	r.is.Equal(len(r.forum.Topics()), 2)
	r.awaitClean(r.hub)
}

func TestASendWaitsForAnAgentThatIsBeingMoved(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.laptop.stop()
	c, err := r.hub.link.current()
	r.is.NoErr(err)
	names, err := openRegistry(r.ctx, c, &r.hub.link.dir)
	r.is.NoErr(err)
	r.is.NoErr(names.end(r.ctx, agentKey("far"), r.hub.link.dir.get(agentKey("far")), released))
	r.hub.awaitOwner("far", "")
	remark, err := r.hub.client().Call(r.ctx, "send-detached", "far", "early")
	r.is.NoErr(err)
	r.is.True(strings.Contains(remark, "waits a day"))
	r.hub.add("far")
	r.is.NoErr(r.hub.fleet.Reload())
	r.expect(topic, "echo: ")
	r.is.Equal(r.prompts("far"), []string{"early"})
}

func TestALetterThatOvertakesAnotherIsNotTaken(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.laptop.join()
	take := func(seq, after int64) int64 {
		at, err := r.laptop.relay.inbox.take(letter{Agent: "far", Series: "S", Seq: seq, After: after, Oldest: 1}, "hub", func() ([]byte, error) {
			return json.Marshal(hermit.Message{ID: fmt.Sprint(seq), Chat: hermit.Chat{Channel: terminals, ID: "far"}, Text: fmt.Sprint("m", seq), Queue: true})
		})
		r.is.NoErr(err)
		return at.Seq
	}
	r.is.Equal([]int64{take(5, 1), take(1, 0), take(9, 5), take(5, 1), take(1, 0), take(9, 5)}, []int64{0, 1, 1, 5, 5, 9})
	eventually(t, "three turns have run", func() bool { return len(r.prompts("far")) == 3 })
	r.is.Equal(r.prompts("far"), []string{"m1", "m5", "m9"})
}

func TestStreamsThatVanishUnderAConnectionAreMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	for i, stream := range []string{mailStream, "OBJ_" + filesBucket} {
		r.hub.meets("laptop")
		c, err := r.hub.link.current()
		r.is.NoErr(err)
		r.is.NoErr(c.js.DeleteStream(r.ctx, stream))
		topic.Send(telegramtest.Post{Text: fmt.Sprint("file-", i), File: &telegramtest.File{Name: "a.txt", Data: []byte("a")}})
		r.is.True(strings.Contains(r.expect(topic, fmt.Sprint("echo: file-", i)).Text, "[Attached"))
	}
}

func TestWhatWaitsIsBounded(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.server.Kill()
	large := hermit.Message{Text: strings.Repeat("x", hermit.MaxText-100)}
	for range maxWaitingBytes / hermit.MaxText {
		r.is.NoErr(r.hub.relay.Forward("far", large))
	}
	r.is.True(errors.As(r.hub.relay.Forward("far", large), new(*fleet.Refusal)))
	topic.Say(strings.Repeat("y", 4000))
	r.expect(topic, "too many messages already wait")
}

func TestADamagedLetterIsReportedAndBlocksNoOther(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.server.Kill()
	for _, text := range []string{"one", "two", "three"} {
		topic.Say(text)
	}
	r.is.NoErr(r.bot.WaitAcked(r.ctx))
	r.hub.stop()
	files, err := filepath.Glob(filepath.Join(r.hub.relay.outbox.dir, "*.json"))
	r.is.NoErr(err)
	r.is.NoErr(os.WriteFile(files[0], []byte("{"), 0o600))
	r.hub.start()
	r.is.NoErr(os.Remove(files[1]))
	r.server.Start(t)
	r.expect(r.topic("asst"), "A stored message could not be read")
	r.expect(topic, "was removed or damaged")
	r.expect(topic, "echo: three")
}

func TestSeqNeverGoesBack(t *testing.T) {
	is := is.New(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	root := hermit.Root(t.TempDir())
	ahead := time.Now().AddDate(1, 0, 0).UnixNano() // as the clock once was
	is.NoErr(hermit.WriteFile(root.Private("cluster", "outbox", seriesFile), fmt.Appendf(nil, `{"name":"S","start":%d}`, ahead)))
	for last := ahead; last < ahead+3*runLength; {
		r := &relay{ctx: ended, link: &link{config: fleet.Config{Root: root}}}
		is.NoErr(r.outbox.load(r))
		is.NoErr(r.outbox.add("far", hermit.Message{}))
		is.True(r.outbox.last > last)
		last = r.outbox.last
		is.NoErr(os.Remove(r.outbox.path("far", last)))
	}
}

// The seed fixes the messages and the faults. What a fault hits also depends on timing.
func TestDeliveryUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range *deliverySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			deliverUnderFaults(t, rand.New(rand.NewPCG(uint64(seed), 19)))
		})
	}
}

func deliverUnderFaults(t *testing.T, random *rand.Rand) {
	r := newRelayRig(t)
	r.laptop.add("other")
	r.up()
	agents, topics := []string{"far", "other"}, []*telegramtest.Chat{r.topic("far"), r.topic("other")}
	stations := []*station{r.hub, r.laptop}
	var mu sync.Mutex
	var passed []*nats.Msg
	said := map[string][]string{}
	for i := range 120 {
		s := stations[random.IntN(2)]
		d := s.relay.depot.Load()
		switch fault, pick := random.IntN(24), random.IntN(1000); {
		case fault == 0:
			s.stop()
			s.start()
		case fault == 1 && pick < 500:
			r.server.Kill()
			r.server.Start(t)
		case fault == 1:
			r.server.Wipe()
			r.server.Start(t)
		case d == nil:
			time.Sleep(100 * time.Millisecond)
		case fault == 2:
			d.nc.Close()
		case fault == 3:
			_ = d.mail.Purge(r.ctx) // any of these may meet an earlier fault
		case fault < 7:
			s.record(func(m *nats.Msg) {
				mu.Lock()
				defer mu.Unlock()
				passed = append(passed, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
			})
		case fault < 12:
			mu.Lock()
			if len(passed) > 0 {
				_ = d.nc.PublishMsg(passed[pick%len(passed)])
			}
			mu.Unlock()
		}
		to, word := random.IntN(2), fmt.Sprintf("m%03d", i)
		topics[to].Say(word)
		said[agents[to]] = append(said[agents[to]], word)
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
	}
	for i, agent := range agents {
		topics[i].Say("end")
		r.expect(topics[i], "echo: end")
		// A clean stop fails the turn that it cuts, and may send a reply again.
		var answered []string
		failed := 0
		for _, m := range topics[i].Messages() {
			if word, ok := strings.CutPrefix(m.Text, "echo: "); ok {
				answered = append(answered, word)
			} else if strings.Contains(m.Text, "shut down") {
				failed++
			}
		}
		answered = slices.Compact(answered)
		turns := r.prompts(agent)
		r.is.Equal(turns[len(turns)-1], "end")
		r.is.True(increasing(turns[:len(turns)-1]))
		r.is.True(increasing(answered[:len(answered)-1]))
		if lost := len(said[agent]) + 1 - len(answered); lost > failed {
			t.Fatalf("%s: %d have no answer, and %d failures were reported: %v", agent, lost, failed, topics[i].Messages())
		}
	}
	r.awaitClean(r.hub, r.laptop)
}

func increasing(words []string) bool {
	return slices.IsSorted(words) && len(slices.Compact(slices.Clone(words))) == len(words)
}

func TestALetterInAnotherFormatIsAnsweredWithTheMismatch(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	r.laptop.meets("hub")
	// As a laptop of a later release would answer a letter, which it does not take.
	r.laptop.relay.inbox.mu.Lock()
	defer r.laptop.relay.inbox.mu.Unlock()
	topic.Say("hello")
	eventually(t, "it waits", func() bool { return r.hub.relay.Holds("far") })
	d := r.laptop.relay.depot.Load()
	m := d.message(receiptPrefix+"hub", nil)
	m.Header.Set(wireHeader, "99")
	r.is.NoErr(d.nc.PublishMsg(m))
	r.expect(topic, "the machine laptop has wire format 99")
}

func FuzzDecodeLetter(f *testing.F) {
	f.Add([]byte(`{"agent":"far","series":"S","seq":5,"after":4,"oldest":3,"message":{"id":"1","text":"hi"}}`))
	f.Add([]byte(`{"agent":"far","series":"S","seq":5,"oldest":5,"parcel":{"name":"S-5","size":300000}}`))
	f.Add([]byte(`{"agent":"../far","series":"S","seq":5,"oldest":5,"parcel":{"name":"S-5","size":-1}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := decodeLetter(data)
		if err != nil {
			return
		}
		is := is.New(t)
		is.True(filepath.IsLocal(l.Agent) && filepath.Base(l.Agent) == l.Agent)
		is.True(!strings.ContainsAny(token(l.Agent), ".*> "))
		is.True(l.After < l.Seq)
		is.True(l.Parcel == nil || l.Parcel.slices() <= maxLetter/sliceBytes)
		again, err := json.Marshal(l)
		is.NoErr(err)
		_, err = decodeLetter(again)
		is.NoErr(err)
	})
}

func FuzzDecodeCall(f *testing.F) {
	f.Add([]byte(`{"id":"1","do":"send","agent":"far","reply":{"kind":"answer","text":"hi"},"files":[{"file":"a.txt","parcel":{"name":"N","size":1}}]}`))
	f.Add([]byte(`{"id":"1","do":"send","reply":{"files":["/a"]}}`))
	f.Add([]byte(`{"id":"1","do":"send","files":[{"file":"../a","parcel":{"name":"N","size":1}}]}`))
	f.Add([]byte(`{"id":"1","do":"relocate","cause":{"text":"moved","moved_to":"7"},"rest":{"name":"N","size":9}}`))
	f.Add([]byte(`{"id":"1","do":"send","files":[{"file":"../a"}],"rest":{"name":"N","size":9}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decodeCall(data)
		if err != nil {
			return
		}
		is := is.New(t)
		is.Equal(len(c.Reply.Files), 0) // no path of this machine's
		for _, file := range c.Files {
			is.Equal(filepath.Dir(filepath.Join("spool", file.File)), "spool")
			is.True(file.Parcel.Size >= 0 && file.Parcel.Size <= hermit.MaxFile)
		}
	})
}
