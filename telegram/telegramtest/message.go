package telegramtest

import (
	"cmp"
	"encoding/json"
	"time"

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
	reacted   bool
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

	id, unique string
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
	// Marks format parts of Text. A bot gets them only as entities.
	Marks []Mark
	// Rich makes it a rich message, which has no Text. Each is one of the Bot
	// API's blocks, as JSON. File becomes a last block.
	Rich []json.RawMessage
	// ReplyTo is the id of a message, and Quote the part of it that is picked out.
	ReplyTo int
	Quote   string
	// ReplyAcross is a message of another chat or topic that this replies to. A
	// bot gets its author and file, and of its text only Quote or the start.
	ReplyAcross *Message
	// ForwardedFrom is the author. One with no ID has hidden their account.
	ForwardedFrom *User
	// Fields are added to the Bot API message as they are: "sticker",
	// "location" and whatever else a Post lacks.
	Fields map[string]json.RawMessage
}

// A Mark formats the first place where a text occurs in a message.
type Mark struct {
	// Type is that of a Bot API entity, such as "bold", "code" or "blockquote".
	Type string
	Text string
	// Value is the address of a "text_link", or the language of a "pre".
	Value string
}
