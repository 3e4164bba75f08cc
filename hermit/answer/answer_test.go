package answer_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/answer"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const valid = `{"severity":"low","line":3}`

func fenced(language, body string) string { return "```" + language + "\n" + body + "\n```\n" }

// replying opens a session that gives the replies in turn, and then is overloaded.
func replying(t *testing.T, replies ...string) (hermit.Session, *hermittest.Host) {
	h := &hermittest.Host{}
	h.OnTurn = func(context.Context, hermittest.Call) (hermit.Result, error) {
		r := hermit.Result{Usage: hermit.Usage{Input: 10}, Warnings: []string{"careful"}}
		n := len(h.Calls())
		if n > len(replies) {
			return r, hermit.ErrOverloaded
		}
		r.Text = replies[n-1]
		return r, nil
	}
	s, err := h.Open(t.Context(), hermit.Spec{})
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = s.Close() })
	return s, h
}

func TestAWrongReplyIsCorrectedInTheSameConversation(t *testing.T) {
	is := is.New(t)
	s, h := replying(t, `{"severity":"dire","line":3}`, `{"severity":"low","line":0}`, valid)
	ends := 0
	got, result, err := answer.Get[Finding](t.Context(), s, hermit.Prompt{Text: "look", Images: []string{"a.png"}, OnEvent: func(e hermit.Event) {
		if e.Kind == hermit.EventTurnEnd {
			ends++
		}
	}})
	is.NoErr(err)
	is.Equal(got, Finding{"low", 3})
	is.Equal(result.Usage.Input, int64(30))
	is.Equal(len(result.Warnings), 3)
	is.Equal(ends, 3)
	for i, words := range [][]string{{"look", `["low","high"]`, "counting from 1"}, {"dire", "Do not redo"}, {"lines count from 1"}} {
		p := h.Calls()[i].Prompt
		is.Equal(len(p.Images) > 0, i == 0)
		for _, word := range words {
			is.True(strings.Contains(p.Text, word))
		}
	}
}

func TestTriesAreBounded(t *testing.T) {
	is := is.New(t)
	s, h := replying(t, "a", "b", valid, valid)
	refusal := errors.New("not that one")
	got, result, err := answer.Form[Finding]{Check: func(Finding) error { return refusal }}.Get(t.Context(), s, hermit.Prompt{})
	invalid, ok := errors.AsType[*answer.Error](err)
	is.True(ok && errors.Is(err, refusal))
	is.Equal(*invalid, answer.Error{Tries: 3, Text: valid, Cause: refusal})
	is.Equal(got, Finding{})
	is.Equal(result.Usage.Input, int64(30))
	is.Equal(len(h.Calls()), 3)
}

func TestARetryHasTheSameAskerAndCountsByModel(t *testing.T) {
	is := is.New(t)
	s, h := replying(t)
	used := hermit.Usage{Input: 10}
	h.OnTurn = func(context.Context, hermittest.Call) (hermit.Result, error) {
		r := hermit.Result{Model: "big", Usage: used, ByModel: []hermit.ModelUsage{{Model: "big", Usage: used}}}
		if len(h.Calls()) == 2 {
			r.Text = valid
		}
		return r, nil
	}
	asker := hermit.Asker{Source: hermit.FromRun, Name: "run-1"}
	_, result, err := answer.Get[Finding](t.Context(), s, hermit.Prompt{Asker: asker})
	is.NoErr(err)
	is.Equal(h.Calls()[1].Prompt.Asker, asker)
	is.Equal(result.Usage.Input, int64(20))
	is.Equal(result.ByModel, []hermit.ModelUsage{{Model: "big", Usage: result.Usage}})
}

func TestAFailedTurnIsNotRetried(t *testing.T) {
	is := is.New(t)
	s, h := replying(t, "a")
	_, result, err := answer.Get[Finding](t.Context(), s, hermit.Prompt{})
	is.Equal(err, hermit.ErrOverloaded)
	is.Equal(result.Usage.Input, int64(20))
	is.Equal(len(h.Calls()), 2)
}

