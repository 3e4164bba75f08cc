package telegram_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestIDsAreUnique(t *testing.T) {
	withRig(t, func(r *rig) {
		other := r.server.NewBot("other_bot")
		r.receive(r.bot)
		r.receive(r.botFor(other))
		m := r.direct.Say("a")
		r.direct.Edit(m, "b")
		r.direct.Edit(m, "a") // in the same second
		other.Direct(ann).Say("a")
		r.server.NewGroup(r.fake, other).As(ann).Say("a")
		ids, edits := map[string]bool{}, 0
		for _, m := range r.take(time.Second) {
			ids[m.ID] = true
			if m.Edited {
				edits++
			}
		}
		r.Equal(len(ids), 6)
		r.Equal(edits, 2)
	})
}

func TestAddressingInAGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		chat := r.server.NewGroup(r.fake).As(ann)
		for _, c := range []struct {
			said, text string
			addressed  bool
		}{
			{"lunch?", "lunch?", false},
			{"😀 @Our_Bot look", "😀 @Our_Bot look", true},
			{"@our_bot2 look", "@our_bot2 look", false},
			{"write to me@our_bot", "write to me@our_bot", false},
			{"/status", "/status", true},
			{"/model@OUR_bot  big\nnow", "/model  big\nnow", true},
			{"/etc/hosts is wrong", "/etc/hosts is wrong", false},
			{"/srv/a@b is full", "/srv/a@b is full", false},
		} {
			chat.Say(c.said)
			m := r.one()
			r.Equal(m.Text, c.text)
			r.Equal(m.Addressed, c.addressed)
			r.True(m.Group)
		}
		chat.Say("/status@other_bot")
		r.Equal(len(r.take(time.Second)), 0)
		r.Equal(r.fake.Pending(), 0)

		question := chat.Say("/ask")
		r.send(hermit.Reply{Chat: hermit.Chat{ID: chat.ID()}, Kind: hermit.Answer, To: r.one().ID, Text: "it is **done**"})
		answer := chat.Messages()[0]
		r.Equal(answer.ReplyTo, question.ID)
		chat.Send(telegramtest.Post{Text: "thanks", ReplyTo: answer.ID})
		m := r.one()
		r.True(m.Addressed)
		r.Equal(m.Quote, "it is **done**")
		r.Equal(m.QuotedFrom, "")
	})
}

func TestOnlyPeopleHaveASenderID(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		group := r.server.NewGroup(r.fake)
		group.AsAnonymous().Say("hi")
		r.Equal(r.one().From, hermit.Sender{Name: "Test group"})
		group.As(telegramtest.User{ID: 42, IsBot: true}).Say("hi")
		r.Equal(r.one().From.ID, "")
		// A channel's post reaches its group from an account that is no bot.
		group.As(ann).Send(telegramtest.Post{Text: "hi", Fields: map[string]json.RawMessage{"sender_chat": []byte(`{"id":-1,"title":"News"}`)}})
		r.Equal(r.one().From, hermit.Sender{Name: "News"})
	})
}

func TestTopics(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		forum := r.server.NewForum(r.fake)
		general, place := forum.As(ann), hermit.Chat{ID: forum.ID()}
		first := general.Say("in General")
		r.Equal(r.one().Chat, place)
		general.Send(telegramtest.Post{Text: "a reply thread", ReplyTo: first.ID})
		r.Equal(r.one().Chat, place)

		var err error
		place.Topic, err = r.bot.CreateTopic(r.ctx, place, "asst")
		r.NoErr(err)
		id, err := forum.WaitTopic(r.ctx, "asst")
		r.NoErr(err)
		general.In(id).Say("in the topic")
		m := r.one() // and not the notice of its creation
		r.Equal(m.Chat, hermit.Chat{ID: forum.ID(), Topic: fmt.Sprint(id)})
		r.True(m.Quote == "" && !m.Addressed)

		reply := hermit.Reply{Chat: place, Text: "here", Files: []string{writeFile(t, "a.txt", []byte("a"))}}
		r.send(reply)
		r.Equal(len(general.In(id).Messages()), 2)
		r.Equal(r.fake.Calls("sendChatAction")[0].Params.Get("message_thread_id"), place.Topic)

		forum.DeleteTopic(id)
		_, err = r.bot.Send(r.ctx, reply)
		r.True(errors.Is(err, hermit.ErrTopicGone) && !errors.Is(err, hermit.ErrUndeliverable))

		forum.DenyTopics(true)
		_, err = r.bot.CreateTopic(r.ctx, place, "asst")
		r.True(errors.Is(err, hermit.ErrUndeliverable) && strings.Contains(err.Error(), "administrator"))
	})
}

