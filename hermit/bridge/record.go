package bridge

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	recordExt = ".json"
	// ranExt marks a record whose turn ended but whose answer could not be
	// written. A full disk still allows a rename.
	ranExt = ".ran"
)

type state string

const (
	queued   state = "queued"
	started  state = "started"
	answered state = "answered" // and sent, once Replies is empty
)

type kind string

const (
	prompt  kind = ""
	command kind = "command"
	compact kind = "compact"
	welcome kind = "welcome"
	posted  kind = "posted" // replies to no record of their own
	sequel  kind = "sequel" // the rest of a turn that the agent began by itself
)

// A record is a message and what has become of it. It has one owner at a time,
// which alone touches it: the queue, then a turn or a command, then the outbox.
type record struct {
	content
	seq int64
	key string
	// ran says that its file has ranExt.
	ran bool
	// restored says that it was read from its file, so that told is not known.
	restored bool

	// told is the last reason for waiting that the sender was given.
	told string
	// input is kept from a turn that was held, so files are fetched once.
	input *input
	// turnedAway is since when its provider has been busy or out of reach.
	turnedAway time.Time
	// said is what the turns that were held have sent, so that it shows once.
	said []string
}

// toldToWait is a record's told when no one reason counts as known.
const toldToWait = "waiting"

// content is what the file of a record holds.
type content struct {
	State   state          `json:"state"`
	Kind    kind           `json:"kind,omitempty"`
	Message hermit.Message `json:"message,omitzero"`
	// Parts are the later messages of an album or a split paste, and once it is
	// answered those that steered its turn.
	Parts []hermit.Message `json:"parts,omitempty"`
	// Version is versionOf the message as it came, to know a later edit by.
	Version string `json:"version,omitempty"`
	// Deferred says that the text starts with /queue, which is not for the agent.
	Deferred bool `json:"deferred,omitempty"`
	// Invokes says that the text, as its sender wrote it, may name a command of the CLI.
	Invokes bool `json:"invokes,omitempty"`
	// Steers is the key of the record whose turn this one was meant for.
	Steers string `json:"steers,omitempty"`
	// Starts counts the turns that began and have not ended.
	Starts int `json:"starts,omitempty"`
	// Retried says that an outage ended a turn which had already used tools.
	Retried bool `json:"retried,omitempty"`
	// StoppedIn is the session in which a hold stopped its turn midway.
	StoppedIn string `json:"stopped_in,omitempty"`
	// Replies are those yet to be sent, and Order their place in the outbox.
	Replies []hermit.Reply `json:"replies,omitempty"`
	Order   int64          `json:"order,omitempty"`
	// Unreported says that it was posted where no OnAct heard of it.
	Unreported bool `json:"unreported,omitempty"`
	// Refused says that the first reply stands in for one that was set aside.
	Refused bool `json:"refused,omitempty"`
}

func keyOf(m hermit.Message) string {
	if m.ID == "" {
		m.ID = rand.Text()
	}
	sum := sha256.Sum256([]byte(m.Chat.Channel + "\x00" + m.Chat.ID + "\x00" + m.ID))
	return hex.EncodeToString(sum[:12])
}

func (rec *record) name() string { return fmt.Sprintf("%019d-%s", rec.seq, rec.key) }

// waits reports whether rec is a turn that has not begun.
func (rec *record) waits() bool { return rec.State == queued && rec.Kind != command && !rec.ran }

// finished reports whether nothing is left to do or send.
func (c content) finished() bool { return c.State == answered && len(c.Replies) == 0 }

func (rec *record) messages() []hermit.Message {
	return append([]hermit.Message{rec.Message}, rec.Parts...)
}

func (rec *record) readdress(to func(hermit.Chat) hermit.Chat) {
	rec.Message.Chat = to(rec.Message.Chat)
	for i, m := range rec.Parts {
		rec.Parts[i].Chat = to(m.Chat)
	}
	for i, r := range rec.Replies {
		rec.Replies[i].Chat = to(r.Chat)
	}
}

func (rec *record) reply(kind hermit.ReplyKind, text string) hermit.Reply {
	return hermit.Reply{Chat: rec.Message.Chat, Kind: kind, To: rec.Message.ID, Text: text}
}

// notice is a word of the bridge's about rec, which makes no sound.
func (rec *record) notice(text string) hermit.Reply {
	reply := rec.reply(hermit.Notice, text)
	reply.Quiet = true
	return reply
}

// quietAnswer is a last word that only acknowledges rec.
func (rec *record) quietAnswer(text string) hermit.Reply {
	reply := rec.notice(text)
	reply.Kind = hermit.Answer
	return reply
}

// ownText is the text of a command, with that of its parts.
func (rec *record) ownText() string { return passages(rec.messages())[0].text() }

// copy returns what is to be stored of rec, sharing nothing that will change.
func (rec *record) copy() *record {
	c := &record{content: rec.content, seq: rec.seq, key: rec.key}
	c.Replies = slices.Clone(rec.Replies)
	return c
}

func readRecord(path string) (*record, error) {
	ext := filepath.Ext(path)
	seq, key, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ext), "-")
	rec := &record{key: key, ran: ext == ranExt, restored: true}
	rec.seq, _ = strconv.ParseInt(seq, 10, 64)
	if _, err := hex.DecodeString(key); err != nil || key == "" || rec.name()+ext != filepath.Base(path) || ext != recordExt && ext != ranExt {
		return nil, errors.New("its name is not that of a record")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &rec.content); err != nil {
		return nil, err
	}
	if rec.State != queued && rec.State != started && rec.State != answered {
		return nil, fmt.Errorf("unknown state %q", rec.State)
	}
	if rec.Version == "" { // the first release wrote none
		rec.Version = versionOf(rec.Message)
	}
	if rec.State != answered && len(rec.Replies) > 0 {
		return nil, errors.New("it has replies and is not answered")
	}
	return rec, nil
}
