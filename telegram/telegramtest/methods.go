package telegramtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"image"
	_ "image/gif" // the formats that sendPhoto takes
	_ "image/jpeg"
	_ "image/png"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	_ "golang.org/x/image/webp"

	"github.com/hermitkit/hermitkit/hermit"
)

const tapLife = 150 * time.Second

// dispatch runs a method, with the server locked.
func (b *Bot) dispatch(r request) (any, *refusal) {
	switch strings.ToLower(r.method) {
	case "getme":
		me := b.user().wire()
		me["can_join_groups"], me["can_read_all_group_messages"] = true, true
		me["has_topics_enabled"] = b.topicsEnabled
		return me, nil
	case "getupdates":
		return b.getUpdates(r)
	case "getwebhookinfo":
		return object{"url": b.webhook, "pending_update_count": len(b.live())}, nil
	case "setwebhook", "deletewebhook":
		b.setWebhook(r.Get("url"))
		if r.Get("drop_pending_updates") == "true" {
			b.updates = nil
		}
		return true, nil
	case "sendmessage":
		return b.sendMessage(r, "")
	case "sendmessagedraft":
		return b.sendDraft(r)
	case "sendphoto":
		return b.sendMessage(r, hermit.Photo)
	case "senddocument":
		return b.sendMessage(r, hermit.Document)
	case "sendchataction":
		return b.sendChatAction(r)
	case "editmessagetext":
		return b.editMessage(r, true)
	case "editmessagereplymarkup":
		return b.editMessage(r, false)
	case "deletemessage":
		return b.deleteMessage(r)
	case "answercallbackquery":
		return b.answerTap(r)
	case "createforumtopic":
		return b.createTopic(r)
	case "setmycommands", "getmycommands", "deletemycommands":
		return b.menuMethod(r)
	case "getfile":
		return b.getFile(r)
	case Download:
		if f := b.s.files[strings.TrimPrefix(r.Get("file_path"), "files/")]; f != nil {
			return f, nil
		}
		return nil, &refusal{code: 404, text: "Not Found"}
	}
	return nil, unknownMethod()
}

func blocked() *refusal { return &refusal{code: 403, text: "Forbidden: bot was blocked by the user"} }

// room finds the chat, and the topic if any, that a request names.
func (b *Bot) room(r request) (*room, *refusal) {
	id := r.int("chat_id")
	room := cmp.Or(b.directs[id], b.s.groups[id])
	switch {
	case room == nil || !slices.Contains(room.bots, b):
		return nil, badRequest("chat not found")
	case room.movedTo != nil:
		no := badRequest("group chat was upgraded to a supergroup chat")
		no.migrateTo = room.movedTo.id
		return nil, no
	case room.blocked:
		return nil, blocked()
	case room.topicOf(r) != 0 && room.topics[room.topicOf(r)] == "":
		return nil, badRequest("message thread not found")
	}
	return room, nil
}

// topicOf returns the topic that a request names. A chat with no topics ignores it.
func (r *room) topicOf(req request) int {
	if r.topics == nil {
		return 0
	}
	return int(req.int("message_thread_id"))
}

func (b *Bot) sendMessage(r request, kind hermit.FileKind) (any, *refusal) {
	room, no := b.room(r)
	if no != nil {
		return nil, no
	}
	m := &Message{From: b.user(), Topic: room.topicOf(r), Silent: r.bool("disable_notification")}
	if kind == "" {
		no = m.setText(r)
	} else {
		no = m.setFile(r, kind)
	}
	if no = cmp.Or(no, m.setButtons(r), m.setReply(r, room)); no != nil {
		return nil, no
	}
	if no := b.countSend(room); no != nil {
		return nil, no
	}
	room.add(m)
	return room.wire(m), nil
}

func (m *Message) setText(r request) (no *refusal) {
	m.Raw = r.Get("text")
	if m.Text, m.Entities, no = parseText(m.Raw, r.Get("parse_mode"), 4096); no == nil && m.Text == "" {
		return badRequest("message text is empty")
	}
	return no
}

func (m *Message) setFile(r request, kind hermit.FileKind) (no *refusal) {
	f := r.uploads[string(kind)]
	switch {
	case f == nil:
		return badRequest("there is no %s in the request", kind)
	case len(f.Data) == 0:
		return badRequest("file must be non-empty")
	case len(f.Data) > 50<<20:
		return &refusal{code: 413, text: "Request Entity Too Large"}
	case kind == hermit.Photo:
		c, _, err := image.DecodeConfig(bytes.NewReader(f.Data))
		switch {
		case len(f.Data) > 10<<20:
			return badRequest("file of size %d bytes is too big for a photo", len(f.Data))
		case err != nil:
			return badRequest("IMAGE_PROCESS_FAILED")
		case c.Width+c.Height > 10000 || c.Width > 20*c.Height || c.Height > 20*c.Width:
			return badRequest("PHOTO_INVALID_DIMENSIONS")
		}
	}
	f.Kind, m.File, m.Raw = kind, f, r.Get("caption")
	m.Text, m.Entities, no = parseText(m.Raw, r.Get("parse_mode"), 1024)
	return no
}