func TestMigration(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		group := r.server.NewGroup(r.fake)
		old := hermit.Chat{ID: group.ID()}
		group.Migrate()
		got := r.take(time.Second)
		want := hermit.Message{ID: got[0].ID, Chat: old, MovedTo: group.ID()}
		r.Equal(got, []hermit.Message{want, want}) // announced in both chats, as one message

		_, err := r.bot.Send(r.ctx, hermit.Reply{Chat: old, Text: "hi"})
		moved, ok := errors.AsType[*hermit.MovedError](err)
		r.True(ok && !errors.Is(err, hermit.ErrUndeliverable))
		r.Equal(moved.To, group.ID())
	})
}

func TestQuotesForwardsAndLinks(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.direct.Say("one two three")
		photo := r.direct.Send(telegramtest.Post{File: &telegramtest.File{Kind: hermit.Photo}})
		r.receive(r.bot)
		r.take(time.Second)

		r.direct.Send(telegramtest.Post{Text: "this", ReplyTo: first.ID, Quote: "two"})
		r.Equal(r.one().Quote, "two")
		r.direct.Send(telegramtest.Post{Text: "this", ReplyTo: photo.ID})
		r.Equal(r.one().Quote, "[photo]")

		for _, author := range []telegramtest.User{{ID: 7, Name: "Bo"}, {Name: "Hidden"}} {
			r.direct.Send(telegramtest.Post{Text: "/reset@other_bot", ForwardedFrom: &author})
			m := r.one()
			r.Equal(m.ForwardedFrom, author.Name)
			r.Equal(m.Text, "/reset@other_bot") // someone else's words, and no command
			r.Equal(m.From.ID, "42")
		}

		r.direct.Send(telegramtest.Post{Text: "😀 see this or that.", Links: map[string]string{"this": "https://a.example/", "that": "https://b.example/"}})
		r.Equal(r.one().Text, "😀 see this (https://a.example/) or that (https://b.example/).")
	})
}

func TestOtherKindsBecomeText(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		post := func(field, value string) telegramtest.Message {
			return r.direct.Send(telegramtest.Post{Fields: map[string]json.RawMessage{field: []byte(value)}})
		}
		for _, c := range [][3]string{
			{"sticker", `{"emoji":"👍"}`, "[sticker: 👍]"},
			{"location", `{"latitude":52.5,"longitude":-1}`, "[location: 52.500000, -1.000000]"},
			{"contact", `{"first_name":"Bo","phone_number":"+100"}`, "[contact: Bo; +100]"},
			{"poll", `{"question":"When?","options":[{"text":"Now"},{"text":"Later"}]}`, "[poll: When?; Now; Later]"},
			{"dice", `{"emoji":"🎲","value":4}`, "[dice: 🎲; 4]"},
			{"story", `{}`, "[story: its content cannot be read here]"},
			{"hologram", `{}`, "[a message of an unknown kind: its content cannot be read here]"},
			{"sticker", `"a shape of the future"`, "[sticker]"},
		} {
			post(c[0], c[1])
			r.Equal(r.one().Text, c[2])
		}
		for _, service := range []string{"pinned_message", "new_chat_members", "forum_topic_edited", "general_forum_topic_hidden"} {
			post(service, `{}`)
		}
		r.direct.Edit(post("location", `{}`), "") // a live location moves
		r.Equal(len(r.take(time.Second)), 1)
	})
}

