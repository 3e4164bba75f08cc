package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

type order struct {
	ID    int64           `json:"id" jsonschema:"the order's number"`
	Items []string        `json:"items,omitempty"`
	Due   time.Time       `json:"due,omitzero"`
	From  *netip.Addr     `json:"from,omitempty"`
	Size  size            `json:"size,omitempty"`
	Extra json.RawMessage `json:"extra,omitempty"`
}

func (o order) Check() error {
	if o.ID < 0 {
		return errors.New("no order has a negative id")
	}
	return nil
}

type size string

func (size) Enum() []string { return []string{"small", "large"} }

func TestArgumentsAreCheckedBeforeTheFuncRuns(t *testing.T) {
	runs := 0
	s := open(t, tool.Offer(callingHost(), tool.New("put", "", func(_ context.Context, in order) (order, error) {
		runs++
		return in, nil
	})), hermit.Spec{})
	for arguments, want := range map[string]string{
		``:                         `missing properties: ["id"]`,
		`{"ID":1}`:                 `"ID"`,
		`{"id":"seven"}`:           `/properties/id: type: seven has type "string", want "integer"`,
		`{"id":1,"colour":"red"}`:  `"colour"`,
		`{"id":1,"items":[2]}`:     `/properties/items`,
		`{"id":1e30}`:              `order.id`,
		`{"id":1,"due":"tonight"}`: `2006-01-02T15:04:05`,
		`{"id":-1}`:                `negative id`,
		`{"id":1,"size":"huge"}`:   `small large`,
		`[1]`:                      `want "object"`,
	} {
		got := turn(t, s, hermit.Prompt{Text: "put", Args: arguments}).Text
		if !strings.HasPrefix(got, "failed: put was not run") || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", arguments, got, want)
		}
	}
	is := is.New(t)
	is.Equal(runs, 0)
	const whole = `{"id":9007199254740993,"items":["<a>"],"due":"2026-01-02T03:04:05Z","from":"192.0.2.1","extra":{"a":[1]}}`
	is.Equal(turn(t, s, hermit.Prompt{Text: "put", Args: whole}).Text, whole)
}

func TestTheModelIsShownTheSchema(t *testing.T) {
	is := is.New(t)
	inner := callingHost()
	turn(t, open(t, tool.Offer(inner, taking[order]("put"), whoami()), hermit.Spec{}), hermit.Prompt{Text: "whoami"})
	client, err := connect(t.Context(), inner.Calls()[0].Spec.MCP[0])
	is.NoErr(err)
	defer client.Close()
	list, err := client.ListTools(t.Context(), nil)
	is.NoErr(err)
	shown, err := json.Marshal(list.Tools)
	is.NoErr(err)
	for _, want := range []string{
		`"description":"Repeats."`, `"id":{"description":"the order's number","type":"integer"}`, `"required":["id"]`,
		`{"additionalProperties":false,"properties":{},"type":"object"}`,
	} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("no %s in %s", want, shown)
		}
	}
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("in JSON") }

func TestWhatTheModelIsTold(t *testing.T) {
	for want, get := range map[string]tool.Tool{
		`say "hi"`:                      returning(func() (string, error) { return `say "hi"`, nil }),
		``:                              returning(func() (string, error) { return "", nil }),
		`{"id":7}`:                      returning(func() (order, error) { return order{ID: 7}, nil }),
		`[1,2]`:                         returning(func() ([]int, error) { return []int{1, 2}, nil }),
		`[]`:                            returning(func() ([]int, error) { return nil, nil }),
		`null`:                          returning(func() (*order, error) { return nil, nil }),
		`failed: no stock`:              returning(func() (int, error) { return 1, errors.New("no stock") }),
		`failed: get panicked: oh`:      returning(func() (int, error) { panic("oh") }),
		`failed: get panicked: in JSON`: returning(func() (explosive, error) { return explosive{}, nil }),

		`failed: get ended without a result`:                                                returning(func() (int, error) { runtime.Goexit(); return 0, nil }),
		`failed: the tool ran, but its result cannot be sent: json: unsupported value: NaN`: returning(func() (float64, error) { return math.NaN(), nil }),
	} {
		s := open(t, tool.Offer(callingHost(), get), hermit.Spec{})
		for range 2 {
			is.New(t).Equal(turn(t, s, hermit.Prompt{Text: "get"}).Text, want)
		}
	}
}

func TestBadToolsAreErrorsAtOpen(t *testing.T) {
	type tree struct{ Children []tree }
	type quoted struct {
		N int `json:"n,string"`
	}
	type nested struct {
		order `json:"order"`
	}
	for i, c := range []struct {
		tool tool.Tool
		want string
	}{
		{tool.Tool{}, "tool.New"},
		{taking[order](""), "its name"},
		{taking[order]("look up"), "its name"},
		{taking[order]("1st"), "its name"},
		{taking[order](strings.Repeat("a", 49)), "its name"},
		{taking[order]("whoami"), `same name, "whoami"`},
		{tool.New[order, int]("a", "", nil), "nil"},
		{taking[string]("a"), "must be a struct"},
		{taking[any]("a"), "must be a struct"},
		{taking[time.Time]("a"), "must be a struct"},
		{taking[struct{ C chan int }]("a"), "chan int"},
		{taking[struct{ R io.Reader }]("a"), "io.Reader"},
		{taking[tree]("a"), "cycle"},
		{taking[quoted]("a"), "option string"},
		{taking[nested]("a"), "embedded"},
	} {
		inner := &hermittest.Host{}
		host := tool.Offer(inner, whoami(), c.tool)
		_, err := host.Open(t.Context(), hermit.Spec{})
		for _, err := range []error{err, hermit.Check(host, hermit.Spec{})} {
			if !strings.Contains(fmt.Sprint(err), c.want) || inner.Opened() != 0 {
				t.Errorf("case %d: got %v, want %s", i, err, c.want)
			}
		}
	}
}
