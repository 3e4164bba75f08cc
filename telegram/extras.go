package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

const unreadable = "its content cannot be read here"

// describe returns a note on whichever of x there is, or "".
func (x extras) describe() string {
	switch {
	case x.Sticker != nil:
		return note("sticker", x.Sticker.Emoji)
	case x.Venue != nil: // a message has its Location too, and a reply to one does not
		return note("location", cmp.Or(x.Location, &x.Venue.Location).String(), x.Venue.Title, x.Venue.Address)
	case x.Location != nil:
		return note("location", x.Location.String())
	case x.Contact != nil:
		return note("contact", x.Contact.name(), x.Contact.Phone, strings.TrimSpace(x.Contact.Card))
	case x.Poll != nil:
		return x.Poll.describe()
	case x.Checklist != nil:
		return x.Checklist.describe()
	case x.Dice != nil:
		return note("dice", x.Dice.Emoji, strconv.Itoa(x.Dice.Value))
	case x.Game != nil:
		return note("game", x.Game.Title, x.Game.Description)
	case x.Invoice != nil:
		return note("invoice", x.Invoice.Title, x.Invoice.Description)
	case x.Giveaway != nil:
		return note("giveaway", x.Giveaway.Prize)
	case x.PaidMedia != nil && x.files() == nil:
		return note("paid media", unreadable)
	case x.Story != nil:
		return note("story", unreadable)
	case x.Widget != nil:
		return note("widget", unreadable)
	}
	return ""
}

func (l *location) String() string { return fmt.Sprintf("%.6f, %.6f", l.Latitude, l.Longitude) }

func (p *poll) describe() string {
	details := []string{p.Question, p.Description}
	for _, option := range p.Options {
		details = append(details, option.Text)
	}
	if p.Explanation != "" {
		details = append(details, "explanation: "+p.Explanation)
	}
	return note("poll", details...)
}

func (c *checklist) describe() string {
	details := []string{c.Title}
	for _, task := range c.Tasks {
		if task.DoneAt != 0 {
			task.Text += " (done)"
		}
		details = append(details, task.Text)
	}
	return note("checklist", details...)
}

// item returns a note on one task of a checklist or one option of a poll, or "".
func (x extras) item(task int, option string) string {
	switch {
	case x.Checklist != nil && task != 0:
		for _, t := range x.Checklist.Tasks {
			if t.ID == task {
				return note("a task of the checklist", x.Checklist.Title, t.Text)
			}
		}
	case x.Poll != nil && option != "":
		for _, o := range x.Poll.Options {
			if o.ID == option {
				return note("an option of the poll", x.Poll.Question, o.Text)
			}
		}
	}
	return ""
}

// note returns "[kind: detail; detail]".
func note(kind string, details ...string) string {
	if all := joinFilled(details, "; "); all != "" {
		kind += ": " + all
	}
	return "[" + kind + "]"
}

// joinFilled joins the parts that are not empty.
func joinFilled(parts []string, separator string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

func (x extras) files() (files []hermit.Attachment) {
	var all []media
	if x.PaidMedia != nil {
		all = x.PaidMedia.Items
	}
	if x.Poll != nil {
		all = []media{x.Poll.Media}
		for _, option := range x.Poll.Options {
			all = append(all, option.Media)
		}
		all = append(all, x.Poll.ExplanationMedia)
	}
	for _, m := range all {
		files = append(files, m.files()...)
	}
	return files
}

func (m media) files() (files []hermit.Attachment) {
	add := func(kind hermit.FileKind, f *file, usualMIME string) {
		if f != nil {
			files = append(files, hermit.Attachment{Kind: kind, Ref: f.ID, Name: f.Name, MIME: cmp.Or(f.MIME, usualMIME), Size: f.Size})
		}
	}
	sizes, video := m.Photo, cmp.Or(m.Video, m.VideoNote, m.Animation)
	if live := m.LivePhoto; live != nil {
		sizes, video = slices.Concat(sizes, live.Photo), &live.file
	}
	if len(sizes) > 0 {
		largest := slices.MaxFunc(sizes, func(a, b file) int { return a.Width*a.Height - b.Width*b.Height })
		add(hermit.Photo, &largest, "image/jpeg") // Telegram re-encodes every photo
	}
	add(hermit.Video, video, "video/mp4")
	if m.Animation == nil { // an animation is given as a document too
		add(hermit.Document, m.Document, "")
	}
	add(hermit.Voice, cmp.Or(m.Voice, m.VoiceNote), "audio/ogg")
	add(hermit.Audio, m.Audio, "")
	return files
}
