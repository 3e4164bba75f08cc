package bridge

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	recapFile = "recap.json" // under Agent.Private
	// A recap keeps the latest notes that fit these limits.
	maxNotes      = 20
	maxNoteBytes  = 6 << 10
	maxRecapBytes = 16 << 10

	recapStart = "[Outside this conversation, the user was sent the following in your name. It is context, not a request: do not repeat it or act on it unless asked.]"
	recapEnd   = "[End of what was sent. The new message follows.]"
)

// Announce is Post for something that the agent's conversation did not say and
// may be asked about, such as a reminder or the result of a scheduled run. The
// agent is shown it before its next prompt, also after a restart. It starts no
// turn. Only the latest 20 are kept, within 16 KiB, and 6 KiB of each.
func (b *Bridge) Announce(reply hermit.Reply) error {
	b.wire()
	if err := b.intake.open(); err != nil {
		return err
	}
	if b.AsideOnly {
		return b.Post(reply)
	}
	// The note comes first, so that no answer to the reply can be ahead of it.
	n := noteOf(reply)
	b.recap.add(n)
	err := b.Post(reply)
	if err != nil {
		b.recap.remove([]note{n})
	}
	return err
}

// A note is one thing that a chat has seen and the conversation has not.
type note struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

func noteOf(reply hermit.Reply) note {
	text := clip(strings.TrimSpace(reply.Text), maxNoteBytes)
	for _, file := range reply.Files {
		text = join(text, "[File: "+filepath.Base(file)+"]")
	}
	return note{ID: rand.Text(), Time: time.Now(), Text: clip(text, maxRecapBytes/2)}
}

// A recap is the notes that wait for the next prompt. They are only on disk, and
// a failure there costs no reply and no turn.
type recap struct {
	b *Bridge

	mu sync.Mutex
	// lent has the ids of the notes that are on their way to the model.
	lent []string
}

func (r *recap) add(n note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := append(r.read(), n)
	size := 0
	for _, n := range notes {
		size += len(n.Text)
	}
	for len(notes) > maxNotes || size > maxRecapBytes {
		size -= len(notes[0].Text)
		notes = notes[1:]
	}
	r.write(notes)
}

func (r *recap) remove(notes []note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write(slices.DeleteFunc(r.read(), func(n note) bool { return hasNote(notes, n.ID) }))
}

func hasNote(notes []note, id string) bool {
	return slices.ContainsFunc(notes, func(n note) bool { return n.ID == id })
}

// before puts the notes before a prompt. They stay on disk until settle is told
// that the model got them, and meanwhile go with no other prompt.
func (r *recap) before(prompt string) (text string, settle func(heard bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := slices.DeleteFunc(r.read(), func(n note) bool { return slices.Contains(r.lent, n.ID) })
	if len(notes) == 0 {
		return prompt, func(bool) {}
	}
	parts := []string{recapStart}
	for _, n := range notes {
		r.lent = append(r.lent, n.ID)
		parts = append(parts, "[At "+n.Time.Local().Format("2006-01-02 15:04 MST")+"]\n"+quote(n.Text))
	}
	return join(append(parts, recapEnd, prompt)...), func(heard bool) {
		if heard {
			r.remove(notes)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lent = slices.DeleteFunc(r.lent, func(id string) bool { return hasNote(notes, id) })
	}
}

func (r *recap) read() []note {
	notes, err := internal.ReadJSON[[]note](r.b.Agent.Private(recapFile))
	if internal.IgnoreMissing(err) != nil {
		r.b.warn("read what the chat has seen", err)
		return nil
	}
	return notes
}

func (r *recap) write(notes []note) {
	path := r.b.Agent.Private(recapFile)
	if len(notes) == 0 {
		r.b.warn("clear what the chat has seen", internal.IgnoreMissing(os.Remove(path)))
		return
	}
	r.b.warn("note what the chat has seen", internal.WriteJSON(path, notes, internal.Flushed))
}

// converseWithRecap is converse for a prompt that is text.
func (t *turn) converseWithRecap(p hermit.Prompt) (hermit.Result, error) {
	if isAside(t.m) || t.head.StoppedIn != "" { // that prompt may be replaced
		return t.converse(p)
	}
	text, settle := t.b.recap.before(p.Text)
	p.Text = text
	res, err := t.converse(p)
	settle(err == nil || t.call.hasStirred())
	return res, err
}

// steerWithRecap gives the running turn a correction, after what the chat has
// seen since that turn began.
func (t *turn) steerWithRecap(host hermit.Steerer, rec *record) error {
	in := rec.input
	text, settle := t.b.recap.before(in.text)
	err := host.Steer(t.ctx, hermit.Prompt{Text: text, Images: in.images, Asker: rec.Message.Asker(), Said: strings.TrimPrefix(in.text, heading(rec.Message)), Attached: in.attached})
	settle(err == nil)
	return err
}
