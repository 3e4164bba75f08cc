package bridge

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The folders of a bridge, under Agent.Private.
const (
	queueDir = "queue"     // <seq>-<key>.json, a record
	filesDir = "files"     // <key>/, what a record's prompt and replies need
	seenDir  = "seen"      // <key>, empty, for each message that was dealt with
	asideDir = "set-aside" // <seq>-<key>/, a record that was given up, and its files
)

const (
	recordExt = ".json"
	// ranExt marks a record whose turn ended but whose answer could not be
	// written. A full disk still allows a rename.
	ranExt = ".ran"

	// keepSeen is far more than a channel delivers again: Telegram, 100.
	keepSeen = 512
	// pruneEvery is the number of messages between two looks at seenDir.
	pruneEvery = 128
	keepAside  = 100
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
)

// A record is a message and what has become of it.
type record struct {
	State   state          `json:"state"`
	Kind    kind           `json:"kind,omitempty"`
	Message hermit.Message `json:"message,omitzero"`
	// Parts are the later messages of an album or a split paste.
	Parts []hermit.Message `json:"parts,omitempty"`
	// Starts counts the turns that began and have not ended.
	Starts int `json:"starts,omitempty"`
	// Retried says that an outage ended a turn which had already used tools.
	Retried bool `json:"retried,omitempty"`
	// Replies are those yet to be sent, and Order their place in the outbox.
	Replies []hermit.Reply `json:"replies,omitempty"`
	Order   int64          `json:"order,omitempty"`
	// Refused says that the first reply stands in for one that was set aside.
	Refused bool `json:"refused,omitempty"`

	seq int64
	key string
	// ext is that of the file, or empty if there is none yet.
	ext string
	// dirty says that the file is behind.
	dirty bool
	// fleeting marks a remark that is not worth a file.
	fleeting bool
	// told is the last reason for waiting that the sender was given.
	told string
	// input is kept from a turn that was held, so files are fetched once.
	input *input
	// question is set on the remark that shows one.
	question *question
	sending  bool
	failures int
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
func (rec *record) waits() bool { return rec.State == queued && rec.Kind != command }

func (rec *record) messages() []hermit.Message {
	return append([]hermit.Message{rec.Message}, rec.Parts...)
}

func (rec *record) reply(kind hermit.ReplyKind, text string) hermit.Reply {
	return hermit.Reply{Chat: rec.Message.Chat, Kind: kind, To: rec.Message.ID, Text: text}
}

func (b *Bridge) path(rec *record) string { return b.agent().Private(queueDir, rec.name()+rec.ext) }

// nextSeq follows the clock, so that another process's records sort in, and
// never goes back.
func (b *Bridge) nextSeq() int64 {
	b.lastSeq = max(b.lastSeq+1, time.Now().UnixNano())
	return b.lastSeq
}

// load reads the records that are not in memory yet. Like all that follows, it
// needs mu.
func (b *Bridge) load() error {
	entries, err := os.ReadDir(b.agent().Private(queueDir))
	if internal.IgnoreMissing(err) != nil {
		return err
	}
	known := map[string]bool{}
	for _, rec := range b.records {
		known[rec.name()+rec.ext], known[rec.key] = true, true
	}
	for _, e := range entries {
		path := b.agent().Private(queueDir, e.Name())
		if strings.HasPrefix(e.Name(), ".") {
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
				_ = os.Remove(path) // half written when the program died
			}
			continue
		}
		if known[e.Name()] {
			continue
		}
		rec, err := readRecord(path)
		if err != nil {
			b.discard(path, err)
			continue
		}
		if known[rec.key] || b.seen(rec.key) {
			_ = os.Remove(path) // its write was reported as failed, so it came again
			continue
		}
		known[rec.key] = true
		b.lastSeq = max(b.lastSeq, rec.seq, rec.Order)
		b.records = append(b.records, rec)
	}
	slices.SortFunc(b.records, func(x, y *record) int { return cmp.Compare(x.seq, y.seq) })
	b.loaded = true
	return nil
}

func readRecord(path string) (*record, error) {
	rec := &record{ext: filepath.Ext(path)}
	seq, key, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), rec.ext), "-")
	rec.seq, _ = strconv.ParseInt(seq, 10, 64)
	rec.key = key
	if _, err := hex.DecodeString(key); err != nil || key == "" || rec.name()+rec.ext != filepath.Base(path) ||
		rec.ext != recordExt && rec.ext != ranExt {
		return nil, errors.New("its name is not that of a record")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, rec); err != nil {
		return nil, err
	}
	if rec.State != queued && rec.State != started && rec.State != answered {
		return nil, fmt.Errorf("unknown state %q", rec.State)
	}
	if rec.State != answered && len(rec.Replies) > 0 {
		return nil, errors.New("it has replies and is not answered")
	}
	return rec, nil
}

