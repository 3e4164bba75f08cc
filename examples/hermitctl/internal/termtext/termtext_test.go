package termtext

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/matryer/is"
	"github.com/rivo/uniseg"
)

// shown renders with <n> in place of each change of style.
func shown(markdown string, width int) string {
	out := Reply{Markdown: markdown}.Render(width)
	for _, number := range []string{"0", "1", "2", "3", "36", "1;3", "1;36"} {
		out = strings.ReplaceAll(out, "\x1b["+number+"m", "<"+number+">")
	}
	return out
}

func TestMarksBecomeStyles(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	for markdown, want := range map[string]string{
		"**a** *b* ***c*** `d\\*`":      `<1>a<0> <3>b<0> <1;3>c<0> <36>d\*<0>`,
		"**/help**, **`x`**":            "<1>/help<0>, <1;36>x<0>",
		"这是**重点：**然后":                   "这是<1>重点：<0>然后",
		"好。**「引用」**です":                  "好。<1>「引用」<0>です",
		"a:\n\n    `b`\n    *c*":        "a:\n\n<36>    `b`<0>\n<36>    *c*<0>",
		"1. a\n\n    *b*":               "1. a\n\n    <3>b<0>",
		"## Title":                      "<1>Title<0>",
		"> said":                        "<2>│<0> said",
		"[docs](https://x.example)":     "docs<2> (https://x.example)<0>",
		"![chart](/tmp/a.png)":          "chart<2> (/tmp/a.png)<0>",
		`my\_agent \*x\* \[1\]`:         "my_agent *x* [1]",
		"```sh\n# *a*\n\tb\n```\nafter": "<36># *a*<0>\n<36>\tb<0>\nafter",
		"````\n```\n````":               "<36>```<0>",
		"a | 数量\n-|-\n`x|y` | 1 | more": "<1>a<0>    <1>数量<0>\n<2>───────────────<0>\n<36>x|y<0>  1     more",
	} {
		is.New(t).Equal(shown(markdown, 80), want)
	}
}

func TestLiteralTextKeepsEveryCharacter(t *testing.T) {
	for _, text := range []string{
		"3*4*5", "2**3**4", "3 * 4 * 5", "(a+b)*c*(d)", "__init__.py and _x_", "src/**/*.go and **/*.md", "**/a/** or *.go, *.md",
		"f(*args, **kwargs)", "*p = *q", "test_* and *_test*", `C:\Users\*.txt`, `C:\_x`, `\\server\share`, `\d+\.\*`, "handlers[i](x)", "a[0][1]",
		"<b>x</b> &amp; &#27;", "[x]: https://x.example", "#1 and #!/bin/sh", ">>> 1 + 1", "7. seven\n7. again", "- old\n+ new", "~~x~~ ~/a",
	} {
		is.New(t).Equal(shown(text, 80), text)
	}
}

func TestWrapping(t *testing.T) {
	for markdown, want := range map[string]string{
		"10. one two three four":                 "10. one two\n    three\n    four",
		"see /a/very/long-path/x now":            "see\n/a/very/long-path/x\nnow",
		"一二三四五六。七八":                              "一二三四五\n六。七八",
		"|name|note|\n|-|-|\n|a|b c d e|\n|f|g|": "name: a\nnote: b c d\n  e\n\nname: f\nnote: g",
	} {
		is.New(t).Equal(Unpaint(Reply{Markdown: markdown}.Render(12)), want)
	}
}

func TestAnyTextKeepsItsWordsAndFitsTheWindow(t *testing.T) {
	pieces := []string{
		"*", "**", "`", "\n```\n", "\n", "\n", " ", "\t", "|", "\n|-|-|\n", "[", "](", ")", "!", `\`, `"`, "> ", "- ", "# ", "_", "<", "&#27;",
		"\x1b[2J", "\u009b", "\r", "\xff", "👩‍💻", "é", "word", "/",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		var words []string
		for range random.IntN(30) {
			text += pieces[random.IntN(len(pieces))]
			if random.IntN(3) == 0 {
				words = append(words, string(rune('一'+len(words))))
				text += words[len(words)-1]
			}
		}
		reply, width := Reply{Lead: "a> ", Markdown: text}, 2+random.IntN(40)
		painted := reply.Render(width)
		out := Unpaint(painted)
		if strings.ContainsFunc(out, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }) || strings.Contains(painted, "\x1b[2J") {
			t.Fatalf("%q gives %q", text, painted)
		}
		for _, word := range words {
			if !strings.Contains(out, word) {
				t.Fatalf("%q loses %s: %q", text, word, out)
			}
		}
		tail := reply.Tail(width, 5)
		for _, row := range tail {
			if len(tail) > 5 || strings.ContainsAny(row, "\n\t") || uniseg.StringWidth(Unpaint(row)) > width {
				t.Fatalf("%q does not fit %d columns: %q", text, width, tail)
			}
		}
	}
}

// awkward are texts of 64 kB that make some renderers take seconds or gigabytes.
var awkward = map[string]string{
	"prose":    strings.Repeat("Some **bold** words and `code`.\n", 2<<10),
	"table":    strings.Repeat("|h", 8<<10) + "\n|-|\n" + strings.Repeat("|x\n", 16<<10),
	"headings": "|" + strings.Repeat("h", 32<<10) + "|\n|-|\n" + strings.Repeat("|x|\n", 8<<10),
	"quotes":   strings.Repeat("> ", 16<<10) + strings.Repeat("a ", 16<<10),
	"brackets": strings.Repeat(strings.Repeat(" [a](", 800)+"\n", 16),
	"stars":    strings.Repeat(strings.Repeat(" *a b** ", 500)+"\n", 16),
}

func TestOutputGrowsNoFasterThanTheText(t *testing.T) {
	for name, text := range awkward {
		if n := len(Reply{Markdown: text}.Render(80)); n > 20*len(text) {
			t.Errorf("%s: %d bytes from %d", name, n, len(text))
		}
	}
}

func BenchmarkRender(b *testing.B) {
	for name, text := range awkward {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Reply{Markdown: text}.Render(80)
			}
		})
	}
}

func FuzzRender(f *testing.F) {
	f.Add("# a\n\n- **b** `c`\n  > [d](e) &#27;[2J\n\n| f | g |\n|-|-|\n| 漢 | \x1b]0;x\a |\n", uint8(20))
	f.Fuzz(func(t *testing.T, markdown string, width uint8) {
		text := Unpaint(Reply{Markdown: markdown}.Render(int(width) + 1))
		is.New(t).True(!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }))
	})
}
