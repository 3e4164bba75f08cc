package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// marksFile is among an agent's own files, so that it moves with the agent. It has
// a mark for each series from which the agent has had a letter.
const marksFile = "received.json"

// handFile has a letter from before its bridge gets it until its mark is written.
const handFile = "in-hand.json"

// An inbox gives this machine's agents their letters, each once and in order.
type inbox struct {
	relay     *relay
	recovered sync.Once

	mu sync.Mutex
	// unwritten has, by agent, the marks that the disk has refused.
	unwritten map[string]map[string]mark
}

// run takes letters from the stream until the connection ends.
func (in *inbox) run(d *depot) error {
	// A new consumer begins with the oldest letter. The last one would hold back
	// those that it had handed out, and give later ones first.
	name := in.relay.Self()
	if err := d.mail.DeleteConsumer(d.ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	consumer, err := d.mail.CreateConsumer(d.ctx, jetstream.ConsumerConfig{
		Durable: name, FilterSubject: mailPrefix + name + ".>", AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: sliceLimit, InactiveThreshold: time.Hour, MemoryStorage: true,
	})
	if err != nil {
		return err
	}
	letters, err := consumer.Messages(jetstream.PullMaxMessages(16), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return err
	}
	defer letters.Stop()
	defer context.AfterFunc(d.ctx, letters.Stop)()
	for {
		m, err := letters.Next()
		if err != nil {
			return cmp.Or(context.Cause(d.ctx), fmt.Errorf("%w (it has stopped passing on messages: %w)", ErrUnreachable, err))
		}
		if in.relay.ctx.Err() != nil {
			continue // the fleet is stopping, and the server keeps it for the next start
		}
		in.open(d, m)
		_ = m.Ack() // whatever became of it: its sender keeps it until it has the receipt
	}
}

// open takes a letter, and answers with a receipt.
func (in *inbox) open(d *depot, m jetstream.Msg) {
	from, err := sender(m.Headers())
	var l letter
	if err == nil {
		l, err = decodeLetter(m.Data())
	}
	r := receipt{Agent: l.Agent, Series: l.Series}
	if err == nil {
		r.Mark, err = in.take(l, from, func() ([]byte, error) {
			if l.Parcel == nil {
				return l.Message, nil
			}
			var whole bytes.Buffer
			err := d.get(d.ctx, *l.Parcel, &whole)
			return whole.Bytes(), err
		})
	}
	if err != nil {
		in.relay.link.log.Warn("could not take a message", "from", from, "agent", l.Agent, "error", err)
		r.Problem = err.Error()
	}
	if data, err := json.Marshal(r); err == nil && from != "" {
		_ = d.nc.PublishMsg(d.message(receiptPrefix+from, data)) // without it the letter comes again
	}
}

// take stores a letter if it is the next of its series, and returns the series'
// mark. from is empty for a letter of this machine's own.
func (in *inbox) take(l letter, from string, read func() ([]byte, error)) (mark, error) {
	in.recover()
	return in.takeNext(l, from, read)
}

// inHand is the content of handFile.
type inHand struct {
	From   string `json:"from"`
	Letter letter `json:"letter"`
}

func (in *inbox) handPath() string { return in.relay.link.config.Root.Private("cluster", handFile) }

// recover finishes with the letter that a crash came in the middle of, while the
// bridge still knows whether it has it. Its sender may be away for much longer.
func (in *inbox) recover() {
	in.recovered.Do(func() {
		h, err := internal.ReadJSON[inHand](in.handPath())
		if err == nil && hermit.CheckName(h.Letter.Agent) == nil {
			_, _ = in.takeNext(h.Letter, h.From, func() ([]byte, error) { return h.Letter.Message, nil }) // else it comes again
		}
		_ = os.Remove(in.handPath())
	})
}

func (in *inbox) takeNext(l letter, from string, read func() ([]byte, error)) (mark, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.relay.link.names.admit(l.Agent); err != nil {
		return mark{}, fleet.ErrNotHere // its name has gone, and the fleet is about to let go of it
	}
	path := hermit.Agent{Root: in.relay.link.config.Root, Name: l.Agent}.Private(marksFile)
	marks, behind := in.unwritten[l.Agent]
	if !behind {
		var err error
		if marks, err = readMarks(path); err != nil {
			return mark{}, err
		}
	}
	at := marks[l.Series]
	if l.Seq > at.Seq && l.After <= at.Seq {
		defer os.Remove(in.handPath())
		err := in.deliver(l, from, read)
		refusal, refused := errors.AsType[*fleet.Refusal](err)
		if err != nil && !refused {
			return mark{}, err
		}
		at.Seq = l.Seq
		at.Refused = maps.Clone(at.Refused) // an earlier receipt may still be in use
		maps.DeleteFunc(at.Refused, func(seq int64, _ string) bool { return seq < l.Oldest })
		if refused {
			at.Refused = with(at.Refused, l.Seq, refusal.Reason)
		}
		marks = with(marks, l.Series, at)
		behind = true
	}
	if !behind {
		return at, nil
	}
	if err := internal.WriteJSON(path, marks, internal.Flushed); err != nil {
		in.unwritten = with(in.unwritten, l.Agent, marks)
		return mark{}, err
	}
	delete(in.unwritten, l.Agent)
	return at, nil
}

// readMarks takes a damaged file for none, since no retry would mend it. The
// bridge still knows its recent messages.
func readMarks(path string) (marks map[string]mark, err error) {
	data, err := internal.ReadFile(path)
	if err != nil || json.Unmarshal(data, &marks) != nil {
		return nil, internal.IgnoreMissing(err)
	}
	return marks, nil
}

func (in *inbox) deliver(l letter, from string, read func() ([]byte, error)) error {
	data, err := read()
	if err != nil {
		return err
	}
	var m hermit.Message
	if err := json.Unmarshal(data, &m); err != nil {
		return &fleet.Refusal{Reason: "it arrived damaged: " + err.Error()}
	}
	l.Message, l.Parcel = data, nil
	if err := internal.WriteJSON(in.handPath(), inHand{from, l}, internal.Cached); err != nil {
		in.relay.link.log.Warn("could not note a message", "error", err) // /stop must work on a full disk
	}
	m.Chat.Machine = from
	return in.relay.gateway.Deliver(l.Agent, m)
}

// with sets a key in a map that may be nil.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
