package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// maxPieces is the most messages that one text becomes. A longer one goes
	// as its first message and a file.
	maxPieces = 5
	// maxPiecesInFull is the same for a text with a long fenced block, such as a
	// diff or a plan that is to be read before it is approved.
	maxPiecesInFull = 32
	// maxMarkdown bounds the work of rendering. Text past it is a file anyway.
	maxMarkdown = 64 << 10
)

// A piece is one message of a reply: a file on disk, a text as a file, or text.
type piece struct {
	path  string
	whole string
	text  page
}

// plan cuts a reply into pieces. It looks at nothing but r, not even at its
// files, so that Skip counts the same pieces on every try.
func plan(r hermit.Reply) []piece {
	var pieces []piece
	for _, images := range []bool{true, false} {
		for _, path := range r.Files {
			if isImage(path) == images {
				pieces = append(pieces, piece{path: cmp.Or(path, ".")})
			}
		}
	}
	pages, whole := layOut(r.Text)
	switch {
	case r.Kind == hermit.Progress && len(pages) > 0:
		pages = pages[:1] // it is one message, which Edit and Delete can name
		whole = true
	case len(pages) > 0 || len(pieces) > 0 || !whole:
	case len(r.Buttons) > 0:
		pages = []page{plainPage("Choose one:")} // buttons need a message to hang from
	case r.Text != "" && r.Kind != hermit.Progress:
		pages = []page{plainPage("(a reply with no visible text)")}
	}
	for _, p := range pages {
		pieces = append(pieces, piece{text: p})
	}
	if !whole {
		pieces = append(pieces, piece{whole: r.Text})
	}
	return pieces
}

// layOut returns the messages of a text, or only the first if it is too long.
func layOut(markdown string) (pages []page, whole bool) {
	whole = len(markdown) <= maxMarkdown
	if !whole {
		markdown = strings.ToValidUTF8(markdown[:maxMarkdown/4], "")
	}
	spans := render(markdown)
	limit := maxPieces
	if slices.ContainsFunc(spans, func(s span) bool { return s.fenced && len(s.text) > maxText }) {
		limit = maxPiecesInFull
	}
	pages = split(spans)
	if !whole || len(pages) > limit {
		return pages[:min(len(pages), 1)], false
	}
	return pages, true
}

// Send implements hermit.Channel. Images go first, then other files, then the
// text; a file that cannot be sent is replaced by a message that says why. A
// piece is named by its message id.
//
// It waits out a 429, and returns any other fault. Progress for which the chat
// has no spare room is dropped, and an empty reply sends nothing: both return
// no pieces and no error. Progress is cut to one message, and makes no sound.
func (b *Bot) Send(ctx context.Context, r hermit.Reply) (hermit.Sent, error) {
	var sent hermit.Sent
	markup, err := keyboard(r.Buttons)
	if err != nil {
		return sent, err
	}
	pieces := plan(r)
	for i := max(r.Skip, 0); i < len(pieces); i++ {
		out := outgoing{bot: b, chat: r.Chat, class: classOf(r), params: chatParams(r.Chat)}
		if r.Kind == hermit.Progress {
			out.class = classNewProgress
		}
		out.params.AddBool("disable_notification", r.Quiet || r.Kind == hermit.Progress)
		if i == 0 {
			out.params.AddNonEmpty("reply_parameters", b.replyTarget(r))
		}
		if i == len(pieces)-1 {
			out.params.AddNonEmpty("reply_markup", markup)
		}
		switch p := pieces[i]; {
		case p.path != "":
			err = out.sendPath(ctx, p.path)
		case p.whole != "":
			err = out.sendWhole(ctx, p.whole)
		default:
			err = out.sendText(ctx, "sendMessage", p.text)
		}
		if errors.Is(err, errDropped) {
			break
		} else if err != nil {
			return sent, err
		}
		sent.Pieces = append(sent.Pieces, strconv.FormatInt(out.result.ID, 10))
	}
	return sent, nil
}

func classOf(r hermit.Reply) class {
	if r.Kind == hermit.Progress {
		return classProgress
	}
	return classAnswer
}

// replyTarget ties an answer to its question where people talk across each
// other: in a group, outside its topics.
func (b *Bot) replyTarget(r hermit.Reply) string {
	rest, ours := strings.CutPrefix(r.To, b.number()+":"+r.Chat.ID+":")
	number, _, _ := strings.Cut(rest, ":")
	id, err := strconv.Atoi(number)
	if !ours || err != nil || !isGroup(r.Chat.ID) || r.Chat.Topic != "" || r.Kind == hermit.Progress {
		return ""
	}
	return fmt.Sprintf(`{"message_id":%d,"allow_sending_without_reply":true}`, id)
}

