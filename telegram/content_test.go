package telegram_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var bo = telegramtest.User{ID: 7, Name: "Bo"}

// styled takes pairs of an entity's type and its text.
func styled(text string, pairs ...string) telegramtest.Post {
	p := telegramtest.Post{Text: text}
	for i := 0; i < len(pairs); i += 2 {
		kind, value, _ := strings.Cut(pairs[i], "=")
		p.Marks = append(p.Marks, telegramtest.Mark{Type: kind, Text: pairs[i+1], Value: value})
	}
	return p
}

// withFields takes pairs of a field's name and its JSON.
func withFields(p telegramtest.Post, pairs ...string) telegramtest.Post {
	p.Fields = map[string]json.RawMessage{}
	for i := 0; i < len(pairs); i += 2 {
		p.Fields[pairs[i]] = []byte(pairs[i+1])
	}
	return p
}

func rich(blocks ...string) (p telegramtest.Post) {
	for _, block := range blocks {
		p.Rich = append(p.Rich, []byte(block))
	}
	return p
}

func (r *rig) hear(p telegramtest.Post) hermit.Message {
	r.Helper()
	r.direct.Send(p)
	return r.one()
}

func (r *rig) fetch(a hermit.Attachment) string {
	var data strings.Builder
	r.NoErr(r.bot.Fetch(r.ctx, a, &data))
	return data.String()
}

func TestEntitiesBecomeMarkdown(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		for want, p := range map[string]telegramtest.Post{
			"😀 the ~~red~~ blue one, with `ls -l`":  styled("😀 the red blue one, with ls -l", "strikethrough", "red", "code", "ls -l"),
			"**a *b* c** <u>d</u> ||e||":            styled("a b c d e", "italic", "b", "bold", "a b c ", "underline", "d", "spoiler", "e"),
			"~~one~~\n\n~~two~~":                    styled("one\n\ntwo", "strikethrough", "one\n\ntwo"),
			"3*4*5 and __init__.py":                 styled("3*4*5 and __init__.py"),
			"`` `x` ``":                             styled("`x`", "code", "`x`"),
			"run \n```sh\n  ls\n```\n now":          styled("run   ls now", "pre=sh", "  ls"),
			"````\n```\nx\n```\n````":               styled("```\nx\n```", "pre", "```\nx\n```"),
			"```\na\nb\n```":                        styled("a\nb", "code", "a\nb"),
			"> **sell** it\n> all\n\nIs that wise?": styled("sell it\nall\nIs that wise?", "bold", "sell", "blockquote", "sell it\nall"),
			"> a\n\n> b":                            styled("a\nb", "blockquote", "a", "expandable_blockquote", "b"),
			"**see** (https://a.example/) it":       styled("see it", "bold", "see", "text_link=https://a.example/", "see"),
			"at noon (2026-01-01 12:00 UTC)":        withFields(styled("at noon"), "entities", `[{"type":"date_time","offset":3,"length":4,"unix_time":1767268800}]`),
			"beyond":                                withFields(styled("beyond"), "entities", `[{"type":"bold","offset":3,"length":9},{"type":"bold","offset":-1,"length":2}]`),
		} {
			r.Equal(r.hear(p).Text, want)
			p.File = &telegramtest.File{Data: []byte("x")}
			r.Equal(r.hear(p).Text, want) // as a caption
		}
	})
}

func TestFormattingNeitherHidesNorMakesACommand(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		for want, p := range map[string]telegramtest.Post{
			"/status":                   styled("/status@our_bot", "bold", "/status@our_bot"),
			"/model big":                styled("/model big", "code", "big"),
			"/model small":              styled("/model small", "code", "/model small"),
			"/queue run `ls` ~~twice~~": styled("/queue run ls twice", "italic", "/queue", "code", "ls", "strikethrough", "twice"),
			"`/reset` wipes it?":        styled("/reset wipes it?", "code", "/reset"),
			"~~/reset~~":                styled("/reset", "strikethrough", "/reset"),
			"> /reset":                  styled("/reset", "blockquote", "/reset"),
			"```\n/reset\n/stop\n```":   styled("/reset\n/stop", "pre", "/reset\n/stop"),
		} {
			r.Equal(r.hear(p).Text, want)
		}
	})
}

