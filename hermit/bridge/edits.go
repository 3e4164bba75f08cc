package bridge

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// editExt marks, in seenDir, the version of a message's latest edit.
const editExt = ".edit"

// versionOf is a hash of what an edit can change. A service also reports an edit
// when something else has changed, such as a reaction.
func versionOf(m hermit.Message) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%d %s", len(m.Text), m.Text)
	for _, a := range m.Files {
		fmt.Fprintf(sum, " %s %q %d", a.Kind, a.Name, a.Size)
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// originalKey returns the key of the message that m is an edit of, or "".
func originalKey(m hermit.Message) string {
	if !m.Edited || m.EditOf == "" {
		return ""
	}
	return keyOf(hermit.Message{Chat: m.Chat, ID: m.EditOf})
}

// version returns the latest version of a message, or "" if none is known.
func (s *store) version(key string) string {
	if key == "" {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if edited, _ := os.ReadFile(s.agent.Private(seenDir, key+editExt)); len(edited) > 0 {
		return string(edited)
	}
	if f := s.files[key]; f != nil {
		return f.version
	}
	first, _ := os.ReadFile(s.agent.Private(seenDir, key))
	return string(first)
}

// noteEdit makes m, if it is an edit of a known message, its latest version.
func (s *store) noteEdit(m hermit.Message) error {
	key := originalKey(m)
	if s.version(key) == "" {
		return nil
	}
	return internal.WriteFile(s.agent.Private(seenDir, key+editExt), []byte(versionOf(m)), internal.Cached)
}

// acceptEdit deals with an edit, unless that is to run as a message of its own.
func (in *intake) acceptEdit(rec *record) (done bool, err error) {
	b, m := in.b, rec.Message
	say := func(text string) (bool, error) { return true, in.answerAtOnce(rec, rec.quietAnswer(text)) }
	if key := originalKey(m); key != "" {
		switch b.store.version(key) {
		case rec.Version:
			return say("")
		case "":
			return say("The agent does not remember this message, so a change to it runs nothing. Send it anew if you want it run.")
		}
	}

	defer b.queue.shut()()
	isCommand := !rec.Deferred && b.commands.nameIn(m) != ""
	isEarlier := func(other hermit.Message) bool {
		return m.EditOf != "" && other.Chat == m.Chat && (other.ID == m.EditOf || other.EditOf == m.EditOf)
	}
	waiting := b.queue.takeLast(func(other *record) bool { return slices.ContainsFunc(other.messages(), isEarlier) })
	const noCommand = "An edit runs no command. Send the command as a new message."
	switch {
	case waiting == nil && isCommand:
		return say(noCommand)
	case waiting == nil:
		return false, nil
	case isCommand && len(waiting.Parts) == 0:
		b.outbox.answer(waiting, waiting.reply(hermit.Answer, ""))
		return say(sentences("The waiting message is withdrawn.", noCommand))
	}
	err = in.replace(waiting, slices.IndexFunc(waiting.messages(), isEarlier), rec)
	b.queue.add(waiting)
	if err != nil {
		return true, err
	}
	return say("The waiting message is replaced.")
}

// replace gives the ith message of a waiting record the text and files of an edit.
func (in *intake) replace(rec *record, i int, edit *record) error {
	before := rec.content
	messages := rec.messages()
	messages[i].Text = edit.Message.Text
	messages[i].Files = edit.Message.Files
	rec.Message, rec.Parts = messages[0], messages[1:]
	// The agent may have acted on the old text in an earlier attempt.
	rec.Message.Edited = rec.Message.Edited || rec.Retried || rec.Starts > 0
	rec.Invokes = false
	rec.StoppedIn = ""
	if i == 0 {
		rec.Kind = prompt
		rec.Deferred = edit.Deferred
		rec.Version = edit.Version
	}
	if err := in.b.store.try(rec); err != nil {
		rec.content = before
		return err
	}
	rec.input = nil
	return nil
}
