package hermittest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestDraftShowsUntilItIsTakenAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		c := new(hermittest.Channel)
		chat := hermit.Chat{ID: "7"}
		draft := func(text string) { is.NoErr(c.Draft(t.Context(), hermit.Reply{Chat: chat, Text: text})) }
		send := func(to hermit.Chat) {
			_, err := c.Send(t.Context(), hermit.Reply{Chat: to, Text: "sent"})
			is.NoErr(err)
		}
		shown := func() string {
			d, _ := c.CurrentDraft(chat)
			return d.Text
		}

		draft("one")
		send(hermit.Chat{ID: "7", Topic: "other"})
		is.Equal(shown(), "one")
		send(chat)
		is.Equal(shown(), "")

		draft("two")
		time.Sleep(29 * time.Second)
		is.Equal(shown(), "two")
		time.Sleep(time.Second)
		is.Equal(shown(), "")

		draft("three")
		draft("")
		is.Equal(shown(), "")

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		is.True(errors.Is(c.Draft(ctx, hermit.Reply{Chat: chat, Text: "late"}), context.Canceled))
		c.NoDrafts = true
		is.True(errors.Is(c.Draft(t.Context(), hermit.Reply{Chat: chat, Text: "refused"}), errors.ErrUnsupported))
		is.Equal(len(c.Drafts()), 4)
	})
}