func keyboard(buttons []hermit.Button) (string, error) {
	if len(buttons) == 0 {
		return "", nil
	}
	var markup tg.InlineKeyboardMarkup
	for _, button := range buttons {
		if n := len(button.Data); n < 1 || n > 64 {
			return "", fmt.Errorf("telegram: the data of button %q is %d bytes, not 1 to 64: %w", button.Label, n, hermit.ErrUndeliverable)
		}
		label := cmp.Or(oneLine(button.Label, 100), "…")
		markup.InlineKeyboard = append(markup.InlineKeyboard, tg.NewInlineKeyboardRow(tg.NewInlineKeyboardButtonData(label, button.Data)))
	}
	data, err := json.Marshal(markup)
	return string(data), err
}

// oneLine returns s as a label of at most limit characters.
func oneLine(s string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(clean(s)), " "))
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}

// An outgoing is one message on its way, in whichever form Telegram takes.
type outgoing struct {
	bot    *Bot
	chat   hermit.Chat
	class  class
	params tg.Params
	result struct {
		ID int64 `json:"message_id"`
	}
}

// try makes one request. shown is the text or caption as people will see it.
func (o *outgoing) try(ctx context.Context, method, shown string, params tg.Params, files ...tg.RequestFile) error {
	params = maps.Clone(params) // tgbotapi may still be reading those of an upload that failed
	maps.Copy(params, o.params)
	return o.bot.paced(ctx, o.chat.ID, o.class, func() (err error) {
		if !strings.HasPrefix(method, "edit") { // only a new message takes a draft's place
			done := o.bot.drafts.in(o.chat).message(shown)
			defer func() { done(err) }()
		}
		return o.bot.call(ctx, method, params, &o.result, files...)
	})
}

// sendText sends or edits a text, and falls back to plain text.
func (o *outgoing) sendText(ctx context.Context, method string, p page) error {
	// With previews on, Telegram would fetch any address that an agent mentions.
	const noPreview = `{"is_disabled":true}`
	if p.html != "" {
		err := o.try(ctx, method, p.plain, tg.Params{"text": p.html, "parse_mode": tg.ModeHTML, "link_preview_options": noPreview})
		if e := refusal(err); !rejected(err) || e.says("not modified") || e.says("not found") {
			return err
		}
		o.bot.warn("telegram: formatting was refused, so the text goes plain", err)
	}
	return o.try(ctx, method, p.plain, tg.Params{"text": p.plain, "link_preview_options": noPreview})
}

// Edit implements hermit.Editor. With no text in r, only the buttons change.
// So too with a text that does not fit one message, for which it returns
// hermit.ErrTooLarge. Progress is cut short instead, and may be dropped.
func (b *Bot) Edit(ctx context.Context, piece string, r hermit.Reply) error {
	markup, err := keyboard(r.Buttons)
	if err != nil {
		return err
	}
	out := outgoing{bot: b, chat: r.Chat, class: classOf(r), params: tg.Params{"chat_id": r.Chat.ID, "message_id": piece}}
	out.params.AddNonEmpty("reply_markup", markup)
	pages, whole := layOut(r.Text)
	tooLong := (len(pages) > 1 || !whole) && r.Kind != hermit.Progress
	if tooLong || len(pages) == 0 {
		err = out.try(ctx, "editMessageReplyMarkup", "", tg.Params{})
	} else {
		err = out.sendText(ctx, "editMessageText", pages[0])
	}
	if errors.Is(err, errDropped) || refusal(err).says("message is not modified") {
		err = nil
	}
	if err == nil && tooLong {
		return fmt.Errorf("telegram: the text is %w for one message, so only the buttons were changed", hermit.ErrTooLarge)
	}
	return err
}

// Delete implements hermit.Editor. A piece that is already gone is no error.
func (b *Bot) Delete(ctx context.Context, chat hermit.Chat, piece string) error {
	err := b.paced(ctx, chat.ID, classFree, func() error {
		return b.call(ctx, "deleteMessage", tg.Params{"chat_id": chat.ID, "message_id": piece}, nil)
	})
	if refusal(err).says("message to delete not found") {
		return nil
	}
	return err
}
