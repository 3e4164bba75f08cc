package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/hermitkit/hermitkit/hermit"
)

// partialFrom is the length from which a text may be part of a paste. A client
// that splits one looks for a good place to cut, from half the limit on.
const partialFrom = 2000

// forwardSpan is the most seconds between a comment and its forward. After a
// pause in polling, messages that have nothing to do with each other share a poll.
const forwardSpan = 3

// continued reports whether the sender's next message among later is a forward
// that was sent with u: after it as its comment, or as another forward.
func (u update) continued(later []update) bool {
	m := u.Message
	if m == nil {
		return false
	}
	name, _, args := cutCommand(m.Text)
	if isComment := m.Text != "" && (name == "" || args != ""); !isComment && m.Origin == nil {
		return false
	}
	for _, v := range later {
		if next := v.Message; next != nil && next.From.ID == m.From.ID && next.place() == m.place() {
			return next.Origin != nil && next.Date-m.Date <= forwardSpan
		}
	}
	return false
}

// toMessage reports false for an update that says nothing to this bot.
func (u update) toMessage(me Identity) (hermit.Message, bool) {
	switch {
	case u.Message != nil:
		if m, moved := u.Message.migration(me); moved {
			return m, true
		}
		return u.Message.toMessage(me)

	case u.Edited != nil:
		// A live location is edited every few seconds, with nothing to say.
		m, ok := u.Edited.toMessage(me)
		m.EditOf = m.ID
		m.ID += fmt.Sprint(":edit", u.ID)
		m.Edited, m.Album, m.Partial = true, "", false
		m.Time = time.Unix(cmp.Or(u.Edited.EditDate, u.Edited.Date), 0)
		return m, ok && u.Edited.Location == nil

	case u.Tap != nil && u.Tap.Message != nil && u.Tap.Data != "":
		group := u.Tap.Message.Chat.Type != "private"
		return hermit.Message{
			ID:   fmt.Sprintf("%d:tap%s", me.ID, u.Tap.ID),
			Chat: u.Tap.Message.place(), From: u.Tap.From.sender(), Time: time.Now(),
			Group: group, Addressed: group, Button: u.Tap.Data,
		}, true
	}
	return hermit.Message{}, false
}

// migration gives one Message for the two that announce a move, in the old chat
// and in the new.
func (m *message) migration(me Identity) (hermit.Message, bool) {
	from, to := cmp.Or(m.MigrateFrom, m.Chat.ID), cmp.Or(m.MigrateTo, m.Chat.ID)
	return hermit.Message{
		ID:   fmt.Sprintf("%d:%d:moved", me.ID, from),
		Chat: hermit.Chat{ID: strconv.FormatInt(from, 10)}, MovedTo: strconv.FormatInt(to, 10),
	}, from != to
}

func (m *message) toMessage(me Identity) (hermit.Message, bool) {
	out := hermit.Message{
		ID:   fmt.Sprintf("%d:%d:%d", me.ID, m.Chat.ID, m.ID),
		Chat: m.place(), From: m.From.sender(), Time: time.Unix(m.Date, 0),
		Text: m.content(), Files: m.attachments(), Album: m.Album,
		Group:   m.Chat.Type != "private",
		Partial: utf16Len(m.Text) >= partialFrom,
	}
	if m.SenderChat != nil {
		out.From = hermit.Sender{Name: m.SenderChat.name()}
	}
	out.Quote, out.QuotedFrom, out.QuotedFiles = m.quoted(me)
	if parent := m.parent(); parent != nil && parent.From.ID == me.ID && m.picked() != "" {
		out.QuoteOf = parent.content()
	}
	addressed := m.mentions(me) || m.parent() != nil && m.parent().From.ID == me.ID

	if m.Origin != nil {
		out.ForwardedFrom = m.Origin.name()
	} else if name, bot, rest := cutCommand(m.asCommand(out.Text)); name != "" {
		if bot != "" && !strings.EqualFold(bot, me.Username) {
			return out, false
		}
		out.Text, addressed = "/"+name+rest, true
	}
	if out.Text != m.Text && needsBreak(m.Text, out.Text) {
		out.Text += "\n"
	}
	out.Addressed = out.Group && addressed
	return out, out.Text != "" || out.Files != nil
}

// needsBreak reports whether marked, the Markdown of a part of a paste, must end
// its own line. A part of full length is taken for one cut within a word, and is
// joined to the next with nothing between.
func needsBreak(typed, marked string) bool {
	const full = 4096
	return typed != "" && utf16Len(marked) >= full && (utf16Len(typed) < full || strings.HasSuffix(marked, "```"))
}

// parent returns the message of the same chat and topic that m replies to, or nil.
func (m *message) parent() *message {
	// In a topic, a message that replies to nothing replies to the topic's creation.
	if m.ReplyTo == nil || m.ReplyTo.TopicCreated != nil {
		return nil
	}
	return m.ReplyTo
}

