package telegram

import (
	"fmt"
	"html"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func htmlOf(markdown string) string {
	var all []string
	for _, p := range split(render(markdown)) {
		all = append(all, p.html)
	}
	return strings.Join(all, "\n")
}

func wantHTML(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := htmlOf(c[0]); got != c[1] {
			t.Errorf("%q\n got %q\nwant %q", c[0], got, c[1])
		}
	}
}

// literals are no markup, alone or together.
var literals = []string{
	"3*4*5", "a*b*c", "2**3**4", "x**2", "a**b", "(a+b)*(c+d)*(e)", "(a+b)**2", "2 * 3", "x *= 2", "长*宽*高", "总价=单价*数量*折扣", "3个*4元*5天",
	"длина*ширина*высота", "طول*عرض*ارتفاع", "COUNT(*)", "a[*].b[*]", "(*T).Close", "/* note */", "/** doc */", "sk-****1234", "a=_____",
	"__init__.py", "src/__main__.py", "__name__", "obj.__dict__", "__FILE__", "__pycache__/", "snake_case_name", "_foo_.txt", "a/_b_/c", "报告_最终_版",
	"logs/*/old/*", "*.go", "*.test.*", "*_test.go", "**/*.go", "src/**/test/**/*.ts", "v1-*-linux-*", `"*"`, `'**'`, `-name "*test*"`, "*.{js,ts}",
	".*foo.*bar", `\d+\.\d+`, `^\(a\|b\)$`, `s/\./_/g`, `\(x^2\)`, "5~10", "~/a/~b",
	`C:\Users\ines\.ssh`, `C:\_build\*.obj`, `C:\*`, `D:\`, `\\server\share\_old`, `\\nas\c$\#1`, `\\?\C:\a`, `\\.\pipe\x`, `..\.git\config`,
	`%APPDATA%\.cache`, `C:\Program Files (x86)\_app`, `src\__init__.py`, `src\**\*.cs`, `C:\\Users\me`, `"a\n\"b\""`,
	"https://example.com/pkg/__init__.py", "https://example.com/?a=1&copy=2&b=*", "https://example.com/_a_/*/b", "R&D;", "&notes;", "&#0;",
	"handlers[i](x)", "f[0](a.b)", "[a-z](x|y)", "m[i][1]", "[]()", "<std::vector>", "<ann@example.com>", "Map<K,V>", "a!",
}