func TestMarksOnlyAdd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		rng := rand.New(rand.NewPCG(1, 2))
		words := []string{"a", "bc", "字", "😀", " ", "\n"}
		kinds := strings.Fields("bold italic strikethrough spoiler code pre blockquote hashtag")
		letters := strings.NewReplacer("*", "", "~", "", "|", "", "`", "", ">", "", " ", "", "\n", "").Replace
		for range 300 {
			text, edges := "x", []int{0, 1}
			for range rng.IntN(20) {
				word := words[rng.IntN(len(words))]
				text += word
				edges = append(edges, edges[len(edges)-1]+len([]rune(strings.ReplaceAll(word, "😀", ".."))))
			}
			var entities []string
			for range rng.IntN(8) { // they may overlap in any way
				a, b := edges[rng.IntN(len(edges))], edges[rng.IntN(len(edges))]
				entities = append(entities, fmt.Sprintf(`{"type":%q,"offset":%d,"length":%d}`, kinds[rng.IntN(len(kinds))], min(a, b), max(a, b)-min(a, b)))
			}
			m := r.hear(withFields(styled(text), "entities", "["+strings.Join(entities, ",")+"]"))
			r.Equal(letters(m.Text), letters(text))
		}
	})
}

func TestAMarkedPartOfAPasteEndsItsLine(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		full, almost := strings.Repeat("a", 4096), strings.Repeat("a", 4094)
		r.Equal(r.hear(styled(full)).Text, full)
		r.Equal(r.hear(styled(full, "pre", full)).Text, "```\n"+full+"\n```\n")
		r.Equal(r.hear(styled(almost, "bold", almost)).Text, "**"+almost+"**\n")
	})
}

func TestRichMessages(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		for block, want := range map[string]string{
			`{"type":"heading","size":2,"text":"Plan"}`: "## Plan",
			`{"type":"paragraph","text":["H",{"type":"subscript","text":"2"},"O ",{"type":"bold","text":["is ",{"type":"code","text":"wet"}]}]}`:           "H<sub>2</sub>O **is `wet`**",
			`{"type":"paragraph","text":[{"type":"url","text":"here","url":"https://a.example/"},{"type":"custom_emoji","alternative_text":"👍"}]}`:         "here (https://a.example/)👍",
			`{"type":"paragraph","text":[{"type":"mathematical_expression","expression":"x^2"},{"type":"button","button":{"text":"Go","url":"tg://go"}}]}`: "$x^2$[button: Go (tg://go)]",
			`{"type":"mathematical_expression","expression":"e=mc^2"}`:                                                                                     "$$e=mc^2$$",
			`{"type":"pre","language":"go","text":["a := ",{"type":"bold","text":"1"}]}`:                                                                   "```go\na := 1\n```",
			`{"type":"list","items":[{"label":"1.","type":"1","blocks":[{"type":"paragraph","text":"dig"},
				{"type":"list","items":[{"label":"•","has_checkbox":true,"is_checked":true,"blocks":[{"type":"paragraph","text":"north"}]}]}]},
				{"label":"2.","has_checkbox":true,"blocks":[{"type":"paragraph","text":"sow"}]}]}`: "1. dig\n   \n   - [x] north\n2. [ ] sow",
			`{"type":"blockquote","blocks":[{"type":"paragraph","text":"Less"}],"credit":"Bo"}`:    "> Less\n> \n> — Bo",
			`{"type":"expandable_blockquote","text":"More"}`:                                       "> More",
			`{"type":"details","summary":"Why","blocks":[{"type":"footer","text":"Because"}]}`:     "**Why**\n\nBecause",
			`{"type":"map","location":{"latitude":1,"longitude":2},"caption":{"text":"The plot"}}`: "[location: 1.000000, 2.000000]\n\nThe plot",
			`{"type":"table","caption":"Yield","cells":[[{"text":"Bed","rowspan":2},{"text":"Kilos","colspan":2}],[{"text":"a|b"},{"text":"c"}]]}`: "" +
				"| Bed | Kilos |  |\n| --- | --- | --- |\n|  | a\\|b | c |\n\nYield",
			`{"type":"callout","size":"big","text":{"type":"sparkling","text":"new"}}`: "new",
			`{"type":"hologram"}`: "[hologram: its content cannot be read here]",
			`{"type":"divider"}`:  "---",
			`{"type":"anchor"}`:   "[rich message: its content cannot be read here]",
		} {
			r.Equal(r.hear(rich(block)).Text, want)
		}

		p := rich(`{"type":"paragraph","text":["Look, ",{"type":"mention","text":"@our_bot","username":"our_bot"}]}`)
		p.File = &telegramtest.File{Kind: hermit.Voice, Data: []byte("said")}
		r.server.NewGroup(r.fake).As(ann).Send(p)
		m := r.one()
		r.Equal(m.Text, "Look, @our_bot\n\n[voice]")
		r.True(m.Addressed)
		r.Equal(r.fetch(m.Files[0]), "said")
	})
}