// recover settles what a crash left half done.
func (b *Bridge) recover() {
	merged := map[string]bool{}
	for _, rec := range b.records {
		for _, m := range rec.Parts {
			merged[keyOf(m)] = true
		}
	}
	for _, rec := range slices.Clone(b.records) {
		if rec.Kind == welcome {
			b.warn("note the welcome", b.markWelcomed())
		}
		switch {
		case merged[rec.key], rec.State == answered && len(rec.Replies) == 0:
			b.retire(rec)
		case rec.State == answered:
		case rec.ext == ranExt:
			b.answer(rec, rec.reply(hermit.Failure, "This was dealt with, but the answer was lost because the disk could not be written. It was not run again."))
		case rec.State == queued:
		case rec.Kind == command:
			b.answer(rec, rec.reply(hermit.Failure, "The program stopped during this command. Send it again if it is still needed."))
		case rec.Starts < 2:
			rec.State = queued
		default:
			where := b.setAside(rec, "the program stopped twice during its turn", nil)
			b.answer(rec, rec.reply(hermit.Failure, "The program stopped twice while working on this message, so it is set aside"+where+". Send it again to retry."))
		}
	}
}

// save brings the file of rec up to date. A record with nothing left to send
// becomes an entry in seenDir, and is forgotten.
func (b *Bridge) save(rec *record) error {
	var err error
	if b.beforeWrite != nil && !rec.fleeting {
		err = b.beforeWrite()
	}
	switch {
	case err != nil:
	case rec.State == answered && len(rec.Replies) == 0:
		err = b.remove(rec)
	case !rec.fleeting:
		err = b.write(rec)
	}
	rec.dirty = err != nil
	if err != nil {
		b.diskFailed(rec, err)
	}
	return err
}

func (b *Bridge) write(rec *record) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	if rec.ext == "" {
		err = hermit.WriteFile(b.path(rec)+recordExt, data)
	} else {
		err = hermit.WriteFile(b.path(rec), data)
	}
	if err != nil {
		return err
	}
	rec.ext = cmp.Or(rec.ext, recordExt)
	b.diskWorked()
	return nil
}

// remove is not flushed: after a power cut the worst is a reply sent again.
func (b *Bridge) remove(rec *record) error {
	switch {
	case rec.fleeting:
	case rec.Message.ID != "":
		if err := b.remember(rec); err != nil {
			return err
		}
	case rec.ext != "":
		if err := os.Remove(b.path(rec)); internal.IgnoreMissing(err) != nil {
			return err
		}
	}
	if !rec.fleeting {
		_ = os.RemoveAll(b.agent().Private(filesDir, rec.key))
	}
	b.forget(rec)
	return nil
}

func (b *Bridge) remember(rec *record) error {
	seen := b.agent().Private(seenDir, rec.key)
	if err := os.MkdirAll(filepath.Dir(seen), 0o700); err != nil {
		return err
	}
	if err := os.Rename(b.path(rec), seen); internal.IgnoreMissing(err) != nil {
		return err
	}
	if err := os.WriteFile(seen, nil, 0o600); err != nil {
		return err
	}
	if b.retired%pruneEvery == 0 {
		b.pruneSeen()
	}
	b.retired++
	return nil
}

func (b *Bridge) seen(key string) bool {
	_, err := os.Lstat(b.agent().Private(seenDir, key))
	return err == nil
}

func (b *Bridge) pruneSeen() {
	entries, _ := os.ReadDir(b.agent().Private(seenDir))
	if len(entries) <= keepSeen {
		return
	}
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(x, y fs.FileInfo) int { return x.ModTime().Compare(y.ModTime()) })
	for _, f := range files[:max(0, len(files)-keepSeen)] {
		_ = os.Remove(b.agent().Private(seenDir, f.Name()))
	}
}

func (b *Bridge) forget(rec *record) {
	b.records = slices.DeleteFunc(b.records, func(r *record) bool { return r == rec })
	if len(b.records) == 0 {
		b.records = nil
	}
}

func (b *Bridge) retire(rec *record) {
	rec.State, rec.Replies = answered, nil
	_ = b.save(rec) // retried
}

// answer ends rec's turn for good. If the disk refuses the replies, they go
// out from memory.
func (b *Bridge) answer(rec *record, replies ...hermit.Reply) {
	for _, m := range rec.Parts {
		replies = append(replies, hermit.Reply{Chat: m.Chat, Kind: hermit.Answer, To: m.ID})
	}
	rec.State, rec.Replies, rec.Order, rec.input = answered, replies, b.nextSeq(), nil
	if b.save(rec) != nil && rec.ext == recordExt {
		if os.Rename(b.path(rec), b.agent().Private(queueDir, rec.name()+ranExt)) == nil {
			rec.ext = ranExt
		}
	}
}