func TestLiteralsKeepEveryCharacter(t *testing.T) {
	for _, text := range append(literals, "**/vendor/**", `["**/a","**/b"]`, "f(*args, **kwargs)", "int **p, *q", `make \`+"\nall", `C:\dir\`+"\nnext") {
		for _, form := range []string{"See %s here", "%s", "%[1]s and %[1]s."} {
			said := fmt.Sprintf(form, text)
			if got := join(render(said)); got != said {
				t.Errorf("%q shows as %q", said, got)
			}
		}
	}
}

func TestLinesThatOnlyLookLikeBlocks(t *testing.T) {
	for _, said := range []string{
		"* * * * *", "* * * * * backup", "*/5 * * * * backup", "* */2 * * *", ">= 3 items", ">5% of them", ">>> print(1)", "a\n=", "a\n--",
		"+ added\n- removed", "2019. one\n2024. two", "1. gold\n1. gold\n3. bronze", "007. Bond", "#1 in #go",
	} {
		wantHTML(t, [][2]string{{said, html.EscapeString(said)}})
	}
	wantHTML(t, [][2]string{
		{"1. a\n1. b", "1. a\n2. b"},
		{"> a\n>\n>= b", "<blockquote>a</blockquote>\n\n&gt;= b"},
		{"a\n\n* * *\n\nb\n---", "a\n\n──────────\n\n<b>b</b>"},
		{"one\u2028two\fthree pa\u030a", "one\ntwo\nthree på"},
	})
}

func TestEmphasis(t *testing.T) {
	wantHTML(t, [][2]string{
		{"_a_ __b c__ __Bold__ ___d___ (*e*), *f.* *g,* \"*h i*\"", `<i>a</i> <b>b c</b> <b>Bold</b> <b><i>d</i></b> (<i>e</i>), <i>f.</i> <i>g,</i> "<i>h i</i>"`},
		{"***a** b* **c *d*** _**e**_ **_f_**", "<b><i>a</i></b><i> b</i> <b>c <i>d</i></b> <b><i>e</i></b> <b><i>f</i></b>"},
		{"**a**/**b** **/help** **src/** **.env** **-5%** non-**c**", "<b>a</b>/<b>b</b> <b>/help</b> <b>src/</b> <b>.env</b> <b>-5%</b> non-<b>c</b>"},
		{"**Note:**text **API**s ⚠️**Stop** ✅*ok*", "<b>Note:</b>text <b>API</b>s ⚠️<b>Stop</b> ✅<i>ok</i>"},
		{"**3*4*5 in src/**/x** *a\nb*", "<b>3*4*5 in src/**/x</b> <i>a\nb</i>"},
		{"**`a`** *[b](https://x.example)* **open", `<b><code>a</code></b> <a href="https://x.example"><i>b</i></a> **open`},
		{"``a`b`` ` c ` `*d*` ```", "<code>a`b</code> <code>c</code> <code>*d*</code> ```"},

		{"**天气：**明天下雨。**「温室」**を閉める", "<b>天气：</b>明天下雨。<b>「温室」</b>を閉める"},
		{"これは**「重要」**です、~~（旧）~~新", "これは<b>「重要」</b>です、<s>（旧）</s>新"},
		{"用API**必须**先看**\"文档\"**和**50%**的**注意：**Go", "用API<b>必须</b>先看<b>\"文档\"</b>和<b>50%</b>的<b>注意：</b>Go"},
		{"这是*重点*内容，*「斜体」*です", "这是<i>重点</i>内容，<i>「斜体」</i>です"},
		{"**스크립트(script)**는 **`a`**를", "<b>스크립트(script)</b>는 <b><code>a</code></b>를"},
		{"นี่**สำคัญ**มาก و**مهم:**جدا ה**בית** **ज़रूरी।**है «*да*»", "นี่<b>สำคัญ</b>มาก و<b>مهم:</b>جدا ה<b>בית</b> <b>ज़रूरी।</b>है «<i>да</i>»"},
	})
}

func TestEscapes(t *testing.T) {
	wantHTML(t, [][2]string{
		{`\*a\* snake\_case \[b\](c) \$5 \\n`, `*a* snake_case [b](c) $5 \n`},
		{"\\- a\n1\\. b\n\\# c", "- a\n1. b\n# c"},
		{`**2\. b**`, "<b>2. b</b>"},
		{`C:\Users and \*b\*`, `C:\Users and *b*`},
		{`C:\\Users\\\_a \\\\nas\\b`, `C:\Users\_a \\nas\b`},
	})
}

// The bridge quotes what people wrote with a backslash before each of these.
func TestEscapedTextShowsAsItWas(t *testing.T) {
	const escaped = "\\`*_[]<>~|&#"
	parts := append(strings.Split(escaped+` .:-+$!()"=/`, ""), " ", "a", "c:", "字", "1", "&amp;", `C:\Users`, "__init__")
	rng := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		said := "Said "
		for range 1 + rng.IntN(12) {
			said += parts[rng.IntN(len(parts))]
		}
		said = strings.TrimSpace(said)
		var quoted strings.Builder
		for _, r := range said {
			if oneOf(r, escaped) {
				quoted.WriteByte('\\')
			}
			quoted.WriteRune(r)
		}
		if got := join(render(quoted.String())); got != said {
			t.Fatalf("%q shows as %q, not %q", quoted.String(), got, said)
		}
	}
}

