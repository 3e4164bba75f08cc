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
	addressed := m.mentions(me)
	// In a topic, a message that replies to nothing replies to the topic's creation.
	if parent := m.ReplyTo; parent != nil && parent.TopicCreated == nil {
		addressed = addressed || parent.From.ID == me.ID
		out.Quote = parent.content()
		if files := parent.attachments(); out.Quote == "" && files != nil {
			out.Quote = note(string(files[0].Kind), files[0].Name)
		}
	}
	out.Quote = cmp.Or(m.Quote.Text, out.Quote)

	if o := m.Origin; o != nil {
		out.ForwardedFrom = cmp.Or(o.User.name(), o.UserName, o.SenderChat.name(), o.Chat.name(), "someone")
	} else if name, bot, rest := cutCommand(out.Text); name != "" {
		if bot != "" && !strings.EqualFold(bot, me.Username) {
			return out, false
		}
		out.Text, addressed = "/"+name+rest, true
	}
	out.Addressed = out.Group && addressed
	return out, out.Text != "" || out.Files != nil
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

// written returns the text or caption in UTF-16, and the entities that lie
// within it.
func (m *message) written() ([]uint16, []entity) {
	text := utf16.Encode([]rune(m.Text + m.Caption))
	return text, slices.DeleteFunc(slices.Concat(m.Entities, m.CaptionEntities), func(e entity) bool {
		return e.Offset < 0 || e.Length < 0 || e.Length > len(text)-e.Offset
	})
}

func (e entity) end() int                { return e.Offset + e.Length }
func (e entity) in(text []uint16) string { return string(utf16.Decode(text[e.Offset:e.end()])) }

func (m *message) mentions(me Identity) bool {
	text, entities := m.written()
	return slices.ContainsFunc(entities, func(e entity) bool {
		return e.Type == "mention" && strings.EqualFold(e.in(text), "@"+me.Username) ||
			e.Type == "text_mention" && e.User.ID == me.ID
	})
}

// content is the text with hidden link targets spelled out, and a note on what
// is neither text nor file.
func (m *message) content() string {
	text, entities := m.written()
	slices.SortStableFunc(entities, func(a, b entity) int { return a.end() - b.end() })
	var out strings.Builder
	done := 0
	for _, e := range entities {
		if e.Type == "text_link" && e.URL != e.in(text) {
			fmt.Fprintf(&out, "%s (%s)", string(utf16.Decode(text[done:e.end()])), e.URL)
			done = e.end()
		}
	}
	out.WriteString(string(utf16.Decode(text[done:])))
	extra := m.describe()
	if extra != "" && out.Len() > 0 {
		extra += "\n"
	}
	return extra + out.String()
}

func (x extras) describe() string {
	list := func(items []item) (texts []string) {
		for _, it := range items {
			texts = append(texts, it.Text)
		}
		return texts
	}
	const unreadable = "its content cannot be read here"
	switch {
	case x.Sticker != nil:
		return note("sticker", x.Sticker.Emoji)
	case x.Location != nil:
		return note("location", fmt.Sprintf("%.6f, %.6f", x.Location.Latitude, x.Location.Longitude), x.Venue.Title, x.Venue.Address)
	case x.Contact != nil:
		return note("contact", x.Contact.name(), x.Contact.Phone)
	case x.Poll != nil:
		return note("poll", append([]string{x.Poll.Question}, list(x.Poll.Options)...)...)
	case x.Checklist != nil:
		return note("checklist", append([]string{x.Checklist.Title}, list(x.Checklist.Tasks)...)...)
	case x.Dice != nil:
		return note("dice", x.Dice.Emoji, strconv.Itoa(x.Dice.Value))
	case x.Story != nil:
		return note("story", unreadable)
	case x.Game != nil:
		return note("game", unreadable)
	case x.Invoice != nil:
		return note("invoice", unreadable)
	case x.PaidMedia != nil:
		return note("paid media", unreadable)
	case x.Giveaway != nil:
		return note("giveaway", unreadable)
	case x.Rich != nil:
		return note("rich message", unreadable)
	case x.unknown:
		return note("a message of an unknown kind", unreadable)
	}
	return ""
}

// note returns "[kind: detail; detail]".
func note(kind string, details ...string) string {
	if details = slices.DeleteFunc(details, func(s string) bool { return s == "" }); len(details) > 0 {
		kind += ": " + strings.Join(details, "; ")
	}
	return "[" + kind + "]"
}

func (m *message) attachments() []hermit.Attachment {
	var kind hermit.FileKind
	var f file
	switch video := cmp.Or(m.Video, m.VideoNote, m.Animation); {
	case len(m.Photo) > 0:
		kind, f = hermit.Photo, slices.MaxFunc(m.Photo, func(a, b file) int { return a.Width*a.Height - b.Width*b.Height })
		f.MIME = "image/jpeg" // Telegram re-encodes every photo
	case video != nil: // before Document, which an animation also has
		kind, f = hermit.Video, *video
		f.MIME = cmp.Or(f.MIME, "video/mp4")
	case m.Document != nil:
		kind, f = hermit.Document, *m.Document
	case m.Voice != nil:
		kind, f = hermit.Voice, *m.Voice
		f.MIME = cmp.Or(f.MIME, "audio/ogg")
	case m.Audio != nil:
		kind, f = hermit.Audio, *m.Audio
	default:
		return nil
	}
	return []hermit.Attachment{{Kind: kind, Ref: f.ID, Name: f.Name, MIME: f.MIME, Size: f.Size}}
}

func utf16Len(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
