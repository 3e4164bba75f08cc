package telegram_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func writeFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writePNG(t *testing.T, name string, width, height int) string {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return writeFile(t, name, data.Bytes())
}

// shown lists the direct chat: texts, and files as "kind name".
func (r *rig) shown() (all []string) {
	for _, m := range r.direct.Messages() {
		if m.File != nil {
			m.Text = string(m.File.Kind) + " " + m.File.Name
		}
		all = append(all, m.Text)
	}
	return all
}

func TestImagesThenFilesThenText(t *testing.T) {
	withRig(t, func(r *rig) {
		reply := r.reply("done")
		reply.Files = []string{
			writeFile(t, "log é.txt", []byte("log")), writePNG(t, "a.PNG", 40, 30),
			writePNG(t, "tall.png", 10, 300), writeFile(t, "broken.jpg", []byte("no image")),
		}
		reply.Buttons = []hermit.Button{{Label: "More", Data: "m"}, {Label: " ", Data: "n"}}
		r.Equal(len(r.send(reply)), 5)
		r.Equal(r.shown(), []string{"photo a.PNG", "document tall.png", "document broken.jpg", "document log é.txt", "done"})
		calls := r.fake.Calls()
		r.Equal(calls[0].Params.Get("action"), "upload_photo")
		r.Equal(calls[1].Method, "sendPhoto")
		r.Equal(len(r.fake.Calls("sendPhoto")), 1) // what cannot be a photo is not uploaded twice
		for i, m := range r.direct.Messages() {
			r.Equal(len(m.Buttons) == 2, i == 4)
		}
	})
}

func TestRefusedPhotoGoesAsDocument(t *testing.T) {
	withRig(t, func(r *rig) {
		// Its header is sound, so only the server finds fault with it.
		r.bot.Client = refusing(r.bot.Client, "sendPhoto", 400, "application/json", `{"ok":false,"error_code":400,"description":"Bad Request: IMAGE_PROCESS_FAILED"}`)
		r.send(hermit.Reply{Chat: r.reply("").Chat, Files: []string{writePNG(t, "a.png", 4, 4)}})
		r.Equal(r.shown(), []string{"document a.png"})
	})
}

func TestUploadStartsOverAfterA429(t *testing.T) {
	withRig(t, func(r *rig) {
		data := bytes.Repeat([]byte("0123456789"), 20_000)
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.Flood, Method: "sendDocument", Times: 2})
		r.send(hermit.Reply{Chat: r.reply("").Chat, Files: []string{writeFile(t, "a.bin", data)}})
		r.True(bytes.Equal(r.direct.Messages()[0].File.Data, data))
	})
}

func TestUnsendableFilesAreExplained(t *testing.T) {
	withRig(t, func(r *rig) {
		huge := writeFile(t, "huge.bin", nil)
		r.NoErr(os.Truncate(huge, 60<<20))
		reply := r.reply("the answer")
		reply.Files = []string{huge, writeFile(t, "empty", nil), filepath.Join(t.TempDir(), "gone"), t.TempDir(), filepath.Join(huge, "below")}
		r.Equal(len(r.send(reply)), 6)
		shown := r.shown()
		for i, want := range []string{"huge.bin: it is 60.0 MB", "it is empty", "Could not send gone", "not a regular file", "Could not send below", "the answer"} {
			r.True(strings.Contains(shown[i], want))
		}
	})
}

func TestVeryLongAnswerIsAFile(t *testing.T) {
	for _, lines := range []int{2500, 200_000} {
		withRig(t, func(r *rig) {
			text := "# Report\n" + strings.Repeat("a line é\n", lines)
			r.Equal(len(r.send(r.reply(text))), 2)
			shown := r.direct.Messages()
			r.True(strings.HasPrefix(shown[0].Text, "Report\n"))
			r.True(string(shown[1].File.Data) == text)
		})
	}
}

func TestPlainTextFallback(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.BadMarkup, Times: -1})
		r.send(r.reply("**a** < [b](https://b.example/)"))
		r.Equal(r.shown(), []string{"a < b (https://b.example/)"})
	})
}

