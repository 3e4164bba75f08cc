package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	mailStream = "HERMIT-MAIL"
	// A letter's subject is mailPrefix, then its machine, the one it is from, and its agent.
	mailPrefix    = "hermit.mail."
	receiptPrefix = "hermit.receipt." // and the machine that sent the letters

	// Past these the server drops the oldest letters, which their senders still have.
	mailBytes = 128 << 20
	mailLife  = 7 * 24 * time.Hour

	// maxLetter has room for MaxText with every byte escaped, and a quote.
	maxLetter = 8 * hermit.MaxText
)

func mailSubject(to, from, agent string) string {
	return mailPrefix + to + "." + from + "." + token(agent)
}

func (d *depot) setUpMail() (err error) {
	d.mail, err = d.js.CreateOrUpdateStream(d.ctx, jetstream.StreamConfig{
		Name: mailStream, Subjects: []string{mailPrefix + ">"}, Retention: jetstream.WorkQueuePolicy,
		MaxBytes: mailBytes, MaxAge: mailLife, Discard: jetstream.DiscardOld, Replicas: d.settings.Replicas,
	})
	return err
}

// A letter is a message on its way to an agent.
type letter struct {
	Agent string `json:"agent"`
	// Series names the outbox, in which Seq only grows.
	Series string `json:"series"`
	Seq    int64  `json:"seq"`
	// After is the letter to this agent that must be taken first, or 0. Oldest is
	// the first that the outbox still has.
	After  int64 `json:"after,omitempty"`
	Oldest int64 `json:"oldest"`
	// The JSON of the message is in one of these.
	Message json.RawMessage `json:"message,omitempty"`
	Parcel  *parcel         `json:"parcel,omitempty"`
}

func decodeLetter(data []byte) (l letter, err error) {
	if err := json.Unmarshal(data, &l); err != nil {
		return l, err
	}
	switch {
	case l.Series == "" || len(l.Series) > 64:
		return l, errors.New("it names no series")
	case l.After < 0 || l.After >= l.Seq || l.Oldest <= 0 || l.Oldest > l.Seq:
		return l, fmt.Errorf("its numbers are out of order: %d, after %d, from %d", l.Seq, l.After, l.Oldest)
	case (l.Parcel == nil) == (len(l.Message) == 0):
		return l, errors.New("it must hold either a message or a parcel")
	case l.Parcel != nil:
		err = l.Parcel.check(maxLetter)
	}
	return l, errors.Join(err, hermit.CheckName(l.Agent))
}

// A mark says how far an agent's machine has got with one series of letters. The
// letters up to Seq are on its disk, but for those that it has refused.
type mark struct {
	Seq     int64            `json:"seq"`
	Refused map[int64]string `json:"refused,omitempty"`
}

// A receipt is a mark on its way back. Any one makes up for all before it.
type receipt struct {
	Agent  string `json:"agent"`
	Series string `json:"series"`
	Mark   mark   `json:"mark"`
	// Problem is why the next letter cannot be taken for now.
	Problem string `json:"problem,omitempty"`
}