func TestPasteIsMarked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.direct.Paste(strings.Repeat("a", 2100) + "\n" + strings.Repeat("b", 4200))
		got := r.take(time.Second)
		r.Equal(len(got), 3)
		r.True(got[0].Partial && got[1].Partial && !got[2].Partial)
	})
}

func TestFilesIn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		kinds := []hermit.FileKind{hermit.Photo, hermit.Document, hermit.Voice, hermit.Audio, hermit.Video}
		var files []telegramtest.File
		for _, kind := range kinds {
			files = append(files, telegramtest.File{Kind: kind, Name: "../name", Data: []byte(kind)})
		}
		r.direct.Album("look", files...)
		got := r.take(time.Second)
		r.Equal(texts(got), []string{"look", "", "", "", ""})
		for i, m := range got {
			r.True(m.Album != "" && m.Album == got[0].Album)
			r.Equal(string(m.Files[0].Kind), string(kinds[i]))
			var data bytes.Buffer
			r.NoErr(r.bot.Fetch(r.ctx, m.Files[0], &data))
			r.Equal(data.String(), string(kinds[i])) // for a photo, the largest size
		}

		for _, kind := range []telegramtest.FaultKind{telegramtest.Garbage, telegramtest.HTMLPage, telegramtest.ServerError, telegramtest.Hang} {
			r.fake.Inject(telegramtest.Fault{Kind: kind, Method: telegramtest.Download})
			err := r.bot.Fetch(r.ctx, got[0].Files[0], io.Discard)
			r.True(err != nil && !errors.Is(err, hermit.ErrUndeliverable))
		}

		r.direct.Send(telegramtest.Post{File: &telegramtest.File{Size: 20<<20 + 1}})
		r.True(errors.Is(r.bot.Fetch(r.ctx, r.one().Files[0], io.Discard), hermit.ErrTooLarge))
	})
}

func TestFilesOfALocalServer(t *testing.T) {
	const secret = "made-up-secret"
	is, dir := is.New(t), t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"ok":true,"result":{"file_path":%q}}`, dir+"/"+r.FormValue("file_id"))
	}))
	defer server.Close()
	bot := &telegram.Bot{Token: "1:" + secret, APIURL: server.URL}
	folder := "1~" + secret // its name where a colon is not allowed
	is.NoErr(hermit.WriteFile(filepath.Join(dir, folder, "documents", "a.txt"), []byte("sent")))
	is.NoErr(hermit.WriteFile(filepath.Join(dir, "other.txt"), []byte("not the bot's")))

	var got strings.Builder
	is.NoErr(bot.Fetch(t.Context(), hermit.Attachment{Ref: folder + "/documents/a.txt"}, &got))
	for ref, want := range map[string]string{
		folder + "/documents/gone.txt": "--local", folder + "/documents": "documents", folder + "/../other.txt": "not in this bot's folder",
	} {
		err := bot.Fetch(t.Context(), hermit.Attachment{Ref: ref}, &got)
		is.True(err != nil && strings.Contains(err.Error(), want) && !strings.Contains(err.Error(), secret))
	}
	is.Equal(got.String(), "sent")
}

func TestTapIsAnsweredOnceStored(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		reply := r.reply("")
		reply.Buttons = []hermit.Button{{Label: "Yes", Data: "y"}}
		r.send(reply)
		r.setRefuse(func(hermit.Message) error { return errors.New("disk full") })
		r.NoErr(r.direct.Tap(r.direct.Messages()[0], "Yes"))
		r.take(10 * time.Second)
		r.Equal(len(r.fake.Calls("answerCallbackQuery")), 0)

		r.setRefuse(nil)
		m := r.take(10 * time.Second)[0]
		r.True(m.Button == "y" && m.From.ID == "42" && m.Text == "")
		r.Equal(r.fake.Calls("answerCallbackQuery")[0].Code, 200)
	})
}
