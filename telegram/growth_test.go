package telegram

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
)

// awkwardTexts returns texts of about size bytes, each of which would cost some
// part of a careless renderer quadratic time or memory.
func awkwardTexts(size int) map[string]string {
	fill := func(unit string, share int) string { return strings.Repeat(unit, size/share/len(unit)) }
	var backticks, stairs strings.Builder
	for n := 1; backticks.Len() < size; n++ {
		backticks.WriteString("a" + strings.Repeat("`", n))
	}
	for n := 0; stairs.Len() < size; n++ {
		stairs.WriteString(strings.Repeat("  ", n) + "- a\n")
	}
	address := "https://x.example/" + strings.Repeat("a", min(size/32, 1900))
	texts := map[string]string{
		"prose":            fill("Some **bold** words, and `code`.\n", 1),
		"wide table":       fill("|h", 4) + "|\n" + fill("|-", 4) + "|\n" + fill("|x|\n", 2),
		"padded table":     strings.Repeat("|"+strings.Repeat("h", 40), 20) + "|\n" + strings.Repeat("|-", 20) + "|\n" + fill(strings.Repeat("|", 20)+"x\n", 1),
		"nested lists":     fill("- ", 1) + "a",
		"nested quotes":    fill("> ", 1) + "a",
		"nested, then gap": fill("1. ", 2) + "a" + fill("\n", 2) + "b",
		"stairs":           stairs.String(),
		"backticks":        backticks.String(),
		"nested brackets":  fill("[", 2) + "a" + fill("]", 2),
		"nested images":    fill("![", 4) + "a" + fill("](/b)", 2),
		"nested emphasis":  fill("*a **b ", 2) + fill(" b** a*", 2),
		"unmatched marks":  fill("_a ", 2) + fill("b* ", 2),
		"references":       "[r]: " + address + "\n\n" + fill("[r] ", 1),
		"table references": "[r]: " + address + "\n\n|a|\n|-|\n" + fill("|[r]|\n", 1),
		"long label":       "[" + fill("a", 1) + "](https://x.example/" + strings.Repeat("&", min(size/32, 1900)) + ")",
		"tabs":             "```\n" + fill("\t", 1) + "a",
	}
	for _, unit := range []string{
		"[", "]", "*", "`", ">", "<", "&", `\`, "|", "\u0301", "🇯", "字", "a.", "a.py ", "a@b.pl", "字a", "__a ", `a\*`, "字*",
		"[a](", "[a](<", `[a](b "`, "[a][", "[a]\n", "[a]: b\n", "a <!--", "<a ", "a|b\n", "- a\n", "a\n+ b\n", "\x1b]",
	} {
		texts["run of "+unit] = "x" + fill(unit, 1)
	}
	return texts
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestMemoryGrowsWithTheText(t *testing.T) {
	const size = 60_000
	small := awkwardTexts(size / 8)
	for name, text := range awkwardTexts(size) {
		var pages []page
		base := allocated(func() { split(render(small[name])) })
		cost := allocated(func() { pages = split(render(text)) })
		if cost > 20*base {
			t.Errorf("%q: 8 times the text takes %d times the memory", name, cost/base)
		}
		sent := 0
		for _, p := range pages {
			sent += len(p.html)
		}
		if sent > 10*size {
			t.Errorf("%q: %d bytes become %d", name, len(text), sent)
		}
	}
}

func TestPreviewCostsNoMoreForALongerText(t *testing.T) {
	short := awkwardTexts(4 * previewBytes)
	for name, text := range awkwardTexts(40 * previewBytes) {
		base := allocated(func() { new(preview).of(short[name]) })
		if cost := allocated(func() { new(preview).of(text) }); cost > 3*base {
			t.Errorf("%q: %d bytes allocated, against %d for a tenth of the text", name, cost, base)
		}
	}
}

func TestDeepNestingStaysText(t *testing.T) {
	is := is.New(t)
	is.Equal(join(render(strings.Repeat("> ", maxNesting+2)+"a")), "> > a")
	is.Equal(join(render(strings.Repeat("- ", maxNesting/2+2)+"a")), strings.Repeat("• ", maxNesting/2)+"- - a")
}

// x-linear is the time per byte of 64 kB against that of 8 kB: 1 if time grows
// with the text, and 8 if with its square.
func BenchmarkAwkwardText(b *testing.B) {
	small, large := awkwardTexts(maxMarkdown/8), awkwardTexts(maxMarkdown)
	for _, name := range slices.Sorted(maps.Keys(large)) {
		b.Run(name, func(b *testing.B) {
			var whole, eighths time.Duration
			for b.Loop() {
				start := time.Now()
				split(render(large[name]))
				whole += time.Since(start)
				start = time.Now()
				for range 8 {
					split(render(small[name]))
				}
				eighths += time.Since(start)
			}
			b.ReportMetric(float64(whole.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(whole)/float64(eighths), "x-linear")
		})
	}
}
