package telegramtest_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

type fields map[string]json.RawMessage

type update struct {
	Message fields
	Edited  fields `json:"edited_message"`
}

func (c *client) updates() (updates []update) {
	c.NoErr(json.Unmarshal(c.call("getUpdates").Result, &updates))
	return updates
}

func TestFormattingComesOnlyAsEntitiesOrBlocks(t *testing.T) {
	withClient(t, func(c *client) {
		c.chat.Send(telegramtest.Post{Text: "😀 /a /b", Marks: []telegramtest.Mark{{Type: "pre", Text: "/a", Value: "sh"}}})
		c.chat.Send(telegramtest.Post{Rich: []json.RawMessage{[]byte(`{"type":"divider"}`)}})
		got := c.updates()
		c.Equal(string(got[0].Message["entities"]),
			`[{"language":"sh","length":2,"offset":3,"type":"pre"},{"length":2,"offset":6,"type":"bot_command"}]`)
		c.Equal(string(got[1].Message["rich_message"]), `{"blocks":[{"type":"divider"}]}`)
		c.True(got[1].Message["text"] == nil)
	})
}

func TestAReplyAcrossChatsHasNoParent(t *testing.T) {
	withClient(t, func(c *client) {
		other := c.server.NewGroup().As(telegramtest.User{ID: 7}).Send(telegramtest.Post{Text: "leaf", File: &telegramtest.File{Kind: hermit.Photo}})
		c.chat.Send(telegramtest.Post{Text: "what is it?", ReplyAcross: &other})
		m := c.updates()[0].Message
		var external fields
		c.NoErr(json.Unmarshal(m["external_reply"], &external))
		c.True(external["origin"] != nil && external["photo"] != nil && external["caption"] == nil)
		c.Equal(string(m["quote"]), `{"position":0,"text":"leaf"}`)
		c.True(m["reply_to_message"] == nil)
	})
}

func TestAFirstReactionLooksLikeAnEdit(t *testing.T) {
	withClient(t, func(c *client) {
		m := c.chat.Send(telegramtest.Post{Text: "order", File: &telegramtest.File{}})
		c.chat.React(m)
		c.chat.React(m)
		got := c.updates()
		c.Equal(len(got), 2)
		first, again := got[0].Message, got[1].Edited
		c.Equal(again["caption"], first["caption"])
		c.True(again["edit_date"] != nil)
		c.True(string(again["document"]) != string(first["document"])) // the file has another id
	})
}

func TestTopicsOfADirectChat(t *testing.T) {
	withClient(t, func(c *client) {
		c.bot.EnableTopics()
		id := c.chat.NewTopic("beds")
		send := func() answer {
			return c.call("sendMessage", "chat_id", "42", "text", "x", "message_thread_id", strconv.Itoa(id))
		}
		send()
		c.Equal(len(c.chat.In(id).Messages()), 1)
		c.chat.DeleteTopic(id)
		c.Equal(send().Code, 400)
		c.bot.DisableTopics()
		send()
		c.Equal(len(c.chat.Messages()), 1) // the topic is ignored
	})
}

func TestANarrowerMenuWins(t *testing.T) {
	withClient(t, func(c *client) {
		c.bot.SetCommands(telegramtest.PrivateChats, telegramtest.Command{Name: "left", Help: "x"})
		c.call("setMyCommands", "commands", `[{"command":"new","description":"x"}]`)
		c.Equal(c.bot.CommandsIn(c.chat)[0].Name, "left")
		c.Equal(c.bot.CommandsIn(c.server.NewGroup(c.bot).AsAnonymous())[0].Name, "new")
		c.call("deleteMyCommands", "scope", `{"type":"all_private_chats"}`)
		c.Equal(c.bot.CommandsIn(c.chat)[0].Name, "new")
	})
}
