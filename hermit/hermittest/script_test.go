package hermittest_test

import (
	"encoding/json"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestTheLastScriptOfAPromptCounts(t *testing.T) {
	is := is.New(t)
	inner := hermittest.Script(hermittest.Step{Text: "inner"})
	want := []hermittest.Step{{Shell: "send " + inner}, {Tool: "Read", Input: json.RawMessage(`{"a":1}`)}, {Status: 401}}
	got, ok := hermittest.ParseScript(inner + " then " + hermittest.Script(want...) + " SCRIPT.!.END THE.END")
	is.True(ok)
	is.Equal(got, want)
	is.Equal(hermittest.StepAt(got, 3).Text, "ok")

	_, ok = hermittest.ParseScript(".END of no SCRIPT.")
	is.True(!ok)
}

func FuzzParseScript(f *testing.F) {
	f.Add("", "hello")
	f.Add("SCRIPT..END.END", "SCRIPT.")
	f.Fuzz(func(t *testing.T, around, text string) {
		hermittest.ParseScript(around)
		steps, ok := hermittest.ParseScript(around + hermittest.Script(hermittest.Step{Text: text}))
		is := is.New(t)
		is.True(ok)
		is.Equal(steps[0].Text, string([]rune(text))) // JSON mends broken UTF-8
	})
}
