package telegramtest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/hermitkit/hermitkit/hermit"
)

func (u User) wire() object {
	o := object{"id": u.ID, "is_bot": u.IsBot, "first_name": cmp.Or(u.Name, fmt.Sprint("User ", u.ID))}
	if u.Username != "" {
		o["username"] = u.Username
	}
	return o
}

// wire returns a message as the Bot API shows it.
func (r *room) wire(m *Message) object {
	o := r.wireAlone(m)
	// In a topic, what replies to nothing replies to the topic's first message.
	if parent := r.find(cmp.Or(m.ReplyTo, m.Topic)); parent != nil && parent != m {
		o["reply_to_message"] = r.wireAlone(parent)
		if m.Topic == 0 && r.kind == "supergroup" {
			o["message_thread_id"] = parent.ID // a reply thread, not a topic
		}
	}
	quoted := r.find(m.ReplyTo)
	if other := m.post.ReplyAcross; other != nil {
		quoted = other
		external := object{"origin": origin(*cmp.Or(other.post.ForwardedFrom, &other.From), other.Time)}
		if other.File != nil {
			external[string(other.File.Kind)] = other.File.wire()
		}
		o["external_reply"] = external
		if text := []rune(other.Text); len(text) > 0 {
			o["quote"] = quote(string(text[:min(len(text), 1024)]), other, false)
		}
	}
	if m.post.Quote != "" {
		o["quote"] = quote(m.post.Quote, cmp.Or(quoted, &Message{}), true)
	}
	return o
}

// quote keeps only the few kinds of formatting that Telegram keeps in one.
func quote(text string, from *Message, manual bool) object {
	o := object{"text": text, "position": 0}
	if manual {
		o["is_manual"] = true
	}
	entities := slices.DeleteFunc(findEntities(text, from.marks()), func(e object) bool {
		return !slices.Contains([]any{"bold", "italic", "underline", "strikethrough", "spoiler"}, e["type"])
	})
	if len(entities) > 0 {
		o["entities"] = entities
	}
	return o
}

func origin(author User, at time.Time) object {
	if author.ID == 0 {
		return object{"type": "hidden_user", "date": at.Unix(), "sender_user_name": author.Name}
	}
	return object{"type": "user", "date": at.Unix(), "sender_user": author.wire()}
}

func (r *room) wireAlone(m *Message) object {
	chat := object{"id": r.id, "type": r.kind}
	if r.id < 0 {
		chat["title"] = "Test group"
	}
	if r.topics != nil && r.id < 0 {
		chat["is_forum"] = true
	}
	o := object{"message_id": m.ID, "date": m.Time.Unix(), "chat": chat, "from": m.From.wire()}
	if m.anonymous {
		o["sender_chat"] = chat
	}
	if m.Topic != 0 {
		o["message_thread_id"], o["is_topic_message"] = m.Topic, true
	}
	if m.Edits > 0 || m.reacted {
		o["edit_date"] = time.Now().Unix()
	}
	if m.album != "" {
		o["media_group_id"] = m.album
	}
	if author := m.post.ForwardedFrom; author != nil {
		o["forward_origin"] = origin(*author, m.Time)
	}
	if m.post.Rich != nil {
		o["rich_message"] = object{"blocks": m.blocks()}
	} else {
		m.addTextAndFile(o)
	}
	for name, value := range m.post.Fields {
		o[name] = value
	}
	return o
}

func (m *Message) addTextAndFile(o object) {
	textField, entityField := "text", "entities"
	if m.File != nil {
		textField, entityField = "caption", "caption_entities"
		o[string(m.File.Kind)] = m.File.wire()
	}
	if m.Text != "" {
		o[textField] = m.Text
	}
	if entities := findEntities(m.Text, m.marks()); entities != nil {
		o[entityField] = entities
	}
}

func (m *Message) blocks() (blocks []any) {
	for _, block := range m.post.Rich {
		blocks = append(blocks, block)
	}
	if m.File == nil {
		return blocks
	}
	kind := string(m.File.Kind)
	if m.File.Kind == hermit.Voice {
		kind = "voice_note"
	}
	return append(blocks, object{"type": kind, kind: m.File.wire()})
}

func (f *File) wire() any {
	o := object{"file_id": f.id, "file_unique_id": f.unique, "file_size": f.size()}
	if f.Kind == hermit.Photo {
		o["width"], o["height"] = 1280, 960
		return []object{{"file_id": "thumbnail", "file_unique_id": "thumbnail", "file_size": 1, "width": 90, "height": 68}, o}
	}
	if f.Name != "" && f.Kind != hermit.Voice {
		o["file_name"] = f.Name
	}
	if f.MIME != "" {
		o["mime_type"] = f.MIME
	}
	return o
}

// marks returns the formatting that a person chose, or that a bot's HTML gave.
func (m *Message) marks() []Mark {
	marks := slices.Clone(m.post.Marks)
	for text, address := range m.post.Links {
		marks = append(marks, Mark{Type: "text_link", Text: text, Value: address})
	}
	types := map[string]string{
		"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "u": "underline", "ins": "underline",
		"s": "strikethrough", "strike": "strikethrough", "del": "strikethrough", "span": "spoiler", "tg-spoiler": "spoiler",
		"a": "text_link", "code": "code", "pre": "pre", "blockquote": "blockquote",
	}
	for _, e := range m.Entities {
		if kind := types[e.Tag]; kind != "" {
			marks = append(marks, Mark{Type: kind, Text: e.Text, Value: e.Value})
		}
	}
	return marks
}

// findEntities places marks in text, and adds the commands and mentions that
// stand outside code.
func findEntities(text string, marks []Mark) (entities []object) {
	add := func(kind string, start, end int) object {
		units := func(s string) int { return len(utf16.Encode([]rune(s))) }
		entities = append(entities, object{"type": kind, "offset": units(text[:start]), "length": units(text[start:end])})
		return entities[len(entities)-1]
	}
	prose := []byte(text)
	for _, mark := range marks {
		i := strings.Index(text, mark.Text)
		if i < 0 || mark.Text == "" {
			continue
		}
		e := add(mark.Type, i, i+len(mark.Text))
		switch {
		case mark.Type == "text_link":
			e["url"] = mark.Value
		case mark.Type == "pre" && mark.Value != "":
			e["language"] = mark.Value
		}
		if mark.Type == "code" || mark.Type == "pre" {
			clear(prose[i : i+len(mark.Text)])
		}
	}
	if strings.ContainsAny(text, "/@") {
		for _, m := range regexp.MustCompile(`(?:^|[^\w/])(?:(/\w+(?:@\w+)?)(/?)|(@\w+))`).FindAllSubmatchIndex(prose, -1) {
			if m[6] >= 0 {
				add("mention", m[6], m[7])
			} else if m[4] == m[5] { // with a second slash it is a path
				add("bot_command", m[2], m[3])
			}
		}
	}
	return entities
}
