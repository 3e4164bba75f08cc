// Package parlor is a channel for Parlor, an invented chat service. It is built in
// a module of its own, so it can use only what hermitkit exports.
package parlor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// maxRunes is the most text that Parlor takes in one post.
	maxRunes = 2000
	// A direct room is named by directPrefix and its person's ID.
	directPrefix = "dm!"
)

// A post is Parlor's unit, in both directions.
type post struct {
	ID, Room, Thread, User string
	Text                   string
	FileName               string
	File                   []byte
	Buttons                []hermit.Button
	// Tapped is the data of a button, and Mention says that the post names the bot.
	Tapped  string
	Mention bool
}

// A Channel is a hermit.Channel and a hermit.Forum.
type Channel struct{ URL, Key string }

// Receive implements hermit.Channel.
func (c *Channel) Receive(ctx context.Context, store func(hermit.Message) error) error {
	for {
		err := c.receiveOne(ctx, store)
		if err == hermit.ErrBadToken {
			return err
		}
		if err != nil {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
}

func (c *Channel) receiveOne(ctx context.Context, store func(hermit.Message) error) error {
	p, err := c.call(ctx, "next", post{})
	if err != nil {
		return err
	}
	chat, direct := strings.CutPrefix(p.Room, directPrefix)
	err = store(hermit.Message{
		ID: p.ID, Chat: hermit.Chat{ID: chat, Topic: p.Thread}, From: hermit.Sender{ID: p.User},
		Text: p.Text, Button: p.Tapped, Group: !direct, Addressed: p.Mention,
	})
	if err != nil {
		return err
	}
	_, err = c.call(ctx, "ack", post{ID: p.ID})
	return err
}

// Send implements hermit.Channel.
func (c *Channel) Send(ctx context.Context, r hermit.Reply) (hermit.Sent, error) {
	var sent hermit.Sent
	var pieces []post
	for _, path := range r.Files {
		data, err := os.ReadFile(path)
		if err != nil {
			return sent, fmt.Errorf("%w: %w", err, hermit.ErrUndeliverable)
		}
		pieces = append(pieces, post{FileName: filepath.Base(path), File: data})
	}
	for _, text := range split(r.Text) {
		pieces = append(pieces, post{Text: text})
	}
	for i := r.Skip; i < len(pieces); i++ {
		p := pieces[i]
		p.Room, p.Thread = roomOf(r.Chat), r.Chat.Topic
		if i == len(pieces)-1 {
			p.Buttons = r.Buttons
		}
		made, err := c.call(ctx, "post", p)
		if err != nil {
			return sent, err
		}
		sent.Pieces = append(sent.Pieces, made.ID)
	}
	return sent, nil
}

// CreateTopic implements hermit.Forum.
func (c *Channel) CreateTopic(ctx context.Context, group hermit.Chat, name string) (string, error) {
	made, err := c.call(ctx, "thread", post{Room: roomOf(group), Text: name})
	return made.Thread, err
}

// roomOf translates a direct chat, which hermitkit names by its person.
func roomOf(chat hermit.Chat) string {
	if strings.HasPrefix(chat.ID, "@") {
		return directPrefix + chat.ID
	}
	return chat.ID
}

// split cuts a text into posts, at a space where it can.
func split(text string) []string {
	var parts []string
	for rest := []rune(text); len(rest) > 0; {
		n := min(len(rest), maxRunes)
		if n < len(rest) && slices.Contains(rest[:n], ' ') {
			for rest[n-1] != ' ' {
				n--
			}
		}
		parts = append(parts, string(rest[:n]))
		rest = rest[n:]
	}
	return parts
}

func (c *Channel) call(ctx context.Context, method string, in post) (out post, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/"+method, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Authorization", c.Key)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return out, err
	}
	defer res.Body.Close()
	if body, err = io.ReadAll(res.Body); err != nil {
		return out, err
	}
	switch res.StatusCode {
	case http.StatusOK:
		err = json.Unmarshal(body, &out)
	case http.StatusUnauthorized:
		err = hermit.ErrBadToken
	case http.StatusGone:
		err = hermit.ErrTopicGone
	case http.StatusBadRequest:
		err = fmt.Errorf("%s: %w", bytes.TrimSpace(body), hermit.ErrUndeliverable)
	default:
		err = fmt.Errorf("parlor: %s", res.Status)
	}
	return out, err
}