// quoted returns what m replies to. Its author is left out if that is the
// sender or the bot.
func (m *message) quoted(me Identity) (text, author string, files []hermit.Attachment) {
	var by origin
	switch parent := m.parent(); {
	case parent != nil:
		by, files = parent.author(), parent.attachments()
		text = cmp.Or(parent.item(m.ReplyToTask, m.ReplyToOption), parent.content())
	case m.External != nil:
		by, files = m.External.Origin, slices.Concat(m.External.media.files(), m.External.extras.files())
		text = m.External.describe()
	case m.ReplyToStory != nil:
		by, text = origin{Chat: m.ReplyToStory.Chat}, note("story", unreadable)
	default:
		return m.picked(), "", nil
	}
	text = cmp.Or(m.picked(), text)
	switch {
	case text == "" && files != nil:
		text = note(string(files[0].Kind), files[0].Name)
	case text == "":
		text = note("a message", unreadable)
	}
	if id := by.User.ID; id == 0 || id != me.ID && id != m.From.ID {
		author = by.name()
	}
	return text, author, files
}

// picked returns the part of a message that m quotes, if any.
func (m *message) picked() string {
	var parts []string
	for _, n := range m.Quote.Rich {
		parts = append(parts, n.inline())
	}
	return cmp.Or(strings.Join(parts, "\n"), newStyledText(m.Quote.Text, m.Quote.Entities).markdown())
}

// author returns whose words m holds, which for a forward is not who sent it.
func (m *message) author() origin {
	switch {
	case m.Origin != nil:
		return *m.Origin
	case m.SenderChat != nil:
		return origin{SenderChat: *m.SenderChat}
	}
	return origin{User: m.From}
}

func (o origin) name() string {
	return cmp.Or(o.User.name(), o.UserName, o.SenderChat.name(), o.Chat.name(), "someone")
}

// asCommand returns the text to look for a command in: content, or the text
// less the formatting that would hide a command or spoil its argument.
func (m *message) asCommand(content string) string {
	if plain, ok := m.written().command(); ok {
		return plain
	}
	return content
}

// cutCommand takes "/name@bot rest" apart. The name is empty if text is no
// command, as when it starts with a path.
func cutCommand(text string) (name, bot, rest string) {
	word := text
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		word, rest = text[:i], text[i:]
	}
	word, slash := strings.CutPrefix(word, "/")
	name, bot, _ = strings.Cut(word, "@")
	if !slash || strings.Trim(name+bot, wordChars) != "" {
		return "", "", ""
	}
	return name, bot, rest
}

func (m *message) place() hermit.Chat {
	chat := hermit.Chat{ID: strconv.FormatInt(m.Chat.ID, 10)}
	if m.InTopic && m.Thread != 0 { // a reply thread has a Thread too
		chat.Topic = strconv.FormatInt(m.Thread, 10)
	}
	return chat
}

func (p peer) name() string { return cmp.Or(p.Title, strings.TrimSpace(p.FirstName+" "+p.LastName)) }

func (p peer) sender() hermit.Sender {
	s := hermit.Sender{Name: p.name()}
	if p.ID != 0 && !p.IsBot {
		s.ID = strconv.FormatInt(p.ID, 10)
	}
	return s
}

// written returns the text or caption.
func (m *message) written() styledText {
	return newStyledText(m.Text+m.Caption, slices.Concat(m.Entities, m.CaptionEntities))
}

func (m *message) blocks() []richNode {
	if m.Rich == nil {
		return nil
	}
	return m.Rich.Blocks
}

func (m *message) mentions(me Identity) (found bool) {
	names := func(kind, text string, user peer) bool {
		return kind == "mention" && strings.EqualFold(text, "@"+me.Username) || kind == "text_mention" && user.ID == me.ID
	}
	walkRich(m.blocks(), func(n *richNode) {
		found = found || names(n.Type, "@"+strings.TrimPrefix(n.Username, "@"), n.User)
	})
	written := m.written()
	return found || slices.ContainsFunc(written.entities, func(e entity) bool {
		return names(e.Type, written.slice(e.Offset, e.end()), e.User)
	})
}

// content is the text as Markdown, with a note on each thing that is neither
// text nor file.
func (m *message) content() string {
	kind := m.describe()
	if kind == "" && (m.unknown || m.Caption != "" && m.attachments() == nil) {
		kind = note("a message of an unknown kind", unreadable)
	}
	written := m.written()
	lines := []string{kind, written.markdown()}
	if m.Rich != nil {
		lines = append(lines, cmp.Or(richMarkdown(m.Rich.Blocks), note("rich message", unreadable)))
	}
	if m.Preview.URL != "" && !written.hasLink() && !strings.Contains(m.Text, m.Preview.URL) {
		lines = append(lines, note("link", m.Preview.URL))
	}
	for _, button := range slices.Concat(m.Keyboard.Rows...) {
		if button.URL != "" { // the others mean something only to the bot that made them
			lines = append(lines, button.asButton())
		}
	}
	return joinFilled(lines, "\n")
}

func (m *message) attachments() []hermit.Attachment {
	files := slices.Concat(m.media.files(), m.extras.files())
	walkRich(m.blocks(), func(n *richNode) { files = append(files, n.files()...) })
	return files
}

func utf16Len(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
