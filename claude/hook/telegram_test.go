package hook

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

const (
	rowDirect   = `{"type":"user","isMeta":true,"message":{"content":"<channel source=\"plugin:telegram:telegram\" chat_id=\"42\" user=\"u\">hi</channel>"}}`
	rowTyped    = `{"type":"user","message":{"content":[{"type":"text","text":"what is <channel source=\"telegram\" chat_id=\"1\">?"}]}}`
	rowInjected = `{"type":"user","isMeta":true,"message":{"content":"a skill's text, or a scheduled prompt"}}`
	rowAnswer   = `{"type":"assistant","message":{"content":[{"type":"text","text":"done"}]}}`
	rowReply    = `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"r","name":"` + replyTool + `"}]}}`
	rowResult   = `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"r","content":[]}]}}`
	rowFailure  = `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"r","is_error":true}]}}`
)

func TestReplyCheck(t *testing.T) {
	for name, c := range map[string]struct {
		rows    []string
		blocked bool
	}{
		"unanswered":           {[]string{rowDirect, `{"type":"cost-state"}`, `{torn`, rowAnswer}, true},
		"answered":             {[]string{rowDirect, rowReply, rowResult, rowAnswer}, false},
		"the reply failed":     {[]string{rowDirect, rowReply, rowFailure, rowAnswer}, true},
		"only the earlier one": {[]string{rowDirect, rowReply, rowResult, rowAnswer, rowDirect, rowAnswer}, true},
		"a skill in between":   {[]string{rowDirect, rowAnswer, rowResult, rowInjected, rowAnswer}, true},
		"a later typed turn":   {[]string{rowDirect, rowAnswer, rowTyped, rowAnswer}, false},
		"a later timed turn":   {[]string{rowDirect, rowAnswer, rowInjected, rowAnswer}, false},
		"a group":              {[]string{strings.Replace(rowDirect, "42", "-10042", 1), rowAnswer}, false},
	} {
		t.Run(name, func(t *testing.T) {
			is, r := is.New(t), newRig(t)
			in := Input{Event: Stop, LastMessage: "done", Transcript: r.write("t.jsonl", strings.Join(c.rows, "\n"))}
			is.Equal(strings.Contains(r.fire("reply-check", in).Block, "chat_id 42"), c.blocked)
			in.Continued = true
			is.Equal(r.fire("reply-check", in), Output{}) // once only
		})
	}
}

func TestReplyCheckWaitsForTheTranscript(t *testing.T) {
	r := newRig(t)
	synctest.Test(t, func(t *testing.T) {
		in := Input{Event: Stop, LastMessage: "done", Transcript: r.write("t.jsonl", rowDirect)}
		time.AfterFunc(120*time.Millisecond, func() { r.write("t.jsonl", strings.Join([]string{rowDirect, rowReply, rowResult, rowAnswer}, "\n")) })
		is.New(t).Equal(r.fire("reply-check", in), Output{})
	})
}

func TestPlainText(t *testing.T) {
	is := is.New(t)
	is.Equal(plainText("## Plan ✅\n\n* **bold** and _so_ ~~not~~\n  7. `a*b*c` [site](https://x.test/a_b) <https://y.test>\n> 这是**重点**啊\n```go\n# **code**\n```\nend"),
		"Plan ✅\n\n• bold and so not\n  7. a*b*c site (https://x.test/a_b) https://y.test\n> 这是重点啊\n# **code**\nend")
	for _, text := range []string{
		"2*3*4 and 2 * 3 * 4", "snake_case_name", "pkg/__init__.py", "__init__()", "src/**/a/**/*.go", `C:\dir\_x`, "#hashtag", "<b>a</b> &amp; [1] [x]",
		"1. a\n1. b\n\n\n- c", "| a | b |\n|---|---|", "[1]: https://x.test", "~/a ~5",
	} {
		is.Equal(plainText(text), text)
	}
}

func FuzzPlainText(f *testing.F) {
	f.Add("# ***a** b* ![c](d) `e`\n```\n_f_")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Count(plainText(text), "\n") > strings.Count(text, "\n") {
			t.Fatal("lines were added")
		}
	})
}

func TestStripMarkdown(t *testing.T) {
	is, r := is.New(t), newRig(t)
	send := func(input string) string {
		return string(r.fire("strip-markdown", Input{Tool: replyTool, ToolInput: []byte(input)}).ToolInput)
	}
	is.Equal(send(`{"chat_id":"1","n":12345678901234567890,"text":"**a**"}`), `{"chat_id":"1","n":12345678901234567890,"text":"a"}`)
	is.Equal(send(`{"text":"*a*","format":"markdownv2"}`), "")
	is.Equal(send(`{"text":"plain"}`), "")
}

func TestImageGuard(t *testing.T) {
	is, r := is.New(t), newRig(t)
	picture := func(width int) string {
		var b bytes.Buffer
		is.NoErr(png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 20))))
		return b.String()
	}
	read := func(file string) string {
		in := Input{ToolInput: r.fire("image-guard", call("Read", Args{FilePath: file})).ToolInput}
		args, _ := in.Args()
		return args.FilePath
	}
	is.Equal(read(r.write("fits.png", picture(1800))), "")
	is.Equal(read("missing.png"), "")
	for name, inProject := range map[string]bool{"wide.PNG": true, "../outside.png": false} {
		original := r.write(name, picture(3600))
		copied := read(original)
		is.Equal(strings.HasPrefix(copied, r.dir), inProject)
		data, _ := os.ReadFile(copied)
		size, err := png.DecodeConfig(bytes.NewReader(data))
		is.NoErr(err)
		is.Equal([2]int{size.Width, size.Height}, [2]int{1800, 10})
		data, _ = os.ReadFile(original)
		is.True(string(data) == picture(3600))
	}
	is.True(r.fire("image-guard", call("Read", Args{FilePath: r.write("huge.png", picture(70000))})).Block != "")

	workspace := filepath.Join(r.home, "asst")
	is.NoErr(os.Mkdir(workspace, 0o700))
	r = r.with("HERMIT_WORKSPACE=" + workspace)
	is.True(strings.HasPrefix(read("wide.PNG"), workspace)) // and not in the agent's project
}