func TestFileNamesAreNoLinks(t *testing.T) {
	wantHTML(t, [][2]string{
		{"Run main.py, (README.md) and run.sh.", "Run <code>main.py</code>, (<code>README.md</code>) and <code>run.sh</code>."},
		{`./src/lib.rs:12:5 C:\a\b.PY ~/.ssh/id.pub *.tf a.tar.zip`, `<code>./src/lib.rs:12:5</code> <code>C:\a\b.PY</code> <code>~/.ssh/id.pub</code> <code>*.tf</code> <code>a.tar.zip</code>`},
		{"# a.md\n- **my\\_b.py**", "<b><code>a.md</code></b>\n\n• <b><code>my_b.py</code></b>"},
		{"请看main.py文件，说明.md。отчёт.md a.py/b.py", "请看<code>main.py</code>文件，<code>说明.md</code>。<code>отчёт.md</code> <code>a.py/b.py</code>"},
		{"<div>\na.sh\n</div>", "&lt;div&gt;\n<code>a.sh</code>\n&lt;/div&gt;"},
		{"[a.md](https://x.example/a.md)", `<a href="https://x.example/a.md">a.md</a>`},
	})
	for _, said := range []string{
		"https://bun.sh https://x.example/a.py?b=c.md", "www.onet.pl docs.rs/serde github.com/a/b.md example.com", "ann@wp.pl", "main.go a.pyc a.py.bak 3.14 e.g. wait...so .py",
	} {
		wantHTML(t, [][2]string{{said, said}})
	}
	is.New(t).Equal(plainPage("Could not send <a>_b.py.").html, "Could not send &lt;a&gt;<code>_b.py</code>.")
}

func TestLinks(t *testing.T) {
	wantHTML(t, [][2]string{
		{"[main.py](main.py) [`a.go`](a.go) [Makefile](Makefile)", "<code>main.py</code> <code>a.go</code> Makefile"},
		{`![The chart](/tmp/a_b_.png "Sales") ![](out/*.png)`, `The chart (<code>/tmp/a_b_.png</code>) "Sales" <code>out/*.png</code>`},
		{`[log](C:\Users\.a\_b.txt) [c](<my dir/c (1).txt>) [d](file:///d.txt)`, `log (<code>C:\Users\.a\_b.txt</code>) c (<code>my dir/c (1).txt</code>) d (<code>file:///d.txt</code>)`},
		{"[a](/my dir/a.txt) [b](LICENSE)", "[a](/my dir/a.txt) b (<code>LICENSE</code>)"},
		{`见[文档](https://x.example/a_(b)?c=1&amp;d&copy=\_ "T")。`, `见<a href="https://x.example/a_(b)?c=1&amp;d&amp;copy=_">文档</a> "T"。`},
		{"[![CI](https://x.example/b.svg)](https://x.example/)", `<a href="https://x.example/">CI (https://x.example/b.svg)</a>`},
		{"<https://x.example/*a*>", "https://x.example/*a*"},
		{"See [1], [b][B], [c].\n\n[1]: https://x.example/1\n[b]: https://x.example/b\n[c]: ./c", `See <a href="https://x.example/1">[1]</a>, <a href="https://x.example/b">b</a>, [c].` +
			"\n\n[1]: https://x.example/1\n[b]: https://x.example/b\n[c]: ./c"},
	})
}

func TestTablesInAnyScript(t *testing.T) {
	wantHTML(t, [][2]string{
		{"|名前|n|\n|-|-|\n|abc|1|\n|👩‍👩‍👧|2|\n|e\u0301🇯🇵|3|\n|❤️|4|", "<pre>名前 | n\n---- | -\nabc  | 1\n👩‍👩‍👧   | 2\ne\u0301🇯🇵  | 3\n❤️   | 4</pre>"},
		{"|שם|עיר|\n|-|-|\n|Ann|1|", "<pre>\u200eשם\u200e  | עיר\u200e\n--- | ---\nAnn | 1</pre>"},
		{"```\n名\tx\n```", "<pre>名  x</pre>"},
	})
}

