package chrome_test

import (
	"bytes"
	"context"
	"errors"
	"image/jpeg"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/screen"
)

// An onlooker watches a visitor's browser.
type onlooker struct {
	visitor
	inputs chan screen.Input
	frames chan screen.Frame
	// last is the latest frame, with the latest picture.
	last *screen.Frame
	stop func()
}

func (v visitor) watch() onlooker {
	ctx, cancel := context.WithCancel(v.ctx)
	o := onlooker{visitor: v, inputs: make(chan screen.Input, 100), frames: make(chan screen.Frame), last: &screen.Frame{}}
	done := make(chan error, 1)
	go func() {
		done <- v.Watch(ctx, screen.Viewer{Inputs: o.inputs, Show: func(f screen.Frame) error {
			select {
			case o.frames <- f:
			case <-ctx.Done():
			}
			return nil
		}})
	}()
	o.stop = func() {
		cancel()
		is.New(v).NoErr(<-done)
	}
	return o
}

func (o onlooker) until(what string, happened func(screen.Frame) bool) screen.Frame {
	o.Helper()
	for !happened(*o.last) {
		select {
		case f := <-o.frames:
			if f.JPEG == nil {
				f.JPEG = o.last.JPEG
			}
			*o.last = f
		case <-o.ctx.Done():
			o.Fatal("the view never showed", what)
		}
	}
	return *o.last
}

func (o onlooker) untilTitle(title string) screen.Frame {
	o.Helper()
	return o.until(title, func(f screen.Frame) bool {
		return slices.ContainsFunc(f.Tabs, func(t screen.Tab) bool { return t.Shown && t.Title == title })
	})
}

// untilPage waits for a picture of a red or a blue page.
func (o onlooker) untilPage(colour string, width float64) {
	o.Helper()
	o.until(colour, func(f screen.Frame) bool {
		picture, err := jpeg.Decode(bytes.NewReader(f.JPEG))
		if err != nil {
			return false
		}
		r, g, b, _ := picture.At(300, 300).RGBA()
		return map[string]uint32{"red": r, "blue": b}[colour] > 0xe000 && g < 0x2000 && f.Width == width
	})
}

func (o onlooker) tap(x, y float64) {
	for _, kind := range []screen.Kind{screen.Move, screen.Down, screen.Up} {
		o.inputs <- screen.Input{Kind: kind, X: x, Y: y}
	}
}

func (o onlooker) do(kind screen.Kind, text string) { o.inputs <- screen.Input{Kind: kind, Text: text} }

func testView(v visitor) {
	is := is.New(v)
	v.serve("/view-popup", `<title>popup</title><body style="background:blue" onkeydown="window.close()">`)
	v.serve("/view-other", `<title>other</title>`)
	v.show("/view", `<title>form</title><body style="margin:0;background:red;height:3000px" onscroll="document.title='scrolled '+scrollY">
		<form onsubmit="document.title=p.value+' '+prompt('Code?');return false"><input id=p type=password style="height:50px"></form>
		<button style="position:absolute;top:100px;height:50px" onclick="window.open('/view-popup')">Elsewhere</button>`)
	o := v.watch()
	o.untilPage("red", 1280)

	o.tap(20, 20)
	o.do(screen.Type, "pä55 ")
	o.do(screen.Type, "wX")
	o.do(screen.Key, "Backspace")
	o.do(screen.Key, "Enter")
	dialog := o.until("the dialog", func(f screen.Frame) bool { return f.Dialog != nil && !f.Dialog.Unseen }).Dialog
	is.Equal(*dialog, screen.Dialog{Message: "Code?", Prompt: true})
	o.do(screen.Accept, "42")
	o.untilTitle("pä55 w 42")

	o.tap(20, 120)
	o.untilTitle("popup")
	o.inputs <- screen.Input{Kind: screen.Fit, X: 390, Y: 600}
	o.untilPage("blue", 390)
	o.do(screen.Key, "x")
	o.untilTitle("pä55 w 42") // back where it was
	o.untilPage("red", 390)
	o.inputs <- screen.Input{Kind: screen.Scroll, X: 200, Y: 200, DY: 120}
	o.untilTitle("scrolled 120")

	o.do(screen.Open, "file:///etc/hostname")
	o.until("the refusal", func(f screen.Frame) bool { return strings.Contains(f.Trouble, "give a web address") })
	o.do(screen.Open, strings.TrimPrefix(v.site, "http://")+"/view-other")
	o.untilTitle("other")

	v.serve("/view-agent", `<title>the agent's</title>`)
	v.ok(v.OpenTab(v.ctx, v.site+"/view-agent"))
	o.untilTitle("the agent's")
	o.stop()
	v.ok(v.Reload(v.ctx))
	is.Equal(v.eval("innerWidth"), "1280")
	is.NoErr(v.CloseTab(v.ctx, 0))
}

func TestAViewStartsNoBrowserUnasked(t *testing.T) {
	err := newFixture(t, 1).browser("idle").Watch(t.Context(), screen.Viewer{})
	is.New(t).True(errors.Is(err, screen.ErrOff))
}