func TestNoContentVanishes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		const photo = `"photo":[{"file_id":"p","width":1,"height":1}]`
		for _, c := range []struct{ text, field, value, want, files string }{
			{"", "venue", `{"location":{"latitude":1,"longitude":2},"title":"Hall"}`, "[location: 1.000000, 2.000000; Hall]", ""},
			{"", "contact", `{"first_name":"Bo","vcard":"EMAIL:bo@a.example"}`, "[contact: Bo; EMAIL:bo@a.example]", ""},
			{"", "checklist", `{"title":"Jobs","tasks":[{"text":"dig","completion_date":5},{"text":"sow"}]}`, "[checklist: Jobs; dig (done); sow]", ""},
			{"", "poll", `{"question":"Which?","description":"By Friday","options":[{"text":"This","media":{` + photo + `}}]}`, "[poll: Which?; By Friday; This]", "photo"},
			{"", "invoice", `{"title":"Seeds","description":"Ten packs"}`, "[invoice: Seeds; Ten packs]", ""},
			{"", "live_photo", `{"file_id":"v",` + photo + `}`, "", "photovideo"},
			{"", "paid_media", `{"paid_media":[{"type":"photo",` + photo + `}]}`, "", "photo"},
			{"", "paid_media", `{"paid_media":[{"type":"preview"}]}`, "[paid media: its content cannot be read here]", ""},
			{"", "caption", `"look"`, "[a message of an unknown kind: its content cannot be read here]\nlook", ""},
			{"news", "link_preview_options", `{"url":"https://a.example/"}`, "news\n[link: https://a.example/]", ""},
			{"news", "reply_markup", `{"inline_keyboard":[[{"text":"Read","url":"https://a.example/"},{"text":"Like","callback_data":"1"}]]}`,
				"news\n[button: Read (https://a.example/)]", ""},
		} {
			m := r.hear(withFields(styled(c.text), c.field, c.value))
			r.Equal(m.Text, c.want)
			files := ""
			for _, f := range m.Files {
				files += string(f.Kind)
			}
			r.Equal(files, c.files)
		}
	})
}

func TestWhatIsRepliedTo(t *testing.T) {
	withRig(t, func(r *rig) {
		group := r.server.NewGroup(r.fake)
		sheet := styled("the old yield", "strikethrough", "old")
		sheet.File = &telegramtest.File{Name: "yield.csv", Data: []byte("bed,kilos")}
		theirs := group.As(bo).Send(sheet)
		own := group.As(ann).Say("mine")
		forwarded := group.As(ann).Send(telegramtest.Post{Text: "sell it", ForwardedFrom: &telegramtest.User{Name: "Cy"}})
		anonymous := group.AsAnonymous().Say("rules")
		jobs := group.As(ann).Send(withFields(styled(""), "checklist", `{"title":"Jobs","tasks":[{"id":1,"text":"dig"},{"id":2,"text":"sow"}]}`))
		odd := group.As(bo).Send(withFields(styled(""), "hologram", `{}`))
		elsewhere := r.server.NewGroup().As(bo).Send(sheet)
		r.receive(r.bot)
		r.take(time.Second)

		for _, c := range []struct {
			post              telegramtest.Post
			quote, from, file string
		}{
			{telegramtest.Post{ReplyTo: theirs.ID}, "the ~~old~~ yield", "Bo", "bed,kilos"},
			{telegramtest.Post{ReplyTo: theirs.ID, Quote: "old yield"}, "~~old~~ yield", "Bo", "bed,kilos"},
			{telegramtest.Post{ReplyAcross: &elsewhere}, "the ~~old~~ yield", "Bo", "bed,kilos"},
			{telegramtest.Post{ReplyTo: own.ID}, "mine", "", ""},
			{telegramtest.Post{ReplyTo: forwarded.ID}, "sell it", "Cy", ""},
			{telegramtest.Post{ReplyTo: anonymous.ID}, "rules", "Test group", ""},
			{telegramtest.Post{ReplyTo: odd.ID}, "[a message: its content cannot be read here]", "Bo", ""},
			{withFields(telegramtest.Post{ReplyTo: jobs.ID}, "reply_to_checklist_task_id", "2"), "[a task of the checklist: Jobs; sow]", "", ""},
			{withFields(telegramtest.Post{ReplyTo: own.ID}, "quote", `{"text":"","rich_texts":[{"type":"bold","text":"mi"}]}`), "**mi**", "", ""},
			{withFields(styled(""), "reply_to_story", `{"chat":{"first_name":"Bo"},"id":1}`), "[story: its content cannot be read here]", "Bo", ""},
			{withFields(styled(""), "external_reply", `{"origin":{"chat":{"title":"News"}},"sticker":{"emoji":"👍"}}`), "[sticker: 👍]", "News", ""},
		} {
			c.post.Text = "and this?"
			group.As(ann).Send(c.post)
			m := r.one()
			r.Equal(m.Quote, c.quote)
			r.Equal(m.QuotedFrom, c.from)
			file := ""
			for _, f := range m.QuotedFiles {
				file += r.fetch(f)
			}
			r.Equal(file, c.file)
			r.True(m.Files == nil && !m.Addressed)
		}
	})
}

