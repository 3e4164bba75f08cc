package telegramtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/hermitkit/hermitkit/hermit"
)

// A User is a person, or with IsBot another bot.
type User struct {
	ID       int64
	Name     string
	Username string
	IsBot    bool
}

// A Message is a message as it stood at one time.
type Message struct {
	ID    int
	Topic int
	From  User
	Time  time.Time
	// Text is the text or caption as people see it, and Raw as a bot sent it.
	Text, Raw string
	Entities  []Entity
	File      *File
	Buttons   []Button
	// ReplyTo is the id of the message that this one replies to, or 0.
	ReplyTo int
	// Edits counts the changes since it was sent.
	Edits int
	// Silent is set if a bot asked that it make no sound.
	Silent bool

	post      Post
	album     string
	anonymous bool
	deleted   bool
}

// A Button is a button under a message.
type Button struct {
	Label string `json:"text"`
	Data  string `json:"callback_data"`
}

// A File is what a person or a bot attached.
type File struct {
	// Kind defaults to hermit.Document.
	Kind       hermit.FileKind
	Name, MIME string
	Data       []byte
	// Size stands in for a file too large to hold. Default: that of Data.
	Size int64

	id string
}

func (f *File) size() int64 { return cmp.Or(f.Size, int64(len(f.Data))) }

// A Post is a message that a person is about to send.
type Post struct {
	// Text is the text, or the caption of File. Commands and mentions in it
	// become entities, as in a Telegram client.
	Text string
	File *File
	// Links hides an address behind each given part of Text.
	Links map[string]string
	// ReplyTo is the id of a message, and Quote the part of it that is picked out.
	ReplyTo int
	Quote   string
	// ForwardedFrom is the author. One with no ID has hidden their account.
	ForwardedFrom *User
	// Fields are added to the Bot API message as they are: "sticker",
	// "location" and whatever else a Post lacks.
	Fields map[string]json.RawMessage
}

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
	if m.post.Quote != "" {
		o["quote"] = object{"text": m.post.Quote, "position": 0, "is_manual": true}
	}
	return o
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
	if m.Edits > 0 {
		o["edit_date"] = time.Now().Unix()
	}
	if m.album != "" {
		o["media_group_id"] = m.album
	}
	switch u := m.post.ForwardedFrom; {
	case u == nil:
	case u.ID == 0:
		o["forward_origin"] = object{"type": "hidden_user", "date": m.Time.Unix(), "sender_user_name": u.Name}
	default:
		o["forward_origin"] = object{"type": "user", "date": m.Time.Unix(), "sender_user": u.wire()}
	}
	textField, entityField := "text", "entities"
	if m.File != nil {
		textField, entityField = "caption", "caption_entities"
		o[string(m.File.Kind)] = m.File.wire()
	}
	if m.Text != "" {
		o[textField] = m.Text
	}
	if entities := findEntities(m.Text, m.post.Links); entities != nil {
		o[entityField] = entities
	}
	for name, value := range m.post.Fields {
		o[name] = value
	}
	return o
}

func (f *File) wire() any {
	o := object{"file_id": f.id, "file_unique_id": f.id, "file_size": f.size()}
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

func findEntities(text string, links map[string]string) (entities []object) {
	add := func(kind string, start, end int) object {
		units := func(s string) int { return len(utf16.Encode([]rune(s))) }
		entities = append(entities, object{"type": kind, "offset": units(text[:start]), "length": units(text[start:end])})
		return entities[len(entities)-1]
	}
	if strings.ContainsAny(text, "/@") {
		for _, m := range regexp.MustCompile(`(?:^|[^\w/])(?:(/\w+(?:@\w+)?)(/?)|(@\w+))`).FindAllStringSubmatchIndex(text, -1) {
			if m[6] >= 0 {
				add("mention", m[6], m[7])
			} else if m[4] == m[5] { // with a second slash it is a path
				add("bot_command", m[2], m[3])
			}
		}
	}
	for part, address := range links {
		if i := strings.Index(text, part); i >= 0 {
			add("text_link", i, i+len(part))["url"] = address
		}
	}
	return entities
}
