package telegram_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// This runs over real sockets, with the Bot's own client.
func TestConformance(t *testing.T) {
	hermittest.TestChannel(t, func(t *testing.T) hermittest.ChannelRig {
		server := telegramtest.NewServer()
		t.Cleanup(server.Close)
		fake := server.NewBot("our_bot")
		chat := fake.Direct(ann)
		return hermittest.ChannelRig{
			Channel: &telegram.Bot{Token: fake.Token, APIURL: server.URL, Unpaced: true},
			Chat:    hermit.Chat{ID: chat.ID()},
			Say:     func(text string) { chat.Say(text) },
			Shown: func() (shown []string) {
				for _, m := range chat.Messages() {
					if m.File != nil {
						m.Text = m.File.Name + "\n" + string(m.File.Data)
					}
					shown = append(shown, m.Text)
				}
				return shown
			},
			Attach: func(name string, data []byte) {
				chat.Send(telegramtest.Post{File: &telegramtest.File{Name: name, Data: data}})
			},
			Tap: func(label string) {
				shown := chat.Messages()
				if err := chat.Tap(shown[len(shown)-1], label); err != nil {
					t.Fatal(err)
				}
			},
			Draft: func() (string, bool) {
				d, shows := chat.Draft()
				return d.Text, shows
			},
			Stop: func() {
				if err := chat.StopDraft(); err != nil {
					t.Fatal(err)
				}
			},
			FailAfter: func(pieces int) {
				fake.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "sendMessage", Skip: pieces})
			},
		}
	})
}
