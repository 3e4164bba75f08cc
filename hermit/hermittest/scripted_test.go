package hermittest_test

import (
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestScriptedHostConforms(t *testing.T) {
	hermittest.Program(t, "sh")
	hermittest.TestHost(t, func(*testing.T) hermit.Host { return new(hermittest.Host) })
}

func TestScriptedChannelConforms(t *testing.T) {
	hermittest.TestChannel(t, func(*testing.T) hermittest.ChannelRig {
		c, from := new(hermittest.Channel), hermit.Sender{ID: "7"}
		return hermittest.ChannelRig{
			Channel: c, Chat: hermit.Chat{ID: from.ID}, FailAfter: c.FailAfter,
			Say: func(text string) { c.Say(from.ID, text) },
			Attach: func(name string, data []byte) {
				c.Deliver(hermit.Message{From: from, Files: []hermit.Attachment{c.Attach(hermit.Document, name, data)}})
			},
			Draft: func() (string, bool) {
				d, shows := c.CurrentDraft(hermit.Chat{ID: from.ID})
				return d.Text, shows
			},
			Stop: func() {
				d, _ := c.CurrentDraft(hermit.Chat{ID: from.ID})
				c.Deliver(hermit.Message{From: from, Button: d.Buttons[0].Data})
			},
			Tap: func(label string) {
				sent := c.Deliveries()
				for _, b := range sent[len(sent)-1].Buttons {
					if b.Label == label {
						c.Deliver(hermit.Message{From: from, Button: b.Data})
					}
				}
			},
			Shown: func() (pieces []string) {
				for _, d := range c.Deliveries() {
					for i, path := range d.Files {
						pieces = append(pieces, filepath.Base(path)+"\n"+string(d.Contents[i]))
					}
					if n := len(d.Edits); n > 0 {
						d.Text = d.Edits[n-1].Text
					}
					if d.Text != "" && !d.Deleted {
						pieces = append(pieces, d.Text)
					}
				}
				return pieces
			},
		}
	})
}