func (m *Message) setButtons(r request) *refusal {
	var markup struct {
		Rows [][]Button `json:"inline_keyboard"`
	}
	if r.Has("reply_markup") && json.Unmarshal([]byte(r.Get("reply_markup")), &markup) != nil {
		return badRequest("can't parse reply keyboard markup JSON object")
	}
	m.Buttons = slices.Concat(markup.Rows...)
	for _, button := range m.Buttons {
		if button.Label == "" {
			return badRequest("can't parse inline keyboard button: text must be non-empty")
		}
		if button.Data == "" || len(button.Data) > 64 {
			return badRequest("BUTTON_DATA_INVALID")
		}
	}
	return nil
}

func (m *Message) setReply(r request, room *room) *refusal {
	var reply struct {
		ID       int  `json:"message_id"`
		Optional bool `json:"allow_sending_without_reply"`
	}
	if r.Has("reply_parameters") && json.Unmarshal([]byte(r.Get("reply_parameters")), &reply) != nil {
		return badRequest("can't parse reply parameters JSON object")
	}
	if room.find(reply.ID) != nil {
		m.ReplyTo = reply.ID
	} else if reply.ID != 0 && !reply.Optional {
		return badRequest("message to be replied not found")
	}
	return nil
}

func (b *Bot) sendChatAction(r request) (any, *refusal) {
	actions := "typing upload_photo record_video upload_video record_voice upload_voice upload_document " +
		"choose_sticker find_location record_video_note upload_video_note"
	if !slices.Contains(strings.Fields(actions), r.Get("action")) {
		return nil, badRequest("wrong parameter action in request")
	}
	// Telegram accepts an action in a deleted topic.
	room, no := b.room(request{Values: url.Values{"chat_id": r.Values["chat_id"]}})
	if no != nil {
		return nil, no
	}
	return true, b.countAction(room)
}

func (b *Bot) editMessage(r request, text bool) (any, *refusal) {
	room, no := b.room(r)
	if no != nil {
		return nil, no
	}
	old := room.find(int(r.int("message_id")))
	switch {
	case old == nil:
		return nil, badRequest("message to edit not found")
	case old.From.ID != b.ID:
		return nil, badRequest("message can't be edited")
	case text && old.File != nil:
		return nil, badRequest("there is no text in the message to edit")
	}
	m := *old
	if text {
		no = m.setText(r)
	}
	if no = cmp.Or(no, m.setButtons(r)); no != nil {
		return nil, no
	}
	if m.Text == old.Text && slices.Equal(m.Entities, old.Entities) && slices.Equal(m.Buttons, old.Buttons) {
		return nil, badRequest("message is not modified: specified new message content and reply markup are exactly the same")
	}
	if no := b.countSend(room); no != nil {
		return nil, no
	}
	m.Edits++
	*old = m
	room.history = append(room.history, m)
	return room.wire(old), nil
}

func (b *Bot) deleteMessage(r request) (any, *refusal) {
	room, no := b.room(r)
	if no != nil {
		return nil, no
	}
	m := room.find(int(r.int("message_id")))
	switch {
	case m == nil:
		return nil, badRequest("message to delete not found")
	case time.Since(m.Time) > 48*time.Hour:
		return nil, badRequest("message can't be deleted")
	}
	m.deleted = true
	return true, nil
}

func (b *Bot) answerTap(r request) (any, *refusal) {
	id := r.Get("callback_query_id")
	if time.Since(b.taps[id]) > tapLife {
		return nil, badRequest("query is too old and response timeout expired or query ID is invalid")
	}
	if utf8.RuneCountInString(r.Get("text")) > 200 {
		return nil, badRequest("MESSAGE_TOO_LONG")
	}
	delete(b.taps, id)
	return true, nil
}

func (b *Bot) createTopic(r request) (any, *refusal) {
	room, no := b.room(r)
	name := strings.TrimSpace(r.Get("name"))
	switch {
	case no != nil:
		return nil, no
	case room.topics == nil:
		return nil, badRequest("the chat is not a forum")
	case room.topicsDenied:
		return nil, badRequest("not enough rights to create a topic")
	case name == "" || utf8.RuneCountInString(name) > 128:
		return nil, badRequest("TOPIC_TITLE_INVALID")
	}
	if no := b.countSend(room); no != nil { // it posts a message
		return nil, no
	}
	return object{"message_thread_id": room.newTopic(b.user(), name), "name": name}, nil
}

func (b *Bot) getFile(r request) (any, *refusal) {
	id := r.Get("file_id")
	f := b.s.files[id]
	switch {
	case f == nil:
		return nil, badRequest("invalid file_id")
	case f.size() > 20<<20:
		return nil, badRequest("file is too big")
	}
	return object{"file_id": id, "file_unique_id": f.unique, "file_size": len(f.Data), "file_path": "files/" + id}, nil
}
