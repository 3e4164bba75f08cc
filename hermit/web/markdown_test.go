package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// sketch writes nodes as tag[attribute]{content}.
func sketch(nodes []node) string {
	var out strings.Builder
	for _, n := range nodes {
		if n.Tag == "" {
			out.WriteString(n.Text)
			continue
		}
		out.WriteString(n.Tag)
		if attribute := n.Href + n.Info + n.Value + n.Align; attribute != "" {
			fmt.Fprintf(&out, "[%s]", attribute)
		}
		fmt.Fprintf(&out, "{%s%s}", n.Text, sketch(n.Children))
	}
	return out.String()
}

func TestMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "",
		"# Plan\r\none\r\ntwo":               "h3{Plan}p{onebr{}two}",
		"**a** *b* ~~c~~ `d*`":               "p{strong{a} em{b} del{c} code{d*}}",
		"3*4*5, src/**/*.go, __init__.py, ~": "p{3*4*5, src/**/*.go, __init__.py, ~}",
		"* * * * * backup":                   "p{* * * * * backup}",
		`C:\Users\me \*a\*`:                  `p{C:\Users\me *a*}`,
		"<script>alert(1)</script>":          "p{<script>alert(1)</script>}",
		"[a](javascript:alert(1))":           "p{a (javascript:alert(1))}",
		"[a](/etc/passwd) [b](//x.org)":      "p{a (/etc/passwd) b (//x.org)}",
		"![cat](https://x.org/c.png)":        "p{a[https://x.org/c.png]{cat}}",
		"[me](mailto:a@x.org)":               "p{a[mailto:a@x.org]{me}}",
		"(see https://x.org/a_b).":           "p{(see a[https://x.org/a_b]{https://x.org/a_b}).}",
		"```go\na := <-b\n```":               "pre[go]{a := <-b}",
		"> a\n\n>= 3":                        "blockquote{p{a}}p{>= 3}",
		"1999. a\n2004. b":                   "ol{li[1999]{p{a}}li[2004]{p{b}}}",
		"- a\n  - b":                         "ul{li{p{a}ul{li{p{b}}}}}",
		"so\n|a|b|\n|-|-:|\n|`x|y`|2|3|":     "p{so}table{tr{th{a}th[right]{b}}tr{td{code{x|y}}td[right]{2}td{3}}}",
	} {
		if got := sketch(markdown(text)); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	for _, seed := range []string{"***a** [b](http://c)*", "|a|\n|-|\n|`|", "- > 1. ```\n", "![](data:x)", strings.Repeat("> - ", 99)} {
		f.Add(seed)
	}
	tags := strings.Split(",p,br,hr,h3,h4,h5,h6,blockquote,ul,ol,li,pre,table,tr,th,td,code,em,strong,del,a", ",")
	f.Fuzz(func(t *testing.T, text string) {
		for nodes := markdown(text); len(nodes) > 0; {
			n := nodes[0]
			nodes = append(nodes[1:], n.Children...)
			scheme, _, _ := strings.Cut(strings.ToLower(n.Href), ":")
			if !slices.Contains(tags, n.Tag) || n.Href != "" && !slices.Contains([]string{"http", "https", "mailto"}, scheme) {
				t.Fatalf("%q gives %+v", text, n)
			}
		}
	})
}

// Markup that is left open or nests without end must not take quadratic time.
func BenchmarkMarkdownLeftOpen(b *testing.B) {
	for _, unit := range []string{"[a](", "*a ", "> ", "- ", "http", strings.Repeat("[a](", 99) + "\n", "- a\n"} {
		text := strings.Repeat(unit, 256<<10/len(unit))
		b.Run(fmt.Sprintf("%.4s-%d", unit, len(unit)), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				markdown(text)
			}
		})
	}
}
