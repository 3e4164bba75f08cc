package chrome

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/domsnapshot"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
)

// Snapshot returns the current tab as an outline of its accessibility tree,
// with frames and shadow DOM in their places. Each line has a node's role, its
// name, its state and, if it can be acted on, a reference:
//
//	page "Sign in" https://example.com/login
//	  textbox "User" value="ann" @e1
//	  button "Sign in" @e2
//
// An element keeps its reference while it is on the page, and no other gets it.
func (b *Browser) Snapshot(ctx context.Context) (outline string, err error) {
	err = b.look(ctx, func(d *driver) error {
		outline, err = d.snapshot(ctx)
		return err
	})
	return outline, err
}

func (d *driver) snapshot(ctx context.Context) (string, error) {
	frames, err := d.tab.frames(ctx)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(d.memory.Documents, func(id cdp.FrameID, doc *document) bool {
		return doc.Tab == d.tab.id && (frames[id].Frame == nil || frames[id].LoaderID != doc.Loader)
	})
	top, ok := frames[d.tab.top()]
	if !ok {
		return "", errDetached
	}
	r := treeReader{tab: d.tab, memory: d.memory, frames: frames, clickable: map[session]map[cdp.BackendNodeID]bool{}}
	t, err := r.read(ctx, top)
	if err != nil {
		return "", err
	}
	return t.outline(top.URL + top.URLFragment), nil
}

// A treeReader fetches the accessibility trees of a tab's frames.
type treeReader struct {
	tab       *attachment
	memory    *memory
	frames    map[cdp.FrameID]frame
	clickable map[session]map[cdp.BackendNodeID]bool
}

func (r treeReader) read(ctx context.Context, f frame) (*tree, error) {
	// Decoding only what is used is several times faster on a large page.
	getTree := cdp.Command[accessibility.GetFullAXTreeParams, axTree]{Method: accessibility.GetFullAXTree.Method}
	nodes := send(f.session, getTree, accessibility.GetFullAXTreeParams{FrameID: f.ID})
	clickable, err := r.findClickable(ctx, f.session)
	if err != nil {
		return nil, err
	}
	got, err := nodes.result(ctx)
	if err != nil {
		return nil, err
	}
	t := newTree(got.Nodes, clickable, func(node cdp.BackendNodeID) string { return r.memory.ref(f, node) })
	for _, child := range r.frames {
		if child.ParentID != f.ID {
			continue
		}
		owner, err := ask(ctx, f.session, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: child.ID})
		if err == nil {
			err = r.tab.within(ctx, child.session, func(ctx context.Context) (err error) {
				t.frames[owner.BackendNodeID], err = r.read(ctx, child)
				return err
			})
		}
		if err != nil && !refused(err) {
			return nil, err
		}
	}
	return t, nil
}

// findClickable finds what listens for clicks, which the accessibility tree
// does not say of a plain <div>.
func (r treeReader) findClickable(ctx context.Context, s session) (map[cdp.BackendNodeID]bool, error) {
	if found := r.clickable[s]; found != nil {
		return found, nil
	}
	type capture struct {
		Documents []struct {
			Nodes struct {
				IDs       []cdp.BackendNodeID `json:"backendNodeId"`
				Clickable struct {
					Index []int `json:"index"`
				} `json:"isClickable"`
			} `json:"nodes"`
		} `json:"documents"`
	}
	command := cdp.Command[domsnapshot.CaptureSnapshotParams, capture]{Method: domsnapshot.CaptureSnapshot.Method}
	got, err := ask(ctx, s, command, domsnapshot.CaptureSnapshotParams{ComputedStyles: []string{}})
	found := map[cdp.BackendNodeID]bool{}
	for _, doc := range got.Documents {
		for _, i := range doc.Nodes.Clickable.Index {
			found[doc.Nodes.IDs[i]] = true
		}
	}
	r.clickable[s] = found
	return found, err
}

// WaitFor waits until the current tab's outline has text in it, or ctx ends. It
// is for what comes later than an action waits.
func (b *Browser) WaitFor(ctx context.Context, text string) (Page, error) {
	quoted := strconv.Quote(tidy(text))
	quoted = quoted[1 : len(quoted)-1]
	return b.act(ctx, func(d *driver) error {
		for {
			outline, err := d.snapshot(ctx)
			if strings.Contains(outline, quoted) {
				return nil
			}
			if err == nil || refused(err) && !d.tab.closed() {
				err = d.browser.conn.pause(ctx, 10*pollEvery)
			}
			if err != nil {
				return fmt.Errorf("%q has not appeared: %w", text, err)
			}
		}
	})
}

// Evaluate runs JavaScript in the current tab's top frame, as the console would,
// and returns its last value as JSON. A promise is awaited, and undefined is null.
func (b *Browser) Evaluate(ctx context.Context, script string) (value json.RawMessage, p Page, err error) {
	p, err = b.act(ctx, func(d *driver) error {
		value, err = evaluate(ctx, d.tab.main, script)
		return err
	})
	return value, p, err
}

func evaluate(ctx context.Context, s session, script string) (json.RawMessage, error) {
	params := runtime.EvaluateParams{Expression: script, ReplMode: new(true), AwaitPromise: new(true), UserGesture: new(true)}
	if deadline, ok := ctx.Deadline(); ok { // or an endless loop would keep the tab
		params.Timeout = runtime.TimeDelta(max(1, time.Until(deadline).Milliseconds()))
	}
	r, err := ask(ctx, s, runtime.Evaluate, params)
	if err != nil {
		return nil, err
	}
	result, exception := r.Result, r.ExceptionDetails
	if exception == nil && result.ObjectID != "" {
		copied, err := ask(ctx, s, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
			ObjectID: result.ObjectID, AwaitPromise: new(true), ReturnByValue: new(true),
			FunctionDeclaration: "async function () { const v = await this; return v?.outerHTML ?? JSON.parse(JSON.stringify(v) ?? 'null') }",
		})
		if err != nil {
			return nil, err
		}
		result, exception = copied.Result, copied.ExceptionDetails
	}
	switch {
	case exception != nil:
		return nil, errors.New("the script threw " + thrown(exception))
	case result.UnserializableValue != "":
		return json.Marshal(result.UnserializableValue)
	case len(result.Value) == 0:
		return json.RawMessage("null"), nil
	}
	value := result.Value.Clone()
	// Chrome escapes every letter beyond ASCII, which no one can read.
	err = value.Format(jsonv2.AllowInvalidUTF8(true))
	return json.RawMessage(value), err
}

// Capture returns a PNG of what the current tab shows, or of its whole page.
func (b *Browser) Capture(ctx context.Context, wholePage bool) (png []byte, err error) {
	err = b.look(ctx, func(d *driver) error {
		shot, err := ask(ctx, d.tab.main, page.CaptureScreenshot, page.CaptureScreenshotParams{CaptureBeyondViewport: &wholePage})
		png = shot.Data
		return err
	})
	return png, err
}