func TestAnUnchangedEditReadsAsItsOriginal(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		captioned := styled("the old one", "strikethrough", "old")
		captioned.File = &telegramtest.File{Name: "a.txt", Data: []byte("a")}
		long := strings.Repeat("a", 4096)
		for _, p := range []telegramtest.Post{styled("/reset@our_bot"), captioned, styled(long, "pre", long), rich(`{"type":"paragraph","text":"hi"}`)} {
			sent := r.direct.Send(p)
			first := r.one()
			r.direct.React(sent)
			again := r.one()
			r.True(again.Edited && again.ID != first.ID && first.EditOf == "")
			r.Equal(again.EditOf, first.ID)
			r.Equal(again.Text, first.Text)
			for i := range again.Files {
				again.Files[i].Ref = first.Files[i].Ref
			}
			r.Equal(again.Files, first.Files)
		}
	})
}

func TestACommentIsContinuedByItsForwards(t *testing.T) {
	withRig(t, func(r *rig) {
		forward := telegramtest.Post{Text: "theirs", ForwardedFrom: &bo}
		continued := func() (all []bool) {
			for _, m := range r.take(time.Second) {
				all = append(all, m.Continued)
			}
			return all
		}
		// All of these wait for one poll.
		r.direct.Say("long before")
		time.Sleep(time.Minute)
		r.direct.Send(forward)
		group := r.server.NewGroup(r.fake)
		group.As(ann).Say("a comment")
		group.As(bo).Send(forward)
		group.As(ann).Send(forward)
		r.receive(r.bot)
		r.Equal(continued(), []bool{false, false, true, false, false})

		r.direct.SendTogether(styled("one"), styled("a comment"), forward, forward, styled("after"))
		r.Equal(continued(), []bool{false, true, true, false, false})
		r.direct.SendTogether(styled("/reset"), forward, styled("/queue file this"), forward)
		r.Equal(continued(), []bool{false, false, true, false})

		r.direct.Say("alone")
		r.Equal(len(r.take(0)), 1) // with no wait for a forward
	})
}

func TestADownloadOutlastsAFault(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		m := r.hear(telegramtest.Post{File: &telegramtest.File{Data: []byte("whole")}})
		for _, kind := range []telegramtest.FaultKind{telegramtest.ServerError, telegramtest.Flood} {
			r.fake.Inject(telegramtest.Fault{Kind: kind, Method: "getFile", Times: 4})
			r.Equal(r.fetch(m.Files[0]), "whole")
		}
	})
}

func TestOurMenuOutranksOneLeftBehind(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fake.SetCommands(telegramtest.PrivateChats, telegramtest.Command{Name: "start", Help: "Welcome"})
		r.NoErr(r.bot.SetCommands(r.ctx, []hermit.MenuItem{{Name: "stop", Help: "Stop"}}))
		want := []telegramtest.Command{{Name: "stop", Help: "Stop"}}
		r.Equal(r.fake.CommandsIn(r.direct), want)
		r.Equal(r.fake.CommandsIn(r.server.NewGroup(r.fake).As(ann)), want)
	})
}
