package telegramtest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// A client speaks bare HTTP to one bot.
type client struct {
	*is.I
	server *telegramtest.Server
	bot    *telegramtest.Bot
	chat   *telegramtest.Chat
}

type answer struct {
	Code        int `json:"error_code"`
	Description string
	Result      json.RawMessage
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	}
	took time.Duration
}

func withClient(t *testing.T, test func(*client)) {
	synctest.Test(t, func(t *testing.T) {
		c := &client{I: is.New(t), server: telegramtest.NewPipeServer()}
		defer c.server.Close()
		c.bot = c.server.NewBot("a_bot")
		c.bot.SetNextUpdateID(1)
		c.chat = c.bot.Direct(telegramtest.User{ID: 42})
		test(c)
	})
}

func (c *client) call(method string, pairs ...string) (a answer) {
	form, start := url.Values{}, time.Now()
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	resp, err := c.server.Client().PostForm(c.server.URL+"/bot"+c.bot.Token+"/"+method, form)
	c.NoErr(err)
	defer resp.Body.Close()
	c.NoErr(json.NewDecoder(resp.Body).Decode(&a))
	a.took = time.Since(start)
	return a
}

func (c *client) poll(pairs ...string) string {
	var updates []struct {
		ID int `json:"update_id"`
	}
	c.NoErr(json.Unmarshal(c.call("getUpdates", pairs...).Result, &updates))
	return strings.NewReplacer("{", "", "}", "").Replace(fmt.Sprint(updates))
}

func (c *client) longPoll() <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- c.call("getUpdates", "timeout", "99") }()
	synctest.Wait()
	return done
}

func TestOffsets(t *testing.T) {
	withClient(t, func(c *client) {
		for range 4 {
			c.chat.Say("x")
		}
		c.Equal(c.poll(), "[1 2 3 4]")
		c.Equal(c.poll(), "[1]") // the same offset, at once
		c.Equal(c.poll("offset", "99"), "[1 2 3 4]")
		c.Equal(c.poll("offset", "2", "timeout", "50"), "[2 3 4]")
		c.Equal(c.poll("offset", "-1"), "[4]")
		c.Equal(c.bot.Pending(), 1)
		c.Equal(c.call("getUpdates", "offset", "5").took, time.Duration(0))
		c.Equal(c.call("getUpdates", "offset", "5").took, 3*time.Second)
		c.Equal((<-c.longPoll()).took, 50*time.Second)
	})
}

func TestAllowedUpdatesStickAndFilterOnArrival(t *testing.T) {
	withClient(t, func(c *client) {
		c.poll("allowed_updates", `["edited_message"]`)
		c.poll("allowed_updates", "null")
		c.chat.Edit(c.chat.Say("lost"), "kept")
		c.poll("allowed_updates", "[]")
		c.bot.Push("message_reaction", []byte("{}"))
		c.Equal(c.bot.Pending(), 1)
		c.chat.Say("kept")
		c.Equal(c.bot.Pending(), 2)
	})
}

func TestUpdatesExpire(t *testing.T) {
	withClient(t, func(c *client) {
		c.call("sendMessage", "chat_id", "42", "text", "x", "reply_markup", `{"inline_keyboard":[[{"text":"Yes","callback_data":"y"}]]}`)
		c.NoErr(c.chat.Tap(c.chat.Messages()[0], "Yes"))
		c.chat.Say("x")
		time.Sleep(151 * time.Second)
		c.Equal(c.poll(), "[2]")
		time.Sleep(24 * time.Hour)
		c.Equal(c.poll(), "[]")
	})
}

func TestConflictGoesToTheOlderPoll(t *testing.T) {
	withClient(t, func(c *client) {
		first, second := c.longPoll(), c.longPoll()
		a := <-first
		c.True(a.Code == 409 && a.took == 0)
		third := c.longPoll()
		a = <-second
		c.True(a.Code == 409 && a.took == 3*time.Second)
		c.bot.SetWebhook("https://hook.example")
		c.True(strings.Contains((<-third).Description, "setWebhook"))
		c.True(strings.Contains(c.call("getUpdates").Description, "webhook is active"))
	})
}

