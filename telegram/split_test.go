package telegram

import (
	"context"
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"
	"github.com/matryer/is"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var formats = [][2]string{
	{"# Title\n\n*a* **b** ~~c~~ `d<e>`", "<b>Title</b>\n\n<i>a</i> <b>b</b> <s>c</s> <code>d&lt;e&gt;</code>"},
	{"***both*** **bold *in* it**", "<b><i>both</i></b> <b>bold <i>in</i> it</b>"},
	{"one\ntwo\r\nthree", "one\ntwo\nthree"},
	{"- a\n  - b\n- [x] c\n\n3. d\n4. e", "• a\n   • b\n• ☑ c\n\n3. d\n4. e"},
	{"```go\nif a {\n\tb()\n}\n```", "<pre><code class=\"language-go\">if a {\n    b()\n}</code></pre>"},
	{"```\"><b>\nx\n```", "\"&gt;&lt;b&gt;\n<pre>x</pre>"},
	{"> a\n> > b", "<blockquote>a\n\nb</blockquote>"},
	{"[`a`](https://x.example/?a=1&b=\"2\")", `<a href="https://x.example/?a=1&amp;b=&#34;2&#34;">a</a>`},
	{"[main.go](/src/main.go:12) [app](http://localhost:3000)", "main.go (<code>/src/main.go:12</code>) app (http://localhost:3000)"},
	{"![](https://x.example/a.png)", `<a href="https://x.example/a.png">https://x.example/a.png</a>`},
	{"[who](tg://user?id=1)", "who (<code>tg://user?id=1</code>)"},
	{"a Vec<T> and <b>tags</b>", "a Vec&lt;T&gt; and &lt;b&gt;tags&lt;/b&gt;"},
	{"<script>\nx\n</script>", "&lt;script&gt;\nx\n&lt;/script&gt;"},
	{"&copy; \\&amp; \\* snake_case_name 2*3", "© &amp;amp; * snake_case_name 2*3"},
	{"text\n\n[1]: https://x.example/", "text\n\n[1]: https://x.example/"},
	{"| n | name |\n|--:|--|\n| 10 | **a** |\n| 2 | ls | wc |", "<pre> n | name\n-- | ----\n10 | a\n 2 | ls   | wc</pre>"},
	{"so:\na | b\n:-:|-\n`x \\| y` |\n", "so:\n\n<pre>a     | b\n----- | -\nx | y |</pre>"},
	{"a | b | c\n-|-", "a | b | c\n-|-"},
	{"5~10 or 20~30, a ~~~b~~~", "5~10 or 20~30, a ~~~b~~~"},
	{"- [ ] a [x] b\n- [x](https://x.example)\n- [X]\n- [y] c", "• ☐ a [x] b\n• <a href=\"https://x.example\">x</a>\n• ☑ \n• [y] c"},
	{"\x1b[31mred\x1b[0m\x00 \xff", "red \uFFFD"},
	{"#", "#"},
}

func TestFormatting(t *testing.T) {
	is := is.NewRelaxed(t)
	for _, c := range formats {
		pages := split(render(c[0]))
		is.Equal(len(pages), 1)
		is.Equal(pages[0].html, c[1])
	}
}

func TestCutsFallWell(t *testing.T) {
	is := is.New(t)
	paragraph := strings.TrimSpace(strings.Repeat("some words\n", 250))
	is.Equal(split(render(paragraph+"\n\n"+paragraph)), []page{{paragraph, paragraph}, {paragraph, paragraph}})

	is.Equal(len(split(render(strings.Repeat("é", 4096)))), 1)
	is.Equal(len(split(render(strings.Repeat("é", 4097)))), 2)

	code := split(render("```go\n" + strings.Repeat("\tcall()\n", 500) + "```"))
	is.True(strings.HasPrefix(code[1].html, `<pre><code class="language-go">    call()`))

	const family = "👩‍👩‍👧"
	for _, p := range split(render("x" + strings.Repeat(family, 1000))) {
		is.Equal(strings.ReplaceAll(strings.TrimPrefix(p.plain, "x"), family, ""), "")
	}
}

// A judge sends pages to the strict server.
type judge struct {
	bot  *Bot
	fake *telegramtest.Bot
	chat int64
}

func newJudge(t testing.TB) *judge {
	server := telegramtest.NewPipeServer()
	t.Cleanup(server.Close)
	fake := server.NewBot("judge_bot")
	return &judge{bot: &Bot{Token: fake.Token, APIURL: server.URL, Client: server.Client()}, fake: fake}
}

// show returns what the chat shows. It fails unless the server takes both forms
// of every page and drops no formatting.
func (j *judge) show(t testing.TB, markdown string) string {
	j.chat++
	chat := j.fake.Direct(telegramtest.User{ID: j.chat})
	var shown strings.Builder
	for i, p := range split(render(markdown)) {
		for _, params := range []tg.Params{{"text": p.html, "parse_mode": "HTML"}, {"text": p.plain}} {
			params["chat_id"] = chat.ID()
			if err := j.bot.call(context.Background(), "sendMessage", params, nil); err != nil {
				t.Fatalf("page %d of %.500q: %v", i, markdown, err)
			}
		}
		m := chat.Messages()[2*i]
		if tags := strings.Count(p.html, "</") - strings.Count(p.html, "</code></pre>"); tags != len(m.Entities) {
			t.Fatalf("page %d of %.500q: %d of %d entities survived", i, markdown, len(m.Entities), tags)
		}
		shown.WriteString(m.Text + "\n")
	}
	return shown.String()
}

// check also fails unless the chat shows all that a browser would.
func (j *judge) check(t testing.TB, markdown string) (pages int) {
	shown := j.show(t, markdown)
	rest := shown
	for i, r := range inBrowser(markdown) {
		at := strings.IndexRune(rest, r)
		if at < 0 {
			t.Fatalf("%.500q: lost text at or before %q, byte %d; the chat shows %.500q", markdown, r, i, shown)
		}
		rest = rest[at+len(string(r)):]
	}
	return len(split(render(markdown)))
}

var anyTag = regexp.MustCompile(`<[^>]*>`)

// inBrowser returns what goldmark's own HTML shows, but for ASCII punctuation,
// which the two read differently, and the x of a check box.
func inBrowser(markdown string) string {
	var out strings.Builder
	md := goldmark.New(goldmark.WithExtensions(extension.Table))
	if err := md.Convert([]byte(clean(markdown)), &out); err != nil {
		panic(err)
	}
	return strings.Map(func(r rune) rune {
		if !visible(r) || unicode.IsControl(r) || r <= unicode.MaxASCII && !letter(r) || oneOf(r, "xX\uFFFD") {
			return -1
		}
		return r
	}, html.UnescapeString(anyTag.ReplaceAllString(out.String(), "")))
}

func randomMarkdown(rng *rand.Rand) string {
	marks := []string{
		"*", "**", "_", "~~", "`", "\n```\n", "\n```go\n", "\n", "\n\n", " ", "\t", "\r\n", "\n> ", "\n- ", "\n  1. ", "\n# ", "\n---\n", "\n    ",
		"[", "![", "](https://x.example/a)", "](/path)", "\n[r]: https://r.example\n", "[r]", "<", ">", "<b>", "<!--", "-->", "&", "&amp;", "&#x1F600;", "\\",
		"\n|a|b|\n|-|-|\n", "|", "😀", "e\u0301", "\u200b", "\x1b[1m", "\x00", "\xff", "<https://y.example>", "\n- [ ] ",
		" **b** ", " `c` ", " [l](https://x.example/" + strings.Repeat("&q", 300) + ") ",
	}
	var doc strings.Builder
	for i := range 1 + rng.IntN(120) {
		part := marks[rng.IntN(len(marks))]
		if rng.IntN(3) == 0 {
			part = fmt.Sprint("w", i, string(rune('一'+i))) // unique, so that no other text can stand in for it
		}
		if rng.IntN(20) == 0 {
			part = strings.Repeat(part, 1+rng.IntN(min(1500, 12000/len(part))))
		}
		doc.WriteString(part)
	}
	return doc.String()
}

func TestAnyMarkdownIsAcceptedWhole(t *testing.T) {
	j, several := newJudge(t), 0
	for seed := range uint64(80) {
		if j.check(t, randomMarkdown(rand.New(rand.NewPCG(seed, 0)))) > 1 {
			several++
		}
	}
	is.New(t).True(several > 20) // the documents do get split
}

func FuzzSplit(f *testing.F) {
	for _, c := range formats {
		f.Add(c[0], uint8(1))
	}
	f.Add("**a** [b](https://x.example/"+strings.Repeat("q", 200)+") ", uint8(200))
	f.Add(strings.Repeat("&<", 20), uint8(255))
	j := newJudge(f)
	f.Fuzz(func(t *testing.T, markdown string, times uint8) {
		markdown = strings.Repeat(markdown, int(times))
		j.check(t, markdown[:min(len(markdown), maxMarkdown)])
	})
}

// The baseline is goldmark making plain HTML of the same answer.
func BenchmarkLayOut(b *testing.B) {
	answer := strings.Repeat("## Step\n\nRun **the** `tests`, see [docs](https://x.example/a).\n\n- one\n- two\n\n```go\nfunc main() {}\n```\n\n", 60)
	var ours, baseline time.Duration
	for b.Loop() {
		start := time.Now()
		layOut(answer)
		ours += time.Since(start)
		start = time.Now()
		_ = goldmark.Convert([]byte(answer), new(strings.Builder))
		baseline += time.Since(start)
	}
	b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
}
