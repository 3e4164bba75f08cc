package telegram

import (
	"encoding/json"
	"slices"
	"strings"
)

// What we read of the Bot API. tgbotapi's own types predate topics and quotes.

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Edited  *message `json:"edited_message"`
	Tap     *struct {
		ID      string   `json:"id"`
		From    peer     `json:"from"`
		Message *message `json:"message"`
		Data    string   `json:"data"`
	} `json:"callback_query"`
	Stopped *struct {
		Chat    peer        `json:"chat"`
		Thread  int64       `json:"message_thread_id"`
		DraftID json.Number `json:"draft_id"` // specified as a number, and sent as a string
	} `json:"stopped_message_generation"`
}

// parseUpdate reads what it can: a field of an unforeseen type costs that field.
func parseUpdate(data []byte) (u update, err error) {
	err = json.Unmarshal(data, &u)
	if m := u.Message; m != nil && m.Text == "" && m.content() == "" && m.attachments() == nil {
		var raw struct{ Message map[string]json.RawMessage }
		_ = json.Unmarshal(data, &raw)
		m.unknown = len(raw.Message) > 0
		for field := range raw.Message {
			m.unknown = m.unknown && !isService(field)
		}
	}
	return u, err
}

// isService reports whether a field of a message tells of something that has
// happened in the chat. Most such fields, and no others, are in the past tense.
func isService(field string) bool {
	return strings.HasSuffix(field, "ed") || strings.HasPrefix(field, "general_forum_topic_") || slices.Contains([]string{
		"new_chat_members", "new_chat_member", "left_chat_member", "chat_owner_left", "new_chat_title", "new_chat_photo",
		"delete_chat_photo", "pinned_message", "chat_background_set", "checklist_tasks_done", "connected_website",
		"gift", "unique_gift", "gift_upgrade_sent", "successful_payment", "refunded_payment", "suggested_post_paid",
	}, field)
}

// A peer is a user or a chat.
type peer struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	Type      string `json:"type"`
	Title     string `json:"title"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
}

type message struct {
	ID         int64 `json:"message_id"`
	Date       int64 `json:"date"`
	EditDate   int64 `json:"edit_date"`
	Chat       peer  `json:"chat"`
	From       peer  `json:"from"`
	SenderChat *peer `json:"sender_chat"`
	Thread     int64 `json:"message_thread_id"`
	InTopic    bool  `json:"is_topic_message"`

	Text            string   `json:"text"`
	Entities        []entity `json:"entities"`
	Caption         string   `json:"caption"`
	CaptionEntities []entity `json:"caption_entities"`

	ReplyTo *message `json:"reply_to_message"`
	// External is what a reply to another chat or topic replies to. Its text is
	// in Quote.
	External *struct {
		Origin origin `json:"origin"`
		media
		extras
	} `json:"external_reply"`
	Quote struct {
		Text     string     `json:"text"`
		Entities []entity   `json:"entities"`
		Rich     []richNode `json:"rich_texts"`
	} `json:"quote"`
	ReplyToStory *struct {
		Chat peer `json:"chat"`
	} `json:"reply_to_story"`
	ReplyToTask   int    `json:"reply_to_checklist_task_id"`
	ReplyToOption string `json:"reply_to_poll_option_id"`

	Origin *origin `json:"forward_origin"`
	Album  string  `json:"media_group_id"`
	Rich   *struct {
		Blocks []richNode `json:"blocks"`
	} `json:"rich_message"`
	Preview struct {
		URL string `json:"url"`
	} `json:"link_preview_options"`
	Keyboard struct {
		Rows [][]richNode `json:"inline_keyboard"`
	} `json:"reply_markup"`

	TopicCreated json.RawMessage `json:"forum_topic_created"`
	MigrateTo    int64           `json:"migrate_to_chat_id"`
	MigrateFrom  int64           `json:"migrate_from_chat_id"`

	media
	extras

	unknown bool // it has no content that we know, and is no service message
}

// An origin is who first wrote a message.
type origin struct {
	User       peer   `json:"sender_user"`
	UserName   string `json:"sender_user_name"`
	SenderChat peer   `json:"sender_chat"`
	Chat       peer   `json:"chat"`
}

// media are the files of a message, or of a part of one.
type media struct {
	Photo     []file `json:"photo"`
	Document  *file  `json:"document"`
	Voice     *file  `json:"voice"`
	VoiceNote *file  `json:"voice_note"` // as a rich message names Voice
	Audio     *file  `json:"audio"`
	Video     *file  `json:"video"`
	VideoNote *file  `json:"video_note"`
	Animation *file  `json:"animation"`
	LivePhoto *struct {
		file         // the moving part
		Photo []file `json:"photo"`
	} `json:"live_photo"`
}

// extras are what people can send that is neither text nor a file.
type extras struct {
	Sticker *struct {
		Emoji string `json:"emoji"`
	} `json:"sticker"`
	Location *location `json:"location"`
	Venue    *struct {
		Location location `json:"location"`
		Title    string   `json:"title"`
		Address  string   `json:"address"`
	} `json:"venue"`
	Contact *struct {
		peer
		Phone string `json:"phone_number"`
		Card  string `json:"vcard"`
	} `json:"contact"`
	Poll      *poll      `json:"poll"`
	Checklist *checklist `json:"checklist"`
	Dice      *struct {
		Emoji string `json:"emoji"`
		Value int    `json:"value"`
	} `json:"dice"`
	Game      *offer `json:"game"`
	Invoice   *offer `json:"invoice"`
	PaidMedia *struct {
		Items []media `json:"paid_media"`
	} `json:"paid_media"`
	Giveaway *struct {
		Prize string `json:"prize_description"`
	} `json:"giveaway"`

	Story  json.RawMessage `json:"story"`
	Widget json.RawMessage `json:"widget"`
}

type location struct {
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

type poll struct {
	Question    string `json:"question"`
	Description string `json:"description"`
	Media       media  `json:"media"`
	Options     []struct {
		ID    string `json:"persistent_id"`
		Text  string `json:"text"`
		Media media  `json:"media"`
	} `json:"options"`
	Explanation      string `json:"explanation"`
	ExplanationMedia media  `json:"explanation_media"`
}

type checklist struct {
	Title string `json:"title"`
	Tasks []struct {
		ID     int    `json:"id"`
		Text   string `json:"text"`
		DoneAt int64  `json:"completion_date"`
	} `json:"tasks"`
}

// An offer is a game or an invoice.
type offer struct {
	Title       string `json:"title"`
	Description string `json:"description"`
}

type entity struct {
	Type     string `json:"type"`
	Offset   int    `json:"offset"` // in UTF-16 units, as is Length
	Length   int    `json:"length"`
	URL      string `json:"url"`
	User     peer   `json:"user"`
	Language string `json:"language"`
	Time     int64  `json:"unix_time"`
}

type file struct {
	ID     string `json:"file_id"`
	Name   string `json:"file_name"`
	MIME   string `json:"mime_type"`
	Size   int64  `json:"file_size"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Path   string `json:"file_path"`
}