func TestCutsInAnyScript(t *testing.T) {
	for _, unit := range []string{"🇯🇵", "👍🏽", "🏴\U000e0067\U000e0062\U000e007f", "1️⃣", "\u1112\u1161\u11ab", "क्षि", "น้ำ", "بِّ", "他说，明天会下雨。", "สวัสดี\u200b"} {
		for shift := range 4 {
			text := strings.Repeat("x", shift) + strings.Repeat(unit, 2500)
			pages := split(render(text))
			draft, _ := new(preview).of(text)
			head, tail, _ := strings.Cut(draft.plain, " …\n\n")
			parts := []string{pages[0].plain, pages[1].plain}
			if columns(unit) <= 2 {
				parts = append(parts, head, tail)
			}
			for i, part := range parts {
				if left := strings.ReplaceAll(strings.TrimLeft(part, "x"), unit, ""); left != "" {
					t.Errorf("%q after %d letters: part %d has a stray %q", unit, shift, i, left)
				}
			}
		}
	}
}

// Literals stand among words of many scripts, in every kind of block and
// emphasis. The chat must show them all, in order, and none of the markup.
func TestNothingSaidIsLost(t *testing.T) {
	words := []string{"word", "слово", "単語", "낱말", "كلمة", "מילה", "คำ", "शब्द", "👩‍👩‍👧", "42", "main.py"}
	stretches := []string{"%s", "%s", "%s", "**%s**", "*%s*", "_%s_", "~~%s~~", "***%s***", "`%s`", "[%s](https://x.example/)"}
	blocks := [][2]string{{"%s", "%s"}, {"## %s", "%s"}, {"> %s", "%s"}, {"- %s", "• %s"}, {"7. > - %s", "7. • %s"}}
	j := newJudge(t)
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 1))
		pick := func(from []string) string { return from[rng.IntN(len(from))] }
		var markdown, want []string
		for range 1 + rng.IntN(40) {
			var written, said []string
			for range 1 + rng.IntN(6) {
				text := strings.Join([]string{pick(words), pick(literals), pick(literals), pick(words)}, " ")
				written = append(written, fmt.Sprintf(pick(stretches), text))
				said = append(said, text)
			}
			block := blocks[rng.IntN(len(blocks))]
			markdown = append(markdown, fmt.Sprintf(block[0], strings.Join(written, " ")))
			want = append(want, strings.Fields(fmt.Sprintf(block[1], strings.Join(said, " ")))...)
		}
		got := strings.Fields(j.show(t, strings.Join(markdown, "\n\n")))
		for i := range want {
			if i >= len(got) || got[i] != want[i] {
				t.Fatalf("seed %d: %q shows as %q", seed, want[max(0, i-5):i+1], got[min(len(got), max(0, i-5)):min(len(got), i+1)])
			}
		}
		is.New(t).Equal(len(got), len(want))
	}
}

// However marks are jumbled, each word is shown, or is part of a link's address.
func TestNoWordIsLostAmongMarks(t *testing.T) {
	parts := append(strings.Split("*_~`\\[]()<>!&#;:|\"'/.=-+1a \t\n", ""),
		"**", "](", "![", "C:", ".py", "https://x.example/", "\n- ", "\n> ", "\n1. ", "\n\n", "\n|-|-|\n", "\n```", "\n[a]: https://x.example/\n", "[a]")
	rng := rand.New(rand.NewPCG(2, 0))
	for range 30_000 {
		var markdown, words string
		for i := range rune(1 + rng.IntN(30)) {
			if rng.IntN(5) == 0 {
				words += string('一' + i)
				markdown += string('一' + i)
			} else {
				markdown += parts[rng.IntN(len(parts))]
			}
		}
		var shown, linked string
		for _, s := range render(markdown) {
			shown += s.text
			linked += s.link
		}
		for _, word := range words {
			if !strings.ContainsRune(shown+linked, word) {
				t.Fatalf("%q shows as %q, with no %q", markdown, shown, word)
			}
		}
	}
}