func TestSendErrors(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, kind := range []telegramtest.FaultKind{
			telegramtest.ServerError, telegramtest.HTMLPage, telegramtest.Garbage, telegramtest.DropBefore, telegramtest.Hang,
		} {
			r.fake.Inject(telegramtest.Fault{Kind: kind})
			_, err := r.bot.Send(r.ctx, r.reply("x"))
			r.True(err != nil && !errors.Is(err, hermit.ErrUndeliverable) && !errors.Is(err, context.DeadlineExceeded))
		}
		r.Equal(len(r.send(r.reply(""))), 0)

		_, err := r.bot.Send(r.ctx, hermit.Reply{Chat: hermit.Chat{ID: "99"}, Text: "to a stranger"})
		r.True(errors.Is(err, hermit.ErrUndeliverable))

		reply := r.reply("x")
		reply.Buttons = []hermit.Button{{Label: "Long", Data: strings.Repeat("d", 65)}}
		_, err = r.bot.Send(r.ctx, reply)
		r.True(errors.Is(err, hermit.ErrUndeliverable))

		r.direct.Block(true)
		before := len(r.fake.Calls())
		_, err = r.bot.Send(r.ctx, r.reply("x"))
		r.True(errors.Is(err, hermit.ErrUndeliverable) && strings.Contains(err.Error(), "blocked"))
		r.Equal(len(r.fake.Calls()), before+1) // not retried
		r.Equal(len(r.shown()), 0)
	})
}

func TestEdit(t *testing.T) {
	withRig(t, func(r *rig) {
		reply := r.reply("*question*")
		reply.Buttons = []hermit.Button{{Label: "Yes", Data: "y"}}
		piece := r.send(reply)[0]
		r.NoErr(r.bot.Edit(r.ctx, piece, reply))
		r.Equal(r.direct.Messages()[0].Edits, 0) // "not modified" is no cause to go plain

		err := r.bot.Edit(r.ctx, piece, r.reply(strings.Repeat("long ", 1000)))
		r.True(errors.Is(err, hermit.ErrTooLarge))
		m := r.direct.Messages()[0]
		r.True(m.Text == "question" && m.Buttons == nil)

		r.NoErr(r.bot.Delete(r.ctx, reply.Chat, piece))
		r.NoErr(r.bot.Delete(r.ctx, reply.Chat, piece))
		r.True(errors.Is(r.bot.Edit(r.ctx, piece, reply), hermit.ErrUndeliverable))
	})
}

func TestTypingLastsAsLongAsItsContext(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.ServerError})
		ctx, cancel := context.WithTimeout(r.ctx, 30*time.Second)
		defer cancel()
		r.bot.Typing(ctx, r.reply("").Chat)
		time.Sleep(time.Minute)
		calls := r.fake.Calls("sendChatAction")
		r.Equal(len(calls), 8) // every 4 s
		r.Equal(calls[7].Params.Get("action"), "typing")
	})
}

func TestMenuAndLink(t *testing.T) {
	withRig(t, func(r *rig) {
		err := r.bot.SetCommands(r.ctx, []hermit.MenuItem{{Name: "stop", Help: strings.Repeat("é", 300)}, {Name: "my-own"}, {Name: "bare"}})
		r.True(errors.Is(err, hermit.ErrUndeliverable) && strings.Contains(err.Error(), "my-own"))
		r.Equal(r.fake.Commands(), []telegramtest.Command{{Name: "stop", Help: strings.Repeat("é", 255) + "…"}, {Name: "bare", Help: "bare"}})

		link, err := r.bot.Link(r.ctx, "AB-12")
		r.NoErr(err)
		r.Equal(link, "https://t.me/our_bot?start=AB-12")
		_, err = r.bot.Link(r.ctx, "a b")
		r.True(err != nil)
	})
}

func TestFetchRidesOutAFileThatIsUnavailable(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.direct.Send(telegramtest.Post{File: &telegramtest.File{Name: "a.txt", Data: []byte("data")}})
		file := r.one().Files[0]
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "getFile", Times: 2})
		var got bytes.Buffer
		r.NoErr(r.bot.Fetch(r.ctx, file, &got))
		r.Equal(got.String(), "data")
		r.Equal(r.fake.Calls("getFile")[0].Code, 400)

		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.Flood, Method: "getFile", Times: -1})
		r.True(errors.Is(r.bot.Fetch(r.ctx, file, &got), hermit.ErrUndeliverable))
	})
}
