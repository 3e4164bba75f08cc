package telegramtest_test

import (
	"strings"
	"testing"
	"time"
)

func (c *client) draft(id, text string) answer {
	return c.call("sendMessageDraft", "chat_id", "42", "draft_id", id, "text", text, "can_stop", "true")
}

func TestLifeOfADraft(t *testing.T) {
	withClient(t, func(c *client) {
		shows := func() [2]bool {
			_, bySpec := c.chat.Draft()
			_, onDesktop := c.chat.DesktopDraft()
			return [2]bool{bySpec, onDesktop}
		}
		c.call("sendMessage", "chat_id", "42", "text", "before")
		c.draft("1", "one")
		c.call("editMessageText", "chat_id", "42", "message_id", "1", "text", "one edit")
		c.Equal(shows(), [2]bool{true, true})
		c.call("sendMessage", "chat_id", "42", "text", "unlike")
		c.Equal(shows(), [2]bool{false, true})
		c.call("sendMessage", "chat_id", "42", "text", "one more")
		c.Equal(shows(), [2]bool{false, false})

		c.draft("1", "") // a placeholder
		time.Sleep(29 * time.Second)
		c.Equal(shows(), [2]bool{true, true})
		time.Sleep(time.Second)
		c.Equal(shows(), [2]bool{false, false})

		c.draft("2", "two")
		c.NoErr(c.chat.StopDraft())
		c.Equal(c.draft("2", "two more").Code, 0)
		c.Equal(shows(), [2]bool{false, false})
		c.True(strings.Contains(string(c.call("getUpdates").Result), `"draft_id":"2"`))
	})
}

func TestDraftRefusals(t *testing.T) {
	withClient(t, func(c *client) {
		c.Equal(c.draft("0", "x").Code, 400)
		c.Equal(c.draft("1", strings.Repeat("x", 4097)).Code, 400)
		c.Equal(c.call("sendMessageDraft", "chat_id", c.server.NewGroup(c.bot).ID(), "draft_id", "1").Code, 400)

		c.server.LimitRates()
		for _, wait := range []int{5, 25} {
			for range 20 {
				c.Equal(c.call("sendChatAction", "chat_id", "42", "action", "typing").Code, 0)
			}
			c.Equal(c.draft("1", "x").Parameters.RetryAfter, wait)
			c.Equal(c.call("sendMessage", "chat_id", "42", "text", "x").Code, 0)
			time.Sleep(5 * time.Second)
		}
	})
}