func TestWhichRepliesCount(t *testing.T) {
	for reply, refusal := range map[string]string{
		" " + valid + "\n": "",
		"Here:\r\n```JSON\r\n" + valid + "\r\n```\r\nOK": "",
		fenced("", valid): "",
		fenced("go", "{}") + fenced("", "ls") + fenced("json", valid):       "",
		"````md\n" + fenced("json", "1") + "````\n" + fenced("json", valid): "",
		"":                        "empty",
		"It is " + valid:          "neither",
		valid + valid:             "malformed",
		fenced("json", valid[:9]): "malformed",
		fenced("json", valid) + fenced("", valid):        "2 blocks",
		fenced("json", valid) + "No, rather:\n" + valid:  "outside",
		`{"severity":"low","line":3,"line":4}`:           "twice",
		`{"severity":"low"}`:                             "line",
		`{"severity":"low","line":3,"Line":4}`:           "Line",
		`{"severity":"low","line":"3"}`:                  "integer",
		`{"severity":"low","line":99999999999999999999}`: "99999999999999999999",
		"null": "object",
	} {
		got, err := answer.Form[Finding]{}.Parse(reply)
		if refusal == "" && got != (Finding{"low", 3}) || refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%q gave %v, %v; want the refusal %q", reply, got, err, refusal)
		}
	}
}

func TestIgnoreUnknown(t *testing.T) {
	is := is.New(t)
	form := answer.Form[map[string][]Finding]{IgnoreUnknown: true}
	got, err := form.Parse(`{"a":[{"severity":"low","line":2147483647,"why":{}}]}`)
	is.NoErr(err)
	is.Equal(got["a"], []Finding{{"low", 2147483647}})
	_, err = form.Parse(`{"a":[{"severity":"low","line":1,"Severity":"dire"}]}`)
	is.True(err != nil)
}

func roundTrip[T any](t *testing.T, reply string) {
	t.Helper()
	is := is.New(t)
	got, err := answer.Form[T]{}.Parse(reply)
	is.NoErr(err)
	again, err := json.Marshal(got)
	is.NoErr(err)
	is.Equal(string(again), reply)
}

func TestTypes(t *testing.T) {
	roundTrip[bool](t, "true")
	roundTrip[[]int64](t, "[9007199254740993]")
	roundTrip[uint64](t, "18446744073709551615")
	roundTrip[*big.Int](t, "123456789012345678901234567890")
	roundTrip[map[string]any](t, `{"id":9007199254740993}`)
	roundTrip[[]*Severity](t, `["low",null]`)
	roundTrip[*Finding](t, "null")
	roundTrip[[]byte](t, `"aGk="`)
	roundTrip[[]*json.RawMessage](t, `[{"a":1},2]`)
	roundTrip[time.Time](t, `"2020-01-02T03:04:05Z"`)
	roundTrip[netip.Addr](t, `"192.0.2.1"`)
	roundTrip[struct{ Finding }](t, valid)
	_, err := answer.Form[*Finding]{}.Parse(`{"severity":"low","line":0}`)
	is.New(t).True(err != nil) // Check is found behind a pointer
}

func TestAnyTextSurvivesAFence(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"```", "json", "\n", "~~~", "{", "}", `"`, `\`, "é", " "}
	for range 300 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		data, _ := json.Marshal(text)
		got, err := answer.Form[string]{}.Parse("So:\n" + fenced("json", string(data)))
		if err != nil || got != text {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	}
}

func refused[T any](t *testing.T, cause string) {
	t.Helper()
	s, h := replying(t)
	_, _, err := answer.Get[T](t.Context(), s, hermit.Prompt{})
	if err == nil || !strings.Contains(err.Error(), cause) || len(h.Calls()) > 0 {
		t.Errorf("got %v after %d turns, want %q at once", err, len(h.Calls()), cause)
	}
}

func TestAnImpossibleTypeCostsNoTurn(t *testing.T) {
	type tree struct{ Kids []tree }
	refused[tree](t, "cycle")
	refused[chan int](t, "unsupported")
	refused[struct {
		N int `json:"n,string"`
	}](t, "option string")
	refused[struct {
		Finding `json:"finding"`
	}](t, "embedded")
}

func FuzzParse(f *testing.F) {
	f.Add(valid)
	f.Add("Here:\n" + fenced("json", valid))
	f.Fuzz(func(t *testing.T, reply string) {
		got, err := answer.Form[Finding]{}.Parse(reply)
		var invalid *answer.Error
		is.New(t).True(errors.As(err, &invalid) || got.Line > 0 && (got.Severity == "low" || got.Severity == "high"))
	})
}