func TestTextRules(t *testing.T) {
	withClient(t, func(c *client) {
		send := func(text string) answer {
			return c.call("sendMessage", "chat_id", "42", "parse_mode", "HTML", "text", text)
		}
		for _, bad := range []string{
			"a<br>b", "1 < 2", "<b><i>x</b></i>", "<b>x", "x</b>", "<span>x</span>", `<a href="x>y</a>`, "<a href=https://x.example>y</a>", "", "<b> </b>", "\xff",
			strings.Repeat("😀", 4097), strings.Repeat("<b></b>", 5000) + "x",
			strings.Repeat(`<a href="https://x.example/`+strings.Repeat("q", 1000)+`">x</a>`, 10),
		} {
			c.Equal(send(bad).Code, 400)
		}
		c.Equal(send(strings.Repeat("😀", 4096)).Code, 0)
		send("a\tb\r &copy; &#169; &lt; <a href='/path'>c</a>")
		send(strings.Repeat("<b>x</b> ", 120))
		shown := c.chat.Messages()
		c.Equal(shown[1].Text, "a b &copy; © < c")
		c.Equal(len(shown[1].Entities), 0)
		c.Equal(len(shown[2].Entities), 100)
	})
}

func TestRefusals(t *testing.T) {
	withClient(t, func(c *client) {
		c.call("sendMessage", "chat_id", "42", "text", "x")
		for want, a := range map[string]answer{
			"Not Found":           c.call("sendSmoke"),
			"chat not found":      c.call("sendMessage", "chat_id", "43", "text", "x"),
			"thread not found":    c.call("sendMessage", "chat_id", c.server.NewForum(c.bot).ID(), "text", "x", "message_thread_id", "1"),
			"BUTTON_DATA_INVALID": c.call("sendMessage", "chat_id", "42", "text", "x", "reply_markup", `{"inline_keyboard":[[{"text":"a"}]]}`),
			"not modified":        c.call("editMessageText", "chat_id", "42", "message_id", "1", "text", "x"),
			"BOT_COMMAND_INVALID": c.call("setMyCommands", "commands", `[{"command":"a-b","description":"x"}]`),
			"too old":             c.call("answerCallbackQuery", "callback_query_id", "1"),
			"not a forum":         c.call("createForumTopic", "chat_id", "42", "name", "x"),
		} {
			c.True(strings.Contains(a.Description, want))
		}
		time.Sleep(49 * time.Hour)
		c.Equal(c.call("deleteMessage", "chat_id", "42", "message_id", "1").Code, 400)
		c.bot.Revoke()
		c.Equal(c.call("getMe").Code, 401)
		c.bot.Token = "x:y"
		c.Equal(c.call("getMe").Code, 421)
	})
}

func TestRateLimits(t *testing.T) {
	withClient(t, func(c *client) {
		c.server.LimitRates()
		group := c.server.NewGroup(c.bot)
		for range 20 {
			c.Equal(c.call("sendMessage", "chat_id", group.ID(), "text", "x").Code, 0)
			time.Sleep(time.Second)
		}
		c.Equal(c.call("sendMessage", "chat_id", group.ID(), "text", "x").Parameters.RetryAfter, 40)
		for i := range 20 {
			c.bot = c.server.NewBot("another_bot")
			c.Equal(c.call("getMe").Code == 429, i == 19)
		}
	})
}

func TestFaultsAreCountedAndLifted(t *testing.T) {
	withClient(t, func(c *client) {
		c.bot.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "getMe", Skip: 1, Times: 2})
		for _, want := range []int{0, 500, 500, 0} {
			c.Equal(c.call("getMe").Code, want)
		}
		waiting := c.longPoll()
		lift := c.bot.Inject(telegramtest.Fault{Kind: telegramtest.Conflict, Times: -1})
		c.Equal((<-waiting).Code, 409)
		c.Equal(c.call("getUpdates").Code, 409)
		lift()
		c.Equal(c.call("getUpdates").Code, 0)
	})
}

func TestWaitSaysWhatWasSent(t *testing.T) {
	withClient(t, func(c *client) {
		c.call("sendMessage", "chat_id", "42", "text", "something else")
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, err := c.chat.WaitText(ctx, "the answer")
		c.True(strings.Contains(err.Error(), "the answer") && strings.Contains(err.Error(), "something else"))
	})
}
